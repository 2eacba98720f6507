"""A named source of rows, each of which counts once however often it is sent."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Unpack

from headcount import _rows
from headcount._buffer import Buffer, Event
from headcount._columns import Columns, check_takes
from headcount._connection import Connection
from headcount._errors import DataError, Error, FailedPreconditionError, SkippedRowsWarning
from headcount._failover import log
from headcount._ledger import Ledger
from headcount._model import Counter, IngestReport
from headcount._pipeline import Pipeline
from headcount._positions import RangeSet, Span, number
from headcount.v1 import headcount_pb2 as pb


class Producer:
    """Made by `Client.producer`. For one thread at a time."""

    def __init__(self, connection: Connection, request: pb.OpenProducerRequest) -> None:
        opened = connection.call("OpenProducer", request, pb.Producer)
        self._connection = connection
        self._applied = RangeSet()
        self._applied.update(opened.applied)
        self._has_checksums = opened.has_checksums
        self._ledger = Ledger(opened.handle)
        self._has_sent = False
        self._absent_dimensions: tuple[str, ...] = ()
        self.id = request.name
        self.handle = opened.handle
        self.counter = Counter._from_message(opened.counter)
        self._buffer = Buffer(self._send_events)
        self._required = self.counter.by.keys() - set(self.counter.added_dimensions)
        self.position = 0
        """Where the next `send` begins. Set it to leave out the start of a source."""

    @property
    def applied(self) -> list[range]:
        """The positions known to be counted, ascending."""
        return list(self._applied.ranges)

    @property
    def first_unapplied(self) -> int:
        """Where a source that can seek should resume."""
        return next(self._applied.gaps(0, 1 << 64))[0]

    def send(self, data: Any, *, positions: Any = None, **columns: Unpack[Columns]) -> IngestReport:
        """Sends what `Client.ingest` takes, and returns when all of it is acknowledged.

        Rows are numbered from `position`, which moves past them if the call succeeds. Rows whose
        positions are already applied are left out, and refused if they are not the same as before.

        A source with numbers of its own, such as Kafka's offsets, gives them as `positions`: one
        for each row, ascending. Those that it passes over are taken to have no row. Rows that
        `only` leaves out take their `positions`, but are otherwise not numbered.

        A dimension that is added while the producer is open is absent from the call that learns of
        it, as its report says, and is read from the next call on.
        """
        self._buffer.send_now()
        return warn_of_skipped(self._send(data, positions, columns))

    def add(
        self,
        key: Any,
        labels: Mapping[str, Any] | None = None,
        *,
        time: Any = None,
        value: Any = None,
    ) -> None:
        """Holds one event, which is sent in the background within about 0.2 seconds.

        `labels` are by dimension, and `time` is a datetime with a zone or RFC 3339 text.

        It waits while 65,536 events are held. If earlier ones could not be sent, it raises that
        error and does not take this one. They stay held and are tried again in the background,
        except for one that has bad data.
        """
        own = dict(labels or ())
        if not self._required <= own.keys() <= self.counter.by.keys():
            raise DataError(f"labels has {list(own)}, and the counter has {list(self.counter.by)}")
        check_takes(self.counter, times=time is not None, values=value is not None)
        self._buffer.add((key, own, time, value))

    def flush(self) -> IngestReport:
        """Waits until all added events are acknowledged, and reports those since the last flush."""
        self._buffer.send_now()
        return warn_of_skipped(self._buffer.take_report())

    def close(self) -> None:
        """Makes the server forget the producer. Only for one that will never send again."""
        self._buffer.send_now()
        request = pb.CloseProducerRequest(handle=self.handle)
        self._connection.call("CloseProducer", request, pb.CloseProducerResponse)

    def _send_events(self, events: list[Event]) -> IngestReport:
        keys, labels, times, values = map(list, zip(*events, strict=True))
        # No dimension's name has an equals sign.
        data = {"=key": keys, "=time": times, "=value": values}
        for name in set().union(*labels):
            data[name] = [each.get(name) for each in labels]
        columns = Columns(
            key="=key",
            time=None if times[0] is None else "=time",
            value=None if self.counter.value_decimals is None else "=value",
        )
        return self._send(data, None, columns)

    def _send(
        self, data: Any, positions: Any, columns: Columns, *, is_whole: bool = False
    ) -> IngestReport:
        self._learn_added_dimensions()
        template = pb.Batch(producer=self.handle, value_decimals=self.counter.value_decimals)
        # A call that fails leaves the ledger as it was, since the position stays too.
        ledger = self._ledger.copy() if positions is None else None
        if ledger and ledger.covered.ranges and ledger.covered.ranges[-1].stop > self.position:
            ledger = Ledger(self.handle)
        if ledger and self._has_checksums:
            template.checksums = pb.CHECKSUMS_KEEP
        spans = number(_rows.read(data, self.counter, columns), self.position, positions)
        end = self.position
        with closing(Pipeline(self._connection, template, self._applied, ledger)) as pipeline:
            try:
                while span := _next_or_flush(spans, pipeline, is_whole):
                    self._has_sent |= span.first < span.end
                    pipeline.send(span)
                    end = span.end
            except BaseException as error:
                if self._has_sent:
                    self._say_how_to_resume(error, pipeline.report)
                raise
        self.position = end
        self._ledger = ledger or self._ledger
        self._absent_dimensions = pipeline.report.absent_dimensions
        return pipeline.report

    def _learn_added_dimensions(self) -> None:
        if all(name in self.counter.by for name in self._absent_dimensions):
            return
        request = pb.DescribeCounterRequest(name=self.counter.name)
        described = self._connection.call("DescribeCounter", request, pb.Counter)
        if described.incarnation == self.counter.incarnation:
            self.counter = Counter._from_message(described)

    def _say_how_to_resume(self, error: BaseException, report: IngestReport) -> None:
        if isinstance(error, Error):
            error.report, error.producer = report, self.id
        if isinstance(error, FailedPreconditionError):
            return
        error.add_note(
            f"{report.counted:,} rows were counted. "
            f"To resume, send the same data with id={self.id!r}."
        )


def send_once(producer: Producer, data: Any, columns: Columns) -> IngestReport:
    """Sends with a throwaway producer, which stays open only if there is something to resume."""
    try:
        report = producer._send(data, None, columns)
    except Exception:
        if not producer._has_sent:
            _close_if_possible(producer)
        raise
    _close_if_possible(producer)
    return report


def _close_if_possible(producer: Producer) -> None:
    # Raising here would make the caller send again rows that are already counted.
    try:
        producer.close()
    except Error as error:
        log.warning("Producer %s stays open until it expires: %s", producer.id, error)


def _next_or_flush(spans: Iterator[Span], pipeline: Pipeline, is_whole: bool) -> Span | None:
    """When the data ends or fails, waits for the rows before that point."""
    try:
        return next(spans)
    except Exception as error:
        pipeline.flush(is_whole=is_whole and isinstance(error, StopIteration))
        if isinstance(error, StopIteration):
            return None
        raise


def warn_of_skipped(report: IngestReport) -> IngestReport:
    if report.skipped_expired or report.skipped_future:
        warnings.warn(
            f"the server skipped {report.skipped_expired:,} rows older than retention and "
            f"{report.skipped_future:,} more than a day in the future",
            SkippedRowsWarning,
            stacklevel=3,
        )
    return report
