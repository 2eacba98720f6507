"""Finds fields within fields: `user.id` is the field of that name, or else the `id` of `user`.

Likewise `items[0]` is the first item of `items`. A `path` is what follows the outer field's name,
such as `.id` or `[0].sku`.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headcount import _arrays

_ABSENT = object()
_WITHIN_NULL = object()
_STEP = re.compile(r"[.\[]")
_ITEM = re.compile(r"\[(0|[1-9][0-9]{0,17})\](.*)", re.DOTALL)
_LISTS = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)


def is_path(name: str) -> bool:
    return bool(_STEP.search(name))


def splits(name: str, available: Container[Any]) -> Iterator[tuple[str, str]]:
    """Each way to read `name` as one of `available` and a path within that."""
    for step in _STEP.finditer(name):
        if (outer := name[: step.start()]) in available:
            yield outer, name[step.start() :]


def arrays_in(name: str) -> list[str]:
    """The names of the arrays that `name` may go into."""
    return [name[:at] for at, character in enumerate(name) if character == "["]


def in_objects(rows: Sequence[Any], path: str) -> list[Any] | None:
    """The field of each row. None if no row has it, and some row could have had it."""
    values = [_find(row, path) for row in rows]
    lacking = [value is _ABSENT or value is _WITHIN_NULL for value in values]
    if all(lacking) and any(value is _ABSENT for value in values):
        return None
    return [None if lacks else value for value, lacks in zip(values, lacking, strict=True)]


def in_arrow(array: pa.Array | pa.ChunkedArray, path: str) -> pa.Array | pa.ChunkedArray | None:
    """The field of each row, or None if their type has no such field."""
    if not path or pa.types.is_null(array.type):
        return array
    if item := _ITEM.fullmatch(path):
        return _in_lists(array, int(item[1]), item[2])
    if not (path.startswith(".") and pa.types.is_struct(array.type)):
        return None
    name = path[1:]
    fields = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
    if name in fields:
        return fields[name]
    found = (in_arrow(fields[outer], inner) for outer, inner in splits(name, fields))
    return next((each for each in found if each is not None), None)


def _in_lists(lists: pa.Array | pa.ChunkedArray, index: int, path: str) -> Any:
    # pc.list_element refuses a list that is too short.
    if not isinstance(lists.type, _LISTS):
        return None
    if (items := in_arrow(pc.list_flatten(lists), path)) is None:
        return None
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
    return _arrays.take(items, pa.array(lengths.cumsum() - lengths + index, mask=lengths <= index))


def _find(value: Any, path: str) -> Any:
    if not path:
        return value
    if value is None:
        return _WITHIN_NULL
    if path[0] == "[":
        item = _ITEM.fullmatch(path)
        if not (item and isinstance(value, list | tuple | np.ndarray)):
            return _ABSENT
        index = int(item[1])
        return _find(value[index], item[2]) if index < len(value) else _WITHIN_NULL
    if path[0] != "." or not isinstance(value, Mapping):
        return _ABSENT
    if (name := path[1:]) in value:
        return value[name]
    found = (_find(value[outer], inner) for outer, inner in splits(name, value))
    return next((each for each in found if each is not _ABSENT), _ABSENT)
