"""Faults reported against similar systems, where the server or the command has a part in them."""

import base64
import struct
import time
from datetime import UTC, datetime

import pytest

from api import Code, outcome, send, stub_of, tally
from headcount.v1 import headcount_pb2 as pb


def lines(server, name, keys):
    server.run("ingest", name, "-", "--format", "lines", stdin="".join(f"{key}\n" for key in keys))
    return name


@pytest.mark.parametrize("keys", [0, 1, 2, 47, 1000, 2048])
def test_small_counts_are_exact(server, create, keys):
    name = lines(server, create(), list(range(keys)) * 3)
    exact = {"distinct": keys, "lower": keys, "upper": keys, "exact": True, "events": 3 * keys}
    assert server.json("count", name) == [exact]


def test_distinct_counts_are_not_added_up(server, create):
    name = create("--by", "g", "--window", "1d")
    rows = "".join(
        f"{key},{g},2024-03-0{g}\n" for g, keys in ((1, "abc"), (2, "ad")) for key in keys
    )
    server.run("ingest", name, "-", "--key", "k", "--time", "t", stdin="k,g,t\n" + rows)
    assert tally(server, name) == (4, 5)
    assert tally(server, lines(server, create(), "abc"), lines(server, create(), "ad")) == (4, 5)


def test_a_merge_of_copies_keeps_no_duplicates(server, create):
    source, target = (lines(server, create(), range(1025)) for _ in range(2))
    server.run("merge", source, "--into", target)
    assert tally(server, target) == (1025, 2050)


def test_mixed_precisions_give_the_sketch_of_the_lower(server, create, tmp_path):
    fine = lines(server, create("--precision", 14), range(100_000))
    coarse = lines(server, create("--precision", 12), range(100_000, 200_000))
    direct = lines(server, create("--precision", 12), range(200_000))
    server.run("export", fine, coarse, "--to-file", tmp_path / "union")
    server.run("export", direct, "--to-file", tmp_path / "direct")
    assert (tmp_path / "union").read_bytes() == (tmp_path / "direct").read_bytes()


def test_overlap_is_not_noise(server, create):
    def both(a, b):
        names = (lines(server, create("--key-type", "int"), keys) for keys in (a, b))
        return server.json("overlap", *names)[0]["both"]

    assert both([1, 2, 3], [2, 3, 4]) == {"distinct": 2, "lower": 2, "upper": 2, "exact": True}
    assert both(range(10**6), range(10**6, 2 * 10**6))["lower"] == 0


def test_the_form_of_an_int_does_not_change_its_hash(server, stub, create):
    name = create("--key-type", "int")
    packed = {"int32s": struct.pack("<2i", 42, -1)}, {"int64s": struct.pack("<2q", 42, -1)}
    send(stub, *(pb.Batch(counter=name, keys=keys) for keys in (*packed, {"ints": [42, -1]})))
    for kind, text in (("jsonl", '{"k":42}\n{"k":-1}\n'), ("csv", "k\n42\n-1\n")):
        server.run("ingest", name, "-", "--key", "k", "--format", kind, stdin=text)
    assert tally(server, name) == (2, 10)


def test_missing_keys_add_events_and_no_key(server, create):
    name = create()
    text = '{"k":null}\n{}\n{"k":""}\n{"k":"a"}\n{"k":"a"}\n'
    server.run("ingest", name, "-", "--key", "k", "--format", "jsonl", stdin=text)
    assert tally(server, name) == (1, 5)


def test_binary_keys_and_labels(server, stub, create):
    name = create("--by", "g")
    values = [b"a\0b", b"a\0c", b"\xfe", b"\xff"]
    column = {"binaries": values}
    stub.IngestBatch(pb.Batch(counter=name, keys=column, labels={"g": column}))
    text = (b"k,g\n" + b"".join(b"%s,%s\n" % (v, v) for v in values)).decode(
        errors="surrogateescape"
    )
    server.run("ingest", name, "-", "--key", "k", "--format", "csv", stdin=text)
    assert tally(server, name) == (4, 8)
    assert [row["group"]["g"] for row in server.json("count", name, "--by", "g")] == [
        "a\0b",
        "a\0c",
        *({"base64": base64.b64encode(value).decode()} for value in values[2:]),
    ]


@pytest.mark.parametrize("keys", [3, 20, 1000])
def test_every_truncation_of_a_sketch_is_refused(server, stub, create, keys):
    source, target = lines(server, create("--precision", 8), range(keys)), create()
    sketch = next(stub.Export(pb.ExportRequest(counters=[source]))).sketches[0].sketch
    for end in range(len(sketch)):
        request = pb.ImportRequest(counter=target, sketch=sketch[:end])
        assert outcome(stub.Import, request)[0] == Code.INVALID_ARGUMENT
    assert tally(server, target) == (0, 0)
    stub.Import(pb.ImportRequest(counter=target, sketch=sketch))
    [row] = server.json("count", target)
    assert (row["exact"], row["incomplete_totals"]) == (False, True)
    assert row["distinct"] == pytest.approx(keys, rel=0.25)


def test_a_million_groups_of_two_keys_fit_512_mib_also_merged_and_restarted(new_server, tmp_path):
    """While a merge's source and target both exist there are two million, which take more."""
    with new_server(tmp_path, durable=True, memory_limit="512MiB", size=1) as server:
        server.run("create", "c", "--key-type", "int", "--by", "g:int")
        groups = {"ints": range(10**6)}
        for keys in (groups, {"ints": range(10**6, 2 * 10**6)}):
            stub_of(server).IngestBatch(pb.Batch(counter="c", keys=keys, labels={"g": groups}))
        server.memory_limit = "1GiB"
        server.restart().run("merge", "c", "--into", "copy")
        assert all(counter["bytes"] <= 200 * 10**6 for counter in server.json("list"))
        server.run("drop", "c")
        server.memory_limit = "512MiB"
        [found] = server.restart().json("distribution", "copy", "--by", "g")
        assert (found["groups"], found["p0"], found["p100"]) == (10**6, 2, 2)


def test_sums_are_exact(server, create):
    name = create("--value-decimals", 2)
    server.run(
        "ingest", name, "-", "--key", "k", "--value", "v", stdin="k,v\n" + "a,0.01\n" * 10**6
    )
    assert server.json("count", name)[0]["sum"] == "10000.00"


def test_a_future_time_makes_nothing_else_late(server, create):
    name = create("--window", "1m", "--retain", "1h")
    now = int(time.time())
    times = [now + 7 * 86_400, now * 10**6, *[now] * 10]
    text = "k,t\n" + "".join(f"{key},{at}\n" for key, at in enumerate(times))
    columns = ("--key", "k", "--time", "t", "--time-unit", "s", "--skip-bad-rows")
    done = server.run("ingest", name, "-", *columns, stdin=text, check=False)
    assert (done.returncode, "2 rows were skipped" in done.stderr) == (1, True)
    assert tally(server, name) == (10, 10)


@pytest.mark.parametrize(
    ("month", "day", "start", "minutes"),
    [(3, 10, "2024-03-10T00:00:00-05:00", 1380), (11, 3, "2024-11-03T00:00:00-04:00", 1500)],
)
def test_daylight_saving_days(server, stub, create, month, day, start, minutes):
    name = create("--key-type", "int", "--window", "1m")
    first = int(datetime(2024, month, day - 1, tzinfo=UTC).timestamp())
    column = {"ints": range(first, first + 3 * 86_400, 60)}
    stub.IngestBatch(
        pb.Batch(counter=name, keys=column, times=column, time_unit="TIME_UNIT_SECONDS")
    )
    days = server.json("count", name, "--every", "1d", "--tz", "America/New_York")
    assert [(d["distinct"], d["events"]) for d in days if d["start"] == start] == [(minutes,) * 2]
