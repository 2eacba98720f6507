"""What the tests of Kafka share."""

import json
from uuid import uuid4

import pytest

from mock_kafka import MockKafka

OUTCOMES = ("counted", "already_counted", "skipped_", "filtered")


@pytest.fixture(scope="module")
def kafka():
    with MockKafka() as running:
        yield running


@pytest.fixture
def topic(kafka):
    return kafka.topic(f"t{uuid4().hex}", partitions=3)


def users(first, end, **fields):
    return [{"user": user, **fields} for user in range(first, end)]


def overflow(topic):
    """Makes the mock drop the first offsets of partition 0."""
    topic.produce(users(1000, 1070, padding="x" * 100_000))


def arguments(counter, topic, *flags, group=None):
    return (counter, topic.url, "--group", group or counter, "--key", "user", *flags)


def to_end(counter, topic, *flags, **options):
    return ("ingest", *arguments(counter, topic, "--until-end", *flags, **options))


def outcomes(report):
    """The numbers of a report that are not 0."""
    report = json.loads(report) if isinstance(report, str) else report
    return {name: count for name, count in report.items() if count and name.startswith(OUTCOMES)}


def events(server, counter):
    return server.json("count", counter)[0]["events"]
