"""librdkafka's mock cluster, on loopback, from the library that the build uses.

    with MockKafka() as kafka:
        topic = kafka.topic("visits", partitions=4)
        topic.produce([{"user": 1}], partition=2)

The mock keeps the last 5 MiB of each partition. As a program, this prints its address, and serves
the lines of standard input as the topic that its argument names, until it is ended.
"""

import ctypes
import functools
import json
import signal
import sys
from collections.abc import Iterable, Mapping
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any, Self

from programs import REPOSITORY

Message = Mapping[str, Any] | bytes | None
"""An object to write as JSON, the very bytes, or a tombstone."""

_TIMEOUT_MS = 30_000
_PRODUCER, _CONSUMER = 0, 1
_END, _TOPIC, _PARTITION, _VALUE, _FLAGS, _TIMESTAMP = 0, 1, 3, 4, 7, 8  # rd_kafka_vtype_t
_COPY = 2
# The mock names broker 0 as its controller, but numbers those that it starts from 1.
_ALL, CONTROLLER = -1, 0


class _Offset(ctypes.Structure):
    """The start of rd_kafka_topic_partition_t."""

    _fields_ = (("topic", c_char_p), ("partition", c_int), ("offset", c_int64))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(REPOSITORY / "build-env/conda/lib/librdkafka.so.1"))
    for name in "conf_new", "new", "mock_cluster_new", "topic_partition_list_new":
        getattr(library, f"rd_kafka_{name}").restype = c_void_p
    for name in "err2str", "mock_cluster_bootstraps":
        getattr(library, f"rd_kafka_{name}").restype = c_char_p
    library.rd_kafka_topic_partition_list_add.restype = POINTER(_Offset)
    return library


def _check(code: int) -> None:
    if code:
        raise RuntimeError(f"librdkafka: {_library().rd_kafka_err2str(code).decode()}")


def _new_client(kind: int, settings: Mapping[str, str]) -> c_void_p:
    library, error = _library(), ctypes.create_string_buffer(512)
    room = c_size_t(len(error))
    config = c_void_p(library.rd_kafka_conf_new())
    for name, value in {"log_level": "0", **settings}.items():
        if library.rd_kafka_conf_set(config, name.encode(), value.encode(), error, room):
            raise RuntimeError(error.value.decode())
    if not (client := library.rd_kafka_new(kind, config, error, room)):
        raise RuntimeError(error.value.decode())
    return c_void_p(client)


class MockKafka:
    """Two brokers in a thread of this process. The one at `address` leads partition 0.

    `settings` are for the producer.
    """

    def __init__(self, settings: Mapping[str, str] | None = None) -> None:
        library = _library()
        self._owner = _new_client(_PRODUCER, {})
        self._cluster = c_void_p(library.rd_kafka_mock_cluster_new(self._owner, 1))
        _check(library.rd_kafka_mock_broker_add(self._cluster, CONTROLLER))
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 50)
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self.producer = _new_client(
            _PRODUCER,
            {
                "bootstrap.servers": self.address,
                "enable.idempotence": "true",
                "linger.ms": "1000",
                "reconnect.backoff.max.ms": "200",
                **(settings or {}),
            },
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _library().rd_kafka_destroy(self.producer)
        _library().rd_kafka_mock_cluster_destroy(self._cluster)
        _library().rd_kafka_destroy(self._owner)

    def topic(self, name: str, partitions: int = 1) -> "Topic":
        """Creates one."""
        _check(_library().rd_kafka_mock_topic_create(self._cluster, name.encode(), partitions, 1))
        return Topic(self, name, partitions)

    def fail_topic(self, name: str, code: int) -> None:
        """Makes the broker describe the topic with this error of Kafka's protocol."""
        _library().rd_kafka_mock_topic_set_error(self._cluster, name.encode(), code)

    def set_down(self, broker: int = _ALL) -> None:
        _check(_library().rd_kafka_mock_broker_set_down(self._cluster, broker))

    def set_up(self) -> None:
        _check(_library().rd_kafka_mock_broker_set_up(self._cluster, _ALL))


class Topic:
    def __init__(self, kafka: MockKafka, name: str, partitions: int) -> None:
        self.kafka = kafka
        self.name = name
        self.partitions = partitions
        self.url = f"kafka://{kafka.address}/{name}"

    def produce(self, messages: Iterable[Message], partition: int = 0, time_ms: int = 0) -> None:
        """Returns once the broker has them all. A `time_ms` of 0 is now."""
        library, producer = _library(), self.kafka.producer
        where = (_TOPIC, self.name.encode(), _PARTITION, partition)
        rest = (_FLAGS, _COPY, _TIMESTAMP, c_int64(time_ms), _END)
        for message in messages:
            is_raw = message is None or isinstance(message, bytes)
            value: Any = message if is_raw else json.dumps(message).encode()
            size = c_size_t(len(value or b""))
            _check(library.rd_kafka_producev(producer, *where, _VALUE, value, size, *rest))
        _check(library.rd_kafka_flush(producer, _TIMEOUT_MS))

    def offsets(self, partition: int = 0) -> range:
        """Those that the broker holds."""
        first, end = c_int64(), c_int64()
        which = (self.kafka.producer, self.name.encode(), partition)
        results = map(ctypes.byref, (first, end))
        _check(_library().rd_kafka_query_watermark_offsets(*which, *results, _TIMEOUT_MS))
        return range(first.value, end.value)

    def committed(self, group: str) -> list[int | None]:
        """The group's offset in each partition."""
        library = _library()
        settings = {"bootstrap.servers": self.kafka.address, "group.id": group}
        consumer = _new_client(_CONSUMER, settings)
        asked = c_void_p(library.rd_kafka_topic_partition_list_new(self.partitions))
        try:
            entries = [
                library.rd_kafka_topic_partition_list_add(asked, self.name.encode(), partition)
                for partition in range(self.partitions)
            ]
            _check(library.rd_kafka_committed(consumer, asked, _TIMEOUT_MS))
            return [e.contents.offset if e.contents.offset >= 0 else None for e in entries]
        finally:
            library.rd_kafka_topic_partition_list_destroy(asked)
            library.rd_kafka_destroy(consumer)


def main() -> None:
    with MockKafka() as kafka:
        kafka.topic(sys.argv[1]).produce(sys.stdin.buffer.read().splitlines())
        print(kafka.address, flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
