"""A producer's numbering of its rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headcount._errors import DataError
from headcount._rows import Rows


class RangeSet:
    """Ascending ranges of positions, none touching another."""

    def __init__(self) -> None:
        self.ranges: list[range] = []

    def add(self, first: int, end: int) -> None:
        apart = []
        for other in self.ranges:
            if other.stop < first or other.start > end:
                apart.append(other)
            else:
                first, end = min(first, other.start), max(end, other.stop)
        self.ranges = sorted([*apart, range(first, end)], key=lambda each: each.start)

    def update(self, messages: Iterable[Any]) -> None:
        for message in messages:
            self.add(message.first, message.end)

    def gaps(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts of [first, end) that are not in the set."""
        for other in self.ranges:
            if first < min(other.start, end):
                yield first, min(other.start, end)
            first = max(first, other.stop)
        if first < end:
            yield first, end

    def parts(self, first: int, end: int) -> Iterator[tuple[int, int, bool]]:
        """All of [first, end) in order, each part with whether it is in the set."""
        for gap_first, gap_end in list(self.gaps(first, end)):
            if first < gap_first:
                yield first, gap_first, True
            yield gap_first, gap_end, False
            first = gap_end
        if first < end:
            yield first, end, True


@dataclass(frozen=True)
class Span:
    """The rows at the positions from `first` up to `end`."""

    rows: Rows
    first: int
    end: int
    positions: NDArray[np.uint64] | None
    """Of each row, if some positions have no row."""
    filtered: int = 0
    """How many rows `only` left out in the making of it."""

    def position_of(self, row: int) -> int:
        return self.first + row if self.positions is None else int(self.positions[row])

    def cut(self, first: int, end: int) -> "Span":
        if (first, end) == (self.first, self.end):
            return self
        if self.positions is None:
            rows = slice(first - self.first, end - self.first)
        else:
            rows = slice(*self.positions.searchsorted(np.array([first, end], np.uint64)).tolist())
        positions = None if self.positions is None else self.positions[rows]
        return Span(self.rows[rows], first, end, positions)

    def split(self, rows_each: int) -> Iterator["Span"]:
        first = self.first
        for row in range(rows_each, len(self.rows), rows_each):
            end = self.position_of(row)
            yield self.cut(first, end)
            first = end
        yield self.cut(first, self.end)


def number(chunks: Iterable[tuple[Rows, range]], first: int, positions: Any) -> Iterator[Span]:
    """Gives the rows consecutive positions from `first`, or those listed in `positions`.

    Filtered rows take only listed ones, since checksums need a row at each position.
    """
    if positions is not None:
        positions = _checked(positions)
        # The rows are all read before any is sent, so that a wrong length changes nothing.
        chunks = list(chunks)
        if (count := sum(len(stretch) for _, stretch in chunks)) != len(positions):
            raise DataError(f"there are {count} rows and {len(positions)} positions")
    for rows, stretch in chunks:
        filtered = len(stretch) - len(rows)
        if positions is None:
            span = Span(rows, first, first + len(rows), None, filtered)
        else:
            listed = positions[stretch.start : stretch.stop]
            own = positions[rows.numbers] if filtered else listed
            span = Span(rows, min(first, int(listed[0])), int(listed[-1]) + 1, own, filtered)
        yield span
        first = span.end


def _checked(positions: Any) -> NDArray[np.uint64]:
    array = np.asarray(positions)
    if array.size and not (
        array.ndim == 1
        and array.dtype.kind in "iu"
        and array[0] >= 0
        and np.all(array[1:] > array[:-1])
    ):
        raise DataError("positions must be ascending integers, none of them negative")
    return array.astype(np.uint64)
