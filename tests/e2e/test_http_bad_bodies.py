"""Bodies that are oversized, deeply nested or cut short get a quick refusal and change nothing."""

import bz2
import contextlib
import gzip
import socket
import time

import pyarrow as pa
import pytest

from harness import allowing
from http_fixtures import Counter, head, reply_on, sending, served, web

__all__ = ["served", "web"]

MIB = 2**20
ROW = b'{"user":"ann"}\n'
ITEM = b'{"user":"ann"},'
DEEP = b'{"user":"ann","x":' + b"[" * 10**6 + b"]" * 10**6 + b"}"


@pytest.fixture
def counter(web):
    """Afterwards it must be empty, and take a good body."""
    made = Counter(web)
    yield made
    assert made.tally() == (0, 0)
    assert made.send(ROW).json()["counted"] == 1


@contextlib.contextmanager
def quickly():
    start = time.monotonic()
    yield
    assert time.monotonic() - start < allowing(0.5)


def padded(size):
    return ROW + b'{"user":"bo","x":"'.ljust(size - len(ROW) - 3, b"x") + b'"}\n'


def zstd(text):
    return pa.compress(text, "zstd", asbytes=True)


def snappy(text):
    return pa.compress(text, "snappy", asbytes=True)


BAD = {
    "oversized": (lambda: padded(16 * MIB + 1), 413, "16"),
    "too many rows": (lambda: b"user\n" + b"a\n" * (MIB + 1), 413, "rows"),
    "too many items": (lambda: b"[" + ITEM * MIB + ROW + b"]", 413, "rows"),
    "a gigabyte in gzip": (lambda: gzip.compress(ROW * 70_000) * 1000, 413, "inflated"),
    "a gigabyte in zstd": (lambda: zstd(ROW * 70_000) * 1000, 413, "inflated"),
    "a gigabyte in bzip2": (lambda: bz2.compress(b"a" * MIB) * 1000, 413, "inflated"),
    "compressed twice": (lambda: zstd(gzip.compress(ROW * 70_000) * 1000), 400, "twice"),
    "deep line": (lambda: ROW + DEEP, 400, "deep"),
    "deep item": (lambda: b"[" + ITEM + DEEP + b"]", 400, "deep"),
    "deep objects": (lambda: ROW + b'{"user":' * 10**6, 400, "deep"),
    "only brackets": (lambda: b"[" * (8 * MIB), 400, "array"),
    "cut line": (lambda: ROW + ROW[:-3], 400, "line 2"),
    "cut array": (lambda: b"[" + ITEM + ROW, 400, "array"),
    "cut after an inner array": (lambda: b"[" + ITEM + b'{"user":"bo","x":[1]', 400, "array"),
    "two arrays": (lambda: (b"[" + ROW + b"]") * 2, 400, "array"),
    "cut quotes": (lambda: b'user\nann\n"bo', 400, "line 3"),
    "cut gzip": (lambda: gzip.compress(ROW * 1000)[:-4], 400, "body"),
    "cut zstd": (lambda: zstd(ROW * 100_000)[:-2], 400, "body"),
    "damaged gzip": (lambda: gzip.compress(ROW)[:-8] + bytes(8), 400, "body"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_body(counter, case):
    make, status, said = BAD[case]
    body = make()
    with quickly():
        assert said in counter.send(body).refusal(status)


@pytest.mark.parametrize("case", ["cut array", "cut gzip", "deep line", "a gigabyte in zstd"])
def test_skipping_bad_rows_does_not_excuse_it(counter, case):
    make, status, _ = BAD[case]
    counter.send(make(), skip_bad_rows="").refusal(status)


def test_bad_snappy(counter):
    headers = {"Content-Encoding": "snappy"}
    claims_4_gib = b"\xff\xff\xff\xff\x0f"
    with quickly():
        counter.send(claims_4_gib, headers).refusal(413)
        counter.send(snappy(ROW * 1000)[:-2], headers).refusal(400)


def test_the_largest_and_deepest_bodies_are_taken(web):
    counter = Counter(web)
    assert counter.send(padded(16 * MIB)).json()["counted"] == 2
    assert counter.send(zstd(padded(16 * MIB))).json()["counted"] == 2
    nested = b'{"user":"ann","text":"\\"%s","x":%s}' % (b"[" * 999, b"[" * 255 + b"]" * 255)
    assert counter.send(nested).json()["counted"] == 1


def test_labels_that_multiply_a_small_body(web):
    counter = Counter(web, by="a")
    with quickly():
        reply = counter.send(b"user\n" + b"a\n" * MIB, set="a=" + "x" * 4000)
    assert counter.tally() == {200: (1, MIB), 413: (0, 0)}[reply.status]


def posting(counter, header):
    return head(f"POST {counter.path}/events?key=user", header)


def test_a_length_over_the_limit_is_refused_before_the_body(web, counter):
    with quickly(), sending(web, posting(counter, f"Content-Length: {10**12}")) as connection:
        reply_on(connection).refusal(413)


def test_chunks_past_the_limit(web, counter):
    chunks = b"%x\r\n%s\r\n" % (MIB, padded(MIB)) * 17 + b"0\r\n\r\n"
    start = posting(counter, "Transfer-Encoding: chunked")
    with quickly(), sending(web, start + chunks) as connection:
        reply_on(connection).refusal(413)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Length: 1000", ROW * 2),
        ("Transfer-Encoding: chunked", b"f\r\n" + ROW + b"\r\n"),
        ("Transfer-Encoding: chunked", b"f\r\n" + ROW),
        ("Transfer-Encoding: chunked", b"ff\r\n" + ROW),
        ("Transfer-Encoding: chunked", b"f\r\n" + ROW + ROW + b"\r\n0\r\n\r\n"),
    ],
    ids=["length", "between chunks", "at a chunk's end", "in a chunk", "a chunk that runs on"],
)
def test_a_sender_that_stops_after_a_whole_row(web, counter, header, body):
    with quickly(), sending(web, posting(counter, header) + body) as connection:
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as replies:
            assert not replies.read().startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "header", ["Transfer-Encoding: gzip, chunked", "Content-Length: some", "Note: no length"]
)
def test_a_body_whose_end_cannot_be_told(web, counter, header):
    with quickly(), sending(web, posting(counter, header) + ROW) as connection:
        assert reply_on(connection).status in (400, 411, 415)


@pytest.mark.single_server("the bodies must meet on one server")
def test_bodies_that_wait_take_bounded_memory(web):
    counter = Counter(web)
    body = padded(16 * MIB)
    start = posting(counter, f"Content-Length: {len(body)}") + body[:-1]
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(sending(web, start)) for _ in range(6)]
        for connection in waiting:
            connection.sendall(b"\n")
        statuses = [reply_on(connection).status for connection in waiting]
    assert set(statuses) == {200, 503}
    assert counter.send(body).json()["counted"] == 2
    assert counter.tally() == (2, 2 * statuses.count(200) + 2)
