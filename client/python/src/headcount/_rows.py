"""Rows in a counter's own types, and their making from the user's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from headcount import _arrays, _columns, _convert, _ips, _limits, _sources, _times, _values
from headcount._columns import Columns, named
from headcount._convert import Converter
from headcount._errors import DataError
from headcount._filter import Filter
from headcount._model import Counter, KeyType, LabelType

RowNumbers = range | NDArray[np.intp]


@dataclass(frozen=True)
class Rows:
    keys: pa.Array
    labels: dict[str, pa.Array]
    times: pa.Array | None
    values: pa.Array | None
    numbers: RowNumbers
    """Where each is in the data of the call."""

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(
            self.keys[rows],
            {name: labels[rows] for name, labels in self.labels.items()},
            None if self.times is None else self.times[rows],
            None if self.values is None else self.values[rows],
            self.numbers[rows],
        )

    @property
    def nbytes(self) -> int:
        arrays = [self.keys, *self.labels.values(), self.times, self.values]
        return sum(array.nbytes for array in arrays if array is not None)


def read(data: Any, counter: Counter, columns: Columns) -> Iterator[tuple[Rows, range]]:
    """For each stretch of the data, the rows that pass `only`, and the numbers of all its rows."""
    _columns.check(counter, columns)
    only = Filter(given) if (given := columns.get("only")) else None
    constants = _constants(counter, columns)
    stretch = range(0)
    for table in _sources.tables(data, _wanted(counter, columns, only)):
        stretch = range(stretch.stop, stretch.stop + len(table))
        arrays = {name: _arrays.combine(table[name]) for name in table.column_names}
        numbers: RowNumbers = stretch
        if only:
            kept = np.flatnonzero(only.passes(table).to_numpy(zero_copy_only=False))
            arrays = {name: _arrays.take(array, pa.array(kept)) for name, array in arrays.items()}
            numbers = kept + stretch.start
        yield _to_rows(_Fields(arrays, numbers), counter, columns, constants), stretch


def _wanted(counter: Counter, columns: Columns, only: Filter | None) -> _sources.Wanted:
    ips = _key_columns(columns) + named(columns, "key_else") if counter.key_type == "ip" else []
    if not (required := _columns.required(counter, columns)):
        return _sources.Wanted([], ips=ips)
    labels = _columns.label_columns(counter, columns).values()
    optional = [name for name in labels if name not in required]
    return _sources.Wanted(list(dict.fromkeys(required + optional)), optional, ips, only)


def _key_columns(columns: Columns) -> list[str]:
    return named(columns, "key") or [_sources.KEYS]


def _constants(counter: Counter, columns: Columns) -> dict[str, pa.Array]:
    """Each as a column of one row."""
    constants = {}
    for name, label in (columns.get("constant_labels") or {}).items():
        to_labels = _label_converter(counter.by[name], columns)
        try:
            constants[name] = to_labels(_sources.column([label], name))
        except (TypeError, ValueError) as error:
            raise DataError(
                f"constant_labels gives {name!r} the label {label!r}: {error}"
            ) from None
    return constants


@dataclass(frozen=True)
class _Fields:
    """The user's columns, in the rows that are to be counted."""

    arrays: dict[str, pa.Array]
    numbers: RowNumbers

    def convert(self, name: str, converter: Converter, array: pa.Array | None = None) -> pa.Array:
        """`array` stands in for the column `name`."""
        array = self.arrays[name] if array is None else array
        return _convert.convert(array, converter, name, self.numbers)


def _to_rows(
    fields: _Fields, counter: Counter, columns: Columns, constants: dict[str, pa.Array]
) -> Rows:
    keys = _keys(fields, counter.key_type, columns)
    labels = {
        name: fields.convert(column, _label_converter(counter.by[name], columns))
        for name, column in _columns.label_columns(counter, columns).items()
        if column in fields.arrays and columns.get("key")
    }
    for name, constant in constants.items():
        labels[name] = constant.take(np.zeros(len(keys), np.int8))
    times = _times_of(fields, columns) if columns.get("time") else None
    to_values = partial(
        _values.to_values,
        decimals=counter.value_decimals or 0,
        rounds=columns.get("round", False),
        decimal_comma=columns.get("decimal_comma", False),
    )
    values = fields.convert(value, to_values) if (value := columns.get("value")) else None
    return Rows(keys, labels, times, values, fields.numbers)


def _label_converter(kind: LabelType, columns: Columns) -> Converter:
    to_strings = partial(_convert.to_dictionary, raw_bytes=columns.get("raw_bytes", False))
    to_labels: Converter = _convert.to_ints if kind == "int" else to_strings
    return lambda array: _limits.labels(to_labels(array))


def _keys(fields: _Fields, kind: KeyType, columns: Columns) -> pa.Array:
    converters: dict[KeyType, Converter] = {
        "string": partial(_convert.to_string_keys, raw_bytes=columns.get("raw_bytes", False)),
        "int": _convert.to_ints,
        "uuid": _convert.to_uuids,
        "ip": _ips.to_ips,
    }
    parts = [fields.convert(name, converters[kind]) for name in _key_columns(columns)]
    keys = parts[0] if len(parts) == 1 else _convert.join_key(parts)
    keys = fields.convert(",".join(_key_columns(columns)), _limits.keys, keys)
    if not (other := columns.get("key_else")):
        return keys
    # The other column is checked only where it is used.
    lacks = pc.equal(keys, b"") if kind == "string" else keys.is_null()
    used = pa.array(np.arange(len(keys)), mask=~lacks.to_numpy(zero_copy_only=False))
    others = fields.convert(other, converters[kind], _arrays.take(fields.arrays[other], used))
    return pc.if_else(lacks, fields.convert(other, _limits.keys, others), keys)


def _times_of(fields: _Fields, columns: Columns) -> pa.Array:
    def to_times(array: pa.Array) -> pa.Array:
        return _limits.times(_times.to_times(array, columns.get("time_unit"), columns.get("tz")))

    names = named(columns, "time")
    if len(names) == 1:
        return fields.convert(names[0], to_times)
    dates, clocks = (fields.convert(name, _times.to_part) for name in names)
    joined = pc.binary_join_element_wise(dates, clocks, pa.scalar(" ", dates.type))
    return fields.convert(",".join(names), to_times, joined)
