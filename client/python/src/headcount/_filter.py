"""The row filter `only`."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from headcount import _convert, _sources
from headcount._arrays import all_missing, combine, plain
from headcount._columns import refuse_empty_text
from headcount._errors import DataError


class Filter:
    """A field passes if it has the text of one of its choices, so 42 and "42" are the same.

    Floats, decimals and times have no single text, and are compared with the choices in their type.
    """

    def __init__(self, only: Mapping[str, Any]) -> None:
        self._choices = {name: _choices(name, given) for name, given in only.items()}
        self.names = list(only)

    def passes(self, table: pa.Table) -> pa.Array:
        each = (_passes(combine(table[name]), name, self._choices[name]) for name in self.names)
        return reduce(pc.and_, each)


def _choices(name: str, given: Any) -> list[pa.Array]:
    """Each in an array of its own, since their types may differ."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    choices = list(given) if is_several else [given]
    if not choices:
        raise DataError(f"only has no choices for {name!r}, so no row could pass")
    refuse_empty_text("only", choices)
    return [plain(_sources.column([choice], f"only[{name}]")) for choice in choices]


def _passes(array: pa.Array, name: str, choices: list[pa.Array]) -> pa.Array:
    takes_missing = any(map(all_missing, choices))
    try:
        if types.is_dictionary(array.type):
            return (
                _passes(array.dictionary, name, choices)
                .take(array.indices)
                .fill_null(takes_missing)
            )
        if _has_no_single_text(array.type):
            array = plain(array)
            if all_missing(array):
                return pa.repeat(takes_missing, len(array))
            choices = [choice.cast(array.type) for choice in choices]
        else:
            array, choices = _convert.to_bytes(array), list(map(_convert.to_bytes, choices))
        return pc.is_in(array, pa.concat_arrays(choices))
    except (TypeError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        problem = f"only cannot compare column {name!r}, of type {array.type}, with its choices"
        raise DataError(f"{problem}: {error}") from None


def _has_no_single_text(kind: pa.DataType) -> bool:
    has_fraction = types.is_floating(kind) or (types.is_decimal(kind) and kind.scale != 0)
    return bool(has_fraction or types.is_temporal(kind))
