"""Every row and every change counts once, whatever fails on the way."""

import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headcount
from headcount import IngestReport
from relay import Relay


def events(client, counter):
    return client.count(counter)[0].events


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_only_a_named_producer_is_remembered(client, create):
    counter = create(key_type="int")
    assert client.ingest(counter, range(100)) == IngestReport(counted=100)
    assert client.describe(counter).producers == 0
    assert client.ingest(counter, range(100), id="a") == IngestReport(counted=100)
    assert client.ingest(counter, range(100), id="a") == IngestReport(already_applied=100)
    assert client.ingest(counter, range(130), id="a") == IngestReport(30, already_applied=100)
    assert events(client, counter) == 230
    client.producer(counter, "a").close()
    assert client.describe(counter).producers == 0


def test_an_id_refuses_another_file(client, create, tmp_path):
    counter, path = create(), tmp_path / "users.parquet"
    pq.write_table(pa.table({"user": ["ann"]}), path)
    client.ingest(counter, path, key="user", id="day")
    assert client.ingest(counter, path, key="user", id="day").already_applied == 1
    pq.write_table(pa.table({"user": ["bob"]}), path)
    with pytest.raises(headcount.FailedPreconditionError):
        client.ingest(counter, path, key="user", id="day")


def test_a_partial_overlap_is_trimmed(client, create):
    counter = create(key_type="int", value_decimals=0)
    slow, other = client.producer(counter, "p"), client.producer(counter, "p")
    for first in 10, 50:
        other.position = first
        other.send({"n": range(first, first + 10)}, key="n", value="n")
    assert slow.send({"n": range(100)}, key="n", value="n") == IngestReport(80, already_applied=20)
    assert slow.applied == [range(100)]
    (row,) = client.count(counter)
    assert (row.distinct, row.events, row.sum) == (100, 100, sum(range(100)))


def test_offsets_with_gaps_as_positions(client, create):
    counter = create(key_type="int", value_decimals=0)
    offsets = np.arange(7, 900_000, 3)

    def send(producer, some):
        return producer.send({"n": some}, positions=some, key="n", value="n")

    first, stale = client.producer(counter, "p"), client.producer(counter, "p")
    send(first, offsets[:10])
    send(first, offsets[10:20])
    assert client.producer(counter, "p").first_unapplied == offsets[19] + 1
    assert send(stale, offsets[5:]) == IngestReport(len(offsets) - 20, already_applied=15)
    assert send(stale, offsets[-3:]) == IngestReport(already_applied=3)
    assert client.producer(counter, "p").applied == [range(offsets[-1] + 1)]
    assert client.count(counter)[0].sum == int(offsets.sum())


@pytest.mark.parametrize("positions", [[1], [1, 2, 3], [2, 1], [1, 1], [-1, 0], [0.5, 1.5]])
def test_refused_positions(client, create, positions):
    producer = client.producer(create(), "p")
    with pytest.raises(headcount.DataError, match="positions"):
        producer.send(["a", "b"], positions=positions)
    assert producer.applied == []


@pytest.mark.parametrize("bad", ["x" * 70_000, 0.5], ids=["by the server", "by the client"])
def test_resuming_after_a_refusal(client, create, bad, monkeypatch):
    monkeypatch.setattr("headcount._limits.KEY_BYTES", 1 << 20)
    counter = create()
    with pytest.raises(headcount.InvalidArgumentError) as raised:
        client.ingest(counter, iter([["a", "b"], [None, bad]]))
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.row == (3 if isinstance(bad, str) else None)
    assert error.report.counted == events(client, counter) == 2
    assert client.ingest(counter, ["a", "b", None, "c"], id=error.producer) == IngestReport(2, 2)


def test_a_failing_source_says_how_to_resume(client, create):
    def chunks():
        yield ["a", "b"]
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match=r"2 rows were counted.*id='day'"):
        client.ingest(create(), chunks(), id="day")


def test_skipped_rows_are_reported(client, create):
    counter = create(window="1h", retain="1d")
    times = [datetime.now(UTC) + timedelta(days=days) for days in (0, -7, -7, 7)]
    with pytest.warns(headcount.SkippedRowsWarning, match="2 rows older.* 1 more") as caught:
        report = client.ingest(counter, {"k": list("abcd"), "t": times}, key="k", time="t")
    assert report == IngestReport(counted=1, skipped_expired=2, skipped_future=1)
    assert caught[0].filename == __file__


def test_nothing_reaches_a_dropped_counters_namesake(client, create):
    old = create()
    producer = client.producer(old, "p")
    client.drop(old)
    client.create(old.name)
    with pytest.raises((headcount.NotFoundError, headcount.FailedPreconditionError)):
        producer.send(["a"])
    with pytest.raises(headcount.NotFoundError):
        client.drop(old)
    assert events(client, old.name) == 0


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_ingest_rides_out_a_restart(durable_server, how):
    size = 300_000
    with headcount.Client(durable_server.addresses) as client, ThreadPoolExecutor() as pool:

        def chunks():
            for index in range(12):
                if index == 6:
                    durable_server.stop(how)
                    pool.submit(durable_server.start)
                yield np.arange(index * size, (index + 1) * size)

        client.create("interrupted", key_type="int")
        client.create("undisturbed", key_type="int")
        report = client.ingest("interrupted", chunks())
        client.ingest("undisturbed", range(12 * size))
        assert report.counted + report.already_applied == 12 * size
        assert client.count("interrupted")[0] == client.count("undisturbed")[0]


def test_giving_up_leaves_a_way_to_resume(durable_server):
    def chunks():
        yield range(10)
        wait_for(lambda: events(client, "c") == 10)
        durable_server.kill()
        yield range(10, 20)

    with headcount.Client(durable_server.addresses, retry=0.2) as client:
        client.create("c", key_type="int")
        with pytest.raises(headcount.UnavailableError) as raised:
            client.ingest("c", chunks())
        with pytest.raises(headcount.UnavailableError):
            client.status()
    with headcount.Client(durable_server.start().addresses) as client:
        assert client.ingest("c", range(20), id=raised.value.producer) == IngestReport(10, 10)


def test_lost_replies(server, client, create):
    source, target = create(), create()
    with closing(Relay(server)) as relay, headcount.Client(relay.address) as far:

        def with_the_reply_lost(counter, call, *arguments):
            relay.lose_replies()
            with ThreadPoolExecutor() as pool:
                outcome = pool.submit(call, *arguments)
                wait_for(lambda: events(client, counter))
                relay.disconnect()
                return outcome.result()

        producer = far.producer(source, "p")
        assert with_the_reply_lost(source, producer.send, ["a", "b"]).already_applied == 2
        assert with_the_reply_lost(target, far.merge, source, target).cells_written == 1
    assert events(client, source) == events(client, target) == 2
