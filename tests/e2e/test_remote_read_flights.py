"""Prometheus graphs and alerts on the flights of 2013, with the values of `headcount count`."""

import json
import time

import pytest

from harness import SHARED_DATA, wait_for
from http_api import Http
from prometheus_fixtures import (
    DAY,
    FIELDS,
    HOUR,
    between,
    by_labels,
    group_of,
    only,
    prometheus,
    seconds,
    source,
    value_of,
)
from prometheus_service import Prometheus, reading

__all__ = ["prometheus", "source"]

FILE = SHARED_DATA / "flights.csv.gz"
pytestmark = pytest.mark.skipif(not FILE.exists(), reason=f"{FILE} is missing")

YEAR = (seconds("2013-01-01"), seconds("2014-01-01"))
NOON = seconds("2013-07-01T12:00")
SLICES = {
    'over="30d"': "--rolling 30d",
    'over="7d", by="origin"': "--rolling 7d --by origin",
    'over="1d", by="origin,carrier", dest=~"S..", origin!="LGA"': (
        "--by origin,carrier --match dest=S.. --where origin!=LGA"
    ),
    'over="7d", origin="JFK", carrier!~"B6|9E"': (
        "--rolling 7d --where origin=JFK --match carrier!=B6|9E"
    ),
}


@pytest.fixture(scope="module", autouse=True)
def count(source):
    schema = ("--by", "carrier,origin,dest", "--window", "1h", "--value-decimals", 0)
    source.run("create", "flights", *schema)
    columns = ("--key", "tailnum", "--time", "departure", "--value", "distance")
    source.run("ingest", "flights", FILE, *columns)
    return lambda *flags: source.json("count", "flights", *flags)


@pytest.mark.parametrize("matchers", SLICES)
def test_a_year_of_days(prometheus, count, matchers):
    rows = count("--every", "1d", *SLICES[matchers].split(), *between(*YEAR))
    names = list(rows[0].get("group", {}))
    last_hour = 23 * HOUR
    for metric in FIELDS:
        expected = {}
        for row in rows:
            points = expected.setdefault(group_of(row), {})
            points[seconds(row["start"]) + last_hour] = value_of(row, metric)
        query = f'{metric}{{counter="flights", {matchers}}}'
        found = prometheus.range(query, YEAR[0] + last_hour, YEAR[1], DAY)
        assert by_labels(found, *names) == expected


def test_a_day_in_new_york(prometheus):
    """The clocks changed, so it had 23 hours. The figures are DuckDB's."""
    slice_ = '{counter="flights", origin="JFK", over="23h"}'
    at = seconds("2013-03-10T23:59:59-04:00")
    found = [only(prometheus.instant(metric + slice_, at)) for metric in FIELDS]
    assert found == [242, 242, 242, 315, 395_098]


def test_the_carriers_with_most_aircraft(prometheus):
    query = 'topk(3, headcount_distinct{counter="flights", over="400d", by="carrier"})'
    found = by_labels(prometheus.instant(query, YEAR[1] + DAY), "carrier")
    assert found == {("DL",): 629, ("UA",): 620, ("AA",): 600}


def test_an_alert_fires_with_the_count(source, count):
    # Rules run in the present. The offset leads to the middle of the hour from NOON.
    offset = int(time.time()) - NOON - HOUR // 2
    week = f'headcount_distinct{{counter="flights", over="7d", by="origin"}} offset {offset}s'
    rules = [{"alert": "ManyAircraft", "expr": f"{week} > 1000"}]
    files = {"rules.yml": json.dumps({"groups": [{"name": "flights", "rules": rules}]})}
    config = {
        "global": {"evaluation_interval": "100ms"},
        "rule_files": list(files),
        "remote_read": [reading(Http(source).url)],
    }
    with Prometheus(config, files=files) as prometheus:
        alerts = wait_for(lambda: prometheus.get("alerts")["alerts"])
    rows = count("--by", "origin", "--at-least", 1001, *between(NOON + HOUR - 7 * DAY, NOON + HOUR))
    assert 0 < len(rows) < 3
    assert {a["labels"]["origin"]: (a["state"], float(a["value"])) for a in alerts} == {
        row["group"]["origin"]: ("firing", row["distinct"]) for row in rows
    }
