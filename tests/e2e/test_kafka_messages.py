"""How Kafka's messages become rows, and which flags and settings a run takes."""

import base64
import json
import time

import pytest

from kafka_fixtures import events, kafka, outcomes, to_end, topic, users
from mock_kafka import MockKafka

__all__ = ["kafka", "topic"]

MARCH_4 = 1_709_547_300_000  # 2024-03-04 10:15 UTC
DAY = 86_400_000


def test_messages_give_the_answers_of_the_same_lines_in_a_file(server, create, topic, tmp_path):
    messages = [
        {
            "anonymous" if n % 7 == 0 else "user": f"u{n % 400}",
            "geo": {"country": ["NO", "SE", None][n % 3]},
            "items": [{"price": n * 1.1}],
            "type": "page" if n % 10 else "identify",
            "at": f"2024-03-0{n % 9 + 1} 00:30:00",
        }
        for n in range(3000)
    ]
    for partition in range(3):
        topic.produce(messages[partition * 1000 :][:1000], partition)
    file = tmp_path / "same.jsonl"
    file.write_text("".join(json.dumps(message) + "\n" for message in messages))
    flags = (
        *("--key-else", "anonymous", "--label", "country=geo.country", "--set", "source=app"),
        *("--value", "items[0].price", "--round", "--only", "type=page"),
        *("--time", "at", "--tz", "Europe/Oslo"),
    )
    schema = ("--by", "country,source", "--window", "1d", "--value-decimals", 2)
    ours, theirs = create(*schema), create(*schema)
    server.run("ingest", theirs, file, "--key", "user", *flags)

    report = server.run(*to_end(ours, topic, *flags)).stdout
    assert outcomes(report) == {"counted": 2700, "filtered": 300}
    question = ("--by", "country,source", "--every", "1d")
    assert server.json("count", ours, *question) == server.json("count", theirs, *question)


@pytest.mark.parametrize(
    ("flags", "days"),
    [((), {"2024-03-04": 3}), (("--time", "at"), {"2024-03-04": 2, "2024-03-06": 1})],
    ids=["no field", "a field"],
)
def test_the_time_is_the_messages_unless_it_has_the_named_field(server, create, topic, flags, days):
    messages = [{"user": 1, "at": "2024-03-06T12:00:00Z"}, {"user": 2}, {"user": 3, "at": None}]
    topic.produce(messages, time_ms=MARCH_4)
    counter = create("--window", "1d")
    server.run(*to_end(counter, topic, *flags))
    rows = server.json("count", counter, "--every", "1d")
    assert {row["start"][:10]: row["events"] for row in rows if row["events"]} == days


def test_expired_and_future_messages_are_reported(server, create, topic):
    topic.produce(users(0, 2), time_ms=MARCH_4)
    topic.produce(users(0, 3), time_ms=int(time.time()) * 1000 + 3 * DAY)
    topic.produce(users(0, 4))
    done = server.run(*to_end(create("--window", "1d", "--retain", "7d"), topic), check=False)
    assert outcomes(done.stdout) == {"counted": 4, "skipped_expired": 2, "skipped_future": 3}
    assert done.returncode == 1


def test_tombstones_are_no_events(server, create, topic):
    topic.produce([None, {"user": 1}, None, {"user": 2}, None])
    topic.produce([None], partition=1)
    counter = create()
    assert outcomes(server.run(*to_end(counter, topic)).stdout) == {"counted": 2}
    assert topic.committed(counter)[:2] == [5, 1]


def test_a_message_may_span_lines(server, create, topic):
    topic.produce([b'{\r\n  "user": 1\n}\n', b' {"user": 2} '])
    assert outcomes(server.run(*to_end(create(), topic)).stdout) == {"counted": 2}


def test_a_message_that_is_cut_short_takes_nothing_from_the_last(server, create, topic):
    topic.produce([b'{"user":1,"a":[{"b":1},5]}', b'{"user":1,"a":[{"b":1}'])
    done = server.run(*to_end(create("--by", "n"), topic, "--label", "n=a[1]"), check=False)
    assert outcomes(done.stdout) == {"counted": 1, "skipped_bad": 1}


def test_bad_messages_are_reported_kept_and_passed(server, create, topic, tmp_path):
    bad = [
        b"not JSON",
        b'{"user": 1',
        b"[1]",
        b"",
        b'{"user": "one"}',
        b'{"user": 1}\n{"user": 2}',
        b'{"user": 1} trailing',
        b"\x00\x00\x00\x00\x07\xff\xfe",
    ]
    topic.produce([each for message in bad for each in ({"user": 7}, message)], partition=2)
    counter, file = create("--key-type", "int"), tmp_path / "bad.jsonl"
    file.write_text("earlier\n")
    command = to_end(counter, topic, "--bad-rows", file)

    done = server.run(*command, check=False)
    assert outcomes(done.stdout) == {"counted": len(bad), "skipped_bad": len(bad)}
    assert done.returncode == 1
    assert "offset 9" in done.stderr
    earlier, *lines = file.read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    assert earlier == "earlier"
    assert all(row.pop("error") for row in rows)
    contents = [{"message": message.decode()} for message in bad[:-1]]
    contents.append({"message_base64": base64.b64encode(bad[-1]).decode()})
    assert rows == [
        {"topic": topic.name, "partition": 2, "offset": 2 * n + 1, **content}
        for n, content in enumerate(contents)
    ]
    assert outcomes(server.run(*command).stdout) == {}


def test_a_flood_of_bad_messages_fills_the_file_and_not_the_log(server, create, topic, tmp_path):
    topic.produce([{"user": 1}, *[b"junk"] * 5000])
    done = server.run(*to_end(create(), topic, "--bad-rows", tmp_path / "bad"), check=False)
    assert outcomes(done.stdout) == {"counted": 1, "skipped_bad": 5000}
    assert 20 <= len(done.stderr.splitlines()) <= 25
    assert len((tmp_path / "bad").read_text().splitlines()) == 5000


def test_a_bad_message_that_cannot_be_kept_is_not_passed(server, create, topic, tmp_path):
    topic.produce([{"user": 1}, b"junk", {"user": 2}])
    counter, file = create(), tmp_path / "bad.jsonl"
    assert "No space left" in server.refusal(*to_end(counter, topic, "--bad-rows", "/dev/full"))
    server.run(*to_end(counter, topic, "--bad-rows", file), check=False)
    assert json.loads(file.read_text())["offset"] == 1
    assert events(server, counter) == 2


def test_a_key_that_no_message_has_stops_the_run_and_costs_nothing(server, create, topic):
    topic.produce([{"userId": n} for n in range(10)])
    counter = create()
    assert '"user"' in server.refusal(*to_end(counter, topic))
    assert events(server, counter) == 0
    mended = ("ingest", counter, topic.url, "--group", counter, "--key", "userId", "--until-end")
    assert outcomes(server.run(*mended).stdout) == {"counted": 10}


@pytest.mark.parametrize("flags", ["--value=path", "--value=amount --only=tpye=page"])
def test_flags_that_leave_no_message_cost_nothing(server, create, topic, flags):
    topic.produce(users(0, 10, type="page", path="/", amount=1))
    counter = create("--value-decimals", 0)
    mistaken = server.run(*to_end(counter, topic, *flags.split()), check=False)
    assert "flags are wrong" in mistaken.stderr
    done = server.run(*to_end(counter, topic, "--value", "amount"))
    assert outcomes(done.stdout) == {"counted": 10}


def test_another_field_that_no_message_has_gets_a_warning(server, create, topic):
    topic.produce([{"plan": "free"}, *users(0, 4)])
    done = server.run(*to_end(create("--by", "country,plan"), topic))
    assert outcomes(done.stdout) == {"counted": 5}
    (warning,) = done.stderr.splitlines()
    assert "country" in warning


def test_compressed_batches_are_read(server, create):
    with MockKafka({"compression.type": "zstd"}) as kafka:
        topic = kafka.topic("packed")
        topic.produce(users(0, 1000))
        assert outcomes(server.run(*to_end(create(), topic)).stdout) == {"counted": 1000}


@pytest.mark.parametrize(
    "flag",
    ["--id=a", "--skip-rows=1", "--format=jsonl", "--delimiter=;", "--quote=none", "--columns=a"],
)
def test_the_flags_of_files_are_refused(server, create, topic, flag):
    topic.produce(users(0, 1))
    counter = create()
    assert "are for files" in server.refusal(*to_end(counter, topic, flag))
    assert events(server, counter) == 0


@pytest.mark.parametrize("flag", ["--group=g", "--until-end", "--accept-gap", "--new-topic"])
def test_the_flags_of_kafka_are_refused_for_a_file(server, create, flag):
    command = ("ingest", create(), "-", "--key", "user", flag)
    assert flag.split("=")[0] in server.refusal(*command, stdin="user\n1\n")


def test_a_group_and_a_topic_are_needed(server, create, topic):
    command = ("ingest", create(), "--key", "user", "--until-end")
    assert "--group" in server.refusal(*command, topic.url)
    assert "TOPIC" in server.refusal(*command, f"kafka://{topic.kafka.address}", "--group", "g")


def test_a_topic_that_does_not_exist_is_named(server, create, topic):
    topic.kafka.fail_topic(topic.name, 3)  # UNKNOWN_TOPIC_OR_PARTITION
    assert topic.name in server.refusal(*to_end(create(), topic))


def test_settings_cannot_spoil_exactness(server, create, topic, tmp_path):
    config = tmp_path / "kafka.properties"
    config.write_text(
        "# A comment\n\ngroup.id=other\nauto.offset.reset=latest\nenable.auto.commit=true\n"
        "enable.partition.eof=false\nclient.id=a=b\n"
    )
    topic.produce(users(0, 5))
    counter = create()
    done = server.run(*to_end(counter, topic, "--kafka-config", config))
    assert outcomes(done.stdout) == {"counted": 5}
    assert (topic.committed(counter)[0], topic.committed("other")[0]) == (5, None)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sasl.pasword=hunter2", "line 2"),
        ("sasl.password hunter2", "line 2"),
        ("security.protocol=ssl\nssl.ca.location=/no/such.pem", "ssl.ca.location"),
    ],
    ids=["unknown", "no value", "no file"],
)
def test_a_bad_setting_is_named_and_no_secret_shown(server, create, topic, tmp_path, line, words):
    config = tmp_path / "kafka.properties"
    config.write_text(f"sasl.password=hunter2\n{line}\n")
    message = server.refusal(*to_end(create(), topic, "--kafka-config", config))
    assert words in message
    assert "hunter2" not in message
