"""What the tests of remote read share."""

import json
from datetime import UTC, datetime

import pytest

from http_api import Http
from prometheus_service import Prometheus, reading

MINUTE, HOUR, DAY = 60, 3600, 86_400
FIELDS = {
    "headcount_distinct": "distinct",
    "headcount_distinct_lower": "lower",
    "headcount_distinct_upper": "upper",
    "headcount_events": "events",
    "headcount_sum": "sum",
}
"""Each metric's field in a row of `headcount count`."""


@pytest.fixture(scope="module")
def source(new_server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    with new_server(directory, durable=True, metrics=True, http=True) as running:
        yield running


@pytest.fixture(scope="module")
def prometheus(source):
    """It reads from `source`, and has an external label that must not reach it."""
    config = {
        "global": {"external_labels": {"site": "north"}},
        "remote_read": [reading(Http(source).url)],
    }
    with Prometheus(config) as running:
        yield running


def seconds(text):
    """In UTC, unless the text has an offset."""
    time = datetime.fromisoformat(text)
    return int((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp())


def between(start, end):
    """As flags of `headcount count`."""
    first, last = (datetime.fromtimestamp(time, UTC).isoformat() for time in (start, end))
    return ("--from", first, "--to", last)


def ingest(server, counter, events, *flags):
    """Their key is `user`, and their time, if they have one, the seconds in `at`."""
    time = ("--time", "at", "--time-unit", "s") if "at" in events[0] else ()
    text = "".join(json.dumps(event) + "\n" for event in events)
    server.run(
        "ingest", counter, "-", "--format", "jsonl", "--key", "user", *time, *flags, stdin=text
    )


def only(series):
    [found] = series.values()
    return found


def by_labels(series, *names):
    """Keyed by the values of these labels. A missing one is None, as the null label is in JSON."""
    found = {tuple(map(dict(labels).get, names)): each for labels, each in series.items()}
    assert len(found) == len(series)
    return found


def group_of(row):
    """Of a row of `headcount count`, as `by_labels` gives it."""
    return tuple(label if label is None else str(label) for label in row.get("group", {}).values())


def value_of(row, metric):
    return float(row[FIELDS[metric]] or 0)
