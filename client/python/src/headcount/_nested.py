"""Finds fields within fields: `user.id` is the field of that name, or else the `id` of `user`."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

_ABSENT = object()
_WITHIN_NULL = object()


def splits(name: str, available: Container[Any]) -> Iterator[tuple[str, str]]:
    """Each way to read `name` as one of `available` and a name within that."""
    for at, character in enumerate(name):
        if character == "." and name[:at] in available:
            yield name[:at], name[at + 1 :]


def in_objects(rows: Sequence[Any], name: str) -> list[Any] | None:
    """The field of each mapping. None if no row has it, and some row could have had it."""
    values = [_find(row, name) for row in rows]
    lacking = [value is _ABSENT or value is _WITHIN_NULL for value in values]
    if all(lacking) and any(value is _ABSENT for value in values):
        return None
    return [None if lacks else value for value, lacks in zip(values, lacking, strict=True)]


def in_structs(structs: pa.Array | pa.ChunkedArray, name: str) -> pa.Array | pa.ChunkedArray | None:
    if not pa.types.is_struct(structs.type):
        return None
    fields = dict(zip((field.name for field in structs.type), structs.flatten(), strict=True))
    if name in fields:
        return fields[name]
    found = (in_structs(fields[outer], inner) for outer, inner in splits(name, fields))
    return next((each for each in found if each is not None), None)


def _find(row: Any, name: str) -> Any:
    if not isinstance(row, Mapping):
        return _WITHIN_NULL if row is None else _ABSENT
    if name in row:
        return row[name]
    found = (_find(row[outer], inner) for outer, inner in splits(name, row))
    return next((each for each in found if each is not _ABSENT), _ABSENT)
