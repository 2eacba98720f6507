"""Runs the commands of docs/recipes.md on generated events, and checks what the page claims."""

import contextlib
import csv
import random
import re
import shlex
from collections import defaultdict, namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import headcount
from harness import REPOSITORY

Visit = namedtuple("Visit", "user plan at")
Activity = namedtuple("Activity", "user event at")
Impression = namedtuple("Impression", "viewer campaign channel at cost")
Flow = namedtuple("Flow", "source target port")

START = datetime(2024, 1, 20, tzinfo=UTC)
NEW_YORK = ZoneInfo("America/New_York")
OSLO = ZoneInfo("Europe/Oslo")
RECIPES = (REPOSITORY / "docs" / "recipes.md").read_text()
SCANNER = "203.0.113.9"


@pytest.fixture(scope="module")
def events():
    rng = random.Random(1)

    def within(days):
        return START + timedelta(seconds=rng.randrange(days * 86_400))

    visits = [
        Visit(int(rng.paretovariate(0.3)) % 6000, rng.choice(("free", "paid")), within(75))
        for _ in range(30_000)
    ]
    impressions = [
        Impression(
            rng.randrange(40_000),
            rng.choices((7, 3, 5, 1), (8, 4, 2, 1))[0],
            rng.choice(("video", "display")),
            within(3),
            Decimal(rng.randrange(100)) / 10_000,
        )
        for _ in range(40_000)
    ]
    flows = [
        *(Flow(f"10.0.0.{n % 250}", f"10.1.0.{rng.randrange(20)}", 443) for n in range(5000)),
        *[Flow("10.0.1.1", "10.1.0.1", 5432)] * 3000,
        *(Flow(SCANNER, f"10.1.0.{host}", port) for host in range(30) for port in range(40)),
    ]
    activity = [
        *(Activity(user, "signup", within(49)) for user in range(2000)),
        *(Activity(rng.randrange(10_000), "visit", within(49)) for _ in range(30_000)),
    ]
    now = datetime.now(UTC).replace(microsecond=0)
    history = [
        Visit(rng.randrange(1500), "free", now - timedelta(seconds=rng.randrange(399 * 86_400)))
        for _ in range(5000)
    ]
    return {
        "visits": visits,
        "impressions": impressions,
        "flows": flows,
        "activity": activity,
        "history": history,
    }


@pytest.fixture(scope="module")
def answers(events, new_server, tmp_path_factory):
    """For each heading, the rows of each of its queries."""
    directory = tmp_path_factory.mktemp("recipes")
    for name, rows in events.items():
        with (directory / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0]._fields, *rows])
    found = {}
    with new_server(directory) as server, contextlib.chdir(directory):
        for section in RECIPES.split("\n## ")[1:]:
            queries = found[section.split("\n")[0]] = []
            script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
            for line in script.replace("\\\n", "").splitlines():
                command, verb, *arguments = shlex.split(line)
                assert command == "headcount"
                rows = server.json(verb, *arguments)
                if verb not in ("create", "ingest"):
                    queries.append(rows)
    assert len(found) == 6, "a new recipe needs a test"
    return found


@pytest.fixture(scope="module")
def users(events):
    """Gives the users of so many days in Oslo, from a first."""
    dated = [(v.at.astimezone(OSLO).date(), v) for v in events["visits"]]
    return lambda first, days, plan=None: {
        v.user for day, v in dated if 0 <= (day - first).days < days and plan in (None, v.plan)
    }


def day_of(row):
    return date.fromisoformat(row["start"][:10])


def check(estimate, keys):
    """Twice the interval is about four standard errors, and nothing for an exact count."""
    assert abs(estimate["distinct"] - len(keys)) <= estimate["upper"] - estimate["lower"]


def test_actives(answers, users):
    daily, monthly, rolling = answers["Daily and monthly actives"]
    assert (len(daily), len(monthly), len(rolling)) == (31, 8, 31)
    for row in daily:
        check(row, users(day_of(row), 1))
    for row in monthly:
        first = day_of(row).replace(day=1)
        days = (first.replace(month=first.month + 1) - first).days
        check(row, users(first, days, row["group"]["plan"]))
    for row in rolling:
        check(row, users(day_of(row) - timedelta(days=29), 30))


def test_retention(answers, users):
    curve, weeks = answers["Retention"]
    cohort = users(date(2024, 2, 5), 7)
    assert (len(curve), len(weeks)) == (4, 5)
    for row in curve:
        check(row["a"], cohort)
        check(row["both"], cohort & users(day_of(row), 7))
        check(row["only_a"], cohort - users(day_of(row), 7))
    seen = set()
    for row in weeks:
        active = users(day_of(row), 7)
        check(row["new"], active - seen)
        check(row["returning"], active & seen)
        seen |= active


def test_cohorts(answers, events):
    weeks = defaultdict(set)
    for user, event, at in events["activity"]:
        day = at.astimezone(OSLO).date()
        weeks[event, day - timedelta(days=day.weekday())].add(user)
    triangle, conversion = answers["Cohorts"]
    assert (len(triangle), len(conversion)) == (10, 4)
    for row in triangle:
        cohort = weeks["signup", date.fromisoformat(row["cohort"][:10])]
        visitors = weeks["visit", day_of(row)]
        assert len(visitors) > 2048, "the default precision would do"
        assert (row["retained"]["distinct"], row["retained"]["exact"]) == (
            len(cohort & visitors),
            True,
        )
    for row in conversion:
        check(row["both"], weeks["signup", day_of(row)] & weeks["visit", day_of(row)])


@pytest.mark.parametrize("line", re.findall(r"^\| ([\d,]+ \|.*) \|$", RECIPES, re.MULTILINE))
def test_the_precision_that_cohorts_need(server, create, line):
    size, visitors, *margins = line.replace(",", "").split(" | ")
    size, visitors = int(size), int(visitors)
    first = size * 7 // 10  # The rest of the cohort comes back.
    keys = np.random.default_rng(1).integers(1 << 62, size=first + visitors)
    rows = {
        "key": np.concatenate([keys[:size], keys[first:]]),
        "at": np.repeat([0, 86_400], [size, visitors]),
    }
    with headcount.Client(server.address) as client:
        for precision, margin in zip((14, 16, 18), margins, strict=True):
            name = create("--key-type", "int", "--window", "1d", "--precision", precision)
            client.ingest(name, rows, key="key", time="at", time_unit="s")
            row = client.cohorts(name, every="1d")[1]
            width = row.rate_upper - row.rate_lower
            assert abs(row.rate - 0.3) <= width
            assert row.retained.exact == (margin == "exact")
            if margin != "exact":
                assert 50 * width == pytest.approx(float(margin[1:]), rel=0.25)
                formula = 115 * (visitors / size / 2**precision) ** 0.5
                assert 50 * width == pytest.approx(formula, rel=0.25)


def test_a_year_of_history(answers, events):
    hours, days, months = answers["A year of history"]
    assert (len(hours), len(days) >= 60, len(months) >= 12) == (48, True, True)
    for rows, step in ((hours, "%F %H %z"), (days, "%F"), (months, "%Y-%m")):
        users = defaultdict(set)
        for visit in events["history"]:
            users[visit.at.astimezone(NEW_YORK).strftime(step)].add(visit.user)
        for row in rows:
            start = datetime.fromisoformat(row["start"]).astimezone(NEW_YORK)
            check(row, users[start.strftime(step)])


def test_campaign_reach(answers, events):
    top, [reached], [channels] = answers["Campaign reach"]
    assert [row["group"]["campaign"] for row in top] == [7, 3, 5]
    for row in top:
        own = [i for i in events["impressions"] if i.campaign == row["group"]["campaign"]]
        check(row, {i.viewer for i in own})
        assert (row["events"], Decimal(row["sum"])) == (len(own), sum(i.cost for i in own))

    seventh = [i for i in events["impressions"] if i.campaign == 7]
    hour = datetime.fromisoformat(reached["start"])
    before, after = (
        len({i.viewer for i in seventh if i.at < end}) for end in (hour, hour + timedelta(hours=1))
    )
    assert before < 10_000 * 1.02
    assert after > 10_000 * 0.98
    video, display = ({i.viewer for i in seventh if i.channel == c} for c in ("video", "display"))
    check(channels["only_a"], video - display)


def test_scan_detection(answers):
    suspects, [spread] = answers["Scan detection"]
    assert [(row["group"]["source"], row["distinct"]) for row in suspects] == [(SCANNER, 1200)]
    assert (spread["groups"], spread["p100"]) == (252, 1200)
    assert spread["p99"] <= 20
