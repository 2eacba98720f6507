"""`snap=outward` widens a range to whole windows, over HTTP and in the command."""

from datetime import UTC, datetime

import pytest

from api import Code, outcome, stub_of
from headcount.v1 import headcount_pb2 as pb
from http_fixtures import Counter, served, web
from plain import DAY, HOUR, events_in, load, midnight, stamp, time_of

__all__ = ["served", "web"]

EVENTS = events_in(datetime(2024, 3, 8, tzinfo=UTC), 5 * DAY)
RAGGED = {"from_": "2024-03-09T10:20:30.123Z", "to": "2024-03-11T14:00:00.001Z"}
WHOLE = {"from_": "2024-03-09T10:00:00Z", "to": "2024-03-11T15:00:00Z"}


def loaded(served, web, **schema):
    counter = Counter(web, by="site", value_decimals=0, **{"window": "1h", **schema})
    load(served, counter.name, EVENTS)
    return counter


@pytest.fixture(scope="module")
def hourly(served, web):
    return loaded(served, web)


def range_read(reply):
    """Having checked the count against it."""
    answer = reply.json()
    [row] = answer["rows"]
    ends = answer.get("from"), answer.get("to")
    assert (row["from"], row["to"]) == ends
    start, end = time_of(ends[0] or "2000-01-01"), time_of(ends[1] or "2999-01-01")
    users = [event.user for event in EVENTS if start <= event.at < end]
    assert row["distinct"] == len(set(users))
    return ends


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (RAGGED, tuple(WHOLE.values())),
        (WHOLE, tuple(WHOLE.values())),
        ({"from_": RAGGED["from_"]}, (WHOLE["from_"], None)),
        ({"to": RAGGED["to"]}, (None, WHOLE["to"])),
        (
            {"from_": "1969-12-31 23:10", "to": "1969-12-31 23:20"},
            ("1969-12-31T23:00:00Z", "1970-01-01T00:00:00Z"),
        ),
        (
            {"from_": "2024-03-09", "to": "2024-03-10", "tz": "Asia/Kolkata"},
            ("2024-03-08T23:30:00+05:30", "2024-03-10T00:30:00+05:30"),
        ),
    ],
)
def test_the_reply_gives_the_range_read(hourly, given, read):
    assert range_read(hourly.ask(snap="outward", **given)) == read


def test_a_range_is_never_widened_unasked(hourly):
    assert "2024-03-09T10:00:00Z" in hourly.ask(from_="2024-03-09 10:20").refusal(400)
    assert "outward" in hourly.ask(snap="inward", **RAGGED).refusal(400)


def test_a_plus_that_a_url_made_a_space_is_named(hourly):
    assert "%2B" in hourly.ask(from_="2024-03-09T10:00:00 01:00").refusal(400)


@pytest.mark.parametrize("to", ["2024-03-09 10:20", "2024-03-09 08:20"])
def test_a_range_that_runs_backwards_is_refused(hourly, to):
    hourly.ask(snap="outward", from_="2024-03-09 10:40", to=to).refusal(400)


@pytest.mark.parametrize(
    ("query", "more"),
    [
        ("count", {"every": "6h", "rolling": "1d"}),
        ("overlap", {"a": "--where site=x", "b": "--where site=y"}),
        ("cohorts", {"every": "1d"}),
        ("distribution", {"by": "site"}),
        ("export", {"by": "site"}),
    ],
)
def test_each_query(served, hourly, query, more):
    rows = hourly.ask(query, snap="outward", **RAGGED, **more).rows()
    flags = [f"--{name.rstrip('_')}={value}" for name, value in (RAGGED | more).items()]
    assert served.json(query, hourly.name, "--snap", "outward", *flags) == rows
    bare = [{name: row[name] for name in row if name not in ("from", "to")} for row in rows]
    assert bare == hourly.ask(query, **WHOLE, **more).rows()


def test_each_side_of_an_overlap_is_widened(hourly):
    sides = {"a": f"--to {RAGGED['to']}", "b": f"--from {RAGGED['from_']}"}
    [row] = hourly.ask("overlap", snap="outward", **sides).rows()
    assert row["a"]["distinct"] == hourly.tally(to=WHOLE["to"])[0]
    assert row["b"]["distinct"] == hourly.tally(from_=WHOLE["from_"])[0]


def test_rolled_up_windows(served, web):
    zone = "America/New_York"
    counter = loaded(served, web, rollup="1d after 7d", rollup_tz=zone)
    read = range_read(counter.ask(snap="outward", tz=zone, **RAGGED))
    assert read == ("2024-03-09T00:00:00-05:00", "2024-03-12T00:00:00-04:00")


def test_each_end_goes_by_its_own_tier(served, web):
    counter = loaded(served, web, rollup="1d after 7d")
    today = midnight(datetime.now(UTC))
    given = {"from_": stamp(today - 9.5 * DAY), "to": stamp(today - 1.5 * HOUR)}
    read = range_read(counter.ask(snap="outward", **given))
    assert read == (stamp(today - 10 * DAY), stamp(today - HOUR))


def test_a_union_is_widened_until_it_suits_every_counter(served, web):
    names = ",".join(loaded(served, web, window=window).name for window in ("2h", "3h"))
    read = range_read(web.get(f"/v1/counters/{names}/count", snap="outward", **RAGGED))
    assert read == ("2024-03-09T06:00:00Z", "2024-03-11T18:00:00Z")


def test_a_delete_cannot_be_widened(served, hourly):
    selection = pb.Selection(end={"seconds": 1_710_000_001}, snap_outward=True)
    request = pb.DeleteRequest(counter=hourly.name, selection=selection)
    assert outcome(stub_of(served).Delete, request)[0] == Code.INVALID_ARGUMENT
    flags = ("--to", RAGGED["to"], "--snap", "outward")
    assert served.run("delete", hourly.name, *flags, check=False).returncode == 2
    assert hourly.tally()[1] == len(EVENTS)
