"""Disturbs Kafka consumers and their server at random, and checks that every message counts once.

    python3 tests/e2e/kafka_chaos.py --rounds 20 [--seed S]

Each round has its own topic, group and counter. While messages are produced, three consumers and a
durable server are killed, and stalled for less or more than a session's timeout. In the end, each
partition's events, distinct keys and sum must be exact, and --bad-rows must have every bad message.
"""

import json
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import long_runs
from kafka_consumers import Consumer, have_shared
from mock_kafka import Message, MockKafka, Topic
from programs import ServerProcess, wait_for

_PARTITIONS = 6
_USERS = 1000  # Few enough for exact counts.
_MOST_OFFSETS = 60_000  # In a partition: the mock would drop some after 5 MiB.
_DISTURBANCES = ("consumer kills", "consumer stalls", "server kills", "server stalls")


class Source:
    """Produces messages, and knows what they must add up to."""

    def __init__(self, topic: Topic, rng: random.Random) -> None:
        self._topic = topic
        self._rng = rng
        self.ends = [0] * _PARTITIONS
        self.bad: set[tuple[int, int]] = set()
        self._events = [0] * _PARTITIONS
        self._sums = [0] * _PARTITIONS
        self._users: list[set[int]] = [set() for _ in range(_PARTITIONS)]

    def produce_until(self, stop: threading.Event) -> None:
        while not stop.wait(0.01):
            part = self._rng.randrange(_PARTITIONS)
            count = min(self._rng.randint(1, 200), _MOST_OFFSETS - self.ends[part])
            self._topic.produce([self._next(part) for _ in range(count)], part)

    def _next(self, part: int) -> Message:
        offset, kind = self.ends[part], self._rng.randrange(200)
        self.ends[part] += 1
        if kind == 0:
            self.bad.add((part, offset))
            return b'{"user": '
        if kind == 1:
            return None
        user, amount = self._rng.randrange(_USERS), self._rng.randrange(10**9)
        self._events[part] += 1
        self._sums[part] += amount
        self._users[part].add(user)
        return {"user": user, "part": part, "amount": amount}

    def totals(self) -> dict[int, tuple[int, int, int]]:
        """Each partition's events, distinct keys and sum."""
        columns = zip(self._events, map(len, self._users), self._sums, strict=True)
        return {part: row for part, row in enumerate(columns) if row[0]}


def _disturb(
    what: str, server: ServerProcess, consumers: list[Consumer], rng: random.Random
) -> None:
    consumer = rng.choice(consumers)
    assert consumer.process.poll() is None, f"a consumer has ended:\n{consumer.log}"
    match what:
        case "consumer kills":
            consumer.kill()
            time.sleep(rng.uniform(0, 1))
            consumer.start()
        case "consumer stalls":
            # It wakes with rows and partitions that others have had since, if the stall was long.
            consumer.pause()
            time.sleep(rng.uniform(0.5, 6))
            consumer.resume()
        case "server kills":
            server.restart()
        case "server stalls":
            # Batches are in flight when their consumer dies, and their acknowledgements are lost.
            server.pause()
            time.sleep(rng.uniform(0.5, 1.5))
            consumer.kill()
            server.resume()
            consumer.start()


def _totals(server: ServerProcess, counter: str) -> dict[int, tuple[int, int, int]]:
    rows = server.json("count", counter, "--by", "part")
    return {int(r["group"]["part"]): (r["events"], r["distinct"], int(r["sum"])) for r in rows}


def _play(
    server: ServerProcess, topic: Topic, directory: Path, plan: list[str], rng: random.Random
) -> Counter[str]:
    name, bad_rows = topic.name, directory / "bad.jsonl"
    server.run("create", name, "--key-type", "int", "--by", "part:int", "--value-decimals", 0)
    flags = (name, topic.url, "--group", name, "--key", "user", "--value", "amount")
    source, stop = Source(topic, random.Random(rng.random())), threading.Event()
    with ExitStack() as stack:
        consumers = [Consumer(server, directory, *flags, "--bad-rows", bad_rows) for _ in range(3)]
        for consumer in consumers:
            stack.callback(consumer.kill)
        producing = stack.enter_context(ThreadPoolExecutor(1)).submit(source.produce_until, stop)
        stack.callback(stop.set)
        wait_for(lambda: _totals(server, name))
        for what in plan:
            _disturb(what, server, consumers, rng)
            time.sleep(rng.uniform(0, 2))
        stop.set()
        producing.result()

        wait_for(lambda: have_shared(consumers, _PARTITIONS))
        wait_for(lambda: topic.committed(name) == [end or None for end in source.ends])
        reports = [consumer.stop() for consumer in consumers]
    assert _totals(server, name) == source.totals(), f"{_totals(server, name)}, {source.totals()}"
    written = map(json.loads, bad_rows.read_text().splitlines())
    assert {(row["partition"], row["offset"]) for row in written} == source.bad
    (again,) = server.json("ingest", *flags, "--until-end")
    assert again["counted"] == 0, again
    server.run("drop", name, "--yes")
    repeats = sum(report["already_counted"] for report in reports)
    return Counter({"rounds": 1, "messages": sum(source.ends), "rows sent again": repeats})


def run(directory: Path, rounds: int, seed: int = 1, extra: int = 4) -> Counter[str]:
    """Each round has one disturbance of each kind, and `extra` more."""
    tally: Counter[str] = Counter()
    with ServerProcess(directory, durable=True) as server:
        for number in range(1, rounds + 1):
            rng = random.Random(f"{seed}/{number}")
            plan = [*_DISTURBANCES, *rng.choices(_DISTURBANCES, k=extra)]
            rng.shuffle(plan)
            (logs := directory / f"round-{number}").mkdir()
            try:
                with MockKafka() as kafka:
                    tally += _play(server, kafka.topic(logs.name, _PARTITIONS), logs, plan, rng)
            except Exception as error:
                error.add_note(f"In round {number}, with {plan}. Logs: {logs}")
                raise
            tally.update(plan)
            print(f"{number} rounds are exact", file=sys.stderr, flush=True)
    return tally


def main() -> None:
    flags = long_runs.parse_flags(__doc__, has_backend=False)
    with long_runs.workplace("kafka-chaos") as directory:
        tally = run(directory, flags.rounds, flags.seed)
    print("All counts are exact:", long_runs.listed(tally))


if __name__ == "__main__":
    main()
