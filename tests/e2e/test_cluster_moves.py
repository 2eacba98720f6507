"""A backup takes a cluster's counters to a single server, and --adopt brings them to a cluster."""

import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import format_1
import visits
from api import groups, stub_of
from cluster_data import create, events
from harness import Server, wait_for


def assert_adopts(cluster, *arguments):
    done = cluster.adopt(*arguments)
    assert done.returncode == 0, done.stdout
    return done.stdout


def refusal(cluster, *arguments):
    done = cluster.adopt(*arguments)
    assert done.returncode == 1, done.stdout
    return done.stdout


def contents(*stores):
    return {file: file.read_bytes() for store in stores for file in store.iterdir()}


def test_to_a_single_server_and_back(cluster, new_cluster, tmp_path):
    """Some cells are in the store, some in the catalog, and some deleted but still there."""
    large = visits.write_events(tmp_path / "large.csv", 1, 60_000, pages=200)
    small = visits.write_events(tmp_path / "small.csv", 2, 500)
    resend = ("ingest", "c", small, *visits.COLUMNS, "--id", "small")
    cluster.run("create", "c", *visits.SCHEMA, "--retain", "36500d")
    cluster.run("ingest", "c", large, *visits.COLUMNS)
    cluster.run("compact", "c")
    cluster.run("delete", "c", "--where", "page=7")
    cluster.run(*resend)
    expected = visits.answers(cluster, "c")

    def assert_is_the_same(server):
        assert visits.answers(server, "c") == expected
        assert server.json("describe", "c")[0]["retain"] == "36500d"
        assert server.json(*resend)[0]["already_counted"] == 500

    single = Server(tmp_path / "single", durable=True)
    cluster.run("backup", single.data_dir)
    shutil.copytree(single.data_dir, tmp_path / "backup")
    with single:
        assert_is_the_same(single)
        assert single.json("status")[0]["cluster"] is False
    for source in single.data_dir, tmp_path / "backup":
        target = new_cluster(size=2)
        assert_adopts(target, source)
        shutil.rmtree(source)
        with target:
            assert_is_the_same(target)


def test_a_backup_is_one_instant(cluster, tmp_path):
    """Each batch for `second` follows one for `first`, through another server."""
    names, sent, done = ("first", "second"), [], threading.Event()
    for name in names:
        create(cluster, name)

    def produce():
        stubs = itertools.cycle([stub_of(server) for server in cluster.servers])
        while not done.is_set():
            for name in names:
                next(stubs).IngestBatch(groups(name, [len(sent)]))
            sent.append(1)

    restored = Server(tmp_path / "restored", durable=True)
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        try:
            acknowledged = wait_for(lambda: len(sent) > 30 and len(sent))
            cluster.run("backup", restored.data_dir)
        finally:
            done.set()
    producing.result()
    with restored:
        first, second = (events(restored, name) for name in names)
    assert acknowledged <= second <= first <= second + 1


@pytest.mark.parametrize("stores", [("set/a", "set/b", "set/c"), ("single",)], ids=" ".join)
def test_stores_of_the_first_release_join_a_running_cluster(cluster, tmp_path, stores):
    create(cluster)
    stub_of(cluster).IngestBatch(groups("c", range(5)))
    sources = [format_1.copy(store, tmp_path / store) for store in stores]
    before = contents(*sources)
    assert_adopts(cluster, *sources)
    assert "nothing to do" in assert_adopts(cluster, *sources)
    assert contents(*sources) == before
    for source in sources:
        shutil.rmtree(source)
    assert format_1.answers(cluster) == format_1.recorded()
    assert format_1.producers(cluster) == format_1.PRODUCERS
    cluster.run("compact", "visits")
    assert format_1.answers(cluster.restart()) == format_1.recorded()
    assert events(cluster) == 5


def test_a_refused_adoption_adds_nothing(cluster, tmp_path):
    sources = [format_1.copy(store, tmp_path / store) for store in ("set/a", "set/b")]
    assert "--allow-missing" in refusal(cluster, *sources)
    create(cluster, "visits")
    assert 'already has a counter "visits"' in refusal(cluster, *sources, "--allow-missing")
    assert [counter["name"] for counter in cluster.json("list")] == ["visits"]
    cluster.run("drop", "visits")
    assert_adopts(cluster, *sources, "--allow-missing")
    assert format_1.answers(cluster) == format_1.recorded("set/answers-without-c.txt")
