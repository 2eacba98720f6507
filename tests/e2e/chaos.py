"""Disturbs a cluster at random, and checks that it answers as an undisturbed single server does.

    python3 tests/e2e/chaos.py --rounds 500 [--seed S] [--backend cuda]

Three servers, PostgreSQL and MinIO last through all the rounds, each of which has its own counters.
Two clients ingest and compact, a third also deletes and merges, and two more check that each query
sees all that was acknowledged before it began. The rounds take turns:

1. One server is killed. No call may fail, or take over 3 seconds.
2. Servers are killed, stopped and resumed, and PostgreSQL and MinIO are restarted or stall.
3. As 2, beginning with PostgreSQL or MinIO.
4. One server is stopped until the clients have finished without it, and then goes on.

A round's answers are checked again 60 rounds later, or at the end, by when its segments have moved
and been compacted. Several runs may share a machine; give each its own --seed.
"""

import random
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import long_runs
from chaos_clients import (
    BY_PART,
    RETRY,
    Command,
    Progress,
    check_reads,
    named,
    parts_in,
    write_scripts,
)
from clusters import Cluster
from minio_service import MinIO
from postgres_service import PostgreSQL
from programs import Commands, ServerProcess, wait_for
from services import Service

MOST_WAIT_SECONDS = 3
_ROUNDS_KEPT = 60
_QUESTIONS: list[Command] = [
    ("count", "events", "--by", "part", "--every", "6h"),
    ("export", "events", "--by", "part"),
    ("count", "target", "--by", "page", "--every", "1d"),
]


def _final_answers(server: Commands, suffix: str) -> list[str]:
    return [server.run(*RETRY, *named(asked, suffix), output="csv").stdout for asked in _QUESTIONS]


class Calm:
    """What a single server on the CPU makes of the scripts."""

    def __init__(self, directory: Path, scripts: Sequence[Sequence[Command]]) -> None:
        with ServerProcess(directory, "--backend", "cpu", durable=True) as server:
            self.replies = [Progress().follow(server, script, "calm") for script in scripts]
            self.parts = parts_in(server.run(*named(BY_PART, "calm")).stdout)
            self.answers = _final_answers(server, "calm")

    def compare(self, cluster: Cluster, suffix: str) -> None:
        triples = zip(_QUESTIONS, _final_answers(cluster, suffix), self.answers, strict=True)
        wrong = [named(asked, suffix) for asked, found, right in triples if found != right]
        assert not wrong, f"wrong answers to {wrong}"


class Disturber:
    """Each disturbance but the first two has ended when its method returns."""

    def __init__(self, cluster: Cluster, services: Sequence[Service], rng: random.Random) -> None:
        self.done: list[str] = []
        self._cluster = cluster
        self._services = services
        self._rng = rng

    def kill_one(self) -> None:
        self._end(self._rng.choice(self._cluster.servers), signal.SIGKILL)
        self.done.append("kills of one server alone")

    def stall_one(self) -> None:
        self._rng.choice(self._cluster.servers).pause()
        self.done.append("long stops")

    def anything(self) -> None:
        self._rng.choice((self.restart_servers, self.stall_servers, self.upset_service))()

    def restart_servers(self) -> None:
        how = self._rng.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGTERM))
        for server in self._some_servers():
            self._end(server, how)
            self.done.append("other kills" if how == signal.SIGKILL else "clean stops")
        self._cluster.start()

    def stall_servers(self) -> None:
        for server in self._some_servers():
            server.pause()
            self.done.append("brief stops")
        if self._rng.random() < 0.3:
            self.upset_service()
        else:
            self._linger()
        self.mend()

    def upset_service(self) -> None:
        service = self._rng.choice(self._services)
        how = self._rng.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGSTOP))
        self.done.append(f"{'stalls' if how == signal.SIGSTOP else 'restarts'} of {service.name}")
        with service.paused() if how == signal.SIGSTOP else service.stopped(how):
            self._linger()

    def mend(self) -> None:
        for server in self._cluster.servers:
            if server.process:
                status = server.process.poll()
                assert status is None, f"{server.address} exited by itself with status {status}"
                server.resume()
        self._cluster.start()

    def _some_servers(self) -> list[ServerProcess]:
        return self._rng.sample(self._cluster.servers, self._rng.choice((1, 1, 2, 3)))

    def _linger(self) -> None:
        time.sleep(self._rng.random() * 0.3)

    @staticmethod
    def _end(server: ServerProcess, how: signal.Signals) -> None:
        status = server.stop(how)
        expected = -how if how == signal.SIGKILL else 0
        assert status == expected, f"after {how.name}, {server.address} exited with {status}"


def _plan(number: int, disturber: Disturber, rng: random.Random) -> list[Callable[[], None]]:
    more = [disturber.anything] * rng.randint(0, 2)
    return {
        1: [disturber.kill_one],
        2: [disturber.anything, *more],
        3: [disturber.upset_service, *more],
        0: [disturber.stall_one],
    }[number % 4]


def _ask_one_server(cluster: Cluster, question: Command) -> str | None:
    """So a server is asked also just after it was stopped or started. It need not answer."""
    done = cluster.run("--retry", 0, *question, check=False)
    return done.stdout if done.returncode == 0 else None


def _play(
    number: int,
    cluster: Cluster,
    scripts: Sequence[Sequence[Command]],
    calm: Calm,
    disturber: Disturber,
    rng: random.Random,
) -> tuple[int, tuple[float, str]]:
    """Returns how many queries were checked, and the longest wait with its command."""
    suffix, progress, is_over = str(number), Progress(), threading.Event()
    question = named(BY_PART, suffix)
    plan = _plan(number, disturber, rng)
    moments = sorted(rng.randrange(sum(map(len, scripts)) - 1) for _ in plan)
    with ThreadPoolExecutor(len(scripts) + 2) as pool:
        writers = [pool.submit(progress.follow, cluster.any_server, s, suffix) for s in scripts]
        readers = [
            pool.submit(check_reads, ask, progress, calm.parts, is_over)
            for ask in (
                partial(progress.run, cluster.any_server, question),
                partial(_ask_one_server, cluster, question),
            )
        ]
        try:
            for moment, disturb in zip(moments, plan, strict=True):
                _wait_for_commands(moment, progress, writers)
                time.sleep(rng.random() * 0.03)
                disturb()
            replies = [writer.result() for writer in writers]
        finally:
            is_over.set()
            disturber.mend()
    checked = sum(reader.result() for reader in readers)
    assert replies == calm.replies, f"the replies were {replies}, not {calm.replies}"
    calm.compare(cluster, suffix)
    return checked, progress.longest_wait


def _wait_for_commands(count: int, progress: Progress, writers: list[Future[list[str]]]) -> None:
    while progress.commands < count and not all(writer.done() for writer in writers):
        time.sleep(0.002)


def _retire(cluster: Cluster, calm: Calm, number: int) -> None:
    calm.compare(cluster, str(number))
    for counter in "events", "target":
        cluster.run(*RETRY, *named(("drop", counter), str(number)))


def run(
    directory: Path,
    postgres: PostgreSQL,
    minio: MinIO,
    rounds: int,
    backend: str = "cpu",
    seed: int = 1,
    most_wait: float = MOST_WAIT_SECONDS,
) -> tuple[Counter[str], float]:
    """Raises AssertionError at the first fault.

    Returns what was done, and the longest wait in seconds with one server killed.
    """
    scripts = write_scripts(directory, seed)
    calm = Calm(directory / "calm", scripts)
    tally: Counter[str] = Counter()
    longest_wait = 0.0
    kept: deque[int] = deque()
    cluster = Cluster(directory, postgres, minio, "--backend", backend)
    try:
        cluster.start()
        for number in range(1, rounds + 1):
            rng = random.Random(f"{seed}/{number}")
            disturber = Disturber(cluster, (postgres, minio), rng)
            try:
                checked, (seconds, command) = _play(number, cluster, scripts, calm, disturber, rng)
                if number % 4 == 1:
                    assert seconds <= most_wait, f"`{command}` took {seconds:.1f} s"
                    longest_wait = max(longest_wait, seconds)
            except Exception as error:
                error.add_note(f"In round {number}, with {disturber.done}. Logs: {directory}")
                raise
            tally.update({"rounds": 1, "queries checked": checked})
            tally.update(disturber.done)
            kept.append(number)
            if len(kept) > _ROUNDS_KEPT:
                _retire(cluster, calm, kept.popleft())
            if number % 10 == 0:
                print(f"{number} rounds agree", file=sys.stderr, flush=True)
        for server in cluster.servers:
            wait_for(lambda s=server: not s.json("status")[0]["problem"])  # type: ignore[misc]
        cluster.restart()
        for number in kept:
            _retire(cluster, calm, number)
        assert cluster.json("list") == []
    finally:
        cluster.kill()
    return tally, longest_wait


def main() -> None:
    flags = long_runs.parse_flags(__doc__)
    with long_runs.workplace("chaos") as directory, PostgreSQL() as postgres, MinIO() as minio:
        try:
            tally, seconds = run(
                directory, postgres, minio, flags.rounds, flags.backend, flags.seed
            )
        finally:
            for service in postgres, minio:
                (directory / f"{service.name}.log").write_text(service.log)
    print("All answers agree.", long_runs.listed(tally))
    print(f"With one server killed, the longest call took {seconds:.2f} s.")


if __name__ == "__main__":
    main()
