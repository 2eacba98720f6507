"""The rows that a producer's run has covered, for the server to compare with earlier runs'."""

from copy import deepcopy
from itertools import zip_longest
from typing import Self

from headcount._connection import Connection
from headcount._model import IngestReport
from headcount._positions import RangeSet
from headcount.v1 import headcount_pb2 as pb


class Ledger:
    def __init__(self, handle: bytes) -> None:
        self.covered = RangeSet()
        self.needs_check = False
        """Some rows were applied already, and have not been compared yet."""
        self._handle = handle
        self._checksums: list[int] = []
        self._skipped_expired = 0
        self._skipped_future = 0

    def copy(self) -> Self:
        return deepcopy(self)

    def note(self, first: int, end: int, ack: pb.Ack) -> None:
        self.covered.add(first, end)
        self.needs_check |= ack.repeat
        pairs = zip_longest(self._checksums, ack.checksums, fillvalue=0)
        self._checksums = [(own + more) % (1 << 64) for own, more in pairs]
        self._skipped_expired += ack.skipped_expired
        self._skipped_future += ack.skipped_future

    def check(self, connection: Connection, report: IngestReport, *, is_whole: bool) -> None:
        """Raises if the rows were others. Those that an earlier run skipped are reported so."""
        request = pb.CheckProducerRequest(
            handle=self._handle,
            positions=[pb.Range(first=each.start, end=each.stop) for each in self.covered.ranges],
            checksums=self._checksums or [0] * is_whole,
            is_whole=is_whole,
        )
        ever = connection.call("CheckProducer", request, pb.CheckProducerResponse)
        self.needs_check = False
        expired = max(0, ever.skipped_expired - self._skipped_expired)
        future = max(0, ever.skipped_future - self._skipped_future)
        self._skipped_expired += expired
        self._skipped_future += future
        report.already_applied = max(0, report.already_applied - expired - future)
        report.skipped_expired += expired
        report.skipped_future += future
