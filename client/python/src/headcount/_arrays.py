"""Steps on Arrow arrays that the conversions share."""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(
        kind
    )


def null_where(condition: pa.Array, array: pa.Array) -> pa.Array:
    # With a null scalar in place of this array, PyArrow 18 garbles a slice of strings.
    return pc.if_else(condition, pa.nulls(len(array), array.type), array)


def take(array: pa.Array | pa.ChunkedArray, indices: pa.Array) -> pa.Array | pa.ChunkedArray:
    """Arrow has no `take` for views."""
    if array.type == pa.string_view():
        array = array.cast(pa.large_string())
    elif array.type == pa.binary_view():
        array = array.cast(pa.large_binary())
    return array.take(indices)


def plain(array: pa.Array) -> pa.Array:
    """Undoes dictionary encoding, and makes NaN and empty text null."""
    if types.is_dictionary(array.type):
        return take(plain(array.dictionary), array.indices)
    if types.is_floating(array.type):
        return null_where(pc.is_nan(array), array)
    if is_text(array.type):
        array = array.cast(pa.large_string())
        return null_where(pc.equal(array, ""), array)
    return array


def all_missing(array: pa.Array) -> bool:
    """A column with no value can have any type: pandas, for one, makes it float."""
    return bool(array.null_count == len(array))


def require(condition: pa.Array, problem: str) -> None:
    if not pc.all(condition, min_count=0).as_py():
        raise ValueError(problem)


def cast(array: pa.Array, kind: pa.DataType, problem: str) -> pa.Array:
    try:
        return array.cast(kind)
    except pa.ArrowInvalid:
        raise ValueError(problem) from None


def combine(chunks: pa.ChunkedArray) -> pa.Array:
    if chunks.num_chunks == 1:
        return chunks.chunk(0)
    try:
        return chunks.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not types.is_dictionary(chunks.type):
            raise
    # Arrow does not unite dictionaries that hold a null, or that outgrow the type of their indices.
    return pa.concat_arrays([plain(chunk) for chunk in chunks.chunks])
