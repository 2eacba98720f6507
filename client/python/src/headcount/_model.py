"""Counters, and what the server says about itself and about changes."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from headcount.v1 import headcount_pb2 as pb

KeyType = Literal["string", "int", "uuid"]
LabelType = Literal["string", "int"]

# In the order of the API's enums.
KEY_TYPES: tuple[KeyType, ...] = ("string", "int", "uuid")
LABEL_TYPES: tuple[LabelType, ...] = ("string", "int")


@dataclass(frozen=True)
class Counter:
    """A counter as it was when described.

    Given in place of a name, it keeps a change from reaching a later counter of the same name.
    The last six fields are its usage, and play no part in comparisons.
    """

    name: str
    key_type: KeyType
    by: dict[str, LabelType]
    window: timedelta | None
    value_decimals: int | None
    precision: int
    retain: timedelta | None
    memory_limit: int | None
    disk_limit: int | None
    incarnation: int
    sparse_cells: int = field(compare=False)
    dense_cells: int = field(compare=False)
    memory_used: int = field(compare=False)
    producers: int = field(compare=False)
    disk_bytes: int = field(compare=False)
    segments: int = field(compare=False)

    @classmethod
    def _from_message(cls, counter: pb.Counter) -> Self:
        schema, usage = counter.schema, counter.usage
        return cls(
            name=counter.name,
            key_type=KEY_TYPES[schema.key_type],
            by={dimension.name: LABEL_TYPES[dimension.type] for dimension in schema.dimensions},
            window=timedelta(seconds=schema.window_seconds) or None,
            value_decimals=schema.value_decimals if schema.HasField("value_decimals") else None,
            precision=schema.precision if schema.HasField("precision") else 14,
            retain=timedelta(seconds=counter.retain_seconds) or None,
            memory_limit=counter.memory_limit or None,
            disk_limit=counter.disk_limit or None,
            incarnation=counter.incarnation,
            sparse_cells=usage.sparse_cells,
            dense_cells=usage.dense_cells,
            memory_used=usage.bytes,
            producers=usage.producers,
            disk_bytes=usage.disk_bytes,
            segments=usage.segments,
        )


@dataclass
class IngestReport:
    """What became of the rows of one call. Every row is in exactly one field."""

    counted: int = 0
    already_applied: int = 0
    """Sent by an earlier run, or by this one in a batch whose acknowledgement was lost."""
    skipped_expired: int = 0
    """In a window older than the counter's retention."""
    skipped_future: int = 0
    """More than a day ahead of the server's clock."""


@dataclass(frozen=True)
class Change:
    cells_written: int
    cells_removed: int
    windows_skipped: int = 0
    """Left out of a merge, as older than the target's retention."""


@dataclass(frozen=True)
class ProducerInfo:
    id: str
    positions: int
    """How many have been applied."""
    last_used: datetime
    temporary: bool
    """Its id was made up for one run, which did not end."""

    @classmethod
    def _from_message(cls, entry: pb.ListProducersResponse.Entry) -> Self:
        return cls(entry.name, entry.positions, entry.last_used.ToDatetime(UTC), entry.temporary)


@dataclass(frozen=True)
class Status:
    version: str
    backend: str
    device: str
    backend_reason: str
    uptime: timedelta
    durable: bool
    problem: str | None
    """Why writes are refused."""
    counters: int
    memory_used: int
    memory_limit: int
    disk_bytes: int
    store: str
    """The id of the data directory."""

    @classmethod
    def _from_message(cls, status: pb.ServerStatus) -> Self:
        return cls(
            version=status.version,
            backend=status.backend,
            device=status.device,
            backend_reason=status.backend_reason,
            uptime=timedelta(seconds=status.uptime_seconds),
            durable=status.durable,
            problem=status.problem or None,
            counters=status.counters,
            memory_used=status.memory_used,
            memory_limit=status.memory_limit,
            disk_bytes=status.disk_bytes,
            store=status.store,
        )
