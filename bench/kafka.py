"""Measures how many JSON messages one Kafka consumer counts in a CPU-second.

    build/venv/bin/python bench/kafka.py [--messages N] [--batch-bytes B]

`headcount ingest --until-end` reads messages of about 100 bytes from librdkafka's mock cluster,
with a string key, a label, a value and the message's timestamp. Its own user and system time
counts, not the broker's or the server's. The median round is the figure.

The programs are those in HEADCOUNT_BIN or build/bin. The exit status is 1 if the target is missed.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
from mock_kafka import MockKafka, Topic
from programs import ServerProcess

LEAST_RATE = 1_000_000
PARTITION_MESSAGES = 40_000  # The mock keeps 5 MiB of each partition.
COUNTRIES = (b"NO", b"SE", b"DK", b"FI", b"DE", b"FR", b"US", b"BR", b"IN", b"JP")
MESSAGE = (
    b'{"user":"user-%08d","country":"%s","type":"page_view","path":"/products/%05d",'
    b'"amount":%d.%02d}'
)


def fill(topic: Topic) -> float:
    """Returns the mean size of a message."""
    pick, size = random.Random(1).randrange, 0
    for partition in range(topic.partitions):
        messages = [
            MESSAGE % (pick(10**7), COUNTRIES[pick(10)], pick(10**5), pick(1000), pick(100))
            for _ in range(PARTITION_MESSAGES)
        ]
        topic.produce(messages, partition)
        size += sum(map(len, messages))
    return size / (topic.partitions * PARTITION_MESSAGES)


def consume(server: ServerProcess, topic: Topic, counter: str) -> float:
    """Returns the messages a CPU-second."""
    messages = topic.partitions * PARTITION_MESSAGES
    server.run("create", counter, "--by", "country", "--window", "1h", "--value-decimals", 2)
    flags = ("--group", counter, "--key", "user", "--value", "amount", "--until-end")
    start = time.perf_counter()
    with server.spawn("--output", "json", "ingest", counter, topic.url, *flags, stderr=None) as run:
        assert run.stdout
        report = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    seconds = time.perf_counter() - start
    if status or json.loads(report)["counted"] != messages:
        sys.exit(f"the consumer did not count {messages:,} messages: {report}")
    rate = messages / (usage.ru_utime + usage.ru_stime)
    print(
        f"{rate / 1e6:.2f} M a CPU-second: {usage.ru_utime:.2f} s user, "
        f"{usage.ru_stime:.2f} s system, {seconds:.2f} s in all, {usage.ru_maxrss >> 10} MiB"
    )
    return rate


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--messages", type=int, default=4_000_000)
    parser.add_argument("--batch-bytes", type=int, default=10**6, help="the producer's batch.size")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder), durable=True) as server,
        MockKafka({"batch.size": str(options.batch_bytes)}) as kafka,
    ):
        topic = kafka.topic("events", max(options.messages // PARTITION_MESSAGES, 1))
        size = fill(topic)
        print(
            f"{topic.partitions} partitions of {PARTITION_MESSAGES:,} messages of {size:.0f} bytes"
        )
        rate = statistics.median(consume(server, topic, f"c{n}") for n in range(options.rounds))
    verdict = "met" if rate >= LEAST_RATE else "MISSED"
    print(
        f"Median: {rate / 1e6:.2f} M messages a CPU-second "
        f"(at least {LEAST_RATE / 1e6:g} M: {verdict}; load {os.getloadavg()[0]:.1f})"
    )
    return 0 if rate >= LEAST_RATE else 1


if __name__ == "__main__":
    sys.exit(main())
