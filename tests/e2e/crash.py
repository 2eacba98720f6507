"""Kills a server at random moments, and checks that its answers equal an undisturbed run's.

    python3 tests/e2e/crash.py --rounds 200 [--backend cuda]

A round starts a new store. Three producers ingest while a fourth client merges, deletes, imports
and drops, which brings on snapshots. The server is killed up to three times, and the clients'
own retries must finish the work. The undisturbed run is always on the CPU.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import visits
from programs import Argument, ServerProcess

Command = tuple[Argument, ...]

_PRODUCERS = 3
_FILES_PER_PRODUCER = 3
_ROWS_PER_FILE = 40_000
_MOST_KILLS = 3
_RETRY = ("--retry", 60)


def write_scripts(directory: Path, seed: int) -> list[list[Command]]:
    """One list of commands for each client. No outcome depends on how the lists interleave."""
    files = [
        visits.write_events(directory / f"{i}.csv", seed * 100 + i, _ROWS_PER_FILE, pages=50)
        for i in range(_PRODUCERS * _FILES_PER_PRODUCER)
    ]
    create: Command = ("create", "visits", *visits.SCHEMA)
    scripts = [
        [create, *(("ingest", "visits", f, *visits.COLUMNS, "--id", f.name) for f in own)]
        for own in (files[i::_PRODUCERS] for i in range(_PRODUCERS))
    ]
    small = visits.write_events(directory / "small.csv", seed, 12_000)
    sketch = directory / "sketch.hll"
    changes: list[Command] = [
        ("create", "source", *visits.SCHEMA),
        ("ingest", "source", small, *visits.COLUMNS),
        ("merge", "source", "--into", "target"),
        ("delete", "target", "--where", "country=NO"),
        ("merge", "source", "--into", "target"),
        ("merge", "source", "--into", "passing"),
        (
            "merge",
            "source",
            "--into",
            "target",
            "--where",
            "country=SE",
            "--replace",
            "--allow-shrink",
        ),
        ("export", "source", "--where", "page=3", "--to-file", sketch),
        ("import", "target", sketch, "--label", "country=DK", "--at", "2024-03-09"),
        ("delete", "source", "--to", "2024-03-09"),
        ("drop", "passing"),
        ("merge", "source", "--into", "target"),
        ("delete", "target", "--where", "page=7"),
    ]
    return [*scripts, changes]


def run_script(server: ServerProcess, script: Sequence[Command]) -> list[str]:
    """Returns the replies to changes of cells, which a retry must repeat."""
    replies = [(command[0], server.run(*_RETRY, *command).stdout) for command in script]
    return [reply for verb, reply in replies if verb in ("merge", "delete", "import")]


def final_answers(server: ServerProcess) -> dict[str, str]:
    state = {"names": str([counter["name"] for counter in server.json("list")])}
    for name in ("visits", "source", "target"):
        for asked in (
            ("count", name, "--by", "country,page", "--every", "1d"),
            ("export", name, "--by", "country"),
        ):
            state[" ".join(asked)] = server.run(*asked).stdout
    return state


def _is_compacting(data: Path) -> bool:
    return sum(1 for file in data.iterdir() if file.name.startswith("log")) > 1


def _disturb(
    server: ServerProcess, clients: Sequence[Future[list[str]]], rng: random.Random, span: float
) -> Counter[str]:
    """Snapshots are brief, so half of the kills come as soon as one begins."""
    assert server.data_dir
    tally: Counter[str] = Counter()
    kills = rng.randint(1, _MOST_KILLS)
    for _ in range(kills):
        awaits_snapshot = rng.random() < 0.5
        deadline = time.monotonic() + span * (1 if awaits_snapshot else rng.random()) / kills
        while time.monotonic() < deadline:
            if awaits_snapshot and _is_compacting(server.data_dir):
                time.sleep(rng.random() * 0.005)
                break
            time.sleep(0.001)
        tally["kills"] += 1
        tally["with clients at work"] += not all(client.done() for client in clients)
        status = server.kill()
        assert status == -9, f"the server had exited by itself with status {status}"
        tally["during a snapshot"] += _is_compacting(server.data_dir)
        if rng.random() < 0.2:
            server.start(wait=False)
            time.sleep(rng.random() * 0.05)
            server.kill()
            tally["more during a start"] += 1
        server.start()
    return tally


def run(directory: Path, rounds: int, backend: str = "cpu", seed: int = 1) -> Counter[str]:
    """Raises AssertionError at the first difference. Returns where the kills fell."""
    scripts = write_scripts(directory, seed)
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(len(scripts)) as pool:
        with ServerProcess(directory / "calm", "--backend", "cpu", durable=True) as server:
            began = time.monotonic()
            replies = list(pool.map(lambda script: run_script(server, script), scripts))
            span = time.monotonic() - began
            expected = final_answers(server)
        for number in range(1, rounds + 1):
            rng = random.Random(f"{seed}/{number}")
            home = directory / f"round-{number}"
            with ServerProcess(home, "--backend", backend, durable=True) as server:
                clients = [pool.submit(run_script, server, script) for script in scripts]
                tally += _disturb(server, clients, rng, span)
                got = [client.result() for client in clients]
                assert got == replies, f"round {number}: replies {got}, not {replies}"
                found = final_answers(server.restart())
                wrong = [asked for asked in expected if found[asked] != expected[asked]]
                assert not wrong, f"round {number}: wrong answers to {wrong}; see {home}"
            shutil.rmtree(home)
            tally["rounds"] += 1
            if number % 10 == 0:
                print(f"{number} rounds agree", file=sys.stderr, flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="headcount-crash-"))
    tally = run(directory, arguments.rounds, arguments.backend, arguments.seed)
    shutil.rmtree(directory)  # A failure leaves it to be looked at.
    print("All answers agree.", ", ".join(f"{count} {what}" for what, count in tally.items()))


if __name__ == "__main__":
    main()
