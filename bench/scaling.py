"""Times every command and route at a usual size and ten times that, alone and in a cluster.

    build/venv/bin/python bench/scaling.py [--size 10000] [--only groups files] [--on cluster]

Each size has new durable servers: one, or a cluster of two on a PostgreSQL and a MinIO. A row gives
wall time, CPU time and peak resident memory at both sizes, each the least of a few rounds. A
cluster's CPU time is the sum of its servers', and its peak the greater; those of PostgreSQL and
MinIO are left out. The process of --adopt is in the command's columns, and the wall time of a
remote read includes Prometheus's.

Growth is the greatest ratio among the CPU times and peaks, once what `status` of an empty server
takes has been subtracted from each. So that noise is not growth, the smaller figure counts as at
least 8 MiB, 10 ms of a server or 25 ms of the command.

It needs GNU time. The programs are those in HEADCOUNT_BIN or build/bin. The exit status is 1 if an
answer is wrong, a command or route has no row, or something grew over 15 times.
"""

from __future__ import annotations

import argparse
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from scaling_cases import CASES, Case
from scaling_meter import Cost, Deployment, Meter

from clusters import Cluster
from minio_service import MinIO
from postgres_service import PostgreSQL
from programs import REPOSITORY, ServerProcess, run_command

FACTOR = 10
MOST_GROWTH = 15
MEMORY_LIMIT = "4GiB"
KINDS = ("single", "cluster")
NOISE = {"server_cpu": 10, "server_peak": 8, "command_cpu": 25, "command_peak": 8}
COLUMNS = {
    "wall": "wall ms",
    "server_cpu": "server CPU ms",
    "command_cpu": "command CPU ms",
    "server_peak": "server MiB",
    "command_peak": "command MiB",
}
EMPTY = "status of an empty server"


def everything() -> set[str]:
    """What needs a row."""
    listing = run_command("--help").stdout.partition("SUBCOMMANDS:")[2]
    commands = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    if not commands:
        sys.exit("headcount --help lists no subcommands")
    paths = yaml.safe_load((REPOSITORY / "docs" / "openapi.yaml").read_text())["paths"]
    routes = [f"{method.upper()} {path}" for path in paths for method in paths[path]]
    return {*commands, *routes, "GET /metrics", "GET /healthz", "GET /readyz", "--adopt", "restart"}


def measure(case: Case, number: int, deploy: Callable[[Path], Deployment], minio: MinIO) -> Meter:
    with tempfile.TemporaryDirectory(prefix="headcount-") as name:
        folders = (Path(name, f"deployment-{n}") for n in itertools.count())
        with deploy(next(folders)) as deployment:
            meter = Meter(deployment, lambda: deploy(next(folders)), Path(name))
            meter.expect(meter.command(EMPTY, "status")[0]["counters"], 0)
            case.run(meter, number, minio)
    return meter


def least_of(rounds: list[Meter]) -> Meter:
    """The first, with the least of each figure."""
    first = rounds[0]
    for row in first.costs:
        figures = zip(*(astuple(meter.costs[row]) for meter in rounds), strict=True)
        first.costs[row] = Cost(*map(min, figures))
    return first


def growth(row: str, small: Meter, large: Meter) -> tuple[float, str]:
    """The greatest, and its column."""

    def net(meter: Meter, field: str) -> float:
        extra = getattr(meter.costs[row], field) - getattr(meter.costs[EMPTY], field)
        return max(float(extra), NOISE[field])

    return max((net(large, field) / net(small, field), COLUMNS[field]) for field in NOISE)


def pair(field: str, *costs: Cost) -> str:
    figures = (getattr(cost, field) for cost in costs)
    return " " + "".join(f"{figure:7.0f}" if figure else f"{'-':>7}" for figure in figures)


def report(title: str, small: Meter, large: Meter) -> list[str]:
    """Prints the rows, and returns those that grew too much."""
    print(f"\n{title:40}{''.join(f'{name:>15}' for name in COLUMNS.values())}  growth")
    steep = []
    for row in small.costs:
        times, column = growth(row, small, large)
        figures = "".join(pair(field, small.costs[row], large.costs[row]) for field in COLUMNS)
        print(f"{row:40}{figures}{times:8.1f}", flush=True)
        if times > MOST_GROWTH:
            steep.append(f"{title}: {row}: {column} grew {times:.0f} times")
    return steep


def main() -> int:
    units = [case.unit for case in CASES]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--size", type=int, default=10_000, help="groups; the rest follow")
    parser.add_argument("--only", nargs="+", choices=units, default=units, help="what grows")
    parser.add_argument("--on", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    options = parser.parse_args()
    if not 250 <= options.size <= 30_000:
        parser.error("--size must be from 250, for one day, to 30,000, for a body within 16 MiB")

    cases = [case for case in CASES if case.unit in options.only]
    needed = everything() if cases == CASES else set()
    steep, missing = [], []
    with PostgreSQL() as postgres, MinIO() as minio:
        deployers: dict[str, Callable[[Path], Deployment]] = {
            "single": lambda folder: ServerProcess(
                folder, durable=True, metrics=True, http=True, memory_limit=MEMORY_LIMIT
            ),
            "cluster": lambda folder: Cluster(
                folder, postgres, minio, size=2, http=True, memory_limit=MEMORY_LIMIT
            ),
        }
        for kind in options.on:
            covered: set[str] = set()
            for case in cases:
                usual = round(options.size * case.share)
                sizes = (usual, usual * FACTOR)
                rounds = range(options.rounds)
                small, large = (
                    least_of([measure(case, size, deployers[kind], minio) for _ in rounds])
                    for size in sizes
                )
                steep += report(f"{kind}, {sizes[0]:,} and {sizes[1]:,} {case.unit}", small, large)
                covered |= large.covered
            missing += [f"{kind}: {name} has no row" for name in sorted(needed - covered)]

    print(f"\n{len(os.sched_getaffinity(0))} cores; load {os.getloadavg()[1]:.1f}")
    if needed:
        print("\n".join(missing) or f"All {len(needed)} commands and routes have rows.")
    print("\n".join(steep) or f"No CPU time or memory grew over {MOST_GROWTH} times.")
    return 1 if steep or missing else 0


if __name__ == "__main__":
    sys.exit(main())
