"""Client for Headcount, a streaming distinct-count service.

with headcount.Client() as client:
    client.create("visits", by=["country"])
    client.ingest("visits", {"user": ["ann", "bo"], "country": ["NO", "SE"]}, key="user")
    for row in client.count("visits", by="country"):
        print(row.group, row.distinct)
"""

from headcount._client import Client
from headcount._errors import (
    AbortedError,
    AlreadyExistsError,
    DataError,
    DeadlineExceededError,
    EmptySelectionWarning,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    ResourceExhaustedError,
    SkippedRowsWarning,
    UnauthenticatedError,
    UnavailableError,
)
from headcount._model import Change, Counter, IngestReport, ProducerInfo, Rollup, Status, Tier
from headcount._producer import Producer
from headcount._results import (
    Bin,
    CohortRow,
    CountRow,
    Distribution,
    Estimate,
    OverlapRow,
    Result,
    SketchRow,
    StepSketchRow,
)
from headcount._selection import QuerySelection, Selection

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "Bin",
    "Change",
    "Client",
    "CohortRow",
    "CountRow",
    "Counter",
    "DataError",
    "DeadlineExceededError",
    "Distribution",
    "EmptySelectionWarning",
    "Error",
    "Estimate",
    "FailedPreconditionError",
    "IngestReport",
    "InvalidArgumentError",
    "NotFoundError",
    "OverlapRow",
    "PermissionDeniedError",
    "Producer",
    "ProducerInfo",
    "QuerySelection",
    "ResourceExhaustedError",
    "Result",
    "Rollup",
    "Selection",
    "SketchRow",
    "SkippedRowsWarning",
    "Status",
    "StepSketchRow",
    "Tier",
    "UnauthenticatedError",
    "UnavailableError",
]
