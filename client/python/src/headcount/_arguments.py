"""Turns the arguments of calls into messages."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Integral
from typing import TypedDict
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
from google.protobuf.timestamp_pb2 import Timestamp

from headcount import _times
from headcount._errors import InvalidArgumentError
from headcount._model import KEY_TYPES, LABEL_TYPES, Counter, KeyType, LabelType
from headcount.v1 import headcount_pb2 as pb

Label = str | bytes | int | None
Filters = Mapping[str, Label | Iterable[Label]]
Time = datetime | date | str
Duration = timedelta | str | int
Name = str | Counter
Names = Name | Sequence[Name]

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


class Selection(TypedDict, total=False):
    """Which cells a call is about. A time that would cut a window is refused."""

    where: Filters
    """For each dimension, a label or a list of labels to keep. None is the null label."""
    exclude: Filters
    start: Time | None
    end: Time | None
    """Excluded."""
    last: Duration | None
    """In place of start and end: whole windows, ending with the current one."""
    tz: str | None
    """The IANA zone of times that have no offset, of calendar steps and of the reply's times."""


def name_of(counter: Name) -> str:
    return counter.name if isinstance(counter, Counter) else counter


def incarnation_of(counter: Name) -> int:
    return counter.incarnation if isinstance(counter, Counter) else 0


def listed(names: Names) -> list[Name]:
    return [names] if isinstance(names, Name) else list(names)


def names_of(names: Names) -> list[str]:
    return [name_of(name) for name in listed(names)]


def check_choice(what: str, value: str, options: Sequence[str]) -> None:
    if value not in options:
        raise InvalidArgumentError(f"{what} is one of {', '.join(options)}, not {value!r}")


def seconds(duration: Duration | None) -> int:
    if isinstance(duration, str):
        if not (match := re.fullmatch(r"([0-9]+)([smhdw])", duration)):
            raise InvalidArgumentError(f"{duration!r} is not a duration such as 90s, 1h or 30d")
        return int(match[1]) * _SECONDS[match[2]]
    if isinstance(duration, timedelta):
        if duration.microseconds:
            raise InvalidArgumentError(f"{duration} is not a whole number of seconds")
        return duration // timedelta(seconds=1)
    return duration or 0


def zone(tz: str | None) -> tzinfo:
    try:
        return ZoneInfo(tz) if tz else UTC
    except (ZoneInfoNotFoundError, ValueError):
        raise InvalidArgumentError(f"{tz!r} is not a time zone such as Europe/Oslo") from None


def _parse_time(text: str) -> date | datetime:
    iso = _times.tidy(pa.array([text]))[0].as_py()
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(iso)
    raise InvalidArgumentError(f"{text!r} is not an ISO 8601 time")


def timestamp(when: Time | None, tz: str | None) -> Timestamp | None:
    if when is None:
        return None
    if isinstance(when, str):
        when = _parse_time(when)
    if not tz and (not isinstance(when, datetime) or when.utcoffset() is None):
        raise InvalidArgumentError(f"{when} has no time zone: give it one, or pass tz")
    if not isinstance(when, datetime):
        zone(tz)
        try:
            return Timestamp(seconds=_times.day_starts(pa.array([when]), tz)[0].value)
        except ValueError as error:
            raise InvalidArgumentError(f"{when}: {error}") from None
    if when.utcoffset() is None:
        when = when.replace(tzinfo=zone(tz))
        if when.replace(fold=0).utcoffset() != when.replace(fold=1).utcoffset():
            raise InvalidArgumentError(f"clocks in {tz} skip or repeat {when:%F %T}")
    message = Timestamp()
    message.FromDatetime(when)
    return message


def label(value: object) -> pb.Label:
    if value is None:
        return pb.Label()
    if isinstance(value, str):
        return pb.Label(text=value)
    if isinstance(value, bytes):
        return pb.Label(binary=value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return pb.Label(number=int(value))
    raise InvalidArgumentError(f"a label is a str, bytes, int or None, not {value!r}")


def _filters(filters: Filters, *, exclude: bool) -> Iterable[pb.Filter]:
    for dimension, wanted in filters.items():
        if isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        yield pb.Filter(dimension=dimension, labels=map(label, wanted), exclude=exclude)


def selection(given: Selection) -> pb.Selection:
    # A misspelt field would otherwise widen a query, or a delete.
    if unknown := given.keys() - Selection.__optional_keys__:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    last = given.get("last")
    if last is not None and seconds(last) <= 0:
        raise InvalidArgumentError("last must be at least one window")
    return pb.Selection(
        where=[
            *_filters(given.get("where") or {}, exclude=False),
            *_filters(given.get("exclude") or {}, exclude=True),
        ],
        start=timestamp(given.get("start"), given.get("tz")),
        end=timestamp(given.get("end"), given.get("tz")),
        last_seconds=seconds(last),
    )


def schema(
    key_type: KeyType,
    by: str | Sequence[str] | Mapping[str, LabelType],
    window: Duration | None,
    value_decimals: int | None,
    precision: int,
) -> pb.Schema:
    check_choice("key_type", key_type, KEY_TYPES)
    dimensions = by.items() if isinstance(by, Mapping) else [(n, "string") for n in names_of(by)]
    for name, kind in dimensions:
        check_choice(f"the type of {name}", kind, LABEL_TYPES)
    return pb.Schema(
        key_type=f"KEY_TYPE_{key_type.upper()}",
        dimensions=[pb.Dimension(name=n, type=f"LABEL_TYPE_{t.upper()}") for n, t in dimensions],
        window_seconds=seconds(window),
        value_decimals=value_decimals,
        precision=precision,
    )
