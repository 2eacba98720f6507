"""Rows in a counter's own types, and the mapping from the user's columns to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypedDict, get_args

import pyarrow as pa

from headcount import _arrays, _convert, _sources, _times
from headcount._arguments import check_choice, names_of, zone
from headcount._errors import DataError
from headcount._model import Counter

TimeUnit = Literal["s", "ms", "us", "ns"]


class Columns(TypedDict, total=False):
    """What the columns of the data are. Dimensions are the columns of their own names."""

    key: str | Sequence[str] | None
    """One column, or several that make a key together. Not for data that is only keys."""
    time: str | None
    value: str | None
    time_unit: TimeUnit | None
    """What numeric times count since the epoch."""
    tz: str | None
    """The IANA zone of times that have none."""
    raw_bytes: bool
    """String keys and labels of 16 bytes, such as MD5 digests, are not UUIDs."""


@dataclass(frozen=True)
class Rows:
    keys: pa.Array
    labels: dict[str, pa.Array]
    times: pa.Array | None
    values: pa.Array | None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(
            self.keys[rows],
            {name: labels[rows] for name, labels in self.labels.items()},
            None if self.times is None else self.times[rows],
            None if self.values is None else self.values[rows],
        )

    @property
    def nbytes(self) -> int:
        arrays = [self.keys, *self.labels.values(), self.times, self.values]
        return sum(array.nbytes for array in arrays if array is not None)


def read(data: Any, counter: Counter, columns: Columns) -> Iterator[Rows]:
    names = _needed(counter, columns)
    first_row = 0
    for table in _sources.tables(data, names):
        yield _to_rows(table, first_row, counter, columns)
        first_row += len(table)


def check_takes(counter: Counter, *, times: bool, values: bool) -> None:
    if times and not counter.window:
        raise DataError(f"counter {counter.name} has no window, so it takes no times")
    if values and counter.value_decimals is None:
        raise DataError(f"counter {counter.name} has no value_decimals, so it takes no values")


def _needed(counter: Counter, columns: Columns) -> _sources.Wanted | None:
    """Checks the mapping and lists the columns that it reads; None if the data is only keys."""
    if unknown := columns.keys() - Columns.__optional_keys__:
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    zone(columns.get("tz"))
    check_choice("time_unit", columns.get("time_unit") or "s", get_args(TimeUnit))
    keys, time, value = (
        names_of(columns.get("key") or ()),
        columns.get("time"),
        columns.get("value"),
    )
    if "" in (time, value):
        raise DataError("time and value take a column's name, which cannot be empty")
    check_takes(counter, times=bool(time), values=bool(value))
    if len(keys) > 1 and counter.key_type != "string":
        raise DataError("a key of several columns needs a counter with string keys")
    required = [name for name in counter.by if name not in counter.added_dimensions]
    others = [*required, *filter(None, (time, value))]
    if others and not keys:
        raise DataError(f"give a table with {', '.join(others)} and name its key column with key=")
    if not keys:
        return None
    optional = [name for name in counter.added_dimensions if name not in keys + others]
    return _sources.Wanted(list(dict.fromkeys(keys + others + optional)), optional)


def _to_rows(table: pa.Table, first_row: int, counter: Counter, columns: Columns) -> Rows:
    def take(name: str, converter: _convert.Converter) -> pa.Array:
        return _convert.convert(_arrays.combine(table[name]), converter, name, first_row)

    raw_bytes = columns.get("raw_bytes", False)
    to_keys: dict[str, _convert.Converter] = {
        "string": partial(_convert.to_string_keys, raw_bytes=raw_bytes),
        "int": _convert.to_ints,
        "uuid": _convert.to_uuids,
    }
    to_labels: dict[str, _convert.Converter] = {
        "string": partial(_convert.to_dictionary, raw_bytes=raw_bytes),
        "int": _convert.to_ints,
    }
    key_names = names_of(columns.get("key") or _sources.KEYS)
    parts = [take(name, to_keys[counter.key_type]) for name in key_names]
    time, value = columns.get("time"), columns.get("value")
    to_times = partial(_times.to_times, unit=columns.get("time_unit"), tz=columns.get("tz"))
    to_values = partial(_convert.to_values, decimals=counter.value_decimals or 0)
    named = table.column_names if columns.get("key") else ()
    by = {name: kind for name, kind in counter.by.items() if name in named}
    return Rows(
        keys=parts[0] if len(parts) == 1 else _convert.join_key(parts),
        labels={name: take(name, to_labels[kind]) for name, kind in by.items()},
        times=take(time, to_times) if time else None,
        values=take(value, to_values) if value else None,
    )
