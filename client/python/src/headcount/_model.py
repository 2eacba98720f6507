"""Counters, and what the server says about itself and about changes."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from headcount.v1 import headcount_pb2 as pb

KeyType = Literal["string", "int", "uuid", "ip"]
LabelType = Literal["string", "int"]

# In the order of the API's enums.
KEY_TYPES: tuple[KeyType, ...] = ("string", "int", "uuid", "ip")
LABEL_TYPES: tuple[LabelType, ...] = ("string", "int")


@dataclass(frozen=True)
class Rollup:
    """A rule that joins old windows into wide ones."""

    window: str
    after: timedelta | None
    """None if the rule was stopped."""
    until: datetime | None = field(default=None, compare=False)
    """The windows from 1970 up to this time are at least this wide."""

    @classmethod
    def _from_message(cls, rule: pb.Rollup) -> Self:
        until = rule.until.ToDatetime(UTC) if rule.HasField("until") else None
        return cls(rule.window, timedelta(seconds=rule.after_seconds) or None, until)


@dataclass(frozen=True)
class Tier:
    """The segments that end in a time whose windows have one length."""

    window: str
    start: datetime | None
    end: datetime | None
    segments: int
    cells: int
    bytes: int

    @classmethod
    def _from_message(cls, tier: pb.Usage.Tier) -> Self:
        start = tier.start.ToDatetime(UTC) if tier.HasField("start") else None
        end = tier.end.ToDatetime(UTC) if tier.HasField("end") else None
        return cls(tier.window, start, end, tier.segments, tier.cells, tier.bytes)


@dataclass(frozen=True)
class Counter:
    """A counter as it was when described.

    Given in place of a name, it keeps a change from reaching a later counter of the same name.
    The fields from `sparse_cells` on are its usage, and play no part in comparisons.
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
    added_dimensions: tuple[str, ...]
    """Those of `by` that were added later, and that data may lack."""
    rollups: tuple[Rollup, ...]
    """Narrowest first."""
    rollup_tz: str | None
    sparse_cells: int = field(compare=False)
    dense_cells: int = field(compare=False)
    memory_used: int = field(compare=False)
    producers: int = field(compare=False)
    disk_bytes: int = field(compare=False)
    segments: int = field(compare=False)
    tiers: tuple[Tier, ...] | None = field(compare=False)
    """Newest first. None unless it was described with `details`."""
    labels: dict[str, int] | None = field(compare=False)
    """Likewise: how many different labels each dimension has, the null label among them."""

    @classmethod
    def _from_message(cls, counter: pb.Counter, *, details: bool = False) -> Self:
        schema, usage = counter.schema, counter.usage
        names = [dimension.name for dimension in schema.dimensions]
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
            added_dimensions=tuple(names[len(names) - schema.added_dimensions :]),
            rollups=tuple(map(Rollup._from_message, counter.rollups)),
            rollup_tz=counter.rollup_time_zone or None,
            sparse_cells=usage.sparse_cells,
            dense_cells=usage.dense_cells,
            memory_used=usage.bytes,
            producers=usage.producers,
            disk_bytes=usage.disk_bytes,
            segments=usage.segments,
            tiers=tuple(map(Tier._from_message, usage.tiers)) if details else None,
            labels=dict(zip(names, usage.labels, strict=False)) if details else None,
        )


@dataclass
class IngestReport:
    """What became of the rows of one call. Every row is in exactly one of the numbers."""

    counted: int = 0
    already_applied: int = 0
    """Sent by an earlier run, or by this one in a batch whose acknowledgement was lost."""
    skipped_expired: int = 0
    """In a window older than the counter's retention."""
    skipped_future: int = 0
    """More than a day ahead of the server's clock."""
    absent_dimensions: tuple[str, ...] = ()
    """The added dimensions that some rows were sent without. Those have the null label in them."""
    filtered: int = 0
    """Left out by `only`."""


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
    """Why writes, or in a cluster any calls, are refused."""
    counters: int
    memory_used: int
    memory_limit: int
    disk_bytes: int
    store: str
    """The id of the data directory, or of the cluster."""
    cluster: bool
    """If so, `counters` and `disk_bytes` are of the whole cluster."""
    commit: int
    """In a cluster, the number of the last commit that this server has seen."""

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
            cluster=status.cluster,
            commit=status.commit,
        )
