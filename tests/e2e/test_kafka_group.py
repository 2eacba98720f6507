"""Consumers that keep running: their group, their signals and their metrics."""

import re
import signal
import time

import pytest

import kafka_chaos
from harness import REPOSITORY, Server, allowing, wait_for
from kafka_consumers import Consumer, have_shared
from kafka_fixtures import arguments, events, kafka, outcomes, overflow, to_end, topic, users
from kafka_gaps import append_marker
from mock_kafka import CONTROLLER, MockKafka

__all__ = ["kafka", "topic"]

CAUGHT_UP = {"0": 0, "1": 0, "2": 0}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_rows_are_sent_soon_and_a_signal_ends_it_cleanly(server, create, topic, tmp_path, how):
    counter = create()
    with Consumer(server, tmp_path, *arguments(counter, topic)) as consumer:
        topic.produce(users(0, 1))
        wait_for(lambda: events(server, counter) == 1)
        topic.produce([b"junk", {"user": 2}])
        wait_for(lambda: events(server, counter) == 2, allowing(1))
        assert outcomes(consumer.stop(how)) == {"counted": 2, "skipped_bad": 1}
    assert topic.committed(counter)[0] == 3


def test_copies_share_the_partitions_and_take_over(server, create, topic, tmp_path):
    counter = create()
    flags = arguments(counter, topic)
    with Consumer(server, tmp_path, *flags) as first, Consumer(server, tmp_path, *flags) as second:
        wait_for(lambda: have_shared([first, second], 3))
        share = len(first.partitions())
        assert first.metric("partitions") == {"": share}
        for partition in range(3):
            topic.produce(users(0, 100), partition)
        wait_for(lambda: events(server, counter) == 300)
        assert outcomes(first.stop()) == {"counted": 100 * share}

        for partition in range(3):
            topic.produce(users(0, 10), partition)
        wait_for(lambda: events(server, counter) == 330)
        assert outcomes(second.stop()) == {"counted": 330 - 100 * share}


def test_a_stalled_copy_counts_nothing_that_another_has(server, create, topic, tmp_path):
    counter = create()
    with Consumer(server, tmp_path, *arguments(counter, topic)) as consumer:
        topic.produce(users(0, 10))
        wait_for(lambda: events(server, counter) == 10)
        consumer.pause()
        topic.produce(users(10, 30))
        # --until-end does not wait for the group, whose partitions are all with the stalled copy.
        assert outcomes(server.run(*to_end(counter, topic)).stdout) == {"counted": 20}
        topic.produce(users(30, 35))
        consumer.resume()
        wait_for(lambda: events(server, counter) >= 35)
        assert consumer.stop()["counted"] == 15
    assert events(server, counter) == 35


def test_metrics_are_those_documented(server, create, topic, tmp_path):
    counter = create("--window", "1d", "--retain", "7d")
    topic.produce([*users(0, 7, type="a"), *users(0, 3, type="b"), None, None, b"junk"])
    topic.produce(users(0, 4, type="a"), 1, time_ms=10**12)
    topic.produce(users(0, 5, type="a"), 2, time_ms=int(time.time() + 10**6) * 1000)
    append_marker(topic)
    with Consumer(server, tmp_path, *arguments(counter, topic, "--only", "type=a")) as consumer:
        wait_for(lambda: consumer.metric("skipped_total") == {"expired": 4, "future": 5})
        wait_for(lambda: consumer.metric("lag") == CAUGHT_UP)
        wait_for(lambda: topic.committed(counter) == [14, 4, 5])
        messages = {"read": 16, "bad": 1, "filtered": 3, "tombstone": 2}
        assert consumer.metric("messages_total") == messages
        assert consumer.metric("partitions") == {"": 3}
        assert consumer.metric("lost_offsets_total") == consumer.metric("errors_total") == {"": 0}
        page = consumer.page()

    manual = (REPOSITORY / "docs" / "kafka.md").read_text()
    documented = re.findall(r"^\| `(headcount_\w+)` \| (\w+) \|([^|]*)\|", manual, re.MULTILINE)
    types = dict(re.findall(r"^# TYPE (headcount_\w+) (\w+)", page, re.MULTILINE))
    assert types == {name: kind for name, kind, _ in documented}
    for name, _, own in documented:
        labels = dict(re.findall(r'(\w+)="([^"]*)"', re.search(f"\n{name}{{.*", page)[0]))
        assert (labels.pop("topic"), labels.pop("counter")) == (topic.name, counter)
        assert list(labels) == re.findall(r"\w+", own)


def test_an_accepted_gap_is_a_metric(server, create, topic, tmp_path):
    counter = create()
    topic.produce(users(0, 5))
    server.run(*to_end(counter, topic))
    overflow(topic)
    held = topic.offsets()
    with Consumer(server, tmp_path, *arguments(counter, topic, "--accept-gap")) as consumer:
        wait_for(lambda: events(server, counter) == 5 + len(held))
        assert consumer.metric("lost_offsets_total") == {"": held.start - 5}


def test_offsets_that_are_dropped_during_a_run_stop_it(server, create, topic, tmp_path):
    counter = create()
    with Consumer(server, tmp_path, *arguments(counter, topic)) as consumer:
        topic.produce(users(0, 5))
        wait_for(lambda: events(server, counter) == 5)
        consumer.pause()
        overflow(topic)
        overflow(topic)  # A fetch that was waiting may have been given the first messages.
        consumer.resume()
        assert consumer.process.wait(60) == 1
        assert "--accept-gap" in consumer.log


def test_lag_is_what_the_server_has_not_acknowledged(topic, tmp_path):
    with Server(tmp_path) as server:
        server.run("create", topic.name)
        with Consumer(server, tmp_path, *arguments(topic.name, topic)) as consumer:
            topic.produce(users(0, 5), partition=1)
            wait_for(lambda: events(server, topic.name) == 5)
            wait_for(lambda: consumer.metric("lag") == CAUGHT_UP)
            server.pause()
            topic.produce(users(0, 40), partition=1)
            wait_for(lambda: consumer.metric("lag") == {**CAUGHT_UP, "1": 40}, allowing(3))
            assert topic.committed(topic.name)[1] in (None, 5)
            server.resume()
            wait_for(lambda: consumer.metric("lag") == CAUGHT_UP)
            assert events(server, topic.name) == 45


def test_a_server_that_stays_away_ends_it(topic, tmp_path):
    with Server(tmp_path, durable=True) as server:
        server.run("create", topic.name)
        with Consumer(
            server, tmp_path, *arguments(topic.name, topic, "--retry", "0.5")
        ) as consumer:
            topic.produce(users(0, 5))
            wait_for(lambda: events(server, topic.name) == 5)
            server.kill()
            topic.produce(users(5, 8))
            assert consumer.process.wait(60) == 1
        assert topic.committed(topic.name)[0] in (None, 0, 5)
        server.start().run(*to_end(topic.name, topic))
        assert events(server, topic.name) == 8


def test_it_outlasts_a_broker_that_is_down(server, create, tmp_path):
    counter = create()
    with MockKafka() as kafka:
        topic = kafka.topic("visits")
        with Consumer(server, tmp_path, *arguments(counter, topic)) as consumer:
            topic.produce(users(0, 5))
            wait_for(lambda: events(server, counter) == 5)
            kafka.set_down()
            wait_for(lambda: consumer.metric("errors_total")[""])
            kafka.set_up()
            topic.produce(users(5, 8))
            wait_for(lambda: events(server, counter) == 8)
            assert outcomes(consumer.stop()) == {"counted": 8}


@pytest.mark.slow
def test_it_reads_on_while_only_the_controller_is_down(server, create, tmp_path):
    counter = create()
    with MockKafka() as kafka:
        topic = kafka.topic("visits")
        # The mock gives this group's name the other broker as its coordinator.
        with Consumer(server, tmp_path, *arguments(counter, topic, group="g")):
            topic.produce(users(0, 1))
            wait_for(lambda: events(server, counter) == 1)
            kafka.set_down(CONTROLLER)
            for total in range(2, 32):  # It asks for the topic's id every 10 s.
                topic.produce(users(0, 1))
                wait_for(lambda total=total: events(server, counter) == total, allowing(1))
                time.sleep(1)


def test_kills_and_stalls_change_no_count(tmp_path):
    tally = kafka_chaos.run(tmp_path, rounds=1, extra=0)
    assert tally["messages"] > 1000
