"""Cohorts, overlaps that step both sides, and exports by step."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import headcount
from sketches import estimate

ZONE = "Europe/Oslo"
DAYS = [datetime(2024, 3, 29, tzinfo=ZoneInfo(ZONE)) + timedelta(days=n) for n in range(5)]
SIDES = {"a": {"where": {"event": "signup"}}, "b": {"where": {"event": "visit"}}}

draw = random.Random(1)
ROWS = [
    {
        "user": draw.randrange(60),
        "event": draw.choice(("signup", "visit")),
        "at": draw.choice(DAYS[:4]) + timedelta(hours=draw.randrange(4, 24)),
    }
    for _ in range(200)
]


def users(day, event=None):
    return {r["user"] for r in ROWS if r["at"].day == day.day and event in (None, r["event"])}


@pytest.fixture(scope="module")
def events(client, create):
    counter = create(key_type="int", by="event", window="1h")
    client.ingest(counter, ROWS, key="user", time="at")
    return counter


def test_cohorts(client, events):
    result = client.cohorts(events, every="1d", tz=ZONE, **SIDES)
    assert (result.start, result.end) == (DAYS[0], DAYS[4])
    assert [(row.cohort, row.age, row.start, row.end) for row in result] == [
        (DAYS[first], n - first, DAYS[n], DAYS[n + 1])
        for first in range(4)
        for n in range(first, 4)
    ]
    for row in result:
        cohort = users(row.cohort, "signup")
        back = cohort & users(row.start, "visit")
        assert (row.size.distinct, row.retained.distinct) == (len(cohort), len(back))
        assert row.rate_lower == row.rate == row.rate_upper == len(back) / len(cohort)


def test_cohorts_as_arrow(client, events):
    query = {"every": "1d", "by": "event", "periods": 1, "start": DAYS[2], "tz": ZONE}
    table = client.cohorts(events, **query).to_arrow()
    assert table["age"].to_pylist() == [0, 0, 1, 1, 0, 0]
    assert table["cohort"].type == pa.timestamp("s", ZONE)
    first = table.to_pylist()[0]
    assert (first["event"], first["cohort"], first["rate"]) == ("signup", DAYS[2], 1)
    assert first["size"]["distinct"] == len(users(DAYS[2], "signup"))
    empty = client.cohorts(events, where={"event": "none"}, **query).to_arrow()
    assert (len(empty), empty.schema) == (0, table.schema)


def test_cohorts_of_two_counters(client, create, events):
    signups = create(key_type="int", window="1h")
    client.merge(events, signups, **SIDES["a"])
    two = client.cohorts(signups, events, b=SIDES["b"], every="1d", tz=ZONE)
    assert list(two) == list(client.cohorts(events, every="1d", tz=ZONE, **SIDES))


def test_an_overlap_steps_both_sides(client, events):
    query = {"every": "1d", "step_both": True, "start": "2024-03-30", "tz": ZONE}
    assert [(row.start, row.both.distinct) for row in client.overlap(events, **SIDES, **query)] == [
        (day, len(users(day, "signup") & users(day, "visit"))) for day in DAYS[1:4]
    ]
    with pytest.raises(headcount.InvalidArgumentError, match="one side and for both"):
        client.overlap(events, a={"start": DAYS[0]}, **query)
    with pytest.raises(TypeError, match="until"):
        client.overlap(events, until=DAYS[0])


def test_an_export_by_step(client, events):
    result = client.export_steps(events, "1d", by="event", end=DAYS[2], tz=ZONE)
    assert [(row.start, row.end, row.group["event"]) for row in result] == [
        (DAYS[n], DAYS[n + 1], event) for n in range(2) for event in ("signup", "visit")
    ]
    for row in result:
        assert round(estimate(row.sketch)) == len(users(row.start, row.group["event"]))
    assert result.to_arrow().column_names[:4] == ["event", "start", "end", "sketch"]
    assert client.export_groups(events, "event").to_arrow().column_names == ["event", "sketch"]
    with pytest.raises(headcount.InvalidArgumentError, match="give a step"):
        client.export_steps(events, "")
