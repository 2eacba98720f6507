"""Client for Headcount, a streaming distinct-count service.

with headcount.Client() as client:
    client.create("visits", by=["country"])
    client.ingest("visits", {"user": ["ann", "bo"], "country": ["NO", "SE"]}, key="user")
    for row in client.count("visits", by="country"):
        print(row.group, row.distinct)
"""

from headcount._arguments import Selection
from headcount._client import Client
from headcount._errors import (
    AlreadyExistsError,
    DataError,
    DeadlineExceededError,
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
from headcount._model import Change, Counter, IngestReport, ProducerInfo, Status
from headcount._producer import Producer
from headcount._results import (
    Bin,
    CountRow,
    Distribution,
    Estimate,
    OverlapRow,
    Result,
    SketchRow,
)

__all__ = [
    "AlreadyExistsError",
    "Bin",
    "Change",
    "Client",
    "CountRow",
    "Counter",
    "DataError",
    "DeadlineExceededError",
    "Distribution",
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
    "ResourceExhaustedError",
    "Result",
    "Selection",
    "SketchRow",
    "SkippedRowsWarning",
    "Status",
    "UnauthenticatedError",
    "UnavailableError",
]
