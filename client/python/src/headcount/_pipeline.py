"""Keeps a window of batches in flight on Ingest streams until each is acknowledged.

If its Ack says to retry, or its stream breaks, a batch is `held`. Nothing new is admitted while any
batch is held, and the held ones go again together: at once if there is another server, and
otherwise after one pause. The positions in each batch make sending it twice harmless.
"""

from collections.abc import Iterator
from itertools import count

import grpc

from headcount import _wire
from headcount._connection import Connection
from headcount._errors import Error, UnavailableError, bad_row, from_status
from headcount._ledger import Ledger
from headcount._model import IngestReport
from headcount._positions import RangeSet, Span
from headcount._streams import Batch, Streams
from headcount.v1 import headcount_pb2 as pb

_BATCH_BYTES = 1 << 20
# A server that is connected but silent gets this long, or the retry period if that is longer.
_MIN_ACK_SECONDS = 60
_ABORTED = grpc.StatusCode.ABORTED.value[0]


class Pipeline:
    def __init__(
        self, connection: Connection, template: pb.Batch, applied: RangeSet, ledger: Ledger | None
    ) -> None:
        """`template` has the fields common to all batches. The last two are kept up to date.

        A source with positions of its own has no ledger.
        """
        self._ledger = ledger
        self._has_checksums = template.checksums == pb.CHECKSUMS_KEEP
        self._has_passed_rows = False
        self.report = IngestReport()
        self._connection = connection
        self._template = template.SerializeToString()
        self._applied = applied
        self._failover = connection.failover()
        self._ids = count()
        self._streams = Streams(connection, self._failover)
        self._held: list[Batch] = []
        self._setback = Error()
        self._refusals: dict[int, Error] = {}

    def send(self, span: Span) -> None:
        self.report.filtered += span.filtered
        for first, end, is_applied in self._applied.parts(span.first, span.end):
            if self._has_passed_rows and not is_applied:
                self.flush()  # No new row goes out until those before it are known to be the same.
            self._has_passed_rows = is_applied
            for batch in self._batches(span.cut(first, end), is_applied):
                while self._is_busy():
                    self._advance()
                self._transmit(batch)

    def flush(self, *, is_whole: bool = False) -> None:
        """Waits for every ack, and has the server compare the rows that it had before."""
        while self._streams.in_flight or self._held or self._refusals:
            self._advance()
        if not self._ledger:
            return
        is_behind = is_whole and self._ledger.covered.ranges != self._applied.ranges
        if self._ledger.needs_check or is_behind:
            self._ledger.check(self._connection, self.report, is_whole=is_whole)

    def close(self) -> None:
        self._streams.close()

    def _is_busy(self) -> bool:
        streams = self._streams
        return bool(self._held or self._refusals or streams.is_full() or streams.has_reply())

    def _batches(self, span: Span, is_applied: bool) -> Iterator[Batch]:
        """Rows that are applied already are sent only for their checksums, if at all."""
        if is_applied and not self._has_checksums:
            self._count(span, pb.Ack(repeat=True))
            return
        rows_each = len(span.rows) * _BATCH_BYTES // max(1, span.rows.nbytes)
        for piece in span.split(max(1, rows_each)):
            yield from self._encode(piece, is_applied)

    def _encode(self, span: Span, is_applied: bool) -> Iterator[Batch]:
        columns = _wire.encode(span.rows)
        if _wire.size(columns) > 2 * _BATCH_BYTES and len(span.rows) > 1:
            # Its strings are far longer than the average.
            for half in span.split((len(span.rows) + 1) // 2):
                yield from self._encode(half, is_applied)
            return
        head = pb.Batch(id=next(self._ids), positions=pb.Range(first=span.first, end=span.end))
        if is_applied:
            head.checksums = pb.CHECKSUMS_ONLY
        yield Batch(head.id, span, [self._template, head.SerializeToString(), *columns])

    def _transmit(self, batch: Batch) -> None:
        if not self._held:
            try:
                self._streams.send(batch)
                return
            except UnavailableError as error:
                self._setback = error
        self._held.append(batch)

    def _advance(self) -> None:
        if self._streams.in_flight or self._streams.has_reply():
            self._receive()
        elif self._refusals:
            # Raised only now that nothing is in flight, so that the report is complete.
            raise self._refusals[min(self._refusals)]
        else:
            self._failover.recover_or_raise(self._setback)
            held, self._held = self._held, []
            for batch in held:
                self._transmit(batch)

    def _receive(self) -> None:
        reply, batches = self._streams.receive(max(self._connection.retry, _MIN_ACK_SECONDS))
        if isinstance(reply, pb.Ack):
            self._settle(batches[0], reply)
        elif batches:
            self._setback = reply
            self._held += batches

    def _count(self, span: Span, ack: pb.Ack) -> None:
        skipped = ack.skipped_expired + ack.skipped_future
        self.report.counted += ack.counted
        self.report.already_applied += len(span.rows) - skipped if ack.repeat else 0
        self.report.skipped_expired += ack.skipped_expired
        self.report.skipped_future += ack.skipped_future
        if ack.absent_dimensions:
            absent = {*self.report.absent_dimensions, *ack.absent_dimensions}
            self.report.absent_dimensions = tuple(sorted(absent))
        if self._ledger:
            self._ledger.note(span.first, span.end, ack)

    def _settle(self, batch: Batch, ack: pb.Ack) -> None:
        span = batch.span
        if ack.code == 0:
            self._failover.note_progress()
            if not self._held:
                self._failover.forgive()
            self._applied.add(span.first, span.end)
            self._count(span, ack)
        elif ack.code == _ABORTED and ack.applied:
            self._applied.update(ack.applied)
            for first, end, is_applied in self._applied.parts(span.first, span.end):
                for rest in self._batches(span.cut(first, end), is_applied):
                    self._transmit(rest)
        elif ack.retryable:
            self._setback = from_status(ack.code, ack.message)
            self._held.append(batch)
        else:
            error = from_status(ack.code, ack.message)
            if ack.HasField("row"):
                bad_row(error, int(span.rows.numbers[ack.row]))
            self._refusals[span.first] = error
