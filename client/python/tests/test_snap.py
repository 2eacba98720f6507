"""`snap="outward"` widens a query's range to whole windows."""

from datetime import UTC, datetime, timedelta

import pytest

import headcount
from sketches import estimate

HOURS = [datetime(2024, 3, 10, tzinfo=UTC) + timedelta(hours=n) for n in range(6)]
RAGGED = {"start": "2024-03-10T01:20:00Z", "end": "2024-03-10T03:00:00.001Z"}
WHOLE = {"start": HOURS[1], "end": HOURS[4]}
SCHEMA = {"key_type": "int", "by": "site", "window": "1h"}


@pytest.fixture(scope="module")
def hourly(client, create):
    """Each hour has one key of its own."""
    counter = create(**SCHEMA)
    rows = [{"n": n, "site": "x", "at": hour} for n, hour in enumerate(HOURS)]
    client.ingest(counter, rows, key="n", time="at")
    return counter


@pytest.mark.parametrize(
    ("given", "read", "distinct"),
    [
        (RAGGED, (HOURS[1], HOURS[4]), 3),
        (WHOLE, (HOURS[1], HOURS[4]), 3),
        ({"start": RAGGED["start"]}, (HOURS[1], None), 5),
        ({"end": RAGGED["end"]}, (None, HOURS[4]), 4),
        ({"start": "2024-03-10 08:00", "tz": "Asia/Kolkata"}, (HOURS[2], None), 4),
    ],
)
def test_the_result_has_the_range_read(client, hourly, given, read, distinct):
    result = client.count(hourly, snap="outward", **given)
    assert ((result.start, result.end), result[0].distinct) == (read, distinct)


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("count", {"every": "1h"}),
        ("overlap", {}),
        ("cohorts", {"every": "1h"}),
        ("export_groups", {"by": "site"}),
        ("export_groups", {"by": ()}),
        ("export_steps", {"every": "1h"}),
    ],
)
def test_each_query_with_rows(client, hourly, method, more):
    query = getattr(client, method)
    result = query(hourly, snap="outward", **RAGGED, **more)
    assert (result.start, result.end) == (HOURS[1], HOURS[4])
    assert list(result) == list(query(hourly, **WHOLE, **more)) != []


def test_distribution_and_export(client, hourly):
    spread = client.distribution(hourly, "site", snap="outward", **RAGGED)
    assert (spread.start, spread.end, spread.events) == (HOURS[1], HOURS[4], 3)
    assert round(estimate(client.export(hourly, snap="outward", **RAGGED))) == 3


def test_both_sides_are_widened(client, hourly):
    a, b = {"end": RAGGED["end"]}, {"start": RAGGED["start"]}
    result = client.overlap(hourly, a=a, b=b, snap="outward")
    assert (result.start, result.end) == (HOURS[1], None)
    assert [(row.a.distinct, row.b.distinct, row.both.distinct) for row in result] == [(4, 5, 3)]
    with pytest.raises(TypeError, match="snap"):
        client.overlap(hourly, a=a | {"snap": "outward"})


@pytest.mark.parametrize("given", [{}, {"snap": None}])
def test_a_range_is_never_widened_unasked(client, hourly, given):
    with pytest.raises(headcount.InvalidArgumentError, match="2024-03-10T01:00:00Z"):
        client.count(hourly, start=RAGGED["start"], **given)


@pytest.mark.parametrize("snap", ["inward", "", True, False])
def test_there_is_no_other_way_to_snap(client, hourly, snap):
    with pytest.raises(headcount.InvalidArgumentError, match="outward"):
        client.count(hourly, snap=snap, **WHOLE)


def test_a_change_cannot_be_widened(client, create, hourly):
    target = create(**SCHEMA)
    with pytest.raises(TypeError, match="snap"):
        client.merge(hourly, target, snap="outward", **RAGGED)
    with pytest.raises(TypeError, match="snap"):
        client.delete(hourly, snap="outward", **RAGGED)
    assert [client.count(each)[0].events for each in (hourly, target)] == [len(HOURS), 0]
