"""The client's calls that ask questions."""

from collections.abc import Sequence
from typing import Literal, Unpack, get_args

from google.protobuf.message import Message

from headcount import _arguments as arguments
from headcount._arguments import Names, names_of
from headcount._connection import Connection
from headcount._errors import InvalidArgumentError
from headcount._results import (
    CohortRow,
    CountRow,
    Distribution,
    OverlapRow,
    Result,
    Row,
    SketchRow,
    StepSketchRow,
    collect,
)
from headcount._selection import QuerySelection, Selection, hint_at_where, select_for_query, sides
from headcount.v1 import headcount_pb2 as pb

Measure = Literal["distinct", "events", "sum"]

_EMPTY_SKETCH_BYTES = 8


class QueryCalls:
    _connection: Connection

    def count(
        self,
        counters: Names,
        *,
        by: str | Sequence[str] = (),
        every: str = "",
        rolling: str = "",
        cumulative: bool = False,
        top: int = 0,
        measure: Measure = "distinct",
        at_least: int = 0,
        limit: int = 0,
        **selection: Unpack[QuerySelection],
    ) -> Result[CountRow]:
        """Distinct counts and totals of the union of some counters.

        Args:
            by: Dimensions to group by.
            every: A step such as "15m", "1d", "1w" or "1mo".
            rolling: Each row covers this much time, up to the end of its step.
            cumulative: Each row covers everything up to the end of its step.
            top: Keeps this many groups of each step, the greatest by `measure`.
            at_least: Keeps the rows with at least this distinct count.
            limit: Stops after this many rows.
        """
        arguments.check_choice("measure", measure, get_args(Measure))
        request = pb.CountRequest(
            counters=names_of(counters),
            selection=select_for_query(selection),
            by=names_of(by),
            every=every,
            time_zone=selection.get("tz") if every else None,
            rolling=rolling,
            cumulative=cumulative,
            top=top,
            measure=f"MEASURE_{measure.upper()}",
            at_least=at_least,
            limit=limit,
        )
        result = self._query("Count", request, pb.CountResponse, CountRow, selection.get("tz"))
        if not at_least and not any(row.events or row.distinct for row in result):
            hint_at_where(request.selection)
        return result

    def overlap(
        self,
        counters: Names,
        other: Names | None = None,
        *,
        a: Selection | None = None,
        b: Selection | None = None,
        by: str | Sequence[str] = (),
        every: str = "",
        step_both: bool = False,
        **selection: Unpack[QuerySelection],
    ) -> Result[OverlapRow]:
        """What selection `a` of `counters` shares with selection `b` of them, or of `other`.

        Args:
            every: Steps through b, and holds each step against the whole of a.
            step_both: Holds each step against the same step of a instead.
            **selection: Applies to both sides.
        """
        first, second = sides(counters, other, a, b, selection)
        tz = selection.get("tz")
        request = pb.OverlapRequest(
            a=first,
            b=second,
            by=names_of(by),
            every=every,
            time_zone=tz if every else None,
            step_both=step_both,
        )
        result = self._query("Overlap", request, pb.OverlapResponse, OverlapRow, tz)
        if not (any(row.a.distinct for row in result) and any(row.b.distinct for row in result)):
            hint_at_where(first.selection, second.selection)
        return result

    def cohorts(
        self,
        counters: Names,
        other: Names | None = None,
        *,
        every: str,
        a: Selection | None = None,
        b: Selection | None = None,
        by: str | Sequence[str] = (),
        periods: int | None = None,
        **selection: Unpack[QuerySelection],
    ) -> Result[CohortRow]:
        """How many of each step's keys are there again in that step and in each later one.

        Args:
            a: Selects the cohorts' own events, in `counters`.
            b: Selects the events that count as coming back, in `other` or else in `counters`.
            periods: Follows a cohort for at most this many steps after its own.
            **selection: Applies to both sides.
        """
        first, second = sides(counters, other, a, b, selection)
        tz = selection.get("tz")
        request = pb.CohortsRequest(
            a=first, b=second, by=names_of(by), every=every, time_zone=tz, periods=periods
        )
        result = self._query("Cohorts", request, pb.CohortsResponse, CohortRow, tz)
        if not any(row.retained.distinct for row in result):
            hint_at_where(first.selection, second.selection)
        return result

    def distribution(
        self,
        counters: Names,
        by: str | Sequence[str],
        *,
        quantiles: Sequence[float] = (),
        **selection: Unpack[QuerySelection],
    ) -> Distribution:
        """How distinct counts and events are spread over groups."""
        request = pb.DistributionRequest(
            counters=names_of(counters),
            selection=select_for_query(selection),
            by=names_of(by),
            quantiles=quantiles,
        )
        reply = self._connection.call("Distribution", request, pb.DistributionResponse)
        if not reply.groups:
            hint_at_where(request.selection)
        return Distribution._from_message(reply, arguments.zone(selection.get("tz")))

    def export(self, counters: Names, **selection: Unpack[QuerySelection]) -> bytes:
        """A selection as one Apache DataSketches HLL sketch."""
        request = pb.ExportRequest(
            counters=names_of(counters), selection=select_for_query(selection)
        )
        (row,) = self._query("Export", request, pb.ExportResponse, SketchRow, selection.get("tz"))
        if len(row.sketch) <= _EMPTY_SKETCH_BYTES:
            hint_at_where(request.selection)
        return row.sketch

    def export_groups(
        self, counters: Names, by: str | Sequence[str], **selection: Unpack[QuerySelection]
    ) -> Result[SketchRow]:
        """A selection as one Apache DataSketches HLL sketch for each group."""
        request = pb.ExportRequest(
            counters=names_of(counters), selection=select_for_query(selection), by=names_of(by)
        )
        result = self._query("Export", request, pb.ExportResponse, SketchRow, selection.get("tz"))
        if not result:
            hint_at_where(request.selection)
        return result

    def export_steps(
        self,
        counters: Names,
        every: str,
        *,
        by: str | Sequence[str] = (),
        **selection: Unpack[QuerySelection],
    ) -> Result[StepSketchRow]:
        """The same for each step, such as "1d", and group. Those with no cells have no row."""
        if not every:
            raise InvalidArgumentError("every: give a step, such as 1d")
        tz = selection.get("tz")
        request = pb.ExportRequest(
            counters=names_of(counters),
            selection=select_for_query(selection),
            by=names_of(by),
            every=every,
            time_zone=tz,
        )
        result = self._query("Export", request, pb.ExportResponse, StepSketchRow, tz)
        if not result:
            hint_at_where(request.selection)
        return result

    def _query(
        self, method: str, request: Message, reply: type[Message], kind: type[Row], tz: str | None
    ) -> Result[Row]:
        zone = arguments.zone(tz)
        return self._connection.read(method, request, reply, lambda r: collect(kind, r, zone))
