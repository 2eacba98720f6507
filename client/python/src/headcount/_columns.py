"""The options that say which columns make an event, and their checks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

from headcount._arguments import Label, check_choice, names_of, zone
from headcount._errors import DataError
from headcount._model import Counter

TimeUnit = Literal["s", "ms", "us", "ns"]


class Columns(TypedDict, total=False):
    """What the columns of the data are. A name may be a path, such as `items[0].sku`."""

    key: str | Sequence[str] | None
    """One column, or several that make a key together. Not for data that is only keys."""
    key_else: str | None
    """The key's column in rows that lack the first."""
    label_columns: Mapping[str, str] | None
    """By dimension, the column to read in place of the one of its own name."""
    constant_labels: Mapping[str, Label] | None
    """By dimension, the label of every row. None is the null label."""
    only: Mapping[str, Any] | None
    """By column, what a row must have to be counted, or a list of choices. None means missing."""
    time: str | Sequence[str] | None
    """One column, or a date's and a time of day's."""
    value: str | None
    round: bool
    """Rounds values to the counter's decimals, a half away from zero."""
    decimal_comma: bool
    """Values that are text are written like 1234,5."""
    time_unit: TimeUnit | None
    """What numeric times count since the epoch."""
    tz: str | None
    """The IANA zone of times that have none."""
    raw_bytes: bool
    """String keys and labels of 16 bytes, such as MD5 digests, are not UUIDs."""


def named(columns: Columns, option: Literal["key", "key_else", "time", "value"]) -> list[str]:
    return names_of(columns.get(option) or ())


def label_columns(counter: Counter, columns: Columns) -> dict[str, str]:
    """The column of each dimension that has no constant."""
    given, constants = columns.get("label_columns") or {}, columns.get("constant_labels") or {}
    return {name: given.get(name, name) for name in counter.by if name not in constants}


def required(counter: Counter, columns: Columns) -> list[str]:
    """The columns that the data must have. An added dimension's own is not among them."""
    given = columns.get("label_columns") or {}
    labels = [
        column
        for name, column in label_columns(counter, columns).items()
        if name in given or name not in counter.added_dimensions
    ]
    return [
        *named(columns, "key"),
        *named(columns, "key_else"),
        *labels,
        *named(columns, "time"),
        *named(columns, "value"),
        *(columns.get("only") or ()),
    ]


def check_takes(counter: Counter, *, times: bool, values: bool) -> None:
    if times and not counter.window:
        raise DataError(f"counter {counter.name} has no window, so it takes no times")
    if values and counter.value_decimals is None:
        raise DataError(f"counter {counter.name} has no value_decimals, so it takes no values")


def check(counter: Counter, columns: Columns) -> None:
    if unknown := columns.keys() - Columns.__optional_keys__:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    zone(columns.get("tz"))
    check_choice("time_unit", columns.get("time_unit") or "s", get_args(TimeUnit))
    keys, times, value = named(columns, "key"), named(columns, "time"), columns.get("value")
    if "" in (*times, columns.get("time"), value, columns.get("key_else")):
        raise DataError("time, value and key_else take a column's name, which cannot be empty")
    if len(times) > 2:
        raise DataError("time takes one column, or a date's and a time of day's")
    check_takes(counter, times=bool(times), values=bool(value))
    if not value and (columns.get("round") or columns.get("decimal_comma")):
        raise DataError("round and decimal_comma need value= to name the value's column")
    if len(keys) > 1 and counter.key_type != "string":
        raise DataError("a key of several columns needs a counter with string keys")
    if len(keys) > 1 and columns.get("key_else"):
        raise DataError("key_else needs a key of one column")
    _check_labels(counter, columns)
    if not keys and (others := required(counter, columns)):
        raise DataError(f"give a table with {', '.join(others)} and name its key column with key=")


def _check_labels(counter: Counter, columns: Columns) -> None:
    given, constants = columns.get("label_columns") or {}, columns.get("constant_labels") or {}
    for option, names in ("label_columns", given), ("constant_labels", constants):
        if unknown := names.keys() - counter.by.keys():
            raise DataError(f"{option}: counter {counter.name} has no dimension {min(unknown)!r}")
    if twice := given.keys() & constants.keys():
        raise DataError(f"the dimension {min(twice)!r} has both a column and a constant")
    if not all(isinstance(column, str) and column for column in given.values()):
        raise DataError("label_columns takes a column's name for each dimension")
    refuse_empty_text("constant_labels", constants.values())


def refuse_empty_text(option: str, values: Iterable[Any]) -> None:
    """It is most often a setting that was not made."""
    if any(isinstance(value, str | bytes) and not value for value in values):
        raise DataError(f"{option} takes no empty text; None stands for a missing field")
