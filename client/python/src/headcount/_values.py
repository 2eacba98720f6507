"""Converts Arrow columns to a counter's values, reading text as the command does.

Errors are those of the converters in `_convert`.
"""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from headcount._arrays import all_missing, cast, is_text, plain, require
from headcount._convert import require_unrounded, to_ints

_SHORT_NUMBER = r"^[+-]?([0-9]{1,19}(\.[0-9]{0,19})?|\.[0-9]{1,19})$"
_NUMBER = r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?0*[0-9]{1,3})?$"
# No two decimals of up to 15 digits are the same double.
_DISTINCT_IN_DOUBLE = 1e15


def to_values(array: pa.Array, decimals: int, *, rounds: bool, decimal_comma: bool) -> pa.Array:
    """To int64 units of 10^-decimals. A float means the shortest decimal that prints it."""
    array = plain(array)
    too_large = f"too large for 64 bits with {decimals} decimals"
    too_precise = f"more than the counter's {decimals} decimals; round=True would round it"
    if all_missing(array) or types.is_integer(array.type):
        try:
            return pc.multiply_checked(to_ints(array), pa.scalar(10**decimals, pa.int64()))
        except pa.ArrowInvalid:
            raise ValueError(too_large) from None
    if types.is_floating(array.type):
        require_unrounded(array)
        if array.type == pa.float64():
            units = _float_units(array, decimals, rounds)
            if units is not None:
                return units
        array = array.cast(pa.large_string())
    elif is_text(array.type):
        array = _with_points(array) if decimal_comma else array
    elif not types.is_decimal(array.type):
        raise TypeError("numbers are needed")
    elif rounds:
        array = array.cast(pa.large_string())
    if is_text(array.type):
        array = _short_numbers(array, rounds, too_large, too_precise)
    if rounds:
        exact = array.cast(pa.decimal256(40, 19))
        array = pc.round(exact, decimals, round_mode="half_towards_infinity")
    scaled = cast(array, pa.decimal128(38, decimals), too_precise)
    return cast(scaled.view(pa.decimal128(38, 0)), pa.int64(), too_large)


def _with_points(text: pa.Array) -> pa.Array:
    problem = "it has a point, but decimal_comma is given; write numbers like 1234,5"
    require(pc.invert(pc.match_substring(text, ".")), problem)
    return pc.replace_substring(text, ",", ".")


def _short_numbers(text: pa.Array, rounds: bool, too_large: str, too_precise: str) -> pa.Array:
    """Rewrites numbers with no exponent, and at most 19 digits on each side of the point.

    That is one decimal more than a counter can have, so later ones play no part in rounding.
    """
    if pc.all(pc.match_substring_regex(text, _SHORT_NUMBER)).as_py():
        return text
    text = plain(pc.ascii_trim_whitespace(text))
    problem = "not a number such as 12.50; for 12,50 pass decimal_comma=True"
    require(pc.match_substring_regex(text, _NUMBER), problem)
    has_exponent = pc.match_substring(text, "e", ignore_case=True).fill_null(False)
    distinct = text.filter(has_exponent).dictionary_encode()
    in_full = [f"{Decimal(each):f}" for each in distinct.dictionary.to_pylist()]
    text = pc.replace_with_mask(
        text, has_exponent, pa.array(in_full, text.type).take(distinct.indices)
    )
    if not rounds:
        require(pc.invert(pc.match_substring_regex(text, r"\.[0-9]{19,}[1-9]")), too_precise)
    text = pc.replace_substring_regex(text, r"(\.[0-9]{19})[0-9]+$", r"\1")
    text = pc.replace_substring_regex(text, r"^([+-]?)0+([0-9].*)$", r"\1\2")
    require(pc.match_substring_regex(text, _SHORT_NUMBER), too_large)
    return text


def _float_units(array: pa.Array, decimals: int, rounds: bool) -> pa.Array | None:
    """Avoids printing, where the numbers are small enough."""
    floats = array.fill_null(0).to_numpy()
    scale = 10.0**decimals
    if rounds:
        # A float prints as a half or more just if it is no less than the double nearest that half.
        sizes = np.abs(floats)
        below = np.floor(sizes * scale)
        units = np.copysign(below + (sizes >= (below + 0.5) / scale), floats)
        is_sure = np.all(below < _DISTINCT_IN_DOUBLE / 10)
    else:
        units = np.rint(floats * scale)
        is_sure = np.all((np.abs(units) < _DISTINCT_IN_DOUBLE) & (units / scale == floats))
    if not is_sure:
        return None
    return pa.array(units.astype(np.int64), mask=array.is_null().to_numpy(zero_copy_only=False))
