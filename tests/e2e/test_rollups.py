"""Old windows become wide ones, and answers over whole wide windows stay the same."""

from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from api import tally
from harness import wait_for
from plain import DAY, HOUR, SCHEMA, counted, events_in, load, midnight, stamp, time_of, totals
from terminals import on_terminal

NEW_YORK = "America/New_York"
HOURLY = (*SCHEMA, "--window", "1h")
DAILY = ("--rollup", "1d after 7d")
IN_NEW_YORK = (*DAILY, "--rollup-tz", NEW_YORK)
NEW_YORK_DAYS = ("--every", "1d", "--tz", NEW_YORK)
# New York's clocks change on 10 March and 3 November.
SPRING = events_in(datetime(2024, 3, 8, tzinfo=UTC), 5 * DAY, 1500)
AUTUMN = events_in(datetime(2024, 10, 30, tzinfo=UTC), 7 * DAY, 2000)

new_york_day = partial(midnight, zone=ZoneInfo(NEW_YORK))


def hour_of(time):
    return time.replace(minute=0, second=0, microsecond=0)


@pytest.fixture
def rolled(server, create):
    return load(server, create(*HOURLY, *IN_NEW_YORK), SPRING)


@pytest.fixture(scope="module")
def recent():
    """The 20 days up to the last whole hour."""
    return events_in(hour_of(datetime.now(UTC)) - 20 * DAY, 20 * DAY)


@pytest.mark.parametrize("is_flushed", [False, True])
@pytest.mark.parametrize(
    ("zone", "window"), [(NEW_YORK, "1h"), ("Asia/Kolkata", "15m"), ("Asia/Kolkata", "30m")]
)
def test_days_are_the_same_before_and_after(durable, zone, window, is_flushed):
    expected = totals(SPRING + AUTUMN, partial(midnight, zone=ZoneInfo(zone)))
    days = ("c", "--every", "1d", "--tz", zone)
    durable.run("create", "c", *SCHEMA, "--window", window)
    load(durable, "c", SPRING + AUTUMN)
    if is_flushed:
        durable.run("compact", "c")
    assert counted(durable, *days) == expected
    others = [
        ("count", *days, "--rolling", "3d"),
        ("count", *days, "--cumulative"),
        ("count", "c", "--every", "1mo", "--tz", zone, "--by", "site", "--top", 1),
        ("export", *days),
    ]
    before = [durable.json(*asked) for asked in others]

    def check():
        assert counted(durable, *days) == expected
        assert [durable.json(*asked) for asked in others] == before

    durable.run("alter", "c", *DAILY, "--rollup-tz", zone)
    check()
    durable.restart()
    check()
    assert durable.json("compact", "c")[0]["cells"] == len(expected)
    check()
    durable.restart()
    check()
    assert "would cut" in durable.refusal("count", "c", "--every", "1h")


def test_one_query_spans_three_tiers(server, create):
    today = midnight(datetime.now(UTC))
    events = events_in(today - 60 * DAY, 60 * DAY)
    name = load(server, create(*HOURLY, "--rollup", "1w after 30d", *DAILY), events)
    weeks = totals(events, lambda at: midnight(at) - at.weekday() * DAY)
    assert counted(server, name, "--every", "1w") == weeks
    for step, step_of, days, too_many in [("1d", midnight, 25, 45), ("1h", hour_of, 5, 10)]:
        asked = (name, "--every", step, "--from")
        within = [event for event in events if event.at >= today - days * DAY]
        assert counted(server, *asked, stamp(today - days * DAY)) == totals(within, step_of)
        assert "would cut" in server.refusal("count", *asked, stamp(today - too_many * DAY))


@pytest.mark.parametrize(
    ("asked", "length", "boundaries"),
    [
        ("count --from 2024-03-09", "1d", "2024-03-08T05:00:00Z and 2024-03-09T05:00:00Z"),
        ("count --to 2024-03-11", "23h", "2024-03-10T05:00:00Z and 2024-03-11T04:00:00Z"),
        ("delete --to 2024-11-04", "25h", "2024-11-03T04:00:00Z and 2024-11-04T05:00:00Z"),
        ("export --by site --to 2024-03-12", "1d", "2024-03-11T04:00:00Z and 2024-03-12T04:00:00Z"),
        (
            "count --every 6h --from 2024-03-09T05:00:00Z",
            "1d",
            "2024-03-09T05:00:00Z and 2024-03-10T05:00:00Z",
        ),
    ],
)
def test_a_cut_is_refused_with_the_nearest_boundaries(server, rolled, asked, length, boundaries):
    verb, *flags = asked.split()
    message = server.refusal(verb, rolled, *flags)
    assert f"a window of length {length}; the nearest boundaries are {boundaries}" in message
    assert NEW_YORK in message
    assert tally(server, rolled)[1] == len(SPRING)


def test_steps_are_still_in_utc_unless_told(server, rolled):
    for verb in ("count", "export", "cohorts"):
        assert NEW_YORK in server.refusal(verb, rolled, "--every", "1d")
    assert "rolling" in server.refusal("count", rolled, *NEW_YORK_DAYS, "--rolling", "36h")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rollup", "90m after 7d"), "90m are not made of whole windows of 1h"),
        (("--rollup", "1h after 7d"), "1h is no wider than 1h"),
        (("--rollup", "1w after 7d", "--rollup", "1mo after 90d"), "whole windows of 1w"),
        ((*DAILY, "--rollup", "1w after 7d"), "a greater age"),
        ((*DAILY, "--rollup", "1d after 9d"), "1d is given twice"),
        ((*DAILY, "--retain", "7d"), "never be reached"),
        ((*DAILY, "--rollup-tz", "Asia/Kolkata"), "whole windows of 1h; one starts at"),
        (("--rollup", "6h after 1d", *IN_NEW_YORK), "whole windows of 6h"),
        ((*DAILY, "--rollup-tz", "Mars/Olympus"), "Mars/Olympus"),
        (("--rollup-tz", NEW_YORK), "needs a rollup"),
        (("--rollup", "1d"), "'1d after 7d'"),
        (("--rollup", "11y after 7d"), "at most 10y"),
    ],
)
def test_a_rule_that_is_refused(server, create, flags, words):
    assert words in server.refusal("create", "refused", *HOURLY, *flags)
    name = create(*HOURLY)
    assert words in server.refusal("alter", name, *flags)
    [counter] = server.json("describe", name)
    assert (counter["rollup"], counter["rollup_tz"], counter["retain"]) == (None, None, None)


def test_a_rule_needs_windows_and_holds_the_retention_up(server, create):
    assert "needs a window" in server.refusal("alter", create(), *DAILY)
    name = create(*HOURLY, *DAILY, "--retain", "8d")
    assert "at least 8d" in server.refusal("alter", name, "--retain", "7d")
    server.run("alter", name, "--retain", "7d", "--rollup", "none")


def test_the_zone_is_fixed(server, rolled):
    assert "it is fixed" in server.refusal("alter", rolled, "--rollup-tz", "Europe/Oslo")
    server.run("alter", rolled, *IN_NEW_YORK)
    server.run("alter", rolled, "--rollup", "none")
    assert NEW_YORK in server.refusal("alter", rolled, *DAILY, "--rollup-tz", "UTC")


def test_rules_are_added_replaced_and_stopped(server, rolled):
    def rules(*flags):
        return server.json("alter", rolled, *flags)[0]["rollup"]

    assert rules("--rollup", "1d after 3d") == "1d after 3d"
    assert rules("--rollup", "1mo after 9000d") == "1d after 3d, 1mo after 9000d"
    assert rules("--rollup", "none") == "1d stopped, 1mo stopped"
    assert counted(server, rolled, *NEW_YORK_DAYS) == totals(SPRING, new_york_day)
    assert "would cut" in server.refusal("count", rolled, "--every", "1h")
    assert "whole windows of" in server.refusal("alter", rolled, "--rollup", "36h after 7d")


def test_late_events_go_into_their_wide_window(durable):
    durable.run("create", "c", *HOURLY, *IN_NEW_YORK)
    load(durable, "c", SPRING[:700])
    durable.run("compact", "c")
    load(durable, "c", SPRING[700:])
    expected = totals(SPRING, new_york_day)
    assert counted(durable, "c", *NEW_YORK_DAYS) == expected
    assert counted(durable.restart(), "c", *NEW_YORK_DAYS) == expected
    assert durable.json("compact", "c")[0]["cells"] == len(expected)


def test_an_import_goes_into_its_wide_window(server, create, rolled, tmp_path):
    name = create(*HOURLY, *IN_NEW_YORK)
    server.run("export", rolled, "--to-file", tmp_path / "sketch")
    server.run("import", name, tmp_path / "sketch", "--at", "2024-03-11T02:30:00Z")
    [row] = server.json("count", name, *NEW_YORK_DAYS)
    assert row["start"] == "2024-03-10T00:00:00-05:00"
    assert row["distinct"] == len({event.user for event in SPRING})


def test_a_delete_holds_through_a_roll_up(durable):
    first, end = datetime(2024, 3, 10, 9, tzinfo=UTC), datetime(2024, 3, 10, 15, tzinfo=UTC)
    durable.run("create", "c", *HOURLY)
    load(durable, "c", SPRING)
    durable.run("compact", "c")
    durable.run("delete", "c", "--from", stamp(first), "--to", stamp(end))
    durable.run("alter", "c", *IN_NEW_YORK)
    durable.run("delete", "c", "--to", "2024-03-10", "--tz", NEW_YORK, "--where", "site=x")
    left = [
        event
        for event in SPRING
        if not first <= event.at < end and (event.site != "x" or event.at >= new_york_day(first))
    ]
    assert counted(durable, "c", *NEW_YORK_DAYS) == totals(left, new_york_day)
    durable.run("compact", "c")
    assert counted(durable.restart(), "c", *NEW_YORK_DAYS) == totals(left, new_york_day)


def test_a_live_rolling_count_covers_whole_days(server, create, recent):
    name = load(server, create(*HOURLY, *IN_NEW_YORK), recent)
    rows = server.json("count", name, *NEW_YORK_DAYS, "--rolling", "14d", "--last", "3d")
    first = time_of(rows[-1]["start"]).astimezone(ZoneInfo(NEW_YORK)) - 13 * DAY
    assert rows[-1]["events"] == sum(event.at >= first for event in recent)


def test_last_reaches_back_except_in_a_delete(server, create, recent):
    name = load(server, create(*HOURLY, *DAILY), recent)
    hours = 10 * 24 + datetime.now(UTC).hour - 12  # From about noon.
    [row] = server.json("count", name, "--last", f"{hours}h")
    start = midnight(time_of(row["to"]) - hours * HOUR)
    assert time_of(row["from"]) == start
    assert row["events"] == sum(event.at >= start for event in recent)
    assert "nearest boundaries" in server.refusal("delete", name, "--last", f"{hours}h")
    assert tally(server, name)[1] == len(recent)


def test_retention_removes_whole_wide_windows(server, create, recent):
    name = load(server, create(*HOURLY, *DAILY), recent)
    now = datetime.now(UTC)
    hours = 12 * 24 + now.hour - 12  # To about noon.
    server.run("alter", name, "--retain", f"{hours}h")
    kept = [event for event in recent if event.at >= midnight(now - hours * HOUR)]
    assert counted(server, name, "--every", "1d") == totals(kept, midnight)


def test_windows_are_rolled_up_as_time_passes(server, create):
    name = create("--window", "1s", "--rollup", "2s after 1s", "--retain", "9s")
    odd = stamp(datetime.fromtimestamp(int(datetime.now(UTC).timestamp()) | 1, UTC))
    wait_for(lambda: "would cut" in server.run("count", name, "--from", odd, check=False).stderr, 9)


@pytest.mark.parametrize(("flags", "typed"), [((), "y\n"), (("--yes",), "\n")])
def test_a_terminal_is_asked_before_detail_is_lost(server, create, flags, typed):
    name = load(server, create(*HOURLY), SPRING)
    status, shown = on_terminal(server, "alter", name, *DAILY, typed="\n")
    assert (status, f"{len(SPRING):,} events of {name} for good" in shown) == (1, True)
    assert counted(server, name, "--every", "1h") == totals(SPRING, hour_of)
    assert on_terminal(server, "alter", name, *DAILY, *flags, typed=typed)[0] == 0
    assert "would cut" in server.refusal("count", name, "--every", "1h")


def test_a_terminal_is_not_asked_if_nothing_is_lost(server, create, rolled):
    for name, rule in [
        (create(*HOURLY), "1d after 7d"),
        (load(server, create(*HOURLY), SPRING), "1d after 9000d"),
        (rolled, "1d after 30d"),
        (rolled, "none"),
    ]:
        assert on_terminal(server, "alter", name, "--rollup", rule, typed="\n")[0] == 0


def test_a_merge_into_wide_windows(server, create, rolled):
    hourly = load(server, create(*HOURLY), AUTUMN)
    expected = totals(SPRING + AUTUMN, new_york_day)
    assert counted(server, rolled, hourly, *NEW_YORK_DAYS) == expected
    assert "would cut" in server.refusal("count", hourly, rolled, "--from", "2024-03-10")
    server.run("merge", hourly, "--into", rolled)
    assert counted(server, rolled, *NEW_YORK_DAYS) == expected
    replace = ("merge", hourly, "--into", rolled, "--replace", "--from", "2024-11-01")
    assert "would cut" in server.refusal(*replace)
    server.run(*replace, "--tz", NEW_YORK)
    assert counted(server, rolled, *NEW_YORK_DAYS) == expected


def test_a_merge_from_wide_windows(server, create, rolled):
    for target in (create(*HOURLY), create(*SCHEMA, "--window", "1d")):
        assert "would cut" in server.refusal("merge", rolled, "--into", target)
        assert tally(server, target) == (0, 0)
    timeless = create(*SCHEMA)
    server.run("merge", rolled, "--into", timeless)
    assert tally(server, timeless) == (len({event.user for event in SPRING}), len(SPRING))

    monthly = create(*HOURLY, "--rollup", "1mo after 7d", "--rollup-tz", NEW_YORK)
    server.run("merge", rolled, "--into", monthly)
    march = totals(SPRING, lambda _: time_of("2024-03-01T00:00:00-05:00"))
    assert counted(server, monthly, "--every", "1mo", "--tz", NEW_YORK) == march


def test_a_new_target_gets_the_wide_windows_and_not_the_rules(server, rolled):
    server.run("merge", rolled, "--into", f"{rolled}-copy")
    [copy] = server.json("describe", f"{rolled}-copy")
    assert (copy["rollup"], copy["rollup_tz"]) == ("1d stopped", NEW_YORK)
    assert counted(server, copy["name"], *NEW_YORK_DAYS) == totals(SPRING, new_york_day)
    assert "would cut" in server.refusal("count", copy["name"], "--every", "1h")


def test_describe_shows_where_the_bytes_go(durable):
    today = midnight(datetime.now(UTC))
    young = events_in(today - 2 * DAY, 2 * DAY, 300)
    durable.run("create", "c", *HOURLY, *DAILY)
    load(durable, "c", SPRING + young)
    durable.run("compact", "c")
    [counter] = durable.json("describe", "c")
    fine, wide = counter["tiers"]
    assert (fine["window"], fine["to"], fine["cells"]) == ("1h", None, len(totals(young, hour_of)))
    assert (wide["window"], wide["from"]) == ("1d", None)
    assert wide["cells"] == len(totals(SPRING, midnight))
    assert fine["from"] == wide["to"] in (stamp(today - 7 * DAY), stamp(today - 6 * DAY))
    assert fine["bytes"] + wide["bytes"] == counter["disk_bytes"]
    assert fine["segments"] + wide["segments"] == counter["segments"]

    table = [
        line.split() for line in durable.run("describe", "c", output="table").stdout.split("\n")
    ]
    assert ["window", "from", "to", "segments", "cells", "bytes"] in table
    assert ["dimension", "labels", "added"] in table
    for asked in (("describe", "c"), ("list",)):
        header, _ = durable.run(*asked, output="csv").stdout.splitlines()
        assert header.endswith(",segments,rollup,rollup_tz")
