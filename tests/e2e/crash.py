"""Kills a server at random moments, and checks that its answers equal an undisturbed run's.

    python3 tests/e2e/crash.py --rounds 200 [--backend cuda]

Odd rounds start from a store of format 1, whose migration is killed first; even ones from nothing.
Three producers ingest and compact while a fourth client merges, deletes, imports and drops, with
so little memory that flushes follow one another. The server is killed up to three times, and the
clients' own retries must finish the work. The undisturbed run is always on the CPU.

Several runs may share a machine; give each its own --seed.
"""

import contextlib
import os
import random
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import format_1
import long_runs
import visits
from programs import Argument, ServerProcess, free_port

Command = tuple[Argument, ...]

_PRODUCERS = 3
_FILES_PER_PRODUCER = 3
_ROWS_PER_FILE = 24_000
_MOST_KILLS = 3
_RETRY = ("--retry", 60)
_MEMORY_LIMIT = "32MiB"
# A hot table is flushed at a third of its counter's limit.
_COUNTER_LIMITS = ("--memory-limit", "1MiB", "--disk-limit", 0)


def write_scripts(directory: Path, seed: int) -> list[list[Command]]:
    """One list of commands for each client. No outcome depends on how the lists interleave."""
    files = [
        visits.write_events(directory / f"{i}.csv", seed * 100 + i, _ROWS_PER_FILE, pages=50)
        for i in range(_PRODUCERS * _FILES_PER_PRODUCER)
    ]
    create: Command = ("create", "events", *visits.SCHEMA, *_COUNTER_LIMITS)
    scripts = [
        [create, *(("ingest", "events", f, *visits.COLUMNS, "--id", f.name) for f in own)]
        for own in (files[i::_PRODUCERS] for i in range(_PRODUCERS))
    ]
    scripts[0].insert(-1, ("compact", "events"))
    scripts[1].append(("compact", "events"))
    small = visits.write_events(directory / "small.csv", seed, 12_000)
    sketch = directory / "sketch.hll"
    merge: Command = ("merge", "source", "--into", "target")
    changes: list[Command] = [
        ("create", "source", *visits.SCHEMA),
        ("ingest", "source", small, *visits.COLUMNS),
        merge,
        ("delete", "target", "--where", "country=NO"),
        merge,
        ("compact", "target"),
        ("merge", "source", "--into", "passing"),
        (*merge, "--where", "country=SE", "--replace", "--allow-shrink"),
        ("export", "source", "--where", "page=3", "--to-file", sketch),
        ("import", "target", sketch, "--label", "country=DK", "--at", "2024-03-09"),
        ("delete", "source", "--to", "2024-03-09"),
        ("drop", "passing"),
        merge,
        ("compact", "target"),
        ("delete", "target", "--where", "page=7"),
    ]
    return [*scripts, changes]


class Client:
    """Runs a script. `verb` is that of the command in flight."""

    def __init__(self, server: ServerProcess, script: Sequence[Command]) -> None:
        self.verb: Argument | None = script[0][0]
        self._server = server
        self._script = script

    def run(self) -> list[str]:
        """Returns the replies to changes of cells, which a retry must repeat."""
        replies = []
        try:
            for command in self._script:
                self.verb = command[0]
                reply = self._server.run(*_RETRY, *command).stdout
                if self.verb in ("merge", "delete", "import"):
                    replies.append(reply)
        finally:
            self.verb = None
        return replies


def final_answers(server: ServerProcess) -> dict[str, str]:
    state = {}
    for name in ("events", "source", "target"):
        for asked in (
            ("count", name, "--by", "country,page", "--every", "1d"),
            ("export", name, "--by", "country"),
        ):
            state[" ".join(asked)] = server.run(*asked, output="csv").stdout
    return state


def _names(server: ServerProcess) -> set[str]:
    return {counter["name"] for counter in server.json("list")}


def _unwritten_segments(data: Path) -> set[str]:
    """A file of small segments is made with the first, and stays empty until the last is ready."""
    names = set()
    for file in os.scandir(data):
        with contextlib.suppress(FileNotFoundError):
            if file.name.startswith("segments-") and file.stat().st_size == 0:
                names.add(file.name)
    return names


class Watcher:
    """Tells from the files and the clients what one run of the server is doing."""

    ACTIVITIES = ("a snapshot", "a flush", "a compaction", "a merge")

    def __init__(self, data: Path, clients: Sequence[Client]) -> None:
        self._data = data
        self._clients = clients
        self._debris = _unwritten_segments(data)
        self._logs = self._log_files()

    def _log_files(self) -> set[str]:
        return {file.name for file in os.scandir(self._data) if file.name.startswith("log-")}

    def activities(self) -> set[str]:
        """A segment file does not say who writes it, so it is put down to the likeliest writer.

        That is a snapshot's flush, else a `compact` or `merge` in flight, else a flush. The
        server's own compactions thus pass for flushes, and the flush of `compact` for a compaction.
        """
        logs = self._log_files()
        found = {"a snapshot"} if len(logs) > 1 and logs - self._logs else set()
        if not _unwritten_segments(self._data) - self._debris:
            return found
        verbs = set() if found else {client.verb for client in self._clients}
        if "compact" in verbs:
            return {"a compaction"}
        return found | {"a merge" if "merge" in verbs else "a flush"}


def _poll(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.0001)


def _linger(rng: random.Random) -> None:
    """Most kills hit the step that was seen, and the rest one of those that follow it."""
    if rng.random() < 0.4:
        time.sleep(rng.random() * 0.005)


def _kill(server: ServerProcess) -> None:
    status = server.kill()
    assert status == -9, f"the server had exited by itself with status {status}:\n{server.log}"


def _disturb_migration(server: ServerProcess, rng: random.Random) -> Counter[str]:
    """Each kill follows one of the migration's steps, which take about a millisecond."""
    data = server.data_dir
    assert data
    steps = ("LOCK", "STORE.new", "log-*3", "segments-*", "snapshot-*[3-9]*")
    tally: Counter[str] = Counter()
    for step in sorted(rng.sample(range(len(steps)), rng.randint(1, 2))):

        def has_passed(step: int = step) -> bool:
            return any(any(data.glob(later)) for later in steps[step:])

        server.start(wait=False)
        _poll(has_passed, 30)
        _linger(rng)
        _kill(server)
        tally["kills"] += 1
        tally["during a migration"] += not format_1.is_migrated(data)
    return tally


def _disturb(
    server: ServerProcess, clients: Sequence[Client], rng: random.Random, span: float
) -> Counter[str]:
    """Rewrites are brief, so most kills wait for one to begin."""
    assert server.data_dir
    tally: Counter[str] = Counter()
    kills = rng.randint(1, _MOST_KILLS)
    for _ in range(kills):
        watcher = Watcher(server.data_dir, clients)
        awaited = rng.choice((*Watcher.ACTIVITIES, "a flush", None))

        def has_come(awaited: str | None = awaited, watcher: Watcher = watcher) -> bool:
            return awaited in watcher.activities() or not any(client.verb for client in clients)

        if awaited:
            time.sleep(span * rng.random() / kills / 4)
            _poll(has_come, span)
            _linger(rng)
        else:
            time.sleep(span * rng.random() / kills)
        tally["kills"] += 1
        tally["with clients at work"] += any(client.verb for client in clients)
        _kill(server)
        tally.update(f"during {activity}" for activity in watcher.activities())
        if rng.random() < 0.2:
            server.start(wait=False)
            time.sleep(rng.random() * 0.05)
            _kill(server)
            tally["more during a start"] += 1
        server.start()
    return tally


def run(directory: Path, rounds: int, backend: str = "cpu", seed: int = 1) -> Counter[str]:
    """Raises AssertionError at the first difference. Returns where the kills fell."""
    scripts = write_scripts(directory, seed)
    tally: Counter[str] = Counter()
    # With a new port for each round, one run would in time pick that of another's killed server.
    port = free_port()
    with ThreadPoolExecutor(len(scripts)) as pool:
        calm = ServerProcess(directory / "calm", "--backend", "cpu", durable=True, port=port)
        with calm:
            began = time.monotonic()
            replies = list(pool.map(Client.run, [Client(calm, script) for script in scripts]))
            span = time.monotonic() - began
            names, answers = _names(calm), final_answers(calm)
        for number in range(1, rounds + 1):
            rng = random.Random(f"{seed}/{number}")
            home = directory / f"round-{number}"
            failure = f"round {number}, in {home}"
            server = ServerProcess(
                home, "--backend", backend, durable=True, memory_limit=_MEMORY_LIMIT, port=port
            )
            migrates = number % 2 == 1
            if migrates:
                format_1.copy("single", home / "data")
                tally += _disturb_migration(server, rng)
            with server:
                clients = [Client(server, script) for script in scripts]
                running = [pool.submit(client.run) for client in clients]
                tally += _disturb(server, clients, rng, span)
                got = [each.result() for each in running]
                assert got == replies, f"{failure}: replies {got}, not {replies}"
                found, expected = final_answers(server.restart()), dict(answers)
                migrated = {"daily", "visits"} if migrates else set()
                assert _names(server) == names | migrated, failure
                if migrates:
                    assert format_1.producers(server) == format_1.PRODUCERS, failure
                    found |= format_1.answers(server)
                    expected |= format_1.recorded()
                wrong = [asked for asked in expected if found[asked] != expected[asked]]
                assert not wrong, f"{failure}: wrong answers to {wrong}"
            shutil.rmtree(home)
            tally["rounds"] += 1
            if number % 10 == 0:
                print(f"{number} rounds agree", file=sys.stderr, flush=True)
    return tally


def main() -> None:
    flags = long_runs.parse_flags(__doc__)
    with long_runs.workplace("crash") as directory:
        tally = run(directory, flags.rounds, flags.backend, flags.seed)
    print("All answers agree.", long_runs.listed(tally))


if __name__ == "__main__":
    main()
