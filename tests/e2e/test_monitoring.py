"""Metrics, published queries and logs."""

import json
import re
import time
from datetime import datetime

import pytest

from api import numbered, open_producer, send, stub_of
from harness import REPOSITORY, Server, StartError, wait_for
from headcount.v1 import headcount_pb2 as pb

PUBLISHED = {
    "by_country": {"counters": ["visits"], "by": ["country"], "top": 2},
    "by_odd_names": {"counters": ["odd"], "by": ["geo.city", "group", "query"]},
    "too_many": {"counters": ["visits"], "by": ["user"]},
    "unknown": {"counters": ['no\n\x1b"such']},
}
KEYS = 50_000


@pytest.fixture(scope="module")
def watched(new_server, tmp_path_factory):
    """A server that has met one of everything."""
    directory = tmp_path_factory.mktemp("watched")
    (directory / "publish.json").write_text(json.dumps(PUBLISHED))
    flags = (
        "--publish",
        directory / "publish.json",
        "--log-format",
        "json",
        "--log-level",
        "debug",
    )
    with new_server(directory, *flags, durable=True, metrics=True, size=1) as server:
        server.run("create", "visits", "--by", "country,user")
        countries = ['N"O'] * 70 + ["SE"] * 30 + ["unpublished"]
        text = "".join(
            json.dumps({"user": f"u{n}", "country": c}) + "\n" for n, c in enumerate(countries)
        )
        server.run("ingest", "visits", "-", "--key", "user", "--format", "jsonl", stdin=text)
        server.run("create", "odd", "--by", "geo.city,group:int,query")
        text = 'user,geo.city,group,query\na,"Rome, NY",-7,\n'
        server.run("ingest", "odd", "-", "--key", "user", stdin=text)
        server.run("create", "numbers", "--key-type", "int", "--window", "1d", "--retain", "7d")
        stub = stub_of(server)
        producer = open_producer(stub, "numbers")
        for first, end in [(0, KEYS), (0, KEYS), (KEYS - 1, KEYS + 1)]:
            send(stub, numbered(producer, first, end))
        times = {"ints": [0, 0, int(time.time()) * 2000]}
        send(stub, pb.Batch(counter="numbers", keys={"ints": [1, 2, 3]}, times=times))
        send(stub, pb.Batch(counter="numbers", keys={"strings": ["a"]}), pb.Batch(counter="none"))
        wait_for(lambda: "Rome" in server.http("/metrics")[1])
        wait_for(lambda: server.metrics()["headcount_relative_error_count"])
        yield server


def documented_for(server):
    """The name, type and labels of each metric."""
    page = (REPOSITORY / "docs" / "metrics.md").read_text()
    of_all, of_a_cluster = (
        re.findall(r"^\| `(headcount_\w+)` \| (\w+) \|([^|]*)\|", part, re.MULTILINE)
        for part in page.split("\n## In a cluster\n")
    )
    if not server.cluster_flags:
        return of_all
    of_a_disk = re.compile("headcount_disk_(free|capacity|written)_")
    return [row for row in of_all if not of_a_disk.match(row[0])] + of_a_cluster


def test_names_types_and_labels_are_those_documented(watched):
    documented = documented_for(watched)
    text = watched.http("/metrics")[1]
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE))
    assert types == {name: kind for name, kind, _ in documented}
    for name, _, labels in documented:
        series = re.search(rf"^{name}(_count)?[{{ ].*", text, re.MULTILINE)[0]
        found = set(re.findall(r'(\w+)="', series))
        if "each dimension" in labels:
            found -= {"country", "geo_city", "dimension_group", "dimension_query"}
        assert found == set(re.findall(r"`(\w+)`", labels)), name


def test_values(watched):
    expected = {
        "events_total": KEYS + 102,
        "repeated_batches_total": 1,
        'refused_batches_total{reason="overlap"}': 1,
        'refused_batches_total{reason="invalid"}': 1,
        'refused_batches_total{reason="not_found"}': 1,
        'skipped_rows_total{reason="expired"}': 2,
        'skipped_rows_total{reason="future"}': 1,
        'cells{kind="sparse"}': 102,
        'cells{kind="dense"}': 1,
        "counters": 3,
        "streams": 0,
        "memory_limit_bytes": 1 << 30,
        'rpc_duration_seconds_count{code="OK",method="CreateCounter"}': 3,
    }
    if not watched.cluster_flags:  # There, a cell leaves the sample when it is committed.
        expected["audited_cells"] = 1
    metrics = watched.metrics()
    assert {name: metrics.get(f"headcount_{name}") for name in expected} == expected


@pytest.mark.single_server("it looks into the data directory")
def test_the_size_on_disk(watched):
    on_disk = sum(file.stat().st_size for file in watched.data_dir.iterdir())
    assert watched.metrics()["headcount_disk_bytes"] == pytest.approx(on_disk, abs=1000)


def test_the_measured_error_agrees_with_an_exact_count(watched):
    error = abs(watched.json("count", "numbers")[0]["distinct"] - KEYS) / KEYS
    metrics = watched.metrics()
    mean = metrics["headcount_relative_error_sum"] / metrics["headcount_relative_error_count"]
    assert mean == pytest.approx(error, abs=1 / KEYS)


def test_published_queries_alone_show_labels(watched):
    metrics = watched.metrics()
    published = {name: value for name, value in metrics.items() if "published" in name}
    rows = {
        r'country="N\"O",group="N\"O",query="by_country"': 70,
        'country="SE",group="SE",query="by_country"': 30,
        'dimension_group="-7",dimension_query="",geo_city="Rome, NY",'
        r'group="Rome\\, NY,-7,",query="by_odd_names"': 1,
    }
    assert published == {
        **{
            f"headcount_published_{measure}{{{labels}}}": value
            for measure in ("distinct", "events")
            for labels, value in rows.items()
        },
        **{f'headcount_published_ok{{query="{name}"}}': "by_" in name for name in PUBLISHED},
    }
    assert not any("visits" in name or "numbers" in name for name in metrics)


@pytest.mark.parametrize(
    ("queries", "words"),
    [
        ("[", "--publish"),
        (json.dumps({"q": {"countrs": ["c"]}}), "countrs"),
        (json.dumps({"q": {"counters": ["c"], "top": 101}}), "100 rows"),
        (json.dumps({f"q{n}": {"counters": ["c"]} for n in range(33)}), "32 queries"),
    ],
    ids=["not JSON", "unknown field", "rows", "queries"],
)
def test_a_bad_file_of_published_queries_stops_the_start(tmp_path, queries, words):
    (tmp_path / "publish.json").write_text(queries)
    with pytest.raises(StartError, match=words):
        Server(tmp_path, "--publish", tmp_path / "publish.json").start()


def test_json_logs(watched):
    records = [json.loads(line) for line in watched.log.splitlines()]
    assert all(datetime.fromisoformat(record["time"]).tzinfo for record in records)
    assert {"info", "warning"} <= {record["level"] for record in records}
    assert any("back end" in record["message"] for record in records)
    assert any("such" in record["message"] for record in records)


def test_json_logs_of_a_failed_start(tmp_path, watched):
    second = Server(tmp_path, "--log-format", "json", port=watched.port).start(wait=False)
    assert second.process.wait(60) == 1
    assert [json.loads(line)["level"] for line in second.log.splitlines()][-1] != "info"


def test_status_says_which_back_end_and_why(watched):
    [status] = watched.json("status")
    assert f"back end {status['backend']}" in watched.log
    assert status["backend_reason"]
    assert (status["durable"], status["problem"]) == (True, None)
    assert [watched.http(path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
