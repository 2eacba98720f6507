"""Answers to queries, as rows and as Arrow tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self, TypeVar, overload

import pyarrow as pa
from google.protobuf.timestamp_pb2 import Timestamp

from headcount._arguments import Label
from headcount.v1 import headcount_pb2 as pb

Group = dict[str, Label]


@dataclass(frozen=True, slots=True)
class Estimate:
    """A distinct count and its 95% interval."""

    distinct: int
    lower: int
    upper: int
    exact: bool


@dataclass(frozen=True, slots=True)
class CountRow:
    group: Group
    start: datetime | None
    """The step, if the query has steps."""
    end: datetime | None
    distinct: int
    lower: int
    upper: int
    exact: bool
    events: int
    sum: Decimal | None
    min: Decimal | None
    max: Decimal | None
    new_keys: Estimate | None
    """With `cumulative`: the step's keys that had not been seen since the range began."""
    returning_keys: Estimate | None
    open: bool
    """The row includes a window that has not ended."""
    past_retention: bool
    incomplete_totals: bool
    """The row includes an import, which brought keys but no events or values."""


@dataclass(frozen=True, slots=True)
class OverlapRow:
    group: Group
    start: datetime | None
    end: datetime | None
    a: Estimate
    b: Estimate
    both: Estimate
    only_a: Estimate
    only_b: Estimate
    either: Estimate
    jaccard: float
    open: bool
    past_retention: bool


@dataclass(frozen=True, slots=True)
class CohortRow:
    group: Group
    cohort: datetime
    """The start of the cohort's own step."""
    age: int
    """Steps since then, from 0."""
    start: datetime
    """The step that the cohort is looked for in."""
    end: datetime
    size: Estimate
    retained: Estimate
    rate: float
    """`retained` as a share of `size`; 0 for an empty cohort."""
    rate_lower: float
    rate_upper: float
    open: bool
    past_retention: bool


@dataclass(frozen=True, slots=True)
class SketchRow:
    group: Group
    sketch: bytes
    """A serialized Apache DataSketches HLL_8 sketch."""


@dataclass(frozen=True, slots=True)
class StepSketchRow:
    group: Group
    start: datetime
    end: datetime
    sketch: bytes
    open: bool
    past_retention: bool


@dataclass(frozen=True, slots=True)
class Bin:
    """The groups whose distinct count is from `lower` to `upper`, both included."""

    lower: int
    upper: int
    groups: int


@dataclass(frozen=True)
class Distribution:
    start: datetime | None
    end: datetime | None
    groups: int
    events: int
    bins: list[Bin]
    quantiles: dict[float, int]
    entropy_bits: float
    exact: bool
    open: bool
    past_retention: bool
    incomplete_totals: bool

    @classmethod
    def _from_message(cls, reply: pb.DistributionResponse, zone: tzinfo) -> Self:
        return cls(
            *_span(reply.info, zone),
            groups=reply.groups,
            events=reply.events,
            bins=[Bin(each.lower, each.upper, each.groups) for each in reply.bins],
            quantiles={each.quantile: each.distinct for each in reply.quantiles},
            entropy_bits=reply.entropy_bits,
            exact=reply.exact,
            open=reply.open,
            past_retention=reply.past_retention,
            incomplete_totals=reply.incomplete_totals,
        )


Row = TypeVar("Row", CountRow, OverlapRow, CohortRow, SketchRow, StepSketchRow)


class Result(Sequence[Row]):
    """The rows of an answer, and the range from `start` to `end` that was read for it."""

    def __init__(self, kind: type[Row], rows: list[Row], info: pb.ResultInfo, zone: tzinfo) -> None:
        self._kind: type[Row] = kind
        self._rows: list[Row] = rows
        self._dimensions = list(info.by)
        self._zone = zone
        self.start, self.end = _span(info, zone)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Result({self._rows!r})"

    def to_arrow(self) -> pa.Table:
        """A column for each dimension, then one for each field of the rows.

        A dimension that has the name of a field gets the prefix "group.".
        """
        row_fields = fields(self._kind)[1:]
        taken = {field.name for field in row_fields}
        columns = {}
        for dimension in self._dimensions:
            labels = [row.group[dimension.name] for row in self._rows]
            name = f"group.{dimension.name}" if dimension.name in taken else dimension.name
            columns[name] = pa.array(labels, _label_type(dimension, labels))
        for field in row_fields:
            values = [getattr(row, field.name) for row in self._rows]
            columns[field.name] = self._column(field.type, values)
        return pa.table(columns)

    def _column(self, annotation: object, values: list[Any]) -> pa.Array:
        if annotation in (datetime, datetime | None):
            return pa.array(values, pa.timestamp("s", str(self._zone)))
        if annotation == Decimal | None:
            scale = max((-v.as_tuple().exponent for v in values if v is not None), default=0)
            return pa.array(values, pa.decimal128(38, scale))
        if annotation in (Estimate, Estimate | None):
            parts = [v and (v.distinct, v.lower, v.upper, v.exact) for v in values]
            return pa.array(parts, pa.struct([(f.name, _TYPES[f.type]) for f in fields(Estimate)]))
        return pa.array(values, _TYPES[annotation])


_TYPES: dict[object, pa.DataType] = {
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
}


def _label_type(dimension: pb.Dimension, labels: list[Label]) -> pa.DataType:
    if dimension.type == pb.LABEL_TYPE_INT:
        return pa.int64()
    return pa.binary() if bytes in map(type, labels) else pa.string()


def _time(message: Timestamp, zone: tzinfo) -> datetime:
    return _time_at(message.seconds, message.nanos, zone)


@lru_cache(maxsize=1 << 14)
def _time_at(seconds: int, nanos: int, zone: tzinfo) -> datetime:
    """The groups of an answer share their steps."""
    return Timestamp(seconds=seconds, nanos=nanos).ToDatetime(zone)


def _span(message: Any, zone: tzinfo) -> tuple[datetime | None, datetime | None]:
    return (
        _time(message.start, zone) if message.HasField("start") else None,
        _time(message.end, zone) if message.HasField("end") else None,
    )


def _estimate(message: pb.Estimate) -> Estimate:
    return Estimate(message.distinct, message.lower, message.upper, message.exact)


def _label(message: pb.Label) -> Label:
    form = message.WhichOneof("value")
    return getattr(message, form) if form else None


def _count_row(group: Group, row: pb.CountRow, zone: tzinfo) -> CountRow:
    count = row.count
    return CountRow(
        group,
        *_span(row, zone),
        distinct=count.distinct,
        lower=count.lower,
        upper=count.upper,
        exact=count.exact,
        events=row.events,
        sum=Decimal(row.sum) if row.sum else None,
        min=Decimal(row.min) if row.min else None,
        max=Decimal(row.max) if row.max else None,
        new_keys=_estimate(row.new_keys) if row.HasField("new_keys") else None,
        returning_keys=_estimate(row.returning_keys) if row.HasField("returning_keys") else None,
        open=row.open,
        past_retention=row.past_retention,
        incomplete_totals=row.incomplete_totals,
    )


def _overlap_row(group: Group, row: pb.OverlapRow, zone: tzinfo) -> OverlapRow:
    return OverlapRow(
        group,
        *_span(row, zone),
        a=_estimate(row.a),
        b=_estimate(row.b),
        both=_estimate(row.both),
        only_a=_estimate(row.only_a),
        only_b=_estimate(row.only_b),
        either=_estimate(row.either),
        jaccard=row.jaccard,
        open=row.open,
        past_retention=row.past_retention,
    )


def _cohort_row(group: Group, row: pb.CohortRow, zone: tzinfo) -> CohortRow:
    return CohortRow(
        group,
        cohort=_time(row.cohort, zone),
        age=row.age,
        start=_time(row.start, zone),
        end=_time(row.end, zone),
        size=_estimate(row.size),
        retained=_estimate(row.retained),
        rate=row.rate,
        rate_lower=row.rate_lower,
        rate_upper=row.rate_upper,
        open=row.open,
        past_retention=row.past_retention,
    )


def _sketch_row(group: Group, row: pb.ExportResponse.Sketch, zone: tzinfo) -> SketchRow:
    return SketchRow(group, row.sketch)


def _step_sketch_row(group: Group, row: pb.ExportResponse.Sketch, zone: tzinfo) -> StepSketchRow:
    start, end = _time(row.start, zone), _time(row.end, zone)
    return StepSketchRow(group, start, end, row.sketch, row.open, row.past_retention)


_READERS: dict[type, tuple[str, Callable[[Group, Any, tzinfo], Any]]] = {
    CountRow: ("rows", _count_row),
    OverlapRow: ("rows", _overlap_row),
    CohortRow: ("rows", _cohort_row),
    SketchRow: ("sketches", _sketch_row),
    StepSketchRow: ("sketches", _step_sketch_row),
}


def collect(kind: type[Row], replies: Iterator[Any], zone: tzinfo) -> Result[Row]:
    field, read_row = _READERS[kind]
    info = pb.ResultInfo()
    rows: list[Row] = []
    for index, reply in enumerate(replies):
        if index == 0:
            info.CopyFrom(reply.info)
        names = [dimension.name for dimension in info.by]
        messages: Iterable[Any] = getattr(reply, field)
        for message in messages:
            group = dict(zip(names, map(_label, message.group), strict=True))
            rows.append(read_row(group, message, zone))
    return Result(kind, rows, info, zone)
