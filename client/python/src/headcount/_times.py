"""Converts Arrow columns to times, reading text as the command does.

Errors are those of the converters in `_convert`.
"""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from headcount._arrays import all_missing, cast, is_text, null_where, plain, require
from headcount._limits import DIGITS_OF_UNIT, YEARS_1_TO_9999

_INSTANT = pa.timestamp("s", "UTC")
# The seconds from 1973 to 2096. In a unit that is too fine, they all fall in early 1970.
_LIKELY = range(100_000_000, 4_000_000_000)
_NUMBER = r"^[+-]?([0-9]{1,20}(\.[0-9]{0,12})?|\.[0-9]{1,12})([eE][+-]?[01]?[0-9])?$"
_WITH_OFFSET = r"[T ][0-9:.]+(Z|[+-][0-9:]+)$"
_OUT_OF_RANGE = "outside the years 1 to 9999"


def to_times(array: pa.Array, unit: str | None, tz: str | None) -> pa.Array:
    """To a timestamp. Windows are whole seconds, so dropping a fraction moves no row."""
    array = plain(array)
    if is_text(array.type):
        array = plain(pc.ascii_trim_whitespace(array))
    if array.null_count:
        raise ValueError("the time is missing; leave out time= to count rows at the server's time")
    if not len(array):
        return pa.nulls(0, _INSTANT)
    if is_text(array.type):
        return _from_text(array, unit, tz)
    if (
        types.is_integer(array.type)
        or types.is_floating(array.type)
        or types.is_decimal(array.type)
    ):
        if unit is None:
            raise TypeError("say what the numbers count since the epoch, with time_unit")
        return _from_epochs(array, unit)
    if types.is_date(array.type):
        return day_starts(array, tz)
    if not types.is_timestamp(array.type):
        raise TypeError("times are needed")
    return array if array.type.tz else _localize(array, tz)


def to_part(array: pa.Array) -> pa.Array:
    """To the text of a date or a time of day, for joining with the other."""
    array = plain(array)
    if types.is_timestamp(array.type) and not array.type.tz:
        # pandas keeps dates so.
        is_date = pc.equal(pc.floor_temporal(array, unit="day"), array)
        require(is_date, "it is to be a date, and has a time of day")
        array = array.cast(pa.date32())
    kind = array.type
    if not (is_text(kind) or types.is_date(kind) or types.is_time(kind)):
        if not all_missing(array):
            raise TypeError("a time in two columns needs text, or dates and times of day")
        array = pa.nulls(len(array))
    return plain(pc.ascii_trim_whitespace(array.cast(pa.large_string())))


def day_starts(dates: pa.Array, tz: str | None) -> pa.Array:
    """The first instant of each day, also where the clocks skip or repeat its midnight."""
    midnights = dates.cast(pa.timestamp("s"))
    starts = pc.assume_timezone(midnights, _given(tz), ambiguous="earliest", nonexistent="latest")
    days = pc.floor_temporal(pc.local_timestamp(starts), unit="day")
    require(pc.equal(days, midnights), f"clocks in {tz} skip this day")
    return starts


def _given(tz: str | None) -> str:
    if not tz:
        raise ValueError("the time has no zone; say which it is in, as with tz='UTC'")
    return tz


def _localize(naive: pa.Array, tz: str | None) -> pa.Array:
    try:
        return pc.assume_timezone(naive, _given(tz))
    except pa.ArrowInvalid:
        raise ValueError(f"clocks in {tz} skip or repeat this time") from None


def _from_epochs(numbers: pa.Array, unit: str) -> pa.Array:
    if types.is_decimal(numbers.type):
        numbers = numbers.cast(pa.decimal256(76, numbers.type.scale))  # Room to round down.
    if not types.is_integer(numbers.type):
        numbers = pc.floor(numbers)
    ticks = cast(numbers, pa.int64(), f"{_OUT_OF_RANGE}; check time_unit")
    _check_unit(ticks, unit)
    return ticks.view(pa.timestamp(unit))


def _check_unit(ticks: pa.Array, unit: str) -> None:
    """Seconds are never too fine, and a time that is only far ahead is for the server to skip."""
    least, most = (each.as_py() for each in pc.min_max(ticks).values())
    scale = 10 ** DIGITS_OF_UNIT[unit]
    suspects = [end for end in (least, most) if end // scale not in YEARS_1_TO_9999]
    if unit != "s" and least < _LIKELY.stop * scale // 1000:
        numbers = ticks.drop_null().to_numpy()
        for digits in range(0, DIGITS_OF_UNIT[unit], 3):
            seconds = numbers // 10**digits
            suspects += numbers[(seconds >= _LIKELY.start) & (seconds < _LIKELY.stop)][:1].tolist()
    if not suspects:
        return
    for other, digits in DIGITS_OF_UNIT.items():
        if (second := suspects[0] // 10**digits) in _LIKELY:
            when = datetime.fromtimestamp(second, UTC)
            raise ValueError(
                f"no likely time in {unit}; with time_unit {other} it is {when:%FT%TZ}"
            )
    raise ValueError(f"{_OUT_OF_RANGE}; check time_unit")


def _from_text(text: pa.Array, unit: str | None, tz: str | None) -> pa.Array:
    """Each form is read from a copy of the column in which the others are null."""
    is_number = pc.match_substring_regex(text, _NUMBER) if unit else pa.repeat(False, len(text))
    is_date = pc.and_not(pc.equal(pc.binary_length(text), len("2024-03-10")), is_number)
    parts = []
    if unit and not all_missing(numbers := null_where(pc.invert(is_number), text)):
        decimals = cast(numbers, pa.decimal256(76, 31), _OUT_OF_RANGE)
        floored = pc.floor_temporal(_from_epochs(decimals, unit), unit="second")
        parts.append(floored.cast(_INSTANT))
    if not all_missing(dates := null_where(pc.invert(is_date), text)):
        parts.append(day_starts(_parse(dates, pa.timestamp("s")), tz).cast(_INSTANT))
    if not all_missing(clocks := null_where(pc.or_(is_number, is_date), text)):
        try:
            parts.append(_from_iso(clocks, tz))
        except ValueError:
            parts.append(_from_loose_iso(clocks, tz))
    times = pc.coalesce(*parts)
    if any(end.value not in YEARS_1_TO_9999 for end in pc.min_max(times).values()):
        raise ValueError(_OUT_OF_RANGE)
    return times


def _parse(text: pa.Array, kind: pa.DataType) -> pa.Array:
    problem = "not an ISO 8601 time such as 2024-03-10T07:00:00Z; a number needs time_unit"
    return cast(text, kind, problem)


def _from_iso(text: pa.Array, tz: str | None) -> pa.Array:
    has_offset = pc.match_substring_regex(text, _WITH_OFFSET)
    text = pc.replace_substring_regex(text, r"(:[0-9]{2}:[0-9]{2})\.[0-9]+", r"\1")
    aware = _parse(null_where(pc.invert(has_offset), text), _INSTANT)
    naive = _parse(null_where(has_offset, text), pa.timestamp("s"))
    if all_missing(naive):
        return aware
    return pc.coalesce(aware, _localize(naive, tz).cast(_INSTANT))


def _from_loose_iso(text: pa.Array, tz: str | None) -> pa.Array:
    text = tidy(text)
    leap_second = r"([T ][0-9]{2}:[0-9]{2}):60"
    leaps = pc.match_substring_regex(text, leap_second).cast(pa.int64()).view(pa.duration("s"))
    return pc.add(_from_iso(pc.replace_substring_regex(text, leap_second, r"\1:59"), tz), leaps)


def tidy(text: pa.Array) -> pa.Array:
    """Rewrites as ISO 8601 what databases and spreadsheets print, such as 2024-03-10 7:00 UTC."""
    text = pc.ascii_upper(pc.ascii_trim_whitespace(text))
    for pattern, replacement in (
        (r"UTC$", "Z"),
        (r" +(Z|[+-][0-9:]+)$", r"\1"),
        (r" +", " "),
        (r"([T ])([0-9]:)", r"\10\2"),
        (r"([T ][0-9]{2}:)([0-9]([^0-9]|$))", r"\10\2"),
        (r"([T ][0-9]{2}:[0-9]{2}:)([0-9]([^0-9]|$))", r"\10\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text
