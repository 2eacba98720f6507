"""The server's limits on one row, as in common/limits.h.

The server refuses a whole batch for such a row, when later batches may have been counted. Found
here, it is a bad row like any other. Errors are those of the converters in `_convert`.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from headcount._arrays import require

KEY_BYTES = 1 << 16
LABEL_BYTES = 1 << 12
YEARS_1_TO_9999 = range(-62_135_596_800, 253_402_300_800)
DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def keys(array: pa.Array) -> pa.Array:
    if types.is_large_binary(array.type):
        longest = pc.max(pc.binary_length(array)).as_py() or 0
        if longest > KEY_BYTES:
            raise ValueError(f"a key is longer than the limit of {KEY_BYTES} bytes")
    return array


def labels(array: pa.Array) -> pa.Array:
    if array.type == pa.int64():
        require(pc.not_equal(array, -(1 << 63)), "an int label must be above -2^63")
    elif types.is_dictionary(array.type):
        fits = pc.less_equal(pc.binary_length(array.dictionary), LABEL_BYTES)
        if fits.false_count:  # No row need have that entry.
            problem = f"a label is longer than the limit of {LABEL_BYTES} bytes"
            require(fits.take(array.indices), problem)
    return array


def times(array: pa.Array) -> pa.Array:
    """One that is too far ahead is for the server to skip."""
    earliest = pc.min(array).value or 0
    if earliest < YEARS_1_TO_9999.start * 10 ** DIGITS_OF_UNIT[array.type.unit]:
        raise ValueError("the time is before the year 1")
    return array
