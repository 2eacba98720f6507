"""Delete, merge and retention."""

import time

import pytest

from api import Code, outcome, stub_of, tally
from harness import wait_for
from headcount.v1 import headcount_pb2 as pb

SCHEMA = ("--by", "country,plan", "--window", "1h", "--value-decimals", "0")
ROWS = """user,country,plan,at,paid
a,NO,free,2024-03-01T01:00:00Z,1
b,NO,paid,2024-03-01T02:00:00Z,2
c,SE,free,2024-03-01T02:30:00Z,4
a,NO,free,2024-03-02T01:00:00Z,8
d,,free,2024-03-02T05:00:00Z,16
"""
DAY = 86_400


def load(server, name, rows=ROWS):
    server.run("ingest", name, "-", "--key", "user", "--time", "at", "--value", "paid", stdin=rows)
    return name


def summary(server, name):
    [row] = server.json("count", name)
    return row["distinct"], row["events"], row["sum"]


@pytest.mark.parametrize(
    ("selection", "removed", "left"),
    [
        (("--where", "country=NO"), 3, (2, 2, "20")),
        (("--where", "country!=NO"), 2, (2, 3, "11")),
        (("--where", "country=", "--null-label"), 1, (3, 4, "15")),
        (("--where", "country=DK"), 0, (4, 5, "31")),
        (("--to", "2024-03-02", "--where", "plan=free"), 2, (3, 3, "26")),
    ],
)
def test_delete_removes_its_selection(server, create, selection, removed, left):
    name = load(server, create(*SCHEMA))
    assert server.json("delete", name, *selection)[0]["cells_removed"] == removed
    assert summary(server, name) == left


def test_a_delete_needs_a_selection_of_whole_windows(server, stub, create):
    name = load(server, create(*SCHEMA))
    assert "drop" in server.refusal("delete", name)
    assert outcome(stub.Delete, pb.DeleteRequest(counter=name))[0] == Code.INVALID_ARGUMENT
    assert "1h" in server.refusal("delete", name, "--to", "2024-03-01T02:15:00Z")
    assert summary(server, name) == (4, 5, "31")


@pytest.mark.single_server("it looks into the data directory")
def test_removed_labels_leave_the_disk(durable):
    durable.run("create", "c", *SCHEMA)
    load(durable, "c", ROWS.replace("SE", "Atlantis"))
    assert any(b"Atlantis" in file.read_bytes() for file in durable.data_dir.iterdir())
    durable.run("delete", "c", "--where", "country!=NO", "--where", "country!=", "--null-label")
    wait_for(lambda: durable.metrics()["headcount_snapshots_total"])
    assert not any(b"Atlantis" in file.read_bytes() for file in durable.data_dir.iterdir())
    assert summary(durable.restart(), "c") == (3, 4, "27")


def test_a_roll_up_and_the_redoing_of_a_bad_day(server, create):
    hourly = load(server, create(*SCHEMA))
    daily = create("--by", "country", "--window", "1d", "--value-decimals", "0")
    assert server.json("merge", hourly, "--into", daily)[0]["cells_written"] == 4
    by_day = ("--by", "country", "--every", "1d")
    assert server.json("count", daily, *by_day) == server.json("count", hourly, *by_day)

    load(server, daily, "user,country,at,paid\nbad,DK,2024-03-02T00:00:00Z,1000\n")
    server.run("merge", hourly, "--into", daily, "--from", "2024-03-02")
    assert summary(server, daily) == (5, 8, "1055")
    server.run(
        "merge", hourly, "--into", daily, "--from", "2024-03-02", "--replace", "--allow-shrink"
    )
    assert server.json("count", daily, *by_day) == server.json("count", hourly, *by_day)


def test_a_union_and_an_overlap_of_counters_with_different_windows(server, create):
    hourly = load(server, create(*SCHEMA))
    daily = create("--by", "country", "--window", "1d", "--value-decimals", "0")
    server.run("merge", hourly, "--into", daily)
    rows = server.json("count", daily, hourly, "--every", "1d")
    assert [(row["distinct"], row["events"]) for row in rows] == [(3, 6), (2, 4)]
    sides = ("--a", "--where country=NO", "--b", "--from 2024-03-02")
    [row] = server.json("overlap", daily, hourly, *sides)
    assert [row[part]["distinct"] for part in ("a", "b", "both")] == [2, 2, 1]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (("--key-type", "int"), "int keys"),
        (("--by", "country:int"), "another type"),
        (("--window", "90m"), "window"),
        (("--window", "30m"), "window"),
        (("--value-decimals", "2"), "decimals"),
    ],
)
def test_a_merge_into_a_counter_that_does_not_fit(server, create, target, words):
    source, into = load(server, create(*SCHEMA)), create(*target)
    assert words in server.refusal("merge", source, "--into", into)
    assert tally(server, into) == (0, 0)


def test_a_merge_that_would_double_totals(server, create):
    source, target = load(server, create(*SCHEMA)), load(server, create(*SCHEMA))
    assert "twice" in server.refusal("merge", source, source, "--into", target)
    assert "is the target" in server.refusal("merge", source, target, "--into", target)
    assert "twice" in server.refusal("count", source, source)
    assert summary(server, target) == (4, 5, "31")


def test_create_is_idempotent_for_the_same_schema_only(server, create):
    name = load(server, create(*SCHEMA))
    server.run("create", name, *SCHEMA)
    assert "another schema" in server.refusal("create", name, *SCHEMA, "--precision", 12)
    assert summary(server, name) == (4, 5, "31")


def test_retention_frees_windows_for_good(durable):
    durable.run("create", "c", "--key-type", "int", "--by", "g", "--window", "1h")
    stub, now = stub_of(durable), int(time.time())

    def batch(days, rows):
        return pb.Batch(
            counter="c",
            keys={"ints": range(days * 10_000, days * 10_000 + rows)},
            labels={"g": {"strings": [f"{days}/{row}" for row in range(rows)]}},
            times={"ints": [now - days * DAY] * rows},
            time_unit=pb.TIME_UNIT_SECONDS,
        )

    stub.IngestBatch(batch(0, 10))
    stub.IngestBatch(batch(10, 10_000))
    state, disk = (durable.metrics()[f"headcount_{kind}_bytes"] for kind in ("state", "disk"))
    durable.run("alter", "c", "--retain", "5d")
    assert tally(durable, "c") == (10, 10)
    assert durable.json("count", "c", "--last", "30d")[0]["past_retention"]
    assert "past_retention" not in durable.json("count", "c", "--last", "2d")[0]
    ack = stub.IngestBatch(batch(10, 7))
    assert (ack.counted, ack.skipped_expired) == (0, 7)
    # In a cluster it is 0 throughout.
    wait_for(lambda: durable.metrics()["headcount_state_bytes"] <= state / 10)
    wait_for(lambda: durable.metrics()["headcount_disk_bytes"] < disk / 10)
    durable.run("alter", "c", "--retain", "forever")
    assert tally(durable.restart(), "c") == (10, 10)


def test_windows_expire_as_time_passes(server, create):
    name = create("--window", "1s", "--retain", "1s")
    assert server.json("ingest", name, "-", "--format", "lines", stdin="a\n")[0]["counted"] == 1
    wait_for(lambda: server.json("describe", name)[0]["cells"] == 0)
    assert tally(server, name) == (0, 0)
