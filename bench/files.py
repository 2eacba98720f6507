"""Times `headcount ingest` of the web workload's files, beside DuckDB's count over the same file.

    build/venv/bin/python bench/files.py [--log-events 28] [--formats csv jsonl parquet]

Both sides go from the file to the distinct users of each site. Headcount's seconds are those of
`ingest` into a durable server's counter with only `site` and no windows, and of `count --by site`.
The sides take turns, and the best round of each counts. The ratio is DuckDB's seconds over
Headcount's. One file exists at a time, under TMPDIR: 2^28 events take 11 GB as CSV and 20 GB as
JSON Lines.

The programs are those in HEADCOUNT_BIN or build/bin. The exit status is 1 if an answer is wrong.
"""

from __future__ import annotations

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from programs import ServerProcess

FIRST_MILLISECOND = 1_704_067_200_000  # 2024 begins.
MILLISECONDS = 30 * 86_400_000
RFC_3339 = "TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.%gZ'"
WRITE_OPTIONS = {
    "csv": f"FORMAT csv, {RFC_3339}",
    "jsonl": f"FORMAT json, {RFC_3339}",
    "parquet": "FORMAT parquet",
}
TOLERANCE = 0.04  # Over six times the error of the default precision.

Answer = Mapping[int, tuple[int, int]]
"""The users and the events of each site."""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    cpu_seconds: float


def connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    return database


def cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def write_events(file: Path, events: int) -> None:
    """The events of web_events.cpp, from another hash."""

    def zipf(source: str, count: int) -> str:
        return f"(floor(exp(hash({source}) / 2 ** 64 * ln({count + 1}))) - 1)::INTEGER"

    ids = f"if(hash(i * 8) % 100 < 57, {events // 64}, {events // 4})::UBIGINT"
    rows = f"""
        SELECT id AS user, {zipf("i * 8 + 2", 100_000)} AS site,
            {zipf("id * 8 + 3", 200)} AS country,
            epoch_ms({FIRST_MILLISECOND} + i * {MILLISECONDS} // {events}) AS time
        FROM (SELECT i, (hash(i * 8 + 1) % {ids})::BIGINT AS id FROM numbers)"""
    with connect() as database:
        # One thread reads range(), and all of them read a table.
        database.execute(f"CREATE TABLE numbers AS SELECT range AS i FROM range({events})")
        database.execute(f"COPY ({rows}) TO ? ({WRITE_OPTIONS[file.suffix[1:]]})", [str(file)])
    with file.open("rb") as written:
        os.fsync(written.fileno())  # So that no round shares the disk with this.


def time_headcount(server: ServerProcess, file: Path) -> tuple[Timing, Answer]:
    server.run("create", "web", "--key-type", "int", "--by", "site:int")
    start, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_CHILDREN)
    # Not `run`, whose time limit suits tests.
    with server.spawn("ingest", "web", file, "--key", "user", stdin=subprocess.DEVNULL) as ingest:
        _, errors = ingest.communicate()
    if ingest.returncode != 0:
        sys.exit(f"ingest exited with {ingest.returncode}: {errors}")
    lines = server.run("count", "web", "--by", "site", output="csv").stdout
    timing = Timing(time.perf_counter() - start, cpu_seconds(resource.RUSAGE_CHILDREN) - cpu)
    server.run("drop", "web", "--yes")
    rows = csv.DictReader(lines.splitlines())
    return timing, {
        int(row["site"]): (round(float(row["distinct"])), int(row["events"])) for row in rows
    }


def time_duckdb(file: Path) -> Timing:
    with connect() as database:
        start, cpu = time.perf_counter(), cpu_seconds(resource.RUSAGE_SELF)
        database.execute(
            f"CREATE TABLE answer AS SELECT site, count(DISTINCT user) FROM {quoted(file)} "
            "GROUP BY site"
        )
        return Timing(time.perf_counter() - start, cpu_seconds(resource.RUSAGE_SELF) - cpu)


def quoted(file: Path) -> str:
    return "'" + str(file).replace("'", "''") + "'"


def exact_answer(file: Path) -> Answer:
    query = f"SELECT site, count(DISTINCT user), count(*) FROM {quoted(file)} GROUP BY site"
    with connect() as database:
        return {site: (users, events) for site, users, events in database.sql(query).fetchall()}


def check(answer: Answer, exact: Answer) -> None:
    if answer.keys() != exact.keys():
        sys.exit(f"{len(answer.keys() ^ exact.keys()):,} sites are in only one of the answers")
    for site, (users, events) in exact.items():
        if answer[site][1] != events or abs(answer[site][0] - users) > 1 + TOLERANCE * users:
            sys.exit(f"site {site} has the users and events {answer[site]}, not {exact[site]}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--log-events", type=int, default=24, choices=range(6, 32), metavar="N")
    parser.add_argument(
        "--formats", nargs="+", choices=list(WRITE_OPTIONS), default=list(WRITE_OPTIONS)
    )
    parser.add_argument("--backend", choices=("auto", "cuda", "cpu"), default="auto")
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, 100), metavar="N")
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(
            Path(folder), "--backend", options.backend, durable=True, memory_limit=""
        ) as server,
    ):
        print(
            f"2^{options.log_events} events; {server.json('status')[0]['device']}; "
            f"{len(os.sched_getaffinity(0))} cores; DuckDB {duckdb.__version__}\n"
            "format        GB  headcount s  command CPU s  DuckDB s  DuckDB CPU s  ratio",
            flush=True,
        )
        exact: Answer = {}
        for name in options.formats:
            file = Path(folder, f"web.{name}")
            write_events(file, 1 << options.log_events)
            exact = exact or exact_answer(file)
            rounds = []
            for _ in range(options.rounds):
                timing, answer = time_headcount(server, file)
                check(answer, exact)
                rounds.append((timing, time_duckdb(file)))
            ours, theirs = map(min, zip(*rounds, strict=True))
            print(
                f"{name:8}{file.stat().st_size / 1e9:8.2f}{ours.seconds:13.2f}"
                f"{ours.cpu_seconds:15.2f}{theirs.seconds:10.2f}{theirs.cpu_seconds:14.2f}"
                f"{theirs.seconds / ours.seconds:7.2f}",
                flush=True,
            )
            file.unlink()


if __name__ == "__main__":
    main()
