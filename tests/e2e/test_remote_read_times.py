"""At each evaluation, Prometheus finds what `headcount count` gives for that time."""

import random
import time

import pytest

from http_api import Http
from prometheus_fixtures import (
    DAY,
    FIELDS,
    HOUR,
    MINUTE,
    between,
    by_labels,
    group_of,
    ingest,
    only,
    prometheus,
    seconds,
    source,
    value_of,
)
from prometheus_service import Prometheus, reading

__all__ = ["prometheus", "source"]

WINDOW = 10 * MINUTE
FIRST = seconds("2024-03-01")
START = FIRST + 2 * DAY
END = FIRST + 8 * DAY
SUM = 'headcount_sum{counter="sales", over="1h"}'


@pytest.fixture(scope="module", autouse=True)
def sales(source):
    """Each window has a sum of its own. At this precision, a day's count is an estimate."""
    schema = ("--by", "country", "--window", "10m", "--value-decimals", 2, "--precision", 8)
    source.run("create", "sales", *schema)
    rng = random.Random(16)
    events = [
        {
            "user": f"u{rng.randrange(2000)}",
            "country": rng.choice(("NO", "SE", None)),
            "at": at + rng.randrange(WINDOW),
            "paid": f"{rng.randrange(-100_000, 1_000_000) / 100:.2f}",
        }
        for at in range(FIRST, END, WINDOW)
        for _ in range(rng.randrange(1, 9))
    ]
    ingest(source, "sales", events, "--value", "paid")


@pytest.fixture(scope="module")
def sum_at(source, sales):
    """What SUM is at a time."""
    rows = source.json("count", "sales", "--every", "10m", "--rolling", "1h", *between(FIRST, END))
    sums = {seconds(row["start"]): float(row["sum"]) for row in rows}
    return lambda time: sums[time // WINDOW * WINDOW]


def check_range(prometheus, query, start, step, value_at, count=20):
    """The range ends between two steps."""
    times = [round(start + n * step, 3) for n in range(count)]
    found = only(prometheus.range(query, start, times[-1] + step * 0.7, step))
    assert found == pytest.approx({time: value_at(time) for time in times}, abs=1e-6)


@pytest.mark.parametrize("metric", FIELDS)
@pytest.mark.parametrize("over", ["", "10m", "1d"])
def test_each_metric(source, prometheus, metric, over):
    rolling = ("--rolling", over) if over else ()
    steps = ("--every", "10m", *rolling, *between(START, START + DAY))
    expected = {}
    for row in source.json("count", "sales", "--by", "country", *steps):
        expected.setdefault(group_of(row), {})[seconds(row["start"])] = value_of(row, metric)
        assert row["exact"] == (over != "1d")
    query = f'{metric}{{counter="sales", over="{over}", by="country"}}'
    found = prometheus.range(query, START, START + DAY - 1, WINDOW)
    assert by_labels(found, "country") == expected
    assert by_labels(prometheus.instant(query, START + HOUR), "country") == {
        group: points[START + HOUR] for group, points in expected.items()
    }


# The look-back is 300 s, and the window 600 s.
@pytest.mark.parametrize("step", [0.25, 7, 60, 130, 299, 300, 301, 450, 600, 601, 1000, 6 * HOUR])
@pytest.mark.parametrize("shift", [-0.001, 0, 0.001, 299, 300, 437.5])
def test_any_step_from_any_start(prometheus, sum_at, step, shift):
    check_range(prometheus, SUM, START + shift, step, sum_at)


@pytest.mark.parametrize("shift", [-30, -1, -0.001, 0, 0.001, 1, 299.999, 300, 300.001])
def test_an_instant_near_the_end_of_a_window(prometheus, sum_at, shift):
    assert only(prometheus.instant(SUM, START + shift)) == sum_at(START + shift)


@pytest.mark.parametrize(
    ("lookback", "step"), [("1m", 45), ("1m", 600), ("17m", 420), ("17m", DAY)]
)
def test_another_look_back(source, sum_at, lookback, step):
    config = {"remote_read": [reading(Http(source).url, f"?lookback={lookback}")]}
    with Prometheus(config, f"--query.lookback-delta={lookback}") as prometheus:
        for start in START - 1, START:
            check_range(prometheus, SUM, start, step, sum_at, count=5)
            assert only(prometheus.instant(SUM, start)) == sum_at(start)


@pytest.mark.parametrize("step", [130, HOUR])
def test_an_offset_and_a_fixed_time(prometheus, sum_at, step):
    check_range(prometheus, f"{SUM} offset 95m", START, step, lambda t: sum_at(t - 95 * MINUTE))
    for fixed in START - 1, START:
        check_range(prometheus, f"{SUM} @ {fixed}", START, step, lambda _, t=fixed: sum_at(t))


@pytest.mark.parametrize("step", [130, HOUR, 6 * HOUR])
def test_each_selector_of_an_expression_has_its_own_times(prometheus, sum_at, step):
    query = f"{SUM} - {SUM} offset 95m"
    check_range(prometheus, query, START, step, lambda t: sum_at(t) - sum_at(t - 95 * MINUTE))
    query = f"{SUM} - {SUM} @ {FIRST + 1234}"
    check_range(prometheus, query, START, step, lambda t: sum_at(t) - sum_at(FIRST + 1234))


def test_an_instant_can_be_compared_with_one_long_before(prometheus, sum_at):
    assert only(prometheus.instant(f"{SUM} - {SUM} offset 3y", START)) == sum_at(START)


def test_a_range_selector_has_a_point_each_minute_and_at_its_end(prometheus, sum_at):
    times = [*range(START - HOUR + MINUTE, START + 1, MINUTE), START + 25]
    assert only(prometheus.matrix(f"{SUM}[1h]", START + 25)) == {t: sum_at(t) for t in times}


@pytest.mark.parametrize("step", [MINUTE, 7 * MINUTE, HOUR])
def test_a_subquery(prometheus, sum_at, step):
    end = START + 25
    times = [time for time in range(end - DAY, end) if time % step == 0]
    assert only(prometheus.matrix(f"{SUM}[1d:{step}s]", end)) == {t: sum_at(t) for t in times}


def greatest(sum_at, end, length, step):
    return max(sum_at(t) for t in range(end // step * step, end - length - 1, -step))


@pytest.mark.parametrize("step", [MINUTE, HOUR, DAY])
def test_a_range_selector_in_a_range_query(prometheus, sum_at, step):
    def expected(end):
        return greatest(sum_at, end, 6 * HOUR, MINUTE)

    check_range(prometheus, f"max_over_time({SUM}[6h])", START + 25, step, expected, count=5)


@pytest.mark.parametrize("step", [MINUTE, 6 * HOUR, DAY])
def test_a_subquery_in_a_range_query(prometheus, sum_at, step):
    def expected(end):
        return greatest(sum_at, end, DAY, HOUR)

    check_range(prometheus, f"max_over_time({SUM}[1d:1h])", START + 625, step, expected, count=5)


@pytest.mark.parametrize("times", [{"start": END - 730 * DAY, "end": END}, {}], ids=["2y", "all"])
def test_the_series_of_a_long_range_can_be_listed(prometheus, times):
    """As Grafana's label_values does it."""
    match = {"match[]": 'headcount_events{counter="sales", by="country"}'}
    found = prometheus.get("series", **times, **match)
    assert {series.get("country") for series in found} == {"NO", "SE", None}


def test_over_takes_only_whole_windows(prometheus, sum_at):
    assert only(prometheus.instant(SUM.replace("1h", "69m"), START)) == sum_at(START)


def test_a_time_without_events_counts_zero(prometheus, sum_at):
    found = only(prometheus.range(SUM, FIRST - 2 * HOUR, FIRST, HOUR))
    assert found == {FIRST - 2 * HOUR: 0, FIRST - HOUR: 0, FIRST: sum_at(FIRST)}
    assert only(prometheus.instant(SUM, END + DAY)) == 0
    assert prometheus.instant('headcount_sum{counter="sales", by="country"}', END + DAY) == {}


def test_a_reply_of_several_megabytes(prometheus):
    query = 'count_over_time(headcount_sum{counter="sales", by="country"}[100d])'
    assert list(prometheus.instant(query, END + 1).values()) == [100 * 1440 + 1] * 3


def test_a_point_that_reaches_past_the_retention_is_left_out(source, prometheus):
    source.run("create", "recent", "--window", "1d", "--retain", "10d")
    today = int(time.time()) // DAY * DAY
    ingest(source, "recent", [{"user": f"u{n}", "at": today - n * DAY} for n in range(10)])
    query = 'headcount_distinct{counter="recent", over="3d"}'
    found = only(prometheus.range(query, today - 20 * DAY, today, DAY))
    rows = source.json("count", "recent", "--every", "1d", "--rolling", "3d", "--last", "20d")
    whole = {
        seconds(row["start"]): row["distinct"] for row in rows if not row.get("past_retention")
    }
    assert found == whole
    assert len(found) == 9
    assert prometheus.instant(query.replace("3d", "30d")) == {}


def test_a_counter_without_windows_has_only_the_present(source, prometheus):
    source.run("create", "ever", "--by", "country")
    query = 'headcount_distinct{counter="ever"}'
    assert only(prometheus.instant(query)) == 0
    ingest(source, "ever", [{"user": f"u{n}", "country": "NO" if n else "SE"} for n in range(5)])
    assert only(prometheus.instant(query)) == 5
    grouped = prometheus.instant('headcount_distinct{counter="ever", by="country"}')
    assert by_labels(grouped, "country") == {("NO",): 4, ("SE",): 1}
    now = int(time.time())
    assert only(prometheus.range(query, now - DAY, now, HOUR)) == {now: 5}
    assert prometheus.instant(query, now - HOUR) == {}
    assert "without a window" in prometheus.failure('headcount_events{counter="ever", over="1d"}')


@pytest.fixture(scope="module")
def days(source):
    """New York's days of 2024, with a user for each hour."""
    rollup = ("--rollup", "1d after 7d", "--rollup-tz", "America/New_York")
    source.run("create", "days", "--window", "1h", *rollup)
    hours = range(seconds("2024-01-01"), seconds("2025-01-01"), HOUR)
    ingest(source, "days", [{"user": f"u{at}", "at": at} for at in hours])
    return lambda *flags: source.json("count", "days", "--tz", "America/New_York", *flags)


def check_days(prometheus, days, over, first, last):
    rolling = ("--rolling", over) if over else ()
    rows = days("--every", "1d", *rolling, "--from", first, "--to", last)
    noon = seconds(rows[0]["start"]) + 12 * HOUR
    query = f'headcount_distinct{{counter="days", over="{over}"}}'
    found = only(prometheus.range(query, noon, noon + (len(rows) - 1) * DAY, DAY))
    assert found == {noon + n * DAY: row["distinct"] for n, row in enumerate(rows)}


@pytest.mark.parametrize("over", ["", "1d", "7d"])
def test_a_point_counts_whole_wide_windows(prometheus, days, over):
    check_days(prometheus, days, over, "2024-06-01", "2024-06-10")


@pytest.mark.parametrize("over", ["", "1d", "7d"])
@pytest.mark.parametrize("month", ["03", "11"])
def test_days_of_a_zone_count_whole_across_a_change_of_the_clocks(prometheus, days, over, month):
    check_days(prometheus, days, over, f"2024-{month}-01", f"2024-{month}-20")


@pytest.mark.parametrize("over", ["1h", "23h"])
def test_a_point_shorter_than_its_wide_window_is_left_out(prometheus, days, over):
    assert prometheus.instant(f'headcount_distinct{{counter="days", over="{over}"}}', START) == {}


def test_a_range_from_wide_windows_into_narrow_ones(source, prometheus):
    source.run("create", "tiers", "--window", "1h", "--rollup", "1d after 3d")
    today = int(time.time()) // DAY * DAY
    hours = range(today - 10 * DAY, today, HOUR)
    ingest(source, "tiers", [{"user": f"u{at}", "at": at} for at in hours])
    edge = today - 3 * DAY

    def expected(time):
        end = time // DAY * DAY + DAY if time < edge else time + HOUR
        start = end - 2 * DAY
        return (end - (start if start >= edge else -(-start // DAY) * DAY)) / HOUR

    query = 'headcount_distinct{counter="tiers", over="2d"}'
    check_range(prometheus, query, today - 6 * DAY, HOUR, expected, count=6 * 24)
