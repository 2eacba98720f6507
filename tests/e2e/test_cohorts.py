"""cohorts, overlap --step-both and export --every, against sets of users."""

import base64
import csv
import io
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from datasketches import hll_sketch

from plain import DAY, SCHEMA, events_in, load, midnight, time_of
from terminals import shown

ZONE = ZoneInfo("America/New_York")
DAILY = ("--every", "1d", "--tz", ZONE.key)
HOURLY = (*SCHEMA, "--window", "1h")
SIDES = ("--a", "--where site=x", "--b", "--where site=y")
# The clocks change on the second day, and the fourth has no events.
DAYS = [datetime(2024, 3, day, tzinfo=ZONE).astimezone(UTC) for day in range(9, 14)]
EVENTS = [
    event
    for event in events_in(DAYS[0], DAYS[-1] - DAYS[0] + DAY, 1500)
    if midnight(event.at, ZONE) != DAYS[3]
]


def users(day, site=None, events=EVENTS):
    return {e.user for e in events if midnight(e.at, ZONE) == day and site in (None, e.site)}


def triangle(days, a=None, b=None, periods=None):
    """The cohort, age, start, size and retained of each row."""
    return [
        (first, age, day, len(users(first, a)), len(users(first, a) & users(day, b)))
        for n, first in enumerate(days)
        for age, day in enumerate(days[n:])
        if periods is None or age <= periods
    ]


def figures(rows):
    return [
        (
            time_of(row["cohort"]),
            row["age"],
            time_of(row["start"]),
            row["size"]["distinct"],
            row["retained"]["distinct"],
        )
        for row in rows
    ]


@pytest.fixture(scope="module", params=["hourly", "rolled up"])
def visits(request, server, create):
    rule = ("--rollup", "1d after 7d", "--rollup-tz", ZONE.key)
    return load(server, create(*HOURLY, *(() if request.param == "hourly" else rule)), EVENTS)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), triangle(DAYS)),
        (SIDES, triangle(DAYS, "x", "y")),
        (("--a", "--where site=x"), triangle(DAYS, "x")),
        (("--where", "site=z", "--periods", 2), triangle(DAYS, "z", "z", periods=2)),
        (("--periods", 0), triangle(DAYS, periods=0)),
        (("--from", "2024-03-10", "--to", "2024-03-13"), triangle(DAYS[1:4])),
        (("--a", "--from 2024-03-11"), triangle(DAYS[2:])),
    ],
)
def test_cohorts(server, visits, flags, expected):
    rows = server.json("cohorts", visits, *DAILY, *flags)
    assert figures(rows) == expected
    for row, (*_, size, retained) in zip(rows, expected, strict=True):
        rate = pytest.approx(retained / max(size, 1), abs=1e-5)
        assert row["rate_lower"] == row["rate"] == row["rate_upper"] == rate
        assert row["retained"]["exact"]


def test_cohorts_by_group(server, visits):
    rows = server.json("cohorts", visits, *DAILY, "--by", "site")
    assert [row["group"]["site"] for row in rows] == [*"xyz"] * len(triangle(DAYS))
    for n, site in enumerate("xyz"):
        assert figures(rows[n::3]) == triangle(DAYS, site, site)


def test_cohorts_of_one_counter_in_another(server, create, visits):
    signups = load(server, create(*HOURLY), [event for event in EVENTS if event.site == "x"])
    assert figures(server.json("cohorts", signups, visits, *DAILY)) == triangle(DAYS, "x")


def test_cohorts_as_csv(server, visits):
    text = server.run("cohorts", visits, *DAILY, output="csv").stdout
    assert text.split("\n")[0] == (
        "cohort,age,start,size,size_lower,size_upper,size_exact,retained,retained_lower,"
        "retained_upper,retained_exact,rate,rate_lower,rate_upper,notes"
    )
    assert [
        (
            time_of(r["cohort"]),
            int(r["age"]),
            time_of(r["start"]),
            int(r["size"]),
            int(r["retained"]),
        )
        for r in csv.DictReader(io.StringIO(text))
    ] == triangle(DAYS)


def test_the_heat_map(server, visits, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = shown(server, "cohorts", visits, *DAILY, *SIDES)
    assert len(set(re.findall(r"\x1b\[48;5;(\d+)", coloured))) > 2
    monkeypatch.setenv("NO_COLOR", "1")
    plain = shown(server, "cohorts", visits, *DAILY, *SIDES)
    assert plain == re.sub(r"\x1b\[[0-9;]*m", "", coloured)

    header, *lines = (line.split() for line in plain.splitlines())
    assert header == ["cohort", "size", "0", "1", "2", "3", "4"]
    for n, first in enumerate(DAYS):
        cohort = users(first, "x")
        rates = [len(cohort & users(day, "y")) / len(cohort) for day in DAYS[n:] if cohort]
        start = first.astimezone(ZONE).isoformat()
        assert lines[n] == [start, str(len(cohort)), *(f"{rate:.1%}" for rate in rates)]

    by_site = shown(server, "cohorts", visits, *DAILY, "--by", "site")
    assert re.findall(r"site (\w) *\ncohort", by_site) == [*"xyz"]
    assert "%" not in server.run("cohorts", visits, *DAILY, output="table").stdout


def test_estimated_rates_have_intervals(server, create):
    events = events_in(DAYS[0], DAYS[-1] - DAYS[0], 8000, users=4000)
    name = load(server, create(*HOURLY, "--precision", 8), events)
    rows = server.json("cohorts", name, *DAILY)
    assert len(rows) == 10
    for row in (row for row in rows if row["age"]):
        cohort, later = (users(time_of(row[day]), events=events) for day in ("cohort", "start"))
        assert 0 < row["rate_lower"] < row["rate"] < row["rate_upper"] < 1
        # Twice the interval is about four standard errors.
        error = abs(row["rate"] - len(cohort & later) / len(cohort))
        assert error <= row["rate_upper"] - row["rate_lower"]
    screen = shown(server, "cohorts", name, *DAILY)
    assert ("%~" in screen, "Rates are within ±" in screen) == (True, True)


def test_an_overlap_steps_both_sides(server, visits):
    for flags, days in [((), DAYS), (("--from", "2024-03-10", "--to", "2024-03-12"), DAYS[1:3])]:
        rows = server.json("overlap", visits, *SIDES, *DAILY, "--step-both", *flags)
        assert [time_of(row["start"]) for row in rows] == days
        for row, day in zip(rows, days, strict=True):
            a, b = users(day, "x"), users(day, "y")
            parts = {"a": a, "b": b, "both": a & b, "only_a": a - b, "either": a | b}
            assert [row[part]["distinct"] for part in parts] == list(map(len, parts.values()))


def test_steps_through_both_sides_need_one_range(server, visits):
    ranges = ("--a", "--from 2024-03-10", "--b", "--from 2024-03-11")
    for asked in (("cohorts", visits, *DAILY), ("overlap", visits, *DAILY, "--step-both")):
        assert "the same range" in server.refusal(*asked, *ranges)
        assert "give it once" in server.refusal(*asked, *ranges, "--from", "2024-03-10")
    for asked in (("cohorts", visits), ("overlap", visits, "--step-both")):
        done = server.run(*asked, check=False)
        assert (done.returncode, "--every" in done.stderr) == (2, True)


@pytest.mark.parametrize("sites", [[None], [*"xyz"]], ids=["whole", "by site"])
def test_an_export_by_day(server, visits, sites):
    rows = server.json("export", visits, *DAILY, *(("--by", "site") if sites[0] else ()))
    cells = [(day, site) for day in DAYS for site in sites if users(day, site)]
    assert [(time_of(row["start"]), row.get("group", {}).get("site")) for row in rows] == cells
    for row, cell in zip(rows, cells, strict=True):
        # An equal union shows that the keys are the same ones, and not only as many.
        sketch = hll_sketch.deserialize(base64.b64decode(row["sketch"]))
        assert round(sketch.get_estimate()) == len(users(*cell))
        for user in users(*cell):
            sketch.update(str(user))
        assert round(sketch.get_estimate()) == len(users(*cell))


def test_an_export_by_step_of_nothing_or_to_a_file(server, visits, tmp_path):
    assert server.json("export", visits, *DAILY, "--from", "2024-04-01") == []
    done = server.run("export", visits, *DAILY, "--to-file", tmp_path / "sketch", check=False)
    assert done.returncode == 2
