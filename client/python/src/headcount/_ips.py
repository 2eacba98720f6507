"""Converts IP addresses to keys: the 16 bytes of an IPv6 address, an IPv4 one being ::ffff:a.b.c.d.

Text is read as by ParseIp in common/text.cpp. Errors are those of the converters in `_convert`.
"""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headcount._arrays import all_missing, is_binary, is_text, null_where, plain, require
from headcount._convert import to_bytes

_KEY = pa.binary(16)
_MAPPED = b"\0" * 10 + b"\xff\xff"
_OCTET = r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_V4 = rf"({_OCTET}\.){{3}}{_OCTET}"
_FAMILY_OF_LENGTH = {4: socket.AF_INET, 16: socket.AF_INET6}
_NOT_AN_ADDRESS = (
    "not an IP address such as 192.0.2.1 or 2001:db8::1. It takes no port, and IPv4 takes no "
    "leading zeros, which some read as octal"
)


def to_ips(array: pa.Array) -> pa.Array:
    """To fixed_size_binary[16]."""
    array = plain(array)
    if all_missing(array):
        return pa.nulls(len(array), _KEY)
    if array.type == _KEY:
        return array
    if is_binary(array.type):
        return _from_bytes(to_bytes(array))
    if not is_text(array.type):
        raise TypeError(
            "IP addresses are needed, as text, as ipaddress objects or as 4 or 16 bytes"
        )
    encoded = array.dictionary_encode()
    return _from_text(encoded.dictionary).take(encoded.indices)


def in_one_form(objects: Sequence[Any]) -> Sequence[Any]:
    """All as text or all as bytes. In a mixture, Arrow would take the text "::12" for 4 bytes."""
    kinds = set(map(type, objects))
    if any(issubclass(kind, IPv4Address | IPv6Address) for kind in kinds):
        objects = [v.packed if isinstance(v, IPv4Address | IPv6Address) else v for v in objects]
    if any(issubclass(kind, str) for kind in kinds) and len(kinds) > 1:
        return [_text(v) if isinstance(v, bytes | bytearray | memoryview) else v for v in objects]
    return objects


def _text(packed: bytes | bytearray | memoryview) -> str | None:
    if family := _FAMILY_OF_LENGTH.get(len(packed)):
        return socket.inet_ntop(family, packed)
    return repr(bytes(packed)) if packed else None  # To be refused along with its row's number.


def _from_bytes(array: pa.Array) -> pa.Array:
    lengths = pc.binary_length(array)
    require(pc.is_in(lengths, pa.array([0, 4, 16])), "an IP address has 4 or 16 bytes")
    prefix, nothing = pa.scalar(_MAPPED, array.type), pa.scalar(b"", array.type)
    prefixes = pc.if_else(pc.equal(lengths, 4), prefix, nothing)
    whole = pc.binary_join_element_wise(prefixes, array, nothing)
    return null_where(pc.equal(lengths, 0), whole).cast(_KEY)


def _from_text(text: pa.Array) -> pa.Array:
    text = pc.ascii_trim_whitespace(text)
    is_blank = pc.equal(text, "").to_numpy(zero_copy_only=False)
    is_v4 = pc.match_substring_regex(text, f"^{_V4}$").to_numpy(zero_copy_only=False)
    is_v6 = ~(is_blank | is_v4)
    keys = np.empty((len(text), 16), np.uint8)
    octets = pc.split_pattern(text.filter(is_v4), ".").flatten().cast(pa.uint8())
    keys[:, :12] = np.frombuffer(_MAPPED, np.uint8)
    keys[is_v4, 12:] = octets.to_numpy().reshape(-1, 4)
    keys[is_v6] = np.frombuffer(_parse_v6(text.filter(is_v6)), np.uint8).reshape(-1, 16)
    return pa.array(keys.view("V16").ravel(), _KEY, mask=is_blank)


def _parse_v6(text: pa.Array) -> bytes:
    text = pc.replace_substring_regex(text, r"(?s)^\[(.*)\]$", r"\1")
    text = pc.replace_substring_regex(text, r"(?s)%.*", "")
    # Some systems' inet_pton takes leading zeros in the IPv4 part.
    require(pc.match_substring_regex(text, f"^[0-9a-fA-F:]+(:{_V4})?$"), _NOT_AN_ADDRESS)
    try:
        return b"".join([socket.inet_pton(socket.AF_INET6, each) for each in text.to_pylist()])
    except OSError:
        raise ValueError(_NOT_AN_ADDRESS) from None
