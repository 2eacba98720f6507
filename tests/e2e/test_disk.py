"""A full disk, damaged files, the directory's lock and backups."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import visits
from api import Code, code_of, groups, numbered, open_producer, outcome, send, stub_of, tally
from harness import Server, StartError, wait_for
from headcount.v1 import headcount_pb2 as pb

WRITES = "headcount.v1.Headcount"


def fill_disk_under(server, stub, batch):
    """Leaves room for a part of the batch's record. Returns the future of its ack."""
    server.limit_file_size(max(server.data_dir.glob("log-*")).stat().st_size + 100)
    held = stub.IngestBatch.future(batch, timeout=60)
    wait_for(lambda: not server.is_serving(WRITES))
    return held


@pytest.mark.single_server("it fills the local disk")
def test_a_disk_that_fills_and_has_room_again(durable):
    durable.run("create", "c", "--key-type", "int")
    stub = stub_of(durable)
    producer = open_producer(stub, "c")
    stub.IngestBatch(numbered(producer, 0, 1000))
    held = fill_disk_under(durable, stub, numbered(producer, 1000, 1500))

    assert durable.metrics()["headcount_disk_failing"] == 1
    assert "too large" in durable.json("status")[0]["problem"]
    assert durable.is_serving()
    assert durable.http("/readyz")[0] == 200
    assert tally(durable, "c")[0] >= 1000
    for ack in send(stub, numbered(producer, 1000, 1500), numbered(producer, 1500, 2000)):
        assert (code_of(ack), ack.retryable) == (Code.UNAVAILABLE, True)
    assert outcome(stub.DropCounter, pb.DropCounterRequest(name="c"))[0] == Code.UNAVAILABLE
    assert not held.done()

    durable.limit_file_size(None)
    assert held.result().counted == 500
    wait_for(lambda: durable.is_serving(WRITES))
    assert durable.metrics()["headcount_disk_failing"] == 0
    repeat, new = send(stub, numbered(producer, 1000, 1500), numbered(producer, 1500, 2000))
    assert (repeat.repeat, new.counted) == (True, 500)
    assert tally(durable, "c") == tally(durable.restart(), "c") == (2000, 2000)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.single_server("it fills the local disk")
def test_a_stop_while_the_disk_is_full(durable, how):
    durable.run("create", "c", "--key-type", "int")
    stub = stub_of(durable)
    producer = open_producer(stub, "c")
    stub.IngestBatch(numbered(producer, 0, 1000))
    held = fill_disk_under(durable, stub, numbered(producer, 1000, 1500))
    durable.restart(how)
    assert held.exception().code() == Code.UNAVAILABLE
    assert stub_of(durable).IngestBatch(numbered(producer, 1000, 1500)).counted == 500
    assert tally(durable, "c") == (1500, 1500)


@pytest.mark.single_server("it fills the local disk")
def test_a_delete_that_a_full_disk_held_back_until_a_kill(durable):
    durable.run("create", "c", "--key-type", "int", "--by", "g:int")
    stub = stub_of(durable)
    stub.IngestBatch(groups("c", range(10)))
    where = [pb.Filter(dimension="g", labels=[pb.Label(number=1)])]
    request = pb.DeleteRequest(request_id="once", counter="c", selection={"where": where})
    durable.limit_file_size(1)
    held = stub.Delete.future(request, timeout=60)
    wait_for(lambda: not durable.is_serving(WRITES))
    durable.restart()
    assert held.exception().code() == Code.UNAVAILABLE
    assert stub_of(durable).Delete(request).cells_removed == 1
    assert tally(durable.restart(), "c") == (9, 9)


@pytest.mark.single_server("it fills the local disk")
def test_the_command_rides_out_a_full_disk(durable, server, create, tmp_path):
    events = visits.write_events(tmp_path / "events.csv", 1, 100_000)
    name = create(*visits.SCHEMA)
    server.run("ingest", name, events, *visits.COLUMNS)
    durable.run("create", name, *visits.SCHEMA)
    durable.limit_file_size(50_000)
    with durable.spawn("ingest", name, events, *visits.COLUMNS) as ingest:
        wait_for(lambda: not durable.is_serving(WRITES))
        durable.limit_file_size(None)
        assert ingest.wait(60) == 0, ingest.stderr.read()
    assert visits.answers(durable.restart(), name) == visits.answers(server, name)


@pytest.mark.single_server("it fills the local disk")
def test_a_snapshot_that_does_not_fit_loses_nothing(durable):
    """Each day is a segment with an index, so these cells take more room there than in the log."""
    durable.run("create", "c", "--by", "g:int", "--window", "1d")
    rows = "u,g,t\n" + "".join(f"k,{day},{day * 86_400}\n" for day in range(1000))
    ingest = ("ingest", "c", "-", "--key", "u", "--time", "t", "--time-unit", "s")
    durable.run(*ingest, stdin=rows)
    durable.limit_file_size(max(durable.data_dir.glob("log-*")).stat().st_size + 2000)
    durable.run("delete", "c", "--where", "g=1")
    wait_for(lambda: "cannot flush" in durable.log)
    assert durable.metrics()['headcount_rewrite_failures_total{kind="flush"}'] >= 1
    assert not list(durable.data_dir.glob("*.new"))
    durable.run(*ingest, stdin="u,g,t\nk,-1,0\n")
    assert tally(durable, "c") == tally(durable.restart(), "c") == (1, 1000)
    assert durable.json("compact", "c")[0]["cells"] == 1000


@pytest.mark.single_server("it fills the local disk")
def test_a_compaction_that_does_not_fit_loses_nothing(durable):
    durable.run("create", "c", "--key-type", "int", "--by", "g:int")
    stub_of(durable).IngestBatch(groups("c", range(20_000)))
    durable.run("delete", "c", "--where", "g=0")
    wait_for(lambda: durable.metrics()["headcount_snapshots_total"])
    durable.restart().limit_file_size(20_000)
    durable.run("delete", "c", "--where", "g=1")
    assert "too large" in durable.refusal("compact", "c", "--retry", 0)
    assert "cannot compact c" in durable.log
    assert not list(durable.data_dir.glob("*.new"))
    stub_of(durable).IngestBatch(groups("c", [-1]))
    assert tally(durable, "c")[1] == tally(durable.restart(), "c")[1] == 19_999
    assert durable.json("compact", "c")[0]["cells"] == 19_999


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Has 100 keys in its snapshot and 200 in its log."""
    with Server(tmp_path_factory.mktemp("store"), durable=True, metrics=True) as server:
        server.run("create", "c", "--key-type", "int")
        stub = stub_of(server)
        producer = open_producer(stub, "c")
        stub.IngestBatch(numbered(producer, 0, 100))
        server.run("merge", "c", "--into", "passing")
        server.run("drop", "passing")
        wait_for(lambda: server.metrics()["headcount_snapshots_total"])
        for first in (100, 200):
            stub.IngestBatch(numbered(producer, first, first + 100))
    return server.data_dir


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


DAMAGE = {
    "first byte": lambda data: flipped(data, 0),
    "middle byte": lambda data: flipped(data, len(data) // 2),
    "last byte": lambda data: flipped(data, len(data) - 1),
    "one byte short": lambda data: data[:-1],
    "emptied": lambda data: b"",
    "missing": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("prefix", ["STORE", "HEAD", "snapshot", "log"])
def test_damage_stops_the_start_and_names_the_file(stopped, prefix, damage):
    [file] = stopped.data_dir.glob(f"{prefix}*")
    if DAMAGE[damage]:
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    else:
        file.unlink()
    before = {path: path.read_bytes() for path in stopped.data_dir.iterdir()}
    with pytest.raises(StartError, match=rf"(?s)status 1\).*cannot use the data .*: .*{prefix}"):
        stopped.start()
    assert {path: path.read_bytes() for path in stopped.data_dir.iterdir()} == before


def test_a_newer_format_stops_the_start(stopped):
    file = stopped.data_dir / "STORE"
    assert "format 2\n" in file.read_text()
    file.write_text(file.read_text().replace("format 2\n", "format 99\n"))
    with pytest.raises(StartError, match="format 99, which is newer"):
        stopped.start()


@pytest.mark.parametrize("tail", ["zeros", "half a header", "half a record"])
def test_a_torn_tail_is_dropped(stopped, tail):
    [log] = stopped.data_dir.glob("log-*")
    data = log.read_bytes()
    tails = {"zeros": bytes(4096), "half a header": data[:9], "half a record": data[:200]}
    log.write_bytes(data + tails[tail])
    assert tally(stopped.start(), "c") == (300, 300)
    stopped.run("ingest", "c", "-", "--format", "lines", stdin="300\n")
    assert tally(stopped.restart(), "c") == (301, 301)


@pytest.mark.single_server("it is about the data directory's lock")
def test_a_second_server_on_the_same_directory(durable):
    with pytest.raises(StartError, match=r"another (server|headcountd|process)"):
        Server(durable.data_dir.parent, durable=True).start()
    assert durable.json("create", "c")[0]["name"] == "c"


def test_a_backup_during_ingest_holds_what_was_acknowledged(durable, tmp_path):
    durable.run("create", "c", "--key-type", "int")
    stub = stub_of(durable)
    producer = open_producer(stub, "c")
    ends = []
    done = threading.Event()

    def produce():
        for first in itertools.takewhile(lambda _: not done.is_set(), itertools.count(0, 100)):
            stub.IngestBatch(numbered(producer, first, first + 100))
            ends.append(first + 100)

    restored = Server(tmp_path / "restored", durable=True)
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        try:
            wait_for(lambda: len(ends) > 30)
            acknowledged = ends[-1]
            durable.run("backup", restored.data_dir)
        finally:
            done.set()
    producing.result()

    with restored:
        stub = stub_of(restored)
        [applied] = open_producer(stub, "c").applied
        assert applied.first == 0
        assert tally(restored, "c")[1] == applied.end >= acknowledged
        send(stub, *(numbered(producer, end - 100, end) for end in ends))
        assert restored.json("count", "c") == durable.json("count", "c")


@pytest.mark.single_server("it needs --in-memory")
def test_a_backup_needs_a_store_and_a_new_directory(durable, server, tmp_path):
    assert "--in-memory" in server.refusal("backup", tmp_path / "new")
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "HEAD").write_text("mine")
    assert "not empty" in durable.refusal("backup", tmp_path / "used")
    assert (tmp_path / "used" / "HEAD").read_text() == "mine"
