"""Each call of the API, through the client."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import headcount
from harness import REPOSITORY, Server
from headcount import Bin, Change, Estimate
from headcount.v1 import headcount_pb2 as pb

DAY = timedelta(days=1)
FIRST = datetime(2024, 3, 9, tzinfo=UTC)
SECOND = FIRST + DAY
SCHEMA = {"by": "site", "window": "1h", "value_decimals": 2}


def exactly(count):
    return Estimate(count, count, count, exact=True)


@pytest.fixture
def visits(client, create):
    counter = create(**SCHEMA)
    data = {
        "user": ["a", "b", "c", "a", "d", "a", "a"],
        "site": ["x", "x", "x", "x", "x", "y", None],
        "at": [FIRST, FIRST, FIRST, SECOND, SECOND, SECOND, SECOND],
        "paid": ["1.50", "2", None, None, None, "9", None],
    }
    client.ingest(counter, data, key="user", time="at", value="paid")
    return counter


def test_the_life_of_a_counter(client):
    schema = {"key_type": "uuid", "by": {"plan": "int"}, "window": DAY, "precision": 10}
    counter = client.create("life", retain="2w", **schema)
    assert (counter.key_type, counter.by, counter.window) == ("uuid", {"plan": "int"}, DAY)
    assert (counter.precision, counter.value_decimals, counter.retain) == (10, None, 14 * DAY)
    assert client.create("life", retain="2w", **schema) == client.describe("life") == counter
    assert counter in client.counters()
    with pytest.raises(headcount.AlreadyExistsError):
        client.create("life")
    limited = replace(counter, memory_limit=1 << 20, disk_limit=1 << 20)
    assert client.alter(counter, memory_limit=1 << 20) == limited
    assert client.alter(counter, retain=0, memory_limit=0) == replace(counter, retain=None)
    client.drop("life")
    with pytest.raises(headcount.NotFoundError, match="life"):
        client.describe("life")


@pytest.mark.parametrize(
    ("selection", "distinct", "events"),
    [
        ({}, 4, 7),
        ({"where": {"site": "y"}}, 1, 1),
        ({"where": {"site": ["y", None]}}, 1, 2),
        ({"where": {"site": "absent"}}, 0, 0),
        ({"exclude": {"site": None}}, 4, 6),
        ({"start": SECOND}, 2, 4),
        ({"end": "2024-03-10T00:00:00Z"}, 3, 3),
        ({"start": date(2024, 3, 9), "tz": "America/New_York"}, 2, 4),
        ({"last": "24h"}, 0, 0),
    ],
)
def test_selections(client, visits, selection, distinct, events):
    (row,) = client.count(visits, **selection)
    assert (row.distinct, row.events) == (distinct, events)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"where": {"site": []}}, "names no label"),
        ({"start": datetime(2024, 3, 9)}, "no time zone"),
        ({"start": "2024-11-03 01:00", "tz": "America/New_York"}, "skip or repeat"),
        ({"start": "03/09/2024"}, "ISO 8601"),
        ({"start": FIRST + timedelta(minutes=1)}, "window"),
        ({"last": "1.5h"}, "not a duration"),
        ({"last": 0}, "at least one window"),
        ({"where": {"site": 1.0}}, "a label is"),
    ],
)
def test_refused_selections(client, visits, selection, message):
    with pytest.raises(headcount.InvalidArgumentError, match=message):
        client.count(visits, **selection)


def test_a_misspelt_selection_deletes_nothing(client, visits):
    with pytest.raises(TypeError, match="until"):
        client.delete(visits, where={"site": "x"}, until=SECOND)
    assert client.count(visits)[0].events == 7


def test_ranking(client, visits):
    def sites(**query):
        return [row.group["site"] for row in client.count(visits, by="site", **query)]

    assert sites() == [None, "x", "y"]
    assert sites(top=1) == sites(at_least=2) == ["x"]
    assert sites(top=1, measure="sum") == ["y"]
    assert sites(limit=2) == [None, "x"]


def test_steps(client, visits):
    days = {"every": "1d", "start": FIRST, "end": SECOND + DAY}
    result = client.count(visits, cumulative=True, **days)
    assert (result.start, result.end) == (FIRST, SECOND + DAY)
    assert [(row.start, row.distinct, row.new_keys, row.returning_keys) for row in result] == [
        (FIRST, 3, exactly(3), exactly(0)),
        (SECOND, 4, exactly(1), exactly(1)),
    ]
    assert [row.events for row in client.count(visits, rolling="2d", **days)] == [3, 7]


def test_calendar_days_in_a_zone(client, visits):
    (row,) = client.count(
        visits, every="1d", start="2024-03-10", end="2024-03-11", tz="America/New_York"
    )
    assert row.start.tzinfo == ZoneInfo("America/New_York")
    assert row.end.timestamp() - row.start.timestamp() == 23 * 3600


def test_as_arrow(client, visits):
    query = {"by": "site", "every": "1d", "cumulative": True, "start": FIRST, "end": SECOND}
    table = client.count(visits, where={"site": "x"}, **query).to_arrow()
    (row,) = table.to_pylist()
    assert (row["site"], row["start"], row["distinct"], row["exact"]) == ("x", FIRST, 3, True)
    assert (row["sum"], row["min"], row["max"]) == (Decimal("3.5"), Decimal("1.5"), 2)
    assert row["new_keys"] == {"distinct": 3, "lower": 3, "upper": 3, "exact": True}
    assert table["sum"].type == pa.decimal128(38, 2)
    empty = client.count(visits, where={"site": "z"}, **query).to_arrow()
    assert (len(empty), empty.column_names) == (0, table.column_names)


def test_a_result_of_several_messages(client, create):
    counter = create(key_type="int", by={"events": "int"})
    client.ingest(counter, {"events": range(30_000)}, key="events")
    table = client.count(counter, by="events").to_arrow()
    assert table["group.events"].to_pylist() == list(range(30_000))
    assert set(table["events"].to_pylist()) == {1}


def test_overlap(client, create, visits):
    result = client.overlap(visits, a={"end": SECOND}, b={"start": SECOND})
    (row,) = result
    assert [row.a, row.b, row.both, row.only_a, row.only_b, row.either] == [
        exactly(count) for count in (3, 2, 1, 2, 1, 4)
    ]
    assert result.to_arrow()["jaccard"].to_pylist() == [0.25]
    other = create()
    client.ingest(other, ["a", "d", "z"])
    assert client.overlap(visits, other)[0].both == exactly(2)


def test_distribution(client, visits):
    spread = client.distribution(visits, "site", quantiles=[0.5, 1])
    assert (spread.groups, spread.events, spread.exact) == (3, 7, True)
    assert spread.bins == [Bin(1, 1, 2), Bin(2, 3, 0), Bin(4, 7, 1)]
    assert spread.quantiles == {0.5: 1, 1: 4}


def test_merge_and_delete(client, create, visits):
    target = create(**SCHEMA)
    assert client.merge(visits, target, where={"site": "x"}) == Change(2, 0)
    assert client.merge([visits], target, where={"site": "x"}, replace=True) == Change(2, 2)
    assert client.delete(target, end=SECOND) == Change(0, 1)
    assert client.count(target)[0].events == 2
    with pytest.raises(headcount.InvalidArgumentError):
        client.delete(target)


def test_a_batch_as_a_message(client, create):
    batch = pb.Batch(counter=create().name, keys=pb.Column(strings=["a", "b"]))
    assert client.ingest_batch(batch).counted == 2
    with pytest.raises(headcount.NotFoundError):
        client.ingest_batch(pb.Batch(counter="absent", keys=batch.keys))


def test_status(server, client, create):
    create()
    status, is_cluster = client.status(), not isinstance(server, Server)
    assert (status.durable, status.problem, status.memory_limit) == (is_cluster, None, 1 << 30)
    assert status.store
    assert (status.cluster, status.commit > 0) == (is_cluster, is_cluster)


def test_a_server_starts_from_a_backup(durable_server, tmp_path):
    copy = Server(tmp_path / "copy", durable=True)
    with headcount.Client(durable_server.address) as client:
        client.ingest(client.create("c"), ["a", "b"])
        size = client.backup(copy.data_dir)
        with pytest.raises(FileExistsError):
            client.backup(copy.data_dir)
    assert size == sum(path.stat().st_size for path in copy.data_dir.iterdir())
    with copy, headcount.Client(copy.address) as client:
        assert client.count("c")[0].distinct == 2


def test_compact(durable_server):
    with headcount.Client(durable_server.address) as client:
        counter = client.create("c")
        client.ingest(counter, ["a", "b"])
        assert client.compact(counter).segments == 1
        client.ingest(counter, ["b", "c"])
        compacted = client.compact("c")
        assert (compacted, compacted.segments) == (counter, 1)
        if isinstance(durable_server, Server):
            [file] = durable_server.data_dir.glob("segments-*")
            assert compacted.disk_bytes == file.stat().st_size
        assert [(row.distinct, row.events) for row in client.count(counter)] == [(3, 4)]
        client.drop(counter)
        client.create("c")
        with pytest.raises(headcount.NotFoundError):
            client.compact(counter)


def test_a_disk_limit(durable_server):
    with headcount.Client(durable_server.address) as client:
        assert client.create("a", memory_limit=1 << 20).disk_limit == 1 << 20
        assert client.create("b", memory_limit=1 << 20, disk_limit=0).disk_limit is None
        counter = client.create("c", disk_limit=1000)
        client.ingest(counter, [str(key) for key in range(1000)])
        assert client.compact(counter).disk_bytes > counter.disk_limit == 1000
        with pytest.raises(headcount.ResourceExhaustedError, match="disk limit"):
            client.ingest(counter, ["more"])
        assert client.alter(counter, memory_limit=1 << 20).disk_limit == 1000
        assert client.alter(counter, disk_limit=0).disk_limit is None
        assert client.ingest(counter, ["more"]).counted == 1


def test_generated_stubs_are_enough(server):
    script = REPOSITORY / "client/python/examples/generated_stubs.py"
    output = subprocess.check_output([sys.executable, script, server.address], text=True)
    assert output == "NO 2 3\nSE 1 1\n"
