"""Runs a command or a request for scaling.py, and records its time and memory."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from files import cpu_seconds

from clusters import Cluster
from http_api import Http
from programs import Argument, ServerProcess, environment, program

Deployment = ServerProcess | Cluster

_LIBC = ctypes.CDLL(None)
_PAUSE_SECONDS = 0.02
_IDLE_SHARE = 0.1  # Of a core. A cluster's servers never stop asking for commits.
_SERVERLESS = ("generate", "--adopt")


@dataclass
class Cost:
    """Times are in milliseconds, and peaks of resident memory in MiB."""

    wall: float = 0
    server_cpu: float = 0
    server_peak: float = 0
    command_cpu: float = 0
    command_peak: float = 0


def process_seconds(pid: int) -> float:
    """Its user and system time, which /proc gives only in hundredths."""
    clock = ctypes.c_int()
    if error := _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def take_peak(pid: int) -> float:
    """In MiB, since the last call."""
    peak = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak / 1024


def has_work(pid: int) -> bool:
    """Whether a thread is running, or waits for a core or for the disk."""
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            if stat.read_text().rpartition(")")[2].split()[0] in "RD":
                return True
    return False


def servers_of(deployment: Deployment) -> list[ServerProcess]:
    return deployment.servers if isinstance(deployment, Cluster) else [deployment]


class Meter:
    """Calls go to the first server. In a cluster, the other follows its commits and compacts.

    `deploy` makes a new deployment of the same kind, which is not started.
    """

    def __init__(
        self, deployment: Deployment, deploy: Callable[[], Deployment], folder: Path
    ) -> None:
        self.deployment = deployment
        self.server = servers_of(deployment)[0]
        self.web = Http(self.server)
        self.folder = folder
        self.costs: dict[str, Cost] = {}
        self.covered: set[str] = set()
        self._deploy = deploy
        self._row = ""

    def expect(self, found: object, right: object) -> None:
        if found != right:
            sys.exit(f"{self._row}: the answer has {found!s:.500}, not {right!s:.500}")

    @contextlib.contextmanager
    def timing(self, row: str, covers: str) -> Iterator[Cost]:
        """The servers' figures include the flushes and compactions that follow at once."""
        self._row, cost = row, Cost()
        before = self._settle()
        for pid in before:
            take_peak(pid)
        start = time.perf_counter()
        yield cost
        cost.wall = (time.perf_counter() - start) * 1e3
        if covers not in _SERVERLESS:
            after = self._settle()
            cost.server_cpu = sum(used - before.get(pid, 0) for pid, used in after.items()) * 1e3
            cost.server_peak = max(map(take_peak, after))
        assert row not in self.costs, f"two rows are named {row}"
        self.costs[row] = cost
        self.covered.add(covers)

    def text(self, row: str, *words: Argument, output: str, **options: Any) -> str:
        """What `headcount` prints."""
        line = [program("headcount"), "--server", self.server.address, "--output", output, *words]
        return self._run(row, str(words[0]), line, **options)

    def command(self, row: str, *words: Argument, **options: Any) -> list[Any]:
        lines = self.text(row, *words, output="json", **options).splitlines()
        return list(map(json.loads, lines))

    def get(self, route: str, counter: str = "", **parameters: Any) -> Any:
        """`route` is as in openapi.yaml."""
        with self.timing(f"GET {route}", f"GET {route}"):
            reply = self.web.get(route.format(name=counter, names=counter), **parameters)
        return reply.json()

    def query(self, row: str, name: str, counter: str, **flags: str) -> list[Any]:
        """Asks by the command and by HTTP, which must agree."""
        words = (word for flag, value in flags.items() for word in (f"--{flag}", value))
        rows = self.command(row, name, counter, *words)
        self.expect(self.get(f"/v1/counters/{{names}}/{name}", counter, **flags)["rows"], rows)
        return rows

    def copy_and_restart(self, answer: Callable[[ServerProcess], object]) -> None:
        """Times a backup, its adoption and a restart, none of which may change `answer`."""
        right, backup = answer(self.server), self.folder / "backup"
        self.command("backup", "backup", backup)

        target = self._deploy()
        heir = servers_of(target)[0]
        where = heir.cluster_flags or ("--data-dir", str(heir.data_dir))
        line = [program("headcountd"), *where, "--memory-limit", heir.memory_limit]
        self._run("headcountd --adopt", "--adopt", [*line, "--adopt", backup], env=heir.env)
        with heir:
            self.expect(answer(heir), right)

        with self.timing("restart after a kill", "restart"):
            self.deployment.restart()
        self.expect(answer(self.server), right)

    def _run(
        self,
        row: str,
        covers: str,
        line: Sequence[Argument],
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Through GNU time, since a child of Python starts with Python's peak as its own."""
        peak, output = self.folder / "peak", self.folder / "output"
        with output.open("wb") as file, self.timing(row, covers) as cost:
            before = cpu_seconds(resource.RUSAGE_CHILDREN)
            done = subprocess.run(
                ["time", "--format=%M", f"--output={peak}", *map(str, line)],
                input=stdin,
                stdout=file,
                stderr=subprocess.PIPE,
                env=environment(env),
            )
            cost.command_cpu = (cpu_seconds(resource.RUSAGE_CHILDREN) - before) * 1e3
        if done.returncode:
            sys.exit(f"{row} exited with {done.returncode}: {done.stderr.decode()}")
        cost.command_peak = int(peak.read_text()) / 1024
        return output.read_text()

    def _settle(self) -> dict[int, float]:
        """Waits until the servers are idle, and gives the CPU-seconds of each process."""
        pids = [server.pid for server in servers_of(self.deployment)]
        while True:
            before = sum(map(process_seconds, pids))
            time.sleep(_PAUSE_SECONDS)
            used = {pid: process_seconds(pid) for pid in pids}
            is_quiet = sum(used.values()) - before < _IDLE_SHARE * _PAUSE_SECONDS
            if is_quiet and not any(map(has_work, pids)):
                return used
