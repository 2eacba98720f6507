"""Which cells a call is about."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Literal, TypedDict, get_args

from headcount._arguments import (
    Duration,
    Label,
    Names,
    Time,
    check_choice,
    label,
    names_of,
    seconds,
    timestamp,
)
from headcount._errors import EmptySelectionWarning, InvalidArgumentError
from headcount.v1 import headcount_pb2 as pb

Filters = Mapping[str, Label | Iterable[Label]]
Patterns = Mapping[str, str]
Ranges = Mapping[str, tuple[Label, Label]]
Snap = Literal["outward"]


class Selection(TypedDict, total=False):
    """A cell must pass all that is given. A time that would cut a window is refused."""

    where: Filters
    """For each dimension, a label or a list of labels to keep. None is the null label."""
    exclude: Filters
    match: Patterns
    """For each dimension, a regular expression in RE2's syntax that the whole label matches."""
    exclude_match: Patterns
    between: Ranges
    """For each dimension, the lowest and the highest label to keep. None leaves an end open."""
    exclude_between: Ranges
    start: Time | None
    end: Time | None
    """Excluded."""
    last: Duration | None
    """In place of start and end: whole windows, ending with the current one."""
    tz: str | None
    """The IANA zone of times that have no offset, of calendar steps and of the reply's times."""


class QuerySelection(Selection, total=False):
    """What a query takes beyond that. A merge or a delete never reaches past its times."""

    snap: Snap | None
    """Widens start and end to the whole windows that they touch, in place of refusing them."""


def select(given: Selection) -> pb.Selection:
    # A misspelt field would otherwise widen a query, or a delete.
    if unknown := given.keys() - Selection.__optional_keys__:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    last = given.get("last")
    if last is not None and seconds(last) <= 0:
        raise InvalidArgumentError("last must be at least one window")
    return pb.Selection(
        where=[
            *_labels(given.get("where") or {}, exclude=False),
            *_labels(given.get("exclude") or {}, exclude=True),
            *_patterns(given.get("match") or {}, exclude=False),
            *_patterns(given.get("exclude_match") or {}, exclude=True),
            *_ranges(given.get("between") or {}, exclude=False),
            *_ranges(given.get("exclude_between") or {}, exclude=True),
        ],
        start=timestamp(given.get("start"), given.get("tz")),
        end=timestamp(given.get("end"), given.get("tz")),
        last_seconds=seconds(last),
    )


def select_for_query(given: QuerySelection) -> pb.Selection:
    rest = given.copy()
    snap = rest.pop("snap", None)
    selection = select(rest)
    if snap is not None:
        check_choice("snap", snap, get_args(Snap))
        selection.snap_outward = True
    return selection


def sides(
    counters: Names,
    other: Names | None,
    a: Selection | None,
    b: Selection | None,
    common: QuerySelection,
) -> tuple[pb.Side, pb.Side]:
    """The two sides of a comparison, each with the common selection and its own."""
    shared = select_for_query(common)

    def side(names: Names, given: Selection | None) -> pb.Side:
        own = given or {}
        if any(None not in (common.get(key), own.get(key)) for key in ("start", "end", "last")):
            raise InvalidArgumentError("a time is given both for one side and for both")
        selection = select({"tz": common.get("tz"), **own})
        selection.MergeFrom(shared)
        return pb.Side(counters=names_of(names), selection=selection)

    return side(counters, a), side(counters if other is None else other, b)


def check_removed(selection: pb.Selection) -> None:
    """The server reads empty text as the null label, but it is most often a setting not made."""
    for each in selection.where:
        if pb.Label(text="") in each.labels or pb.Label(binary=b"") in each.labels:
            raise InvalidArgumentError(
                f"the label of {each.dimension!r} is empty; if the null label is meant, give None"
            )


def hint_at_where(*selections: pb.Selection) -> None:
    """For a method of the client that selected nothing: a label may have been meant as several."""
    for each in chain.from_iterable(selection.where for selection in selections):
        for text in (wanted.text for wanted in each.labels if not each.exclude):
            if "*" in text:
                advice = "for a pattern, use match, where .* is any text"
            elif "," in text:
                advice = "for several, give a list"
            else:
                continue
            message = f"nothing was selected. where takes {text!r} as one label; {advice}"
            warnings.warn(message, EmptySelectionWarning, stacklevel=3)
            return


def _labels(filters: Filters, *, exclude: bool) -> Iterator[pb.Filter]:
    for dimension, wanted in filters.items():
        if isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        yield pb.Filter(dimension=dimension, labels=map(label, wanted), exclude=exclude)


def _patterns(patterns: Patterns, *, exclude: bool) -> Iterator[pb.Filter]:
    for dimension, pattern in patterns.items():
        if not isinstance(pattern, str):
            raise InvalidArgumentError(f"a pattern is one str, not {pattern!r}")
        yield pb.Filter(dimension=dimension, pattern=pattern, exclude=exclude)


def _ranges(ranges: Ranges, *, exclude: bool) -> Iterator[pb.Filter]:
    for dimension, ends in ranges.items():
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise InvalidArgumentError(f"between takes a pair (low, high), not {ends!r}")
        between = pb.Filter.Between(low=label(ends[0]), high=label(ends[1]))
        yield pb.Filter(dimension=dimension, between=between, exclude=exclude)
