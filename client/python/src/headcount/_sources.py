"""Reads every kind of input as a sequence of Arrow tables, without interpreting the values."""

import hashlib
import os
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headcount import _ips, _nested
from headcount._errors import DataError, printable

KEYS = "keys"
"""The column name given to data that is nothing but keys."""

# Bounds the memory that conversions take.
_CHUNK_ROWS = 1 << 20
_STREAMED_ROWS = 1 << 17
_FINGERPRINT_BYTES = 1 << 16


class RowFilter(Protocol):
    names: list[str]

    def passes(self, table: pa.Table) -> pa.Array:
        """Needs only the columns in `names`."""


@dataclass(frozen=True)
class Wanted:
    all: Sequence[str]
    """The names of the columns to read. Without any, the data is itself a column, of keys."""
    optional: Container[str] = ()
    """Those that the data may lack."""
    ips: Container[str] = ()
    """Those that hold IP addresses."""
    only: RowFilter | None = None
    """Other rows stay in the tables, but their Python objects may be replaced by nulls."""


def tables(data: Any, names: Wanted) -> Iterator[pa.Table]:
    for table in _read(data, names):
        for first in range(0, len(table), _CHUNK_ROWS):
            yield table.slice(first, _CHUNK_ROWS)


def fingerprint(data: Any) -> bytes:
    """Identifies a Parquet file by its size and both ends, the last of which has its statistics."""
    if not isinstance(data, str | os.PathLike):
        return b""
    with Path(data).open("rb") as file:
        digest = hashlib.sha256(file.read(_FINGERPRINT_BYTES))
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _FINGERPRINT_BYTES))
        digest.update(file.read() + str(size).encode())
    return digest.digest()


def _is(data: Any, module: str, *classes: str) -> bool:
    """isinstance for a library that is optional: if it is not loaded, `data` is not from it."""
    library = sys.modules.get(module)
    return bool(library) and isinstance(data, tuple(getattr(library, name) for name in classes))


def _is_frame(data: Any) -> bool:
    return (
        isinstance(data, pa.Table | pa.RecordBatch)
        or _is(data, "pandas", "DataFrame")
        or _is(data, "polars", "DataFrame")
        or (isinstance(data, np.ndarray) and data.dtype.names is not None)
    )


def _is_column(data: Any) -> bool:
    return (
        isinstance(data, list | tuple | range | np.ndarray | pa.Array | pa.ChunkedArray)
        or _is(data, "pandas", "Series", "Index", "Categorical")
        or _is(data, "polars", "Series")
    )


def _is_chunk(item: Any) -> bool:
    if isinstance(item, Mapping):
        return bool(item) and all(map(_is_column, item.values()))
    # A tuple is more likely a row than a column, and reading it as keys would count its fields.
    return _is_frame(item) or (_is_column(item) and not isinstance(item, tuple))


def _read(data: Any, names: Wanted) -> Iterable[pa.Table]:
    if isinstance(data, str | os.PathLike):
        return _parquet(data, names)
    if isinstance(data, Mapping) or _is_frame(data):
        return [_select(data, names)]
    if (
        isinstance(data, list | tuple)
        and data
        and (_is_frame(data[0]) or isinstance(data[0], Mapping))
    ):
        return _iterate(iter(data), names)
    if _is_column(data):
        if names.all and len(data):
            raise DataError("the data is a single column, so it has no column for key to name")
        return [pa.table({KEYS: column(data, KEYS, is_ip=KEYS in names.ips)})]
    if hasattr(data, "__arrow_c_stream__"):
        return (_select(batch, names) for batch in pa.RecordBatchReader.from_stream(data))
    if isinstance(data, Iterable) and not isinstance(data, bytes | bytearray | memoryview):
        return _iterate(iter(data), names)
    raise DataError(f"cannot ingest a {type(data).__name__}: give a table, a column or a file")


def _parquet(path: str | os.PathLike[str], names: Wanted) -> Iterator[pa.Table]:
    try:
        with pq.ParquetFile(path) as file:
            no_rows = pa.Table.from_batches([], file.schema_arrow)
            wanted = _select(no_rows, names).column_names
            # Parquet can read a struct's field alone, but not an array's item.
            stored = dict.fromkeys(chain(wanted, *map(_nested.arrays_in, wanted)))
            for batch in file.iter_batches(_STREAMED_ROWS, columns=list(stored)):
                yield _select(batch, replace(names, all=wanted, optional=()))
    except pa.ArrowInvalid as error:
        raise DataError(f"cannot read {path} as Parquet: {error}") from None


def _iterate(items: Iterator[Any], names: Wanted) -> Iterator[pa.Table]:
    """Reads chunks, rows or keys, whichever the first item is."""
    head = list(islice(items, 1))
    items = chain(head, items)
    if head and _is_chunk(head[0]):
        for chunk in items:
            yield from map(_copy, _read(chunk, names))
        return
    paths = list(filter(_nested.is_path, names.all))
    seen: Sequence[str] = ()
    while group := list(islice(items, _STREAMED_ROWS)):
        if isinstance(head[0], Mapping):
            # A field that a row lacks is missing, but one that all rows lack is a mistake.
            nested = {name: _nested.in_objects(group, f".{name}") for name in paths}
            found = [name for name, values in nested.items() if values]
            seen = _check_names(names, list(dict.fromkeys(chain(seen, *group, found))))
            fields = {name: nested.get(name) or [row.get(name) for row in group] for name in seen}
            yield _select(fields, names)
        else:
            yield from _read(group, names)


def _copy(table: pa.Table) -> pa.Table:
    """An iterator may refill a chunk's memory while its rows are still on their way."""
    columns = [
        pa.chunked_array([pa.concat_arrays([chunk]) for chunk in each.chunks], each.type)
        for each in table.columns
    ]
    return pa.table(columns, table.column_names)


def _check_names(names: Wanted, available: Sequence[Any]) -> Sequence[str]:
    found = ", ".join(printable(str(name)) for name in available)
    if not names.all:
        raise DataError(f"say which column is the key, with key=; the data has: {found}")
    present = [name for name in names.all if name in available or name not in names.optional]
    for name in present:
        if (count := available.count(name)) != 1:
            problem = "no column" if count == 0 else "more than one column"
            raise DataError(f"the data has {problem} named {name!r}; it has: {found}")
    return present


def _select(frame: Any, names: Wanted) -> pa.Table:
    if isinstance(frame, pa.Table | pa.RecordBatch):
        available = frame.column_names
    elif isinstance(frame, np.ndarray):
        available = frame.dtype.names
    else:
        available = frame if isinstance(frame, Mapping) else frame.columns
    nested = {
        name: values
        for name in names.all
        if name not in available
        for outer, inner in _nested.splits(name, available)
        if (values := _within(frame[outer], outer, inner)) is not None
    }
    given = {
        name: nested[name] if name in nested else frame[name]
        for name in _check_names(names, [*available, *nested])
    }
    lengths = {name: len(_checked(values, name)) for name, values in given.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"the columns differ in length: {lengths}")
    if names.only:
        given = _blank_filtered(given, names.only)
    return pa.table({name: column(v, name, is_ip=name in names.ips) for name, v in given.items()})


def _blank_filtered(given: dict[str, Any], only: RowFilter) -> dict[str, Any]:
    """Objects in rows that do not count must not decide a column's type, or fail to have one."""
    others = [name for name in given if name not in only.names and _holds_objects(given[name])]
    if not others:
        return given
    passes = only.passes(pa.table({name: column(given[name], name) for name in only.names}))
    keeps = passes.to_pylist()
    return given | {
        name: [
            value if keep else None
            for value, keep in zip(_objects(given[name]), keeps, strict=True)
        ]
        for name in others
    }


def _holds_objects(values: Any) -> bool:
    if _is(values, "polars", "Series"):
        return bool(values.dtype == sys.modules["polars"].Object)
    dtype = getattr(values, "dtype", None)
    return isinstance(values, list | tuple) or (isinstance(dtype, np.dtype) and dtype.kind == "O")


def _objects(values: Any) -> list[Any]:
    """A masked array's `tolist` has None for what is masked."""
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _within(values: Any, outer: str, path: str) -> Any:
    """The field at `path` in a column of structs, dicts or lists, if it has one."""
    if _holds_objects(values):
        return _nested.in_objects(_objects(values), path)
    return _nested.in_arrow(column(values, outer), path)


def _checked(values: Any, name: str) -> Any:
    if not _is_column(values):
        raise DataError(f"column {name!r} is a {type(values).__name__}, not a list or an array")
    if isinstance(values, np.ndarray) and values.ndim != 1:
        raise DataError(f"column {name!r} has {values.ndim} dimensions, not 1")
    return values


def column(values: Any, name: str, *, is_ip: bool = False) -> pa.Array | pa.ChunkedArray:
    _checked(values, name)
    try:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        # This takes in Polars' objects, of which it would hand Arrow the addresses.
        if _holds_objects(values):
            objects = _objects(values)
            return _from_objects(_ips.in_one_form(objects) if is_ip else objects)
        if _is(values, "polars", "Series"):
            return values.to_arrow()
        if isinstance(values, range):
            _from_objects([*values[:1], *values[-1:]])  # NumPy would wrap around past 64 bits.
            return pa.array(np.arange(len(values), dtype=np.int64) * values.step + values.start)
        if isinstance(values, np.ndarray):
            if is_ip and values.dtype.kind == "S":
                raise TypeError('NumPy drops the last zero bytes of its type "S"; use "V" or text')
            return _from_numpy(values)
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise DataError(f"cannot read column {name!r}: {error}") from None


def _from_numpy(values: np.ndarray[Any, Any]) -> pa.Array | pa.ChunkedArray:
    if values.dtype.kind == "T":
        return _from_objects(values.tolist())
    if values.dtype.kind == "V" and not values.dtype.names:
        return pa.array(values, pa.binary(values.itemsize))
    array = pa.array(
        values if values.dtype.isnative else values.astype(values.dtype.newbyteorder())
    )
    if values.dtype.kind in "SU":
        # Arrow ends a fixed-width string at its first NUL, which would merge different keys.
        lengths = (pc.binary_length if values.dtype.kind == "S" else pc.utf8_length)(array)
        if not np.array_equal(lengths, np.char.str_len(values)):
            return _from_objects(values.tolist())
    return array


def _from_objects(values: Sequence[Any]) -> pa.Array | pa.ChunkedArray:
    """Refuses the mixtures that Arrow would settle with a guess."""
    kinds = set(map(type, values))
    if kinds & {bool, np.bool_}:
        others = [value for value in values if not isinstance(value, bool | np.bool_)]
        if pa.array(others, from_pandas=True).null_count < len(others):
            raise TypeError("it mixes booleans with other values")
    if any(issubclass(kind, date) for kind in kinds):
        # NaN and NaT differ from themselves.
        times = (v for v in values if isinstance(v, date | int | float) and v == v)
        if len({(isinstance(v, date), _is_aware(v)) for v in times}) > 1:
            raise TypeError("it mixes times that have a zone, times that have none, or numbers")
    if UUID in kinds:
        values = [str(value) if isinstance(value, UUID) else value for value in values]
    try:
        return pa.array(values, from_pandas=True)
    except OverflowError:
        raise ValueError("an integer does not fit in 64 signed bits") from None


def _is_aware(value: object) -> bool | None:
    return value.utcoffset() is not None if isinstance(value, datetime) else None
