"""Converts Arrow columns to the types that a counter takes, exactly or not at all.

A converter raises TypeError if no column of that type can be converted, and ValueError if some
value cannot. It need not say which: `convert` finds the first by bisection.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from headcount._arrays import all_missing, cast, is_binary, is_text, null_where, plain, require
from headcount._errors import DataError, bad_row, printable

Converter = Callable[[pa.Array], pa.Array]

_BYTES = pa.large_binary()
_UUID = pa.binary(16)
_UUID_DIGITS = r"([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32})"
_UUID_TEXT = rf"(?i)^({_UUID_DIGITS}|\{{{_UUID_DIGITS}\}})$"
_ROUNDED_ID = r"^[0-9]\.[0-9]+E\+[0-9]{2}$"


def convert(
    array: pa.Array, converter: Converter, name: str, numbers: range | NDArray[np.intp]
) -> pa.Array:
    """`numbers` says where each row is in the data of the call."""

    def fails(last: int) -> ValueError | None:
        try:
            converter(array[: last + 1])
        except ValueError as error:
            return error
        return None

    try:
        return converter(array)
    except (TypeError, pa.ArrowNotImplementedError) as error:
        raise DataError(f"column {name!r} has type {array.type}: {error}") from None
    except ValueError:
        row = bisect_left(range(len(array)), True, key=lambda last: fails(last) is not None)
    problem = f"column {name!r} has {_shown(array[row])}: {fails(row)}"
    raise bad_row(DataError(problem), int(numbers[row]))


def _shown(field: pa.Scalar) -> str:
    try:
        return printable(str(field))
    except (OverflowError, ValueError):
        return "a value that Python cannot print"


def require_unrounded(floats: pa.Array) -> None:
    limit = 2.0 ** (53 if floats.type == pa.float64() else 24)
    require(pc.less(pc.abs(floats), limit), "a float this large has lost its last digits")


def to_ints(array: pa.Array) -> pa.Array:
    """To int32 or int64."""
    array = plain(array)
    if array.type in (pa.int32(), pa.int64()):
        return array
    if all_missing(array):
        return pa.nulls(len(array), pa.int32())
    if types.is_integer(array.type) and array.type.bit_width < 32:
        return array.cast(pa.int32())
    if types.is_floating(array.type):
        require_unrounded(array)
    elif is_text(array.type):
        if not pc.all(pc.match_substring_regex(array, r"^[+-]?[0-9]+$")).as_py():
            array = _integer_text(array)
        array = pc.utf8_ltrim(array, "+")
    elif not (types.is_integer(array.type) or types.is_decimal(array.type)):
        raise TypeError("integers are needed")
    return cast(array, pa.int64(), "not a whole number that fits in 64 signed bits")


def _integer_text(text: pa.Array) -> pa.Array:
    """Drops the spaces around whole numbers, and the zeros of those written as floats."""
    text = plain(pc.ascii_trim_whitespace(text))
    has_exponent = pc.match_substring_regex(text, r"^[+-]?[0-9.]+[eE][+-]?[0-9]+$")
    require(pc.invert(has_exponent), "it has an exponent, so it may have lost digits")
    is_whole = pc.match_substring_regex(text, r"^[+-]?[0-9]+(\.0*)?$")
    require(is_whole, "not a whole number in decimal digits")
    require_unrounded(text.filter(pc.match_substring(text, ".")).cast(pa.float64()))
    return pc.replace_substring_regex(text, r"\.0*$", "")


def to_bytes(array: pa.Array) -> pa.Array:
    """To large_binary with no nulls, since an empty string is missing too."""
    if types.is_dictionary(array.type):
        array = plain(array)
    if array.type == pa.uuid():
        array = _uuid_text(array.storage)
    elif (
        types.is_integer(array.type)
        or types.is_boolean(array.type)
        or (types.is_decimal(array.type) and array.type.scale == 0)
    ):
        array = array.cast(pa.large_string())
    elif not (is_text(array.type) or is_binary(array.type)):
        if not all_missing(plain(array)):
            raise TypeError("it has no single spelling as text; convert it to strings or integers")
        array = pa.nulls(len(array))
    return array.cast(_BYTES).fill_null(b"")


def _uuid_text(uuids: pa.Array) -> pa.Array:
    """As `str(UUID)` writes them."""
    raw = uuids.buffers()[1].slice(16 * uuids.offset, 16 * len(uuids))
    digits = np.frombuffer(raw.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    dashed = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    text = pa.Array.from_buffers(pa.binary(36), len(uuids), [None, pa.py_buffer(dashed.tobytes())])
    return null_where(uuids.is_null(), text)


def _refuse_unmarked_uuids(array: pa.Array) -> None:
    """Polars reads a UUID as plain bytes, which would count apart from the same id as text."""
    values = array.dictionary if types.is_dictionary(array.type) else array
    if not is_binary(values.type):
        return
    values = to_bytes(values)
    if set(pc.unique(pc.binary_length(values)).to_pylist()) - {0} != {16}:
        return
    try:
        is_printable = not pc.any(
            pc.match_substring_regex(values.cast(pa.large_string()), r"[\x00-\x1f]")
        ).as_py()
    except pa.ArrowInvalid:
        is_printable = False
    if not is_printable:
        raise TypeError(
            "its 16-byte values may be UUIDs, which would count apart from their text. Convert "
            'them to text, count such keys with key_type="uuid", or pass raw_bytes=True'
        )


def to_string_keys(array: pa.Array, *, raw_bytes: bool) -> pa.Array:
    """As `to_bytes`, for a key or a part of one."""
    if not raw_bytes:
        _refuse_unmarked_uuids(array)
    keys = to_bytes(array)
    _, offsets, data = keys.buffers()
    if data and not types.is_integer(array.type):
        # Matching every key would take longer than sending it.
        ends = np.frombuffer(offsets, np.int64, len(keys), (keys.offset + 1) * 8)
        has_plus = np.frombuffer(data, np.uint8).take(ends - 3, mode="clip") == ord("+")
        require(
            pc.invert(pc.match_substring_regex(keys.filter(has_plus), _ROUNDED_ID)),
            "a spreadsheet has rounded this id, so it has lost digits; export ids as text",
        )
    return keys


def to_dictionary(array: pa.Array, *, raw_bytes: bool) -> pa.Array:
    """To a dictionary of large_binary, whose indices may be null."""
    if not raw_bytes:
        _refuse_unmarked_uuids(array)
    if not types.is_dictionary(array.type):
        array = to_bytes(array).dictionary_encode()
    return pa.DictionaryArray.from_arrays(array.indices, to_bytes(array.dictionary), safe=False)


def to_uuids(array: pa.Array) -> pa.Array:
    """To fixed_size_binary[16]."""
    array = array.storage if array.type == pa.uuid() else plain(array)
    if all_missing(array):
        return pa.nulls(len(array), _UUID)
    if array.type == _UUID:
        return array
    if is_binary(array.type):
        array = to_bytes(array)
        return cast(null_where(pc.equal(array, b""), array), _UUID, "not 16 bytes")
    if not is_text(array.type):
        raise TypeError("UUIDs are needed, as text or as 16 bytes")
    if not pc.all(pc.match_substring_regex(array, f"(?i)^{_UUID_DIGITS}$")).as_py():
        array = plain(pc.ascii_trim_whitespace(array))
        problem = "not a UUID such as 123e4567-e89b-12d3-a456-426614174000"
        require(pc.match_substring_regex(array, _UUID_TEXT), problem)
        array = pc.ascii_trim(array, "{}")
    digits = pc.replace_substring(array.fill_null("0" * 32), "-", "")
    raw = bytes.fromhex(str(digits.buffers()[2][: 32 * len(array)], "ascii"))
    uuids = pa.Array.from_buffers(_UUID, len(array), [None, pa.py_buffer(raw)])
    return null_where(array.is_null(), uuids)


def join_key(parts: Sequence[pa.Array]) -> pa.Array:
    """Makes one key of several results of `to_bytes`: each part's length, then the part."""
    pieces = []
    for part in parts:
        lengths = pc.binary_length(part).to_numpy().astype("<u4")
        prefixes = pa.array(lengths.view("V4"), pa.binary(4), mask=lengths == 0)
        pieces += [prefixes.cast(_BYTES), part]
    # The null prefix of an empty part makes the whole key null.
    return pc.binary_join_element_wise(*pieces, pa.scalar(b"", _BYTES)).fill_null(b"")
