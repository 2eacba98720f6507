"""Gives the mock cluster the gaps in offsets that only a real broker makes.

The mock stores a record batch as it comes, and gives it as many offsets as its header counts. So a
batch written here, in Kafka's format 2, can be a transaction's marker or have compaction's holes.
"""

import json
import socket
import struct
import time
from collections.abc import Mapping
from typing import Any

from mock_kafka import Topic

_TRANSACTIONAL, _CONTROL = 0x10, 0x20


def append_marker(topic: Topic) -> None:
    """The record that commits a transaction. It takes one offset, and no consumer is given it."""
    record = _record(0, key=struct.pack(">hh", 0, 1), value=struct.pack(">hi", 0, 0))
    _append(topic, record, 1, _TRANSACTIONAL | _CONTROL)


def append_compacted(topic: Topic, offsets: int, kept: Mapping[int, Any]) -> None:
    """Takes so many offsets, of which only those in `kept`, counted from 0, have a message.

    The mock refuses a batch with under 7 bytes for each offset.
    """
    records = (_record(at, b"k", json.dumps(message).encode()) for at, message in kept.items())
    _append(topic, b"".join(records), offsets, 0)


def _varint(number: int) -> bytes:
    rest, written = number * 2, bytearray()
    while rest >= 0x80:
        written.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*written, rest])


def _record(offset: int, key: bytes, value: bytes) -> bytes:
    body = b"\0\0" + _varint(offset) + _varint(len(key)) + key + _varint(len(value)) + value + b"\0"
    return _varint(len(body)) + body


def _sized(code: str, content: bytes) -> bytes:
    return struct.pack(f">{code}", len(content)) + content


def _append(topic: Topic, records: bytes, offsets: int, attributes: int) -> None:
    """A Produce request of version 3, to partition 0. Neither end checks the batch's CRC."""
    now = time.time_ns() // 10**6
    no_producer = (-1, -1, -1)
    header = struct.pack(
        ">ibIhiqqqhii", 0, 2, 0, attributes, offsets - 1, now, now, *no_producer, offsets
    )
    batch = struct.pack(">q", 0) + _sized("i", header + records)
    request = (
        struct.pack(">hhih", 0, 3, 1, -1)  # Produce, its version and number, and no client id.
        + struct.pack(">hhii", -1, 1, 10_000, 1)  # No transaction, acks, a timeout, one topic.
        + _sized("h", topic.name.encode())
        + struct.pack(">ii", 1, 0)
        + _sized("i", batch)
    )
    end = topic.offsets().stop
    host, port = topic.kafka.address.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as connection:
        connection.sendall(_sized("i", request))
        connection.recv(1024)
    assert topic.offsets().stop == end + offsets
