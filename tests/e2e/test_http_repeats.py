"""A body that is sent again counts once: by its Idempotency-Key, or by its hash if it has times."""

import gzip
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from api import Code, code_of, open_producer, send, stub_of
from harness import Server, run_server, wait_for
from headcount.v1 import headcount_pb2 as pb
from http_api import Http
from http_fixtures import Counter, served, web

__all__ = ["served", "web"]

BODY = "user,at,then\nann,2024-03-10,2024-04-10\nbo,2024-03-11,2024-04-11\n"
OTHER = BODY.replace("bo", "cy")
WAYS = {"key": {"headers": {"Idempotency-Key": "first"}}, "hash": {"time": "at"}}


@pytest.fixture
def counter(web):
    return Counter(web, window="1h")


def outcome(reply):
    report = reply.json()
    return report["counted"], report["already_counted"], report["repeat"]


def is_repeat(reply):
    assert outcome(reply) in [(2, 0, False), (0, 2, True)]
    return reply.json()["repeat"]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_repeat_is_reported_and_not_counted(web, counter, way):
    assert not is_repeat(counter.send(BODY, **way))
    assert is_repeat(counter.send(BODY, **way))
    assert is_repeat(counter.send(gzip.compress(BODY.encode()), **way))
    assert counter.tally() == (2, 2)
    assert not is_repeat(Counter(web, window="1h").send(BODY, **way))


def test_equal_bodies_without_times_are_different_events(counter):
    assert [is_repeat(counter.send(BODY)) for _ in range(2)] == [False, False]
    assert counter.tally() == (2, 4)


def test_keys_tell_equal_bodies_apart(counter):
    for key in ("a", "b", "k" * 256):
        assert not is_repeat(counter.send(BODY, {"Idempotency-Key": key}, time="at"))
    assert "256" in counter.send(BODY, {"Idempotency-Key": "k" * 257}).refusal(400)
    assert counter.tally() == (2, 6)


def test_the_hash_covers_the_body_and_its_mapping(counter):
    assert not is_repeat(counter.send(BODY, time="at"))
    assert not is_repeat(counter.send(OTHER, time="at"))
    for mapping in ({"time": "then"}, {"time": "at", "tz": "Asia/Tokyo"}):
        assert not is_repeat(counter.send(BODY, **mapping))
    assert counter.tally() == (3, 8)


def test_a_key_with_other_rows_is_refused(counter):
    counter.send(BODY, **WAYS["key"]).json()
    assert "other rows" in counter.send(OTHER, **WAYS["key"]).refusal(422)
    assert "other rows" in counter.send(BODY, time="at", **WAYS["key"]).refusal(422)
    assert counter.tally() == (2, 2)


def test_a_refused_body_does_not_use_up_its_key(counter):
    counter.send(BODY + "short\n", **WAYS["key"]).refusal(400)
    assert not is_repeat(counter.send(BODY, **WAYS["key"]))


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_counter_that_is_made_again_has_no_keys(served, web, counter, way):
    counter.send(BODY, **way).json()
    served.run("drop", counter.name)
    web.post(counter.path, window="1h").json()
    assert not is_repeat(counter.send(BODY, **way))


def test_a_retry_after_a_dimension_was_added(served, counter):
    counter.send(BODY, time="at").json()
    served.run("alter", counter.name, "--add-dimension", "plan")
    assert is_repeat(counter.send(BODY, time="at"))


@pytest.mark.parametrize("has_key", [True, False])
def test_copies_at_once_count_once(counter, has_key):
    """In a cluster, they go to different servers."""

    def post(number):
        body = BODY.replace("bo", f"u{number}")
        headers = {"Idempotency-Key": f"k{number}"} if has_key else {}
        return is_repeat(counter.send(body, headers, time="at"))

    with ThreadPoolExecutor(8) as pool:
        repeats = list(pool.map(post, [n // 8 for n in range(80)]))
    assert [repeats[n : n + 8].count(False) for n in range(0, 80, 8)] == [1] * 10
    assert counter.tally() == (11, 20)


def test_of_different_bodies_at_once_under_one_key_one_counts(counter):
    def post(number):
        return counter.send(f"user\nu{number}\n", {"Idempotency-Key": f"k{number // 8}"}).status

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(post, range(40))) == [200] * 5 + [422] * 35
    assert counter.tally() == (5, 5)


def test_grpc_has_the_same_keys(served, counter):
    def batch(key, *users, **more):
        keys = pb.Column(strings=users)
        return pb.Batch(counter=counter.name, keys=keys, idempotency_key=key, **more)

    stub = stub_of(served)
    # One at a time, since the batches of a stream may be applied in any order.
    first, again, other = (send(stub, batch(b"first", "ann", u))[0] for u in ("bo", "bo", "cy"))
    assert (first.counted, first.repeat, again.counted, again.repeat) == (2, False, 0, True)
    assert code_of(other) == Code.FAILED_PRECONDITION
    assert is_repeat(counter.send(BODY, **WAYS["key"]))

    handle = open_producer(stub, counter.name).handle
    both = batch(b"second", "di", producer=handle, positions=pb.Range(end=1))
    assert code_of(*send(stub, both)) == Code.INVALID_ARGUMENT
    assert counter.tally() == (2, 2)


def test_keys_outlive_kills_snapshots_and_backups(new_server, tmp_path):
    def check(server):
        counter.web = Http(server)
        assert all(is_repeat(counter.send(BODY, **way)) for way in WAYS.values())
        counter.send(OTHER, **WAYS["key"]).refusal(422)
        assert counter.tally() == (2, 4)

    with new_server(tmp_path, durable=True, metrics=True, http=True) as server:
        counter = Counter(Http(server), window="1h")
        assert not any(is_repeat(counter.send(BODY, **way)) for way in WAYS.values())
        check(server.restart())
        server.run("compact", counter.name)
        if isinstance(server, Server):
            wait_for(lambda: server.metrics()["headcount_snapshots_total"])
        check(server.restart())
        server.run("backup", tmp_path / "backup")

    adopting = Server(tmp_path / "adopting", durable=True, http=True)
    done = run_server("--adopt", tmp_path / "backup", "--data-dir", adopting.data_dir)
    assert done.returncode == 0, done.stdout
    with adopting:
        check(adopting)


@pytest.mark.parametrize("stops", [False, True])
def test_a_body_that_met_a_full_disk_counts_once(tmp_path, stops):
    with Server(tmp_path, durable=True, http=True) as server, ThreadPoolExecutor() as pool:
        counter = Counter(Http(server), window="1h")
        server.limit_file_size(1)
        held = pool.submit(counter.send, BODY, time="at")
        wait_for(lambda: not server.is_serving("headcount.v1.Headcount"))
        refused = counter.send(BODY, time="at")
        assert (refused.status, refused.headers["Retry-After"], held.done()) == (503, "1", False)
        if stops:
            server.restart(signal.SIGTERM)
        server.limit_file_size(None)
        assert held.result().status == (503 if stops else 200)
        wait_for(lambda: server.is_serving("headcount.v1.Headcount"))
        assert is_repeat(counter.send(BODY, time="at")) != stops
        server.restart()
        assert counter.tally() == (2, 2)


def test_a_retry_on_another_server_after_the_first_has_died(new_cluster):
    with new_cluster(size=2, http=True) as cluster:
        counter = Counter(Http(cluster.servers[0]), window="1h")
        assert not any(is_repeat(counter.send(BODY, **way)) for way in WAYS.values())
        cluster.servers[0].kill()
        counter.web = Http(cluster.servers[1])
        assert all(is_repeat(counter.send(BODY, **way)) for way in WAYS.values())
        assert counter.tally() == (2, 4)
