"""The operations that scaling.py times, with their right answers, by what grows in them."""

from __future__ import annotations

import base64
import csv
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import datasketches
from files import TOLERANCE, WRITE_OPTIONS, connect
from scaling_meter import Meter

from minio_service import BUCKET, MinIO
from mock_kafka import MockKafka
from programs import ServerProcess
from prometheus_service import Prometheus, reading

START = 946_684_800  # 2000 begins.
HOUR, DAY = 3600, 86_400
FIELDS = ("--key", "user", "--time", "time", "--value", "amount")
EVENTS_ROUTE = "POST /v1/counters/{name}/events"
READ_ROUTE = "POST /api/v1/read"
MOST_POINTS = 10_000  # Prometheus refuses a range query of over 11,000.
PARTITION_MESSAGES = 40_000  # The mock keeps 5 MiB of each partition.


def time_at(seconds: int) -> str:
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def write_visits(file: Path, sites: int, windows: int, window_seconds: int) -> Path:
    """Each site has ten users of its own in each window, of whom five return in the next."""
    rows = f"""
        SELECT 'user-' || site || '-' || (step * 5 + i) AS user, 'site-' || site AS site,
            epoch_ms(({START} + step * {window_seconds} + i) * 1000) AS time, 1 AS amount
        FROM range({windows}) a(step), range({sites}) b(site), range(10) c(i)
        ORDER BY time, hash(site)"""
    with connect() as database:
        database.execute(f"COPY ({rows}) TO ? ({WRITE_OPTIONS[file.suffix[1:]]})", [str(file)])
    return file


def create(meter: Meter, name: str, window: str) -> str:
    meter.server.run("create", name, "--by", "site", "--window", window, "--value-decimals", 2)
    return name


def tallies(rows: Iterable[Any]) -> list[tuple[int, int]]:
    return [(int(row["distinct"]), int(row["events"])) for row in rows]


def events_in(server: ServerProcess, counter: str) -> int:
    return int(server.json("count", counter)[0]["events"])


def distinct(rows: Iterable[Any], estimate: str) -> list[int]:
    return [row[estimate]["distinct"] for row in rows]


def sketch_size(data: bytes) -> float:
    return float(datasketches.hll_sketch.deserialize(data).get_estimate())


def expect_near(meter: Meter, estimates: Sequence[float], truths: Sequence[int]) -> None:
    meter.expect(len(estimates), len(truths))
    for estimate, truth in zip(estimates, truths, strict=True):
        if abs(estimate - truth) > 1 + TOLERANCE * truth:
            meter.expect(estimate, truth)


def expect_total(meter: Meter, rows: Sequence[Any], users: int, events: int) -> None:
    expect_near(meter, [row["distinct"] for row in rows], [users])
    meter.expect(rows[0]["events"], events)


def expect_sketches(meter: Meter, rows: Iterable[Any], users: Sequence[int]) -> None:
    expect_near(meter, [sketch_size(base64.b64decode(row["sketch"])) for row in rows], users)


def prometheus_of(meter: Meter) -> Prometheus:
    return Prometheus({"remote_read": [reading(meter.web.url)]})


def rows_of_input(meter: Meter, rows: int, _: MinIO) -> None:
    """Over 100 sites and ten windows, so that the cells stay as many."""
    events = f"""
        SELECT 'user-' || i AS user, 'site-' || (i % 100) AS site, 1 AS amount,
            epoch_ms({START * 1000} + i * {10 * HOUR * 1000} // {rows}) AS time
        FROM range({rows}) a(i)"""

    def ingest(row: str, source: str | Path, *flags: str, stdin: bytes = b"") -> None:
        name = create(meter, f"c{len(meter.costs)}", "1h")
        meter.command(row, "ingest", name, source, *flags, stdin=stdin)
        expect_total(meter, meter.server.json("count", name), rows, rows)
        meter.server.run("drop", name, "--yes")

    for kind, options in WRITE_OPTIONS.items():
        file = meter.folder / f"rows.{kind}"
        with connect() as database:
            database.execute(f"COPY ({events}) TO ? ({options})", [str(file)])
        ingest(f"ingest a file, {kind}", file, *FIELDS)
    ingest("ingest a pipe, csv", "-", *FIELDS, stdin=(meter.folder / "rows.csv").read_bytes())

    with MockKafka() as kafka:
        starts = range(0, rows, PARTITION_MESSAGES)
        topic = kafka.topic("rows", len(starts))
        for partition, start in enumerate(starts):
            numbers = range(start, min(start + PARTITION_MESSAGES, rows))
            messages = (b'{"user":"user-%d","site":"site-%d"}' % (i, i % 100) for i in numbers)
            topic.produce(messages, partition)
        ingest("ingest a Kafka topic", topic.url, "--key", "user", "--group", "g", "--until-end")

    workload = ("--events", rows, "--groups", "zipf:100")
    printed = meter.text("generate", "generate", *workload, output="table")
    meter.expect(printed.count("\n"), 1 + rows)
    truth = meter.command("generate --truth", "generate", *workload, "--truth")
    meter.expect(sum(row["events"] for row in truth), rows)
    checked = meter.command("bench", "bench", *workload)
    expect_total(meter, [row for row in checked if row["group"] == "all"], rows, rows)


def groups(meter: Meter, sites: int, _: MinIO) -> None:
    """Over two days."""
    file = write_visits(meter.folder / "visits.csv", sites, 2, DAY)
    [report] = meter.command("ingest a file", "ingest", create(meter, "v", "1d"), file, *FIELDS)
    meter.expect(report["counted"], 20 * sites)
    count_groups(meter, sites)
    compare_groups(meter, sites)
    change_groups(meter, sites)


def count_groups(meter: Meter, sites: int) -> None:
    by, each = ("count", "v", "--by", "site"), [(15, 20)]
    expect_total(meter, meter.command("count", "count", "v"), 15 * sites, 20 * sites)
    meter.expect(tallies(meter.query("count --by", "count", "v", by="site")), each * sites)
    lines = meter.text("count --by, as CSV", *by, output="csv").splitlines()
    meter.expect(tallies(csv.DictReader(lines)), each * sites)
    meter.expect(meter.text("count --by, as a table", *by, output="table").count("site-"), sites)
    meter.expect(tallies(meter.command("count --by --top", *by, "--top", 10)), each * 10)
    meter.expect(meter.command("count --by --at-least", *by, "--at-least", 16), [])
    rows = meter.command("count --by --every", *by, "--every", "1d")
    meter.expect(tallies(rows), [(10, 10)] * 2 * sites)
    meter.expect(tallies(meter.command("count --where", *by, "--where", "site=site-7")), each)
    rows = meter.command("count --match", "count", "v", "--match", "site=.*0")
    matching = len(range(0, sites, 10))
    expect_total(meter, rows, 15 * matching, 20 * matching)

    with prometheus_of(meter) as prometheus, meter.timing("remote read, by group", READ_ROUTE):
        series = prometheus.instant('headcount_distinct{counter="v", by="site"}', START + HOUR)
    meter.expect(list(series.values()), [10] * sites)


def compare_groups(meter: Meter, sites: int) -> None:
    sides = {"a": "--to 2000-01-02", "b": "--from 2000-01-02"}
    rows = meter.query("overlap --by", "overlap", "v", by="site", **sides)
    meter.expect(distinct(rows, "both"), [5] * sites)
    rows = meter.query("cohorts --by", "cohorts", "v", by="site", every="1d")
    meter.expect(distinct(rows, "retained"), [10] * sites + [5] * sites + [10] * sites)
    [spread] = meter.query("distribution", "distribution", "v", by="site")
    meter.expect((spread["groups"], spread["p99"]), (sites, 15))
    expect_sketches(meter, meter.query("export --by", "export", "v", by="site"), [15] * sites)
    [counter] = meter.command("describe", "describe", "v")
    meter.expect(counter["dimensions"][0]["labels"], sites)
    meter.expect(meter.get("/v1/counters/{name}", "v")["dimensions"], counter["dimensions"])


def change_groups(meter: Meter, sites: int) -> None:
    server, sketch = meter.server, meter.folder / "all.hll"
    for flags in (), ("--replace",):
        meter.command(" ".join(("merge", *flags)), "merge", "v", "--into", "copy", *flags)
        meter.expect(events_in(server, "copy"), 20 * sites)
    rows = meter.command("count of two counters", "count", "v", "copy")
    expect_total(meter, rows, 15 * sites, 40 * sites)

    meter.command("export --to-file", "export", "v", "--to-file", sketch)
    expect_near(meter, [sketch_size(sketch.read_bytes())], [15 * sites])
    meter.command("import", "import", "copy", sketch, "--label", "site=all", "--at", time_at(0))
    expect_total(meter, server.json("count", "copy", "--where", "site=all"), 15 * sites, 0)
    meter.command("drop", "drop", "copy", "--yes")
    meter.expect([counter["name"] for counter in server.json("list")], ["v"])

    meter.copy_and_restart(lambda each: each.json("count", "v"))
    meter.command("alter --add-dimension", "alter", "v", "--add-dimension", "plan")
    meter.expect(server.json("count", "v", "--by", "plan")[0]["group"], {"plan": None})
    meter.command("delete --match", "delete", "v", "--match", "site=.*0")
    left = sites - len(range(0, sites, 10))
    meter.expect(events_in(server, "v"), 20 * left)
    meter.expect(meter.command("compact", "compact", "v")[0]["cells"], 2 * left)

    body = "".join(f'{{"user":"user-{n}","site":"site-{n}"}}\n' for n in range(sites))
    route = f"/v1/counters/{create(meter, 'posted', '1d')}/events"
    with meter.timing("POST events, one body", EVENTS_ROUTE):
        meter.web.post(route, body, key="user")
    expect_total(meter, server.json("count", "posted"), sites, sites)


def windows(meter: Meter, days: int, _: MinIO) -> None:
    """Hourly ones of ten sites."""
    server, hours = meter.server, 24 * days
    file = write_visits(meter.folder / "visits.csv", 10, hours, HOUR)
    [report] = meter.command("ingest a file", "ingest", create(meter, "v", "1h"), file, *FIELDS)
    meter.expect(report["counted"], 100 * hours)
    expect_total(meter, meter.command("count", "count", "v"), 50 * hours + 50, 100 * hours)

    hourly = ("v", "--every", "1h")
    meter.expect(tallies(meter.command("count --every", "count", *hourly)), [(100, 100)] * hours)
    rows = meter.command("count --every --by --top", "count", *hourly, "--by", "site", "--top", 1)
    meter.expect(tallies(rows), [(10, 10)] * hours)
    weekly = [50 * min(hour + 1, 168) + 50 for hour in range(hours)]
    rows = meter.command("count --rolling", "count", *hourly, "--rolling", "168h")
    expect_near(meter, [row["distinct"] for row in rows], weekly)
    rows = meter.command("count --cumulative", "count", *hourly, "--cumulative")
    expect_near(meter, [row["distinct"] for row in rows], range(100, 50 * hours + 51, 50))
    rows = meter.command("overlap --every", "overlap", *hourly, "--a", f"--to {time_at(HOUR)}")
    meter.expect(distinct(rows, "both"), [100, 50] + [0] * (hours - 2))
    rows = meter.command("cohorts --periods", "cohorts", *hourly, "--periods", 2)
    meter.expect(distinct(rows, "retained"), [100, 50, 0] * (hours - 2) + [100, 50, 100])
    expect_sketches(meter, meter.command("export --every", "export", *hourly), [100] * hours)

    query, times = 'headcount_distinct{counter="v", over="7d"}', range(hours)
    points: list[float] = []
    with prometheus_of(meter) as prometheus, meter.timing("remote read, a range", READ_ROUTE):
        for part in (times[first : first + MOST_POINTS] for first in times[::MOST_POINTS]):
            ends = (START + part[0] * HOUR, START + part[-1] * HOUR)
            [series] = prometheus.range(query, *ends, HOUR).values()
            points += series.values()
    expect_near(meter, points, weekly)

    meter.expect(meter.command("compact", "compact", "v")[0]["segments"], days)
    meter.expect(meter.command("describe", "describe", "v")[0]["cells"], 10 * hours)
    meter.copy_and_restart(lambda each: each.json("count", "v"))
    meter.command("merge, into days", "merge", "v", "--into", create(meter, "daily", "1d"))
    meter.expect(tallies(server.json("count", "daily", "--every", "1d")), [(1250, 2400)] * days)
    meter.command("alter --rollup", "alter", "v", "--rollup", "1d after 7d", "--yes")
    meter.expect(meter.command("compact, after that", "compact", "v")[0]["cells"], 10 * days)
    meter.command("delete --from", "delete", "v", "--from", time_at(DAY))
    meter.expect(events_in(server, "v"), 2400)
    meter.command("alter --retain", "alter", "daily", "--retain", "30d", "--yes")
    meter.expect(events_in(server, "daily"), 0)


def counters(meter: Meter, number: int, _: MinIO) -> None:
    """Of ten users each."""
    server, names = meter.server, [f"c{n:05}" for n in range(number)]
    with meter.timing("POST each counter", "POST /v1/counters/{name}"):
        made = [meter.web.post(f"/v1/counters/{name}") for name in names]
    meter.expect([reply.json()["name"] for reply in made], names)
    bodies = {name: "".join(f"{name}-{n}\n" for n in range(10)) for name in names}
    with meter.timing("POST events to each", EVENTS_ROUTE):
        reports = [
            meter.web.post(f"/v1/counters/{name}/events", body, format="lines")
            for name, body in bodies.items()
        ]
    meter.expect([report.json()["counted"] for report in reports], [10] * number)

    meter.expect([row["name"] for row in meter.command("list", "list")], names)
    meter.expect([row["name"] for row in meter.get("/v1/counters")["rows"]], names)
    meter.expect(meter.command("status", "status")[0]["counters"], number)
    with meter.timing("GET /metrics", "GET /metrics"):
        metrics = server.metrics()
    meter.expect(metrics["headcount_counters"], number)
    for page in "/healthz", "/readyz":
        with meter.timing(f"GET {page}", f"GET {page}"):
            meter.expect(server.http(page)[0], 200)

    some = names[::40][:64]
    rows = meter.command("count of every 40th", "count", *some)
    meter.expect(tallies(rows), [(10 * len(some),) * 2])
    meter.expect(meter.command("create one more", "create", "more")[0]["name"], "more")
    meter.command("drop one", "drop", "more", "--yes")
    meter.expect(len(server.json("list")), number)
    meter.copy_and_restart(lambda each: (len(each.json("list")), each.json("count", *some)))


def files(meter: Meter, number: int, minio: MinIO) -> None:
    """Of 100 rows each. Every file is a producer."""
    server, folder, prefix = meter.server, meter.folder / "lake", secrets.token_hex(4)
    folder.mkdir()
    bodies = {
        f"{n:06}.csv": "user,site\n" + "".join(f"{n}-{i},site-{i}\n" for i in range(100))
        for n in range(number)
    }
    for name, body in bodies.items():
        (folder / name).write_text(body)
        minio.put(f"{prefix}/{name}", body.encode())

    def ingest(row: str, counter: str, *sources: str | Path) -> Any:
        words = ("ingest", create(meter, counter, "1d"), *sources, "--key", "user", "--id", "run")
        [report] = meter.command(row, *words, env=minio.client_env)
        expect_total(meter, server.json("count", counter), 100 * number, 100 * number)
        return report

    meter.expect(ingest("ingest a folder", "v", folder)["files"], number)
    meter.expect(ingest("ingest it again", "v", folder)["files_already_counted"], number)
    ingest("ingest files by name", "named", *sorted(folder.iterdir()))
    ingest("ingest a bucket", "objects", f"s3://{BUCKET}/{prefix}")

    route = f"/v1/counters/{create(meter, 'posted', '1d')}/events"
    with meter.timing("POST each, with a key", EVENTS_ROUTE):
        for name, body in bodies.items():
            meter.web.post(route, body, {"Idempotency-Key": name}, key="user")
    meter.expect(events_in(server, "posted"), 100 * number)

    def ids(rows: Iterable[Any]) -> list[str]:
        return [row["id"] for row in rows if row["id"].endswith(".csv")]

    producers = ids(meter.command("producers", "producers", "v"))
    meter.expect([Path(producer).name for producer in producers], list(bodies))
    meter.copy_and_restart(lambda each: ids(each.json("producers", "v")))
    meter.command("producers --close", "producers", "v", "--close", producers[0])
    meter.expect(ids(server.json("producers", "v")), producers[1:])


@dataclass(frozen=True)
class Case:
    """`run` is given a number of `unit`: at the usual size, `share` of --size."""

    unit: str
    share: float
    run: Callable[[Meter, int, MinIO], None]


CASES = [
    Case("rows", 20, rows_of_input),
    Case("groups", 1, groups),
    Case("days", 0.004, windows),
    Case("counters", 0.02, counters),
    Case("files", 0.01, files),
]
