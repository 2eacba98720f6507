"""`Producer.add`: one event a call, sent in the background."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

import headcount
from harness import wait_for

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
FIRST = datetime(1, 1, 1, tzinfo=UTC)


def totals(client, counter, **options):
    return [(row.distinct, row.events) for row in client.count(counter, **options)]


def test_events_arrive_without_a_flush(client, create):
    counter = create(key_type="int")
    producer = client.producer(counter, "live")
    producer.add(1)
    producer.add(2)
    wait_for(lambda: totals(client, counter) == [(2, 2)])
    assert producer.flush().counted == 2
    assert producer.flush().counted == 0


def test_events_have_labels_times_and_values(client, create):
    counter = create(by=["key"], window="1h", value_decimals=2)
    producer = client.producer(counter, "live")
    labels = {"key": "NO"}
    producer.add("ann", labels, time=NOON, value=Decimal("1.25"))
    labels["key"] = "SE"
    producer.add("bo", labels)
    producer.add(None, labels, time=NOON)
    assert producer.flush().counted == 3
    assert totals(client, counter, by="key") == [(1, 1), (1, 2)]
    [row] = client.count(counter, end="2024-03-02T00:00Z")
    assert (row.events, row.sum) == (2, Decimal("1.25"))


@pytest.mark.parametrize(
    "event",
    [{}, {"labels": {"country": "NO", "cuontry": "NO"}}, {"labels": {"country": 1}, "value": 1}],
)
def test_an_event_of_the_wrong_shape_is_refused_at_once(client, create, event):
    producer = client.producer(create(by=["country"]), "live")
    with pytest.raises(headcount.DataError):
        producer.add("ann", **event)
    assert producer.flush().counted == 0


def test_a_bad_event_costs_only_itself(client, create):
    counter = create(key_type="int")
    producer = client.producer(counter, "live")
    for key in [*range(50), "fifty"]:
        producer.add(key)
    with pytest.raises(headcount.DataError, match="fifty"):
        producer.flush()
    assert totals(client, counter) == [(50, 50)]


@pytest.mark.parametrize(
    ("field", "last_good", "bad"),
    [
        ("key", "k" * 65_536, "k" * 65_537),
        ("path", "é" * 2048, "é" * 2048 + "/"),
        ("status", 1 - 2**63, -(2**63)),
        ("time", FIRST, FIRST.replace(tzinfo=timezone(timedelta(minutes=1)))),
        ("time", "2024-03-01T12:00Z", "noon\n\x1b[2J"),
    ],
    ids=["key", "label", "int label", "time", "control characters"],
)
def test_an_event_past_a_limit_costs_only_itself(client, create, caplog, field, last_good, bad):
    counter = create(by={"path": "string", "status": "int"}, window="1h")
    producer = client.producer(counter, "live")

    def add(**event):
        event = {"key": "k", "path": "/", "status": 200, "time": NOON} | event
        key, time = event.pop("key"), event.pop("time")
        producer.add(key, event, time=time)

    add(**{field: last_good})
    add(**{field: bad})
    with pytest.raises(headcount.DataError, match="left out"):
        producer.flush()
    add()
    assert producer.flush().counted == client.count(counter)[0].events == 2
    [message] = caplog.messages
    assert message.isprintable()
    assert len(message) < 1000


def test_a_rerun_counts_nothing_twice_and_send_keeps_the_order(client, create):
    counter = create(key_type="int")
    for counted in 70_000, 0:
        producer = client.producer(counter, "replayed")
        for key in range(70_000):
            producer.add(key % 1000)
        producer.send([1000])
        assert (producer.flush().counted, producer.position) == (counted, 70_001)
    assert totals(client, counter) == [(1001, 70_001)]


def test_events_outlast_an_outage(durable_server):
    with headcount.Client(durable_server.addresses, retry=0) as own:
        producer = own.producer(own.create("c", key_type="int"), "live")
        durable_server.kill()
        producer.add(1)
        with pytest.raises(headcount.UnavailableError):
            producer.flush()
        durable_server.start()

        def flushes():
            try:
                return producer.flush()
            except headcount.UnavailableError:
                return None

        wait_for(flushes)
        assert totals(own, "c") == [(1, 1)]


def is_sending():
    return any(thread.name == "headcount-add" for thread in threading.enumerate())


def test_a_failure_that_a_resend_has_mended_is_not_raised(durable_server, caplog):
    with headcount.Client(durable_server.addresses, retry=0) as own:
        producer = own.producer(own.create("c", key_type="int"), "live")
        durable_server.kill()
        producer.add(1)
        wait_for(lambda: "will be sent again" in caplog.text)
        durable_server.start()
        wait_for(lambda: not is_sending())
        assert totals(own, "c") == [(1, 1)]
        producer.add(2)
        assert producer.flush().counted == 2


def test_a_lasting_failure_is_raised_and_ends_with_the_client(server, create, caplog):
    own = headcount.Client(server.addresses)
    counter = create(key_type="int")
    producer = own.producer(counter, "live")
    own.drop(counter)
    producer.add(1)
    wait_for(lambda: "will be sent again" in caplog.text)
    with pytest.raises(headcount.NotFoundError):
        wait_for(lambda: producer.add(2))
    with pytest.raises(headcount.NotFoundError):
        own.close()
    wait_for(lambda: not is_sending())


@contextmanager
def program_that_failed_to_send(server):
    """Leaves `server` dead. The program ends when its input does."""
    program = f"""import sys, headcount
client = headcount.Client({server.addresses!r}, retry=2)  # gRPC takes a second to reconnect.
producer = client.producer(client.create("c", key_type="int"), "last")
print(flush=True)
input()
producer.add(7)
sys.stdin.read()"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as process:
        try:
            process.stdout.readline()
            server.kill()
            print(file=process.stdin, flush=True)
            assert any("will be sent again" in line for line in process.stderr)
            yield process
        finally:
            process.kill()


def test_a_program_that_ends_sends_the_events_that_had_failed(durable_server):
    with program_that_failed_to_send(durable_server) as process:
        durable_server.start()
        _, errors = process.communicate(timeout=60)
    assert "not counted" not in errors
    with headcount.Client(durable_server.addresses) as own:
        assert totals(own, "c") == [(1, 1)]


def test_an_outage_does_not_keep_a_program_from_ending(durable_server):
    with program_that_failed_to_send(durable_server) as process:
        _, errors = process.communicate(timeout=60)
    assert "Added events were not counted" in errors


@pytest.mark.parametrize("ending", ["", "client.close()"])
def test_a_program_that_ends_sends_its_events(server, client, create, ending):
    counter = create(key_type="int")
    program = f"""import headcount
client = headcount.Client({server.addresses!r})
client.producer({counter.name!r}, "last").add(7)
{ending}"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert totals(client, counter) == [(1, 1)]
