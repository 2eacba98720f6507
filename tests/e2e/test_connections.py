"""Starting and stopping, and clients that are silent, slow or gone."""

import contextlib
import itertools
import queue
import signal
import socket
import subprocess

import pytest

from api import NARROW, Code, groups, outcome, stub_of, tally
from harness import Server, environment, free_port, program, wait_for
from headcount.v1 import headcount_pb2 as pb


@pytest.fixture
def loaded(lone):
    lone.run("create", "c", "--key-type", "int", "--by", "g:int", "--window", "1m")
    stub_of(lone).IngestBatch(groups("c", range(1000)))
    return lone


def long_count(**fields):
    """A thousand groups in each of 120 steps."""
    selection = {"last_seconds": 7200}
    return pb.CountRequest(counters=["c"], by=["g"], every="1m", selection=selection, **fields)


def counts_ended(server, *codes):
    metrics = server.metrics()
    series = 'headcount_rpc_duration_seconds_count{{code="{}",method="Count"}}'
    return sum(metrics.get(series.format(code), 0) for code in codes)


@pytest.mark.parametrize("flag", ["--listen", "--metrics-listen"])
def test_a_second_server_on_the_same_port(lone, flag):
    taken = lone.address if flag == "--listen" else lone.metrics_address
    flags = {"--listen": f"127.0.0.1:{free_port()}", "--metrics-listen": "off", flag: taken}
    second = subprocess.run(
        [program("headcountd"), "--in-memory", *itertools.chain(*flags.items())],
        env=environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert second.returncode == 1
    assert taken in second.stderr
    assert lone.is_serving()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_with_an_idle_stream_and_an_unread_reply(loaded, how):
    batches = queue.SimpleQueue()
    stream = stub_of(loaded).Ingest(iter(batches.get, None))
    batches.put(groups("c", [5000]))
    assert next(stream).counted == 1
    unread = stub_of(loaded, NARROW).Count(long_count())
    next(unread)
    with socket.create_connection(("127.0.0.1", loaded.port)):
        assert loaded.stop(how) == 0
    assert stream.code() in (Code.UNAVAILABLE, Code.CANCELLED)
    batches.put(None)
    assert tally(loaded.start(), "c") == (1001, 1001)


def test_a_client_that_never_reads_its_acks_is_held_back_alone(loaded):
    """Each of its batches is refused with a long message, so that the acks soon pile up."""
    bad = pb.Batch(counter="x" * 100)
    stream = stub_of(loaded, NARROW).Ingest(itertools.repeat(bad))
    seen = []

    def has_stalled():
        assert stub_of(loaded).IngestBatch(groups("c", [1])).counted == 1
        seen.append(loaded.metrics().get('headcount_refused_batches_total{reason="not_found"}'))
        return len(seen) >= 10 and seen[-10] == seen[-1] and seen[-1]

    assert wait_for(has_stalled) >= 1024
    assert tally(loaded, "c") == (1000, 1000 + len(seen))
    stream.cancel()
    wait_for(lambda: loaded.metrics()["headcount_streams"] == 0)


def test_unread_replies_hold_up_no_other_call(loaded):
    unread = [stub_of(loaded, NARROW).Count(long_count()) for _ in range(4)]
    for reply in unread:
        next(reply)
    assert stub_of(loaded).IngestBatch(groups("c", [5000]), timeout=20).counted == 1
    assert loaded.json("delete", "c", "--where", "g=1")[0]["cells_removed"] == 1
    assert tally(loaded, "c") == (1000, 1000)
    assert counts_ended(loaded, "CANCELLED") == 0
    for reply in unread:
        reply.cancel()
    wait_for(lambda: counts_ended(loaded, "CANCELLED") == 4)


def test_a_deadline_stops_a_query(loaded):
    request = long_count(cumulative=True, at_least=2)
    request.selection.last_seconds = 700 * 86_400
    assert outcome(stub_of(loaded).Count, request, timeout=0.3)[0] == Code.DEADLINE_EXCEEDED
    wait_for(lambda: counts_ended(loaded, "DEADLINE_EXCEEDED", "CANCELLED") == 1)


def test_bytes_that_are_not_grpc_and_silent_connections(loaded):
    metrics_port = int(loaded.metrics_address.split(":")[1])
    with contextlib.ExitStack() as stack:
        for port in (loaded.port, metrics_port):
            for data in [b"", b"GET /metr", bytes(range(256))]:
                stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)
        assert tally(loaded, "c") == (1000, 1000)
        assert loaded.http("/healthz")[0] == 200


def test_a_server_that_is_away_is_named(tmp_path):
    away = Server(tmp_path)
    assert away.address in away.refusal("count", "c")
