"""A client that is given several servers, as a list or as one name."""

import logging
import signal
import socket
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import pytest

import headcount
from harness import Server, allowing, free_port, wait_for
from headcount import _addresses
from headcount.v1 import headcount_pb2 as pb
from name_server import name_for
from relay import Relay

HOSTS = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
BATCH_ROWS = 1 << 17


@pytest.fixture(params=["list", "name"])
def connect(request, monkeypatch):
    with ExitStack() as stack:

        def client_of(servers, **options):
            address = ",".join(server.address for server in servers)
            if request.param == "name":
                address = stack.enter_context(name_for(servers, monkeypatch))
            return stack.enter_context(headcount.Client(address, **options))

        yield client_of


@pytest.fixture
def strangers(tmp_path):
    """Servers that share nothing, so that the name of its one counter tells which answered."""
    port = free_port()
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(tmp_path / h, host=h, port=port)) for h in HOSTS]
        for server in servers:
            server.run("create", server.host)
        yield servers


@pytest.fixture
def three(new_cluster):
    cluster, port = new_cluster(size=0), free_port()
    for host in HOSTS:
        cluster.add_server(host=host, port=port)
    with cluster:
        cluster.run("create", "c", "--key-type", "int")
        yield cluster


def answering(client, calls=100):
    return {client.counters()[0].name for _ in range(calls)}


def is_served(client):
    with suppress(headcount.UnavailableError):
        return client.status()


def one_in_use(client, servers):
    wait_for(lambda: len(client._connection._servers.ready()) == len(servers))
    return servers[HOSTS.index(client.counters()[0].name)]


@contextmanager
def within(seconds):
    began = time.monotonic()
    yield
    assert time.monotonic() - began < allowing(seconds)


@pytest.mark.parametrize("server", ["127.0.0.1:1,", ",127.0.0.1:1", "127.0.0.1:1, ,127.0.0.1:2"])
def test_an_empty_item_is_refused(server):
    with pytest.raises(headcount.InvalidArgumentError, match="empty item"):
        headcount.Client(server)


@pytest.mark.parametrize(
    ("hosts", "servers"),
    [([], 1), (["127.0.0.1", "::1"], 1), (["127.0.0.1"] * 2, 1), ([*HOSTS, "::1"], 3)],
)
def test_the_servers_behind_a_name(monkeypatch, hosts, servers):
    found = [(socket.AF_INET6 if ":" in h else socket.AF_INET, 0, 0, "", (h, 0)) for h in hosts]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    assert _addresses.servers_behind("servers.invalid:7411") == servers


def test_a_closed_client_stays_closed(server):
    client = headcount.Client(server.addresses)
    client.close()
    with pytest.raises(ValueError, match="closed"):
        client.status()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_calls_leave_a_lost_server(strangers, connect, how):
    client = connect(strangers, retry=0)
    lost = one_in_use(client, strangers)
    lost.pause() if how == signal.SIGSTOP else lost.stop(how)
    with within(3):
        assert lost.host not in answering(client)
    time.sleep(1.1)  # It is no longer avoided, and a stopped one is being connected to.
    assert lost.host not in answering(client)
    lost.restart().run("create", lost.host)
    for server in set(strangers) - {lost}:
        server.kill()
    with within(3):
        wait_for(lambda: is_served(client))
    assert answering(client) == {lost.host}


def test_calls_to_a_list_keep_to_a_random_server(strangers):
    def used():
        with headcount.Client(",".join(server.address for server in strangers)) as client:
            one_in_use(client, strangers)
            [host] = answering(client, 10)
        return host

    seen = set()
    wait_for(lambda: seen.add(used()) or seen == set(HOSTS))


def test_calls_to_a_name_take_turns(strangers, monkeypatch):
    with name_for(strangers, monkeypatch) as name, headcount.Client(name) as client:
        wait_for(lambda: answering(client, 3) == set(HOSTS))


def test_a_new_client_waits_for_no_lost_server(strangers, connect):
    strangers[0].pause()
    strangers[1].kill()
    with within(2):
        for _ in range(10):
            assert answering(connect(strangers, retry=0), 5) == {HOSTS[2]}


def test_when_all_are_lost(strangers, connect):
    for server in strangers:
        server.pause()
    with within(3), pytest.raises(headcount.UnavailableError, match="no answer from"):
        connect(strangers, retry=0).status()
    for server in strangers:
        server.kill()
    with within(1), pytest.raises(headcount.UnavailableError, match="refused"):
        connect(strangers, retry=0).status()
    strangers[1].start(wait=False)
    assert connect(strangers).counters() == []


def test_a_batch_without_a_producer_goes_to_one_server_only(strangers, connect):
    client = connect(strangers)
    for server in strangers:
        server.run("create", "c")
    one_in_use(client, strangers).pause()

    def send_many():
        for _ in range(100):
            client.ingest_batch(pb.Batch(counter="c", keys={"strings": ["k"]}))

    with pytest.raises(headcount.UnavailableError):
        send_many()


def keys(first_batch, batches):
    return np.arange(first_batch * BATCH_ROWS, (first_batch + batches) * BATCH_ROWS)


def events_of(server):
    return server.metrics()["headcount_events_total"]


@pytest.mark.parametrize("late", [0, 2])
def test_batches_are_spread(three, connect, late):
    """Also over servers whose connections come up after the ingest has begun."""
    for server in three.servers[:late]:
        server.pause()
    batches = 0

    def chunks():
        nonlocal batches
        while batches < 600:
            yield keys(batches, 6)
            batches += 6
            for server in three.servers:
                server.resume()
            if all(map(events_of, three.servers)):
                return

    assert connect(three.servers).ingest("c", chunks()).counted == batches * BATCH_ROWS
    assert all(map(events_of, three.servers))
    assert three.json("count", "c")[0]["events"] == batches * BATCH_ROWS


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_batches_leave_a_lost_server(three, connect, how, caplog):
    caplog.set_level(logging.INFO, "headcount")
    client, lost = connect(three.servers, retry=0), three.servers[0]
    producer = client.producer("c", "p")
    sent = []

    def chunks():
        while not events_of(lost):
            sent.append(6)
            yield keys(sum(sent) - 6, 6)
        lost.pause() if how == signal.SIGSTOP else lost.kill()
        nonlocal lost_at
        lost_at = time.time()
        sent.append(30)  # More for the lost one than its socket holds.
        yield keys(sum(sent) - 30, 30)

    lost_at = None
    report = producer.send(chunks())
    assert all(move.created - lost_at < allowing(3) for move in caplog.records)
    assert caplog.records or how == signal.SIGKILL
    lost.restart()
    rows = sum(sent) * BATCH_ROWS
    assert report.counted + report.already_applied == client.count("c")[0].events == rows


def test_batches_leave_a_server_that_says_to_retry(three, connect, postgres):
    """It still answers, but has lost its way to the catalog."""
    cut_off = three.servers[0]
    with closing(Relay(postgres)) as relay:
        catalog = three.catalog.replace(postgres.address, relay.address)
        cut_off.cluster_flags = ("--catalog", catalog, "--storage", three.storage)
        cut_off.restart()
    wait_for(lambda: cut_off.json("status")[0]["problem"])
    client = connect(three.servers, retry=0)
    with within(3):
        for first in range(0, 12, 4):
            assert client.ingest("c", keys(first, 4)).counted == 4 * BATCH_ROWS
    assert {client.count("c")[0].events for _ in range(20)} == {12 * BATCH_ROWS}
