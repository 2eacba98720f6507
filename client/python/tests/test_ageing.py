"""Roll-ups, added dimensions, and what `describe` says of them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headcount
from headcount import IngestReport, Rollup

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
ZONE = "America/New_York"
START = datetime(2024, 3, 9, 5, tzinfo=UTC)
HOURS = {"user": range(71), "at": [START + n * HOUR for n in range(71)]}


def groups(client, counter, dimension="plan"):
    return {row.group[dimension]: row.events for row in client.count(counter, by=dimension)}


def test_rules_are_added_replaced_and_stopped(client, create):
    counter = create(window="1h", rollup=["1mo after 10w", "1d after 7d"], rollup_tz=ZONE)
    assert counter.rollups == (Rollup("1d", 7 * DAY), Rollup("1mo", 70 * DAY))
    assert counter.rollup_tz == ZONE
    until = counter.rollups[0].until
    assert until.astimezone(ZoneInfo(ZONE)).hour == 0
    assert 7 * DAY <= datetime.now(UTC) - until < 8 * DAY + 2 * HOUR
    assert client.describe(counter) == counter

    altered = client.alter(counter, rollup=["1d after 3d", "1y after 1000d"])
    assert [rule.after for rule in altered.rollups] == [3 * DAY, 70 * DAY, 1000 * DAY]
    assert client.alter(counter, memory_limit=0).rollups == altered.rollups
    assert [rule.after for rule in client.alter(counter, rollup="none").rollups] == [None] * 3
    assert create(window="1h", rollup="none").rollups == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rollup": "1d"}, "not a roll-up"),
        ({"rollup": [("1d", "7d")]}, "not a roll-up"),
        ({"rollup": "1d after 1mo"}, "not a duration"),
        ({"rollup": "90m after 7d"}, "whole windows"),
        ({"rollup": "1d after 7d", "retain": "7d"}, "never be reached"),
        ({"rollup": "1d after 7d", "rollup_tz": "Mars/Olympus"}, "Mars/Olympus"),
        ({"rollup_tz": ZONE}, "needs a rollup"),
    ],
)
def test_refused_rules(client, create, settings, message):
    with pytest.raises(headcount.InvalidArgumentError, match=message):
        create(window="1h", **settings)
    with pytest.raises(headcount.InvalidArgumentError, match=message):
        client.alter(create(window="1h"), **settings)


def test_days_outlast_a_roll_up_and_hours_do_not(client, create):
    counter = create(key_type="int", window="1h")
    client.ingest(counter, HOURS, key="user", time="at")
    client.alter(counter, rollup="1d after 7d", rollup_tz=ZONE)
    assert [row.distinct for row in client.count(counter, every="1d", tz=ZONE)] == [24, 23, 24]
    with pytest.raises(headcount.InvalidArgumentError, match="nearest boundaries"):
        client.count(counter, start=START + HOUR)


def test_details(durable_server):
    with headcount.Client(durable_server.address) as client:
        schema = {"key_type": "int", "by": {"user": "int"}, "window": "1h"}
        counter = client.create("c", **schema, rollup="1d after 7d")
        client.ingest(counter, HOURS, key="user", time="at")
        client.ingest(counter, {"user": [0, None]}, key="user")
        plain = client.compact(counter)
        assert (plain.tiers, plain.labels) == (None, None)
        detailed = client.describe(counter, details=True)
        assert (detailed, detailed.labels) == (plain, {"user": 72})
        until = detailed.rollups[0].until
        assert [(tier.window, tier.start, tier.end, tier.cells) for tier in detailed.tiers] == [
            ("1h", until, None, 2),
            ("1d", None, until, 71),
        ]
        assert sum(tier.bytes for tier in detailed.tiers) == detailed.disk_bytes
        bare = client.describe(client.create("bare"), details=True)
        assert (bare.tiers, bare.labels) == ((), {})


def test_dimensions_are_added(client, create):
    first = create(by="site")
    client.ingest(first, {"user": ["a"], "site": ["x"]}, key="user")
    client.alter(first, add_dimensions="plan")
    counter = client.alter(first, add_dimensions={"plan": "string", "age": "int"})
    assert counter.by == {"site": "string", "plan": "string", "age": "int"}
    assert (first.added_dimensions, counter.added_dimensions) == ((), ("plan", "age"))
    assert client.create(counter.name, by="site") == counter
    assert groups(client, counter, "age") == {None: 1}
    with pytest.raises(headcount.DataError, match="no column named 'site'"):
        client.ingest(counter, {"user": ["b"], "plan": ["pro"]}, key="user")
    with pytest.raises(headcount.InvalidArgumentError, match="another type"):
        client.alter(counter, add_dimensions=["age"])


def as_parquet(columns, directory):
    pq.write_table(pa.table(columns), directory / "rows.parquet")
    return directory / "rows.parquet"


FORMS = {
    "dict": lambda columns, _: columns,
    "dicts": lambda columns, _: pa.table(columns).to_pylist(),
    "arrow": lambda columns, _: pa.table(columns),
    "stream": lambda columns, _: pa.table(columns).to_reader(),
    "pandas": lambda columns, _: pd.DataFrame(columns),
    "polars": lambda columns, _: pl.DataFrame(columns),
    "numpy": lambda columns, _: np.rec.fromarrays(list(columns.values()), names=list(columns)),
    "parquet": as_parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_an_added_dimension_may_be_absent(client, create, tmp_path, form):
    counter = client.alter(create(), add_dimensions=["plan", "geo.country"])

    def ingest(**columns):
        return client.ingest(counter, FORMS[form](columns, tmp_path), key="user")

    assert ingest(user=["a", "b"]) == IngestReport(2, absent_dimensions=("geo.country", "plan"))
    assert ingest(user=["c"], plan=["pro"]).absent_dimensions == ("geo.country",)
    assert ingest(user=["d"], plan=["pro"], **{"geo.country": ["NO"]}) == IngestReport(1)
    assert groups(client, counter) == {None: 2, "pro": 2}


def test_chunks_and_rows_that_differ(client, create):
    counter = client.alter(create(), add_dimensions="geo.country")
    rows = [{"user": "a"}, {"user": "b", "geo": {"country": "NO"}}]
    assert client.ingest(counter, rows, key="user") == IngestReport(2)
    chunks = [pa.Table.from_pylist([row]) for row in rows]
    assert client.ingest(counter, chunks, key="user").absent_dimensions == ("geo.country",)
    assert groups(client, counter, "geo.country") == {None: 2, "NO": 2}


@pytest.mark.parametrize("dimension", ["plan", "keys"])
def test_a_column_of_keys_is_still_enough(client, create, dimension):
    counter = client.alter(create(), add_dimensions=dimension)
    assert client.ingest(counter, ["a", "b"]).absent_dimensions == (dimension,)
    assert groups(client, counter, dimension) == {None: 2}
    with pytest.raises(headcount.DataError, match="no column named"):
        client.ingest(counter, {"user": ["a"]}, key=dimension)


def test_an_open_producer_goes_on_and_learns_of_the_dimension(client, create):
    counter = create()
    producer = client.producer(counter, "stream")
    rows = {"user": ["a"], "plan": ["pro"]}
    assert producer.send(rows, key="user") == IngestReport(1)
    client.alter(counter, add_dimensions="plan")
    assert producer.send(rows, key="user") == IngestReport(1, absent_dimensions=("plan",))
    assert producer.send(rows, key="user") == IngestReport(1)
    assert groups(client, counter) == {None: 2, "pro": 1}


def test_a_rerun_after_the_alter(client, create):
    counter = create()
    client.ingest(counter, {"user": ["a", "b"]}, key="user", id="day")
    client.alter(counter, add_dimensions="plan")
    report = client.ingest(counter, {"user": ["a", "b", "c"]}, key="user", id="day")
    assert (report.counted, report.already_applied) == (1, 2)
    with pytest.raises(headcount.FailedPreconditionError):
        client.ingest(counter, {"user": ["a", "b", "c"], "plan": ["pro"] * 3}, key="user", id="day")
    assert groups(client, counter) == {None: 3}
