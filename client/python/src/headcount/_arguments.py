"""Turns the arguments of calls into messages."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Integral
from uuid import uuid4
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
from google.protobuf.timestamp_pb2 import Timestamp

from headcount import _times
from headcount._errors import InvalidArgumentError
from headcount._model import KEY_TYPES, LABEL_TYPES, Counter, KeyType, LabelType
from headcount.v1 import headcount_pb2 as pb

Label = str | bytes | int | None
Time = datetime | date | str
Duration = timedelta | str | int
Name = str | Counter
Names = Name | Sequence[Name]
Dimensions = str | Sequence[str] | Mapping[str, LabelType]

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def new_id() -> str:
    return uuid4().hex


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


def dimensions(given: Dimensions) -> list[pb.Dimension]:
    typed = (
        given.items() if isinstance(given, Mapping) else [(n, "string") for n in names_of(given)]
    )
    for name, kind in typed:
        check_choice(f"the type of {name}", kind, LABEL_TYPES)
    return [pb.Dimension(name=name, type=f"LABEL_TYPE_{kind.upper()}") for name, kind in typed]


def schema(
    key_type: KeyType,
    by: Dimensions,
    window: Duration | None,
    value_decimals: int | None,
    precision: int,
) -> pb.Schema:
    check_choice("key_type", key_type, KEY_TYPES)
    return pb.Schema(
        key_type=f"KEY_TYPE_{key_type.upper()}",
        dimensions=dimensions(by),
        window_seconds=seconds(window),
        value_decimals=value_decimals,
        precision=precision,
    )


def rollups(given: str | Sequence[str] | None) -> tuple[list[pb.Rollup], bool]:
    """The rules, and whether "none" is among them."""
    texts = [given] if isinstance(given, str) else list(given or ())
    return [_rollup(text) for text in texts if text != "none"], "none" in texts


def _rollup(text: object) -> pb.Rollup:
    if isinstance(text, str) and (match := re.fullmatch(r" *(\S+) +after +(\S+) *", text)):
        return pb.Rollup(window=match[1], after_seconds=seconds(match[2]))
    raise InvalidArgumentError(f"{text!r} is not a roll-up such as '1d after 7d'")
