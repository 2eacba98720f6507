"""Each offset counts once, and none is lost in silence."""

import json
import re

import headcount
from kafka_fixtures import arguments, events, kafka, outcomes, overflow, to_end, topic, users
from kafka_gaps import append_compacted, append_marker
from mock_kafka import MockKafka
from programs import wait_for

__all__ = ["kafka", "topic"]


def counted(server, *command):
    return json.loads(server.run(*command).stdout)["counted"]


def send_as_the_example_did(server, counter, topic, offsets):
    """The Python example of 0.1.0, which gave its producers no input."""
    with headcount.Client(server.address) as client:
        producer = client.producer(counter, f"kafka/{topic.name}/0")
        producer.send({"user": list(offsets)}, positions=list(offsets), key="user")


def test_a_later_run_in_any_group_counts_only_what_is_new(server, create, topic):
    counter = create()
    topic.produce(users(0, 100), partition=0)
    topic.produce(users(100, 150), partition=2)
    assert counted(server, *to_end(counter, topic)) == 150
    topic.produce(users(150, 157), partition=1)
    topic.produce(users(157, 160), partition=2)
    assert counted(server, *to_end(counter, topic, group="another")) == 10
    assert counted(server, *to_end(counter, topic)) == 0

    (row,) = server.json("count", counter)
    assert (row["events"], row["distinct"]) == (160, 160)
    names = {producer["id"] for producer in server.json("producers", counter)}
    assert names == {f"kafka/{topic.name}/{partition}" for partition in range(3)}
    assert topic.committed("another") == [100, 7, 53]


def test_a_new_counter_starts_at_the_earliest_offset_whatever_the_group_has(server, create, topic):
    topic.produce(users(0, 10))
    for counter in create(), create():
        assert counted(server, *to_end(counter, topic, group=topic.name)) == 10


def test_an_empty_topic_ends_at_once(server, create, topic):
    assert outcomes(server.run(*to_end(create(), topic)).stdout) == {}


def test_runs_at_the_same_time_count_each_message_once(server, create, topic):
    for partition in range(3):
        topic.produce(users(0, 10_000), partition)
    counter = create()
    runs = [server.spawn("--output", "json", *to_end(counter, topic)) for _ in range(3)]
    reports = [run.communicate(timeout=60) for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0], reports
    assert sum(json.loads(report)["counted"] for report, _ in reports) == 30_000
    assert events(server, counter) == 30_000


def test_gaps_from_transactions_and_compaction_are_normal(server, create, topic):
    counter = create()
    append_compacted(topic, 10, {2: {"user": 1}, 5: {"user": 2}})
    topic.produce(users(3, 5))
    append_marker(topic)
    assert outcomes(server.run(*to_end(counter, topic)).stdout) == {"counted": 4}
    assert topic.committed(counter)[0] == 13

    append_marker(topic)
    append_compacted(topic, 1000, {999: {"user": 5, "padding": "x" * 7000}})
    assert outcomes(server.run(*to_end(counter, topic)).stdout) == {"counted": 1}
    assert events(server, counter) == 5


def test_it_takes_over_from_the_python_example(server, create, topic):
    counter = create("--key-type", "int")
    topic.produce(users(0, 100))
    send_as_the_example_did(server, counter, topic, range(60))
    assert counted(server, *to_end(counter, topic)) == 40
    (row,) = server.json("count", counter)
    assert (row["events"], row["distinct"]) == (100, 100)


def test_offsets_dropped_before_the_first_run_are_no_gap(server, create, topic):
    overflow(topic)
    held, counter = topic.offsets(), create()
    assert held.start > 0
    assert counted(server, *to_end(counter, topic)) == len(held)
    topic.produce(users(0, 5, padding="x" * 100_000))
    assert counted(server, *to_end(counter, topic)) == 5


def test_offsets_dropped_after_a_first_run_on_nothing_are_a_gap(server, create, topic):
    counter = create()
    server.run(*to_end(counter, topic))
    overflow(topic)
    assert "--accept-gap" in server.refusal(*to_end(counter, topic))


def test_messages_after_the_end_of_a_run_are_left_for_the_next(server, create, topic, tmp_path):
    counter = create()
    topic.produce(users(0, 1), partition=0)
    for user in range(4):
        topic.produce(users(user, user + 1), partition=1)
    slow = tmp_path / "slow"
    slow.write_text(
        "max.partition.fetch.bytes=1\nqueued.min.messages=1\nfetch.queue.backoff.ms=500"
    )
    run = server.spawn(*to_end(counter, topic, "--kafka-config", slow))
    wait_for(lambda: events(server, counter) > 0)
    topic.produce(users(0, 5), partition=0)
    run.communicate(timeout=60)
    server.run(*to_end(counter, topic))
    assert events(server, counter) == 10


def test_dropped_offsets_stop_the_run_until_they_are_accepted(server, create, topic):
    counter = create()
    topic.produce(users(0, 5))
    server.run(*to_end(counter, topic))
    overflow(topic)
    held = topic.offsets()

    for flags in ("--until-end",), ("--until-end", "--new-topic"), ():
        assert "--accept-gap" in server.refusal("ingest", *arguments(counter, topic, *flags))
    assert events(server, counter) == 5
    done = server.run(*to_end(counter, topic, "--accept-gap"))
    assert re.search(rf"\b{held.start - 5} offsets", done.stderr)
    assert events(server, counter) == 5 + len(held)
    assert counted(server, *to_end(counter, topic)) == 0


def test_a_topic_that_is_created_again_stops_the_run_until_it_is_accepted(server, create, topic):
    counter = create()
    topic.produce(users(0, 10))
    server.run(*to_end(counter, topic))
    with MockKafka() as second:
        again = second.topic(topic.name, topic.partitions)
        again.produce(users(10, 40))  # Longer, so only its id tells it from the first.

        for flags in ("--until-end",), ("--until-end", "--accept-gap"), ():
            assert "--new-topic" in server.refusal("ingest", *arguments(counter, again, *flags))
        assert events(server, counter) == 10
        assert counted(server, *to_end(counter, again, "--new-topic")) == 30
        for flags in (), ("--new-topic",):
            assert counted(server, *to_end(counter, again, *flags)) == 0
    assert events(server, counter) == 40


def test_a_partition_that_ends_before_what_was_counted_is_a_new_topic(server, create, topic):
    counter = create("--key-type", "int")
    send_as_the_example_did(server, counter, topic, range(60))
    topic.produce(users(100, 110))
    assert "--new-topic" in server.refusal(*to_end(counter, topic))
    assert counted(server, *to_end(counter, topic, "--new-topic")) == 10
    assert events(server, counter) == 70
