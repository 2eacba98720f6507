"""Connections that are kept, slow, out of step or left open."""

import contextlib
import http.client
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Server, allowing, wait_for
from http_api import Http, target
from http_fixtures import Counter, head, reply_on, sending, served, web

__all__ = ["served", "web"]

ROW = b'{"user":"ann"}\n'
SLOW_SECONDS = 8  # By which the server has given up on a request that hardly moves.


def test_one_connection_serves_many_requests(web):
    counter = Counter(web)
    post = head(f"POST {counter.path}/events?key=user", f"Content-Length: {len(ROW)}") + ROW
    with sending(web, b"") as connection:
        for events in range(1, 21):
            connection.sendall(post)
            assert reply_on(connection).json()["counted"] == 1
            connection.sendall(head(f"GET {counter.path}/count"))
            assert reply_on(connection).rows()[0]["events"] == events


def test_idle_connections_do_not_hold_up_another(web):
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(sending(web, b""))
        start = time.monotonic()
        assert web.get("/v1/counters").status == 200
        assert time.monotonic() - start < allowing(0.5)


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("POST", []),
        ("GET", []),
        ("POST", ["Content-Type: multipart/form-data; boundary=x"]),
        ("POST", ["Cookie: " + "x" * 9000]),
        ("POST", [f"X-{n}: x" for n in range(101)]),
        ("QUERY", []),
    ],
    ids=["post", "get", "form", "long header", "many headers", "unknown method"],
)
def test_a_refused_body_is_never_read_as_a_request(web, method, headers):
    """That request would lack the Origin of the page that sent it."""
    counter = Counter(web)
    inner = head(f"POST {counter.path}/events?key=user", f"Content-Length: {len(ROW)}") + ROW
    outer = head(f"{method} /", *headers, "Origin: null", f"Content-Length: {len(inner)}")
    with sending(web, b"") as connection, contextlib.suppress(ConnectionError):
        # A line at a time, since the server may drop what it has read ahead.
        for line in [*outer.splitlines(keepends=True), inner]:
            connection.sendall(line)
            time.sleep(0.002)
        time.sleep(0.1)
    assert counter.tally() == (0, 0)


def drip(connection, piece, seconds):
    """Sends a piece now and then until the server closes. Gives its reply, or None if it stays."""
    reply, end = b"", time.monotonic() + seconds
    with connection, contextlib.suppress(ConnectionError):
        while time.monotonic() < end:
            if not select.select([connection], [], [], 0.2)[0]:
                connection.sendall(piece)
            elif more := connection.recv(65536):
                reply += more
            else:
                return reply
        return None
    return reply


def test_requests_that_drip_or_stall_are_ended(web):
    counter = Counter(web)
    post, length = f"POST {counter.path}/events?key=user", "Content-Length: 100000"
    cases = {
        "stalled body": (head(post, length) + ROW, b""),
        "dripping body": (head(post, length), ROW),
        "dripping chunk size": (head(post, "Transfer-Encoding: chunked") + b"f;", b"x"),
        "dripping refused body": (head("POST /nowhere", length), ROW),
        "dripping header": (head(post)[:-2] + b"Note: ", b"x"),
    }
    with ThreadPoolExecutor(len(cases)) as pool:
        ending = {
            name: pool.submit(drip, sending(web, start), piece, SLOW_SECONDS)
            for name, (start, piece) in cases.items()
        }
        assert counter.tally() == (0, 0)
    replies = {name: future.result() for name, future in ending.items()}
    assert [name for name, reply in replies.items() if reply is None] == []
    assert [replies[name][:12] for name in list(cases)[:2]] == [b"HTTP/1.1 408"] * 2
    assert counter.tally() == (0, 0)


@pytest.fixture
def own(tmp_path):
    with Server(tmp_path, durable=True, metrics=True, http=True) as server:
        yield server


def long_answer(web):
    """The request for 100 MB, far more than a connection holds."""
    counter = Counter(web, by="site", window="1h")
    counter.send("user,site,at\n" + "".join(f"a,{n},2024-01-01\n" for n in range(100)), time="at")
    url = target(f"{counter.path}/count", by="site", every="1h", to="2025-01-01")
    return head(f"GET {url}")


def test_an_answer_begins_before_its_query_ends_and_stops_with_its_reader(own):
    def ended():
        series = own.metrics().items()
        return sum(n for name, n in series if '"Count"' in name and "_seconds_count{" in name)

    web = Http(own)
    with sending(web, long_answer(web)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        time.sleep(0.3)
        assert ended() == 0
    wait_for(ended, allowing(1))


def test_the_server_stops_promptly_with_connections_open(own):
    web = Http(own)
    counter = Counter(web)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        _silent, idle, unread = (
            stack.enter_context(sending(web, start))
            for start in (b"", head("GET /v1/counters"), long_answer(web))
        )
        assert reply_on(idle).status == 200
        assert unread.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        post = head(f"POST {counter.path}/events?key=user", "Content-Length: 16000000")
        for start, piece in ((post, ROW * 2000), (post[:-2] + b"Note: ", b"x")):
            pool.submit(drip, sending(web, start), piece, allowing(2))
        time.sleep(0.3)
        own.process.terminate()
        assert own.process.wait(allowing(2)) == 0
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            reply_on(unread)
    own.restart()
    assert counter.tally() == (0, 0)
