"""The clients of chaos.py: what they send, and what they must see.

Every file of events has a label of its own in the dimension `part`. So a query by `part` shows the
files it has seen, and one client can delete and merge its own parts while others ingest theirs.
"""

import json
import random
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import visits
from programs import Argument, Commands

Command = tuple[Argument, ...]

RETRY = ("--retry", 60)
# In a script, these stand for the counters of the round.
COUNTERS = ("events", "target", "passing")

_SCHEMA = ("--by", "part,page:int", "--window", "1h", "--value-decimals", "2")
_START = 1_709_856_000  # 2024-03-08T00:00:00Z
# The first makes a segment that is kept in PostgreSQL, and the second one that must be uploaded.
_SMALL, _LARGE = 300, 30_000


def named(command: Command, suffix: str) -> Command:
    return tuple(f"{word}-{suffix}" if word in COUNTERS else word for word in command)


def _write_part(path: Path, rng: random.Random, rows: int) -> None:
    """A third of the rows fall in one cell, which in a large file turns dense."""
    lines = ["user,part,page,at,paid"]
    for _ in range(rows):
        is_hot = rng.random() < 1 / 3
        page, at = (0, 0) if is_hot else (rng.randrange(1000), rng.randrange(48 * 3600))
        paid = rng.randrange(-500, 10_000) / 100
        lines.append(f"u{rng.randrange(200_000)},{path.stem},{page},{_START + at},{paid:.2f}")
    path.write_text("\n".join(lines) + "\n")


def write_scripts(directory: Path, seed: int) -> list[list[Command]]:
    """One list of commands for each client. No outcome depends on how the lists interleave."""
    rng = random.Random(seed)

    def ingest(part: str, rows: int, *flags: str) -> Command:
        _write_part(directory / f"{part}.csv", rng, rows)
        return ("ingest", "events", directory / f"{part}.csv", *visits.COLUMNS, *flags)

    create: Command = ("create", "events", *_SCHEMA)
    compact: Command = ("compact", "events")
    first = [
        *(create, ingest("a1", _SMALL), ingest("a2", _LARGE, "--id", "a2"), ingest("a3", _SMALL)),
        *(compact, ingest("a4", _SMALL, "--id", "a4"), ingest("a5", _SMALL)),
    ]
    second = [
        *(create, ingest("b1", _SMALL, "--id", "b1"), ingest("b2", _SMALL), ingest("b3", _SMALL)),
        *(ingest("b4", _LARGE), ingest("b5", _SMALL), compact),
    ]
    own = ("--where", "part=own")
    refill = ingest("own", 3000)
    merge: Command = ("merge", "events", "--into", "target", *own)
    look: Command = ("count", "target", "--every", "1d")
    changes: list[Command] = [
        *(create, refill, merge, look),
        *(("delete", "events", *own, "--to", "2024-03-09"), merge),
        *(("delete", "target", "--between", "page=..300"), look, refill),
        ("merge", "target", "--into", "passing"),
        *((*merge, "--from", "2024-03-09", "--replace", "--allow-shrink"), ("drop", "passing")),
        *(("delete", "events", *own, "--between", "page=500.."), ("count", "events", *own)),
    ]
    return [first, second, changes]


class Progress:
    """What the clients of one round have been told, and how long they waited for it."""

    def __init__(self) -> None:
        self.commands = 0
        self.acknowledged: list[str] = []
        self.longest_wait = (0.0, "")
        self._lock = threading.Lock()

    def run(self, server: Commands, command: Command) -> str:
        began = time.monotonic()
        reply = server.run(*RETRY, *command).stdout
        wait = time.monotonic() - began, " ".join(map(str, command))
        with self._lock:
            self.longest_wait = max(self.longest_wait, wait)
        return reply

    def follow(self, server: Commands, script: Sequence[Command], suffix: str) -> list[str]:
        """Returns the replies that no disturbance may change."""
        replies = []
        for command in script:
            reply = self.run(server, named(command, suffix))
            if command[0] in ("merge", "delete", "count"):
                replies.append(reply)
            with self._lock:
                self.commands += 1
                if command[0] == "ingest" and (part := Path(str(command[2])).stem) != "own":
                    self.acknowledged.append(part)
        return replies


BY_PART: Command = ("count", "events", "--by", "part", "--where", "part!=own")


def parts_in(reply: str) -> dict[str, Any]:
    return {row["group"]["part"]: row for row in map(json.loads, reply.splitlines())}


def check_reads(
    ask: Callable[[], str | None],
    progress: Progress,
    whole: Mapping[str, Any],
    is_over: threading.Event,
) -> int:
    """Asks `BY_PART` until the round is over. Returns how many answers it has checked."""
    checked = 0
    seen: Mapping[str, Any] = {}
    while not is_over.wait(0.02):
        before = list(progress.acknowledged)
        if before and (reply := ask()) is not None:
            found = parts_in(reply)
            _check(found, before, seen, whole)
            seen, checked = found, checked + 1
    return checked


def _check(
    found: Mapping[str, Any], due: Iterable[str], seen: Mapping[str, Any], whole: Mapping[str, Any]
) -> None:
    for part in due:
        assert found.get(part) == whole[part], f"{part} was acknowledged, but a query gave {found}"
    for part, row in whole.items():
        earlier, now = (rows[part]["events"] if part in rows else 0 for rows in (seen, found))
        assert earlier <= now, f"{part} had {earlier} events in one answer, and {now} in the next"
        assert now <= row["events"], f"{part} has {row['events']} events, but a query gave {now}"
