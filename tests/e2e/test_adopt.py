"""Stores of release 0.1.0 are migrated on opening, and those of a replica set are adopted."""

import shutil
import subprocess

import pytest

import format_1
from api import tally
from harness import Server, StartError, environment, program

SET = ("set/a", "set/b", "set/c")
PART_3 = (
    *("ingest", "visits", format_1.FIXTURES / "part-3.csv", "--id", "part-3"),
    *("--key", "user", "--time", "at", "--value", "amount"),
)


@pytest.fixture
def target(tmp_path):
    """Not started."""
    return Server(tmp_path / "target", durable=True)


@pytest.fixture
def copies(tmp_path):
    return lambda *stores: [format_1.copy(store, tmp_path / store) for store in stores]


def adopt(target, *words, status=0):
    """Returns the log."""
    flags = ("--data-dir", target.data_dir, "--memory-limit", target.memory_limit)
    done = subprocess.run(
        [program("headcountd"), *flags, "--adopt", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment(),
        timeout=60,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def contents(*stores):
    return {file: file.read_bytes() for store in stores for file in store.iterdir()}


def assert_is_whole(server):
    assert format_1.answers(server) == format_1.recorded()
    assert format_1.producers(server) == format_1.PRODUCERS
    [report] = server.json(*PART_3)
    assert (report["counted"], report["already_counted"]) == (0, 40)


def assert_is_empty(target):
    with target:
        assert target.json("list") == []
    assert not list(target.data_dir.glob("segments-*"))


def test_a_store_is_migrated_on_opening(target):
    format_1.copy("single", target.data_dir)
    with target:
        assert "format 2\n" in (target.data_dir / "STORE").read_text()
        assert_is_whole(target)
        for name in "visits", "daily":
            assert target.json("compact", name)[0]["segments"] > 0
        assert format_1.is_migrated(target.data_dir)
        assert_is_whole(target)
        assert_is_whole(target.restart())
        [visits] = target.json("describe", "visits")
        assert visits["disk_limit"] == visits["memory_limit"] == 64 << 20


def test_a_replica_alone_refuses_and_names_the_step(target):
    before = contents(format_1.copy("set/a", target.data_dir))
    with pytest.raises(StartError, match=r"3 replicas.*--adopt"):
        target.start()
    assert before.items() <= contents(target.data_dir).items()


@pytest.mark.parametrize("stores", [SET, SET[::-1], ("single",)], ids=" ".join)
def test_adopted_stores_answer_as_they_did(target, copies, stores):
    sources = copies(*stores)
    before = contents(*sources)
    adopt(target, *sources)
    assert contents(*sources) == before
    for source in sources:
        shutil.rmtree(source)
    with target:
        assert_is_whole(target)
        target.run("compact", "visits")
        assert_is_whole(target.restart())


def test_adopting_again_changes_nothing(target, copies):
    sources = copies(*SET)
    adopt(target, *sources)
    before = contents(target.data_dir)
    assert "nothing to do" in adopt(target, *sources)
    assert contents(target.data_dir) == before
    with target:
        assert_is_whole(target)
        target.run("drop", "daily")
        target.run("compact", "visits")
    assert "nothing to do" in adopt(target, *sources)
    with target:
        assert [counter["name"] for counter in target.json("list")] == ["visits"]
        assert tally(target, "visits") == (281, 473)


def test_a_set_that_had_forgotten_a_replica(target, copies):
    adopt(target, *copies("set/a-without-c", "set/b-without-c"))
    with target:
        assert format_1.answers(target) == format_1.recorded("set/answers-without-c.txt")


def test_a_missing_replica_must_be_given_up(target, copies):
    sources = copies("set/a", "set/b")
    assert "--allow-missing" in adopt(target, *sources, status=1)
    assert_is_empty(target)
    adopt(target, *sources, "--allow-missing")
    with target:
        assert format_1.answers(target) == format_1.recorded("set/answers-without-c.txt")


@pytest.mark.parametrize(
    ("stores", "reason"),
    [
        (("set/a", "set/b", "set/c-behind"), "c-behind at change"),
        (("set/a-without-c", "set/b-without-c", "set/c"), "had forgotten"),
        ((*SET, "set/c-behind"), "another copy"),
        (("single", "kinds"), "not replicas of one set"),
    ],
    ids=["behind", "forgotten", "a backup too", "strangers"],
)
@pytest.mark.parametrize("flags", [(), ("--allow-missing",)])
def test_stores_that_do_not_make_a_set_are_refused(target, copies, stores, reason, flags):
    sources = copies(*stores)
    before = contents(*sources)
    assert reason in adopt(target, *sources, *flags, status=1)
    assert contents(*sources) == before
    assert_is_empty(target)


def test_another_copy_of_an_adopted_store_is_refused(target, copies):
    adopt(target, *copies(*SET))
    assert "another copy" in adopt(target, *copies("set/c-behind"), "--allow-missing", status=1)
    with target:
        assert_is_whole(target)


def test_a_name_that_the_target_has_is_refused(target, copies):
    with target:
        target.run("create", "visits")
        target.run("ingest", "visits", "-", "--format", "lines", stdin="ann\n")
    sources = copies(*SET)
    assert 'already has a counter "visits"' in adopt(target, *sources, status=1)
    with target:
        assert [counter["name"] for counter in target.json("list")] == ["visits"]
        target.run("merge", "visits", "--into", "mine")
        target.run("drop", "visits")
    adopt(target, *sources)
    with target:
        assert_is_whole(target)
        assert tally(target, "mine") == (1, 1)


def test_a_store_in_use_is_refused(target, copies, tmp_path):
    running = Server(tmp_path / "running", durable=True)
    format_1.copy("single", running.data_dir)
    with running:
        assert "in use" in adopt(target, running.data_dir, status=1)
        assert "in use" in adopt(running, *copies("kinds"), status=1)
        assert_is_whole(running)
    assert_is_empty(target)
    adopt(target, running.data_dir)
    with target:
        assert_is_whole(target)
