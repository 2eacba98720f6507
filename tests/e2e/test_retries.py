"""Batches and changes take effect once, in any order and across restarts."""

import random
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import visits
from api import Code, code_of, groups, numbered, open_producer, outcome, send, stub_of, tally
from harness import Server, run_command, wait_for
from headcount.v1 import headcount_pb2 as pb


def test_batches_out_of_order_and_repeated(server, stub, create):
    name = create("--key-type", "int")
    producer = open_producer(stub, name)
    firsts = list(range(0, 2000, 20)) * 3
    random.Random(1).shuffle(firsts)
    acks = send(stub, *(numbered(producer, first, first + 20) for first in firsts))
    assert (sum(ack.counted for ack in acks), sum(ack.repeat for ack in acks)) == (2000, 200)
    assert tally(server, name) == (2000, 2000)
    assert list(open_producer(stub, name).applied) == [pb.Range(first=0, end=2000)]


def test_copies_of_a_batch_that_race_on_several_connections(server, stub, create):
    name = create("--key-type", "int")
    batch = numbered(open_producer(stub, name), 0, 100)
    stubs = [stub_of(server) for _ in range(3)]
    racing = [each.IngestBatch.future(batch, timeout=60) for each in stubs * 3]
    assert sum(ack.result().counted for ack in racing) == 100
    assert tally(server, name) == (100, 100)


def test_a_closed_producer_is_refused_for_good(server, stub, create):
    name = create("--key-type", "int")
    producer = open_producer(stub, name)
    stub.IngestBatch(numbered(producer, 0, 5))
    stub.CloseProducer(pb.CloseProducerRequest(handle=producer.handle))
    [ack] = send(stub, numbered(producer, 5, 9))
    assert (code_of(ack), ack.retryable) == (Code.FAILED_PRECONDITION, False)
    assert tally(server, name) == (5, 5)


def test_a_partial_overlap_is_refused_with_the_applied_ranges(server, stub, create):
    name = create("--key-type", "int")
    producer = open_producer(stub, name)
    stub.IngestBatch(numbered(producer, 100, 150))
    [streamed] = send(stub, numbered(producer, 100, 200))
    assert (code_of(streamed), streamed.counted) == (Code.ABORTED, 0)
    assert list(streamed.applied) == [pb.Range(first=100, end=150)]
    unary = stub.IngestBatch.future(numbered(producer, 100, 200))
    assert unary.code() == Code.ABORTED
    assert pb.Ack.FromString(dict(unary.trailing_metadata())["headcount-ack-bin"]) == streamed
    stub.IngestBatch(numbered(producer, 150, 200))
    assert tally(server, name) == (100, 100)


def test_positions_decide_what_is_a_repeat_also_after_a_restart(durable):
    durable.run("create", "c", "--key-type", "int")
    batch = numbered(open_producer(stub_of(durable), "c"), 0, 10)
    stub_of(durable).IngestBatch(batch)
    stub = stub_of(durable.restart())
    assert stub.IngestBatch(batch).repeat
    assert tally(durable, "c") == (10, 10)
    batch.positions.CopyFrom(pb.Range(first=10, end=20))
    stub.IngestBatch(batch)
    assert tally(durable, "c") == (10, 20)
    send(stub, *(pb.Batch(counter="c", keys=batch.keys) for _ in range(2)))
    assert tally(durable, "c") == (10, 40)


def test_nothing_meant_for_a_dropped_counter_reaches_its_namesake(server, stub, create):
    name = create("--key-type", "int")
    producer = open_producer(stub, name)
    server.run("drop", name)
    server.run("create", name, "--key-type", "int")
    assert code_of(send(stub, numbered(producer, 0, 5))[0]) == Code.NOT_FOUND
    stale = pb.DropCounterRequest(name=name, incarnation=producer.counter.incarnation)
    assert outcome(stub.DropCounter, stale)[0] == Code.NOT_FOUND
    assert tally(server, name) == (0, 0)


# Each has a call, its request but for the id, and a command after which a second effect would show.
ONE = {"where": [{"dimension": "g", "labels": [{"number": 1}]}]}
REFILL = ("merge", "source", "--into", "c")
EMPTY = ("delete", "c", "--where", "g!=0")
CHANGES = {
    "create": ("CreateCounter", {"name": "new"}, ("drop", "new")),
    "alter": (
        "AlterCounter",
        {"name": "c", "memory_limit": 1 << 24},
        ("alter", "c", "--memory-limit", 0),
    ),
    "drop": ("DropCounter", {"name": "c"}, REFILL),
    "merge": ("Merge", {"sources": ["source"], "target": "c"}, EMPTY),
    "replace": ("Merge", {"sources": ["source"], "target": "c", "replace": True}, REFILL),
    "delete": ("Delete", {"counter": "c", "selection": ONE}, REFILL),
    "import": ("Import", {"counter": "c", "labels": {"g": {"number": 9}}}, EMPTY),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_repeated_change_gives_its_first_reply_and_changes_nothing(durable, change):
    method, fields, undo = CHANGES[change]
    durable.run("create", "source", "--key-type", "int", "--by", "g:int")
    stub = stub_of(durable)
    stub.IngestBatch(groups("source", range(1, 4)))
    durable.run(*REFILL)
    request = getattr(pb, f"{method}Request")(request_id="once", **fields)
    if change == "import":
        request.sketch = next(stub.Export(pb.ExportRequest(counters=["c"]))).sketches[0].sketch

    def state():
        limits = {counter["name"]: counter["memory_limit"] for counter in durable.json("list")}
        return limits, durable.json("count", "c", "--by", "g")

    def repeat():
        assert getattr(stub_of(durable), method)(request) == first
        assert state() == expected

    first = getattr(stub, method)(request)
    durable.run(*undo)
    expected = state()
    repeat()
    durable.restart()
    repeat()
    durable.run("merge", "source", "--into", "passing")
    durable.run("drop", "passing")
    if isinstance(durable, Server):
        wait_for(lambda: durable.metrics()["headcount_snapshots_total"])
    durable.restart()
    repeat()


def test_an_ingest_from_a_pipe_rides_out_a_kill(durable, server, create, tmp_path):
    text = visits.write_events(tmp_path / "events.csv", 9, 300_000).read_text()
    cut = len(text) * 2 // 3
    name = create(*visits.SCHEMA)
    server.run("ingest", name, "-", *visits.COLUMNS, stdin=text)
    durable.run("create", name, *visits.SCHEMA)
    with durable.spawn("ingest", name, "-", *visits.COLUMNS) as ingest:
        ingest.stdin.write(text[:cut])
        wait_for(lambda: tally(durable, name)[1])
        with ThreadPoolExecutor() as pool:
            rest = pool.submit(ingest.communicate, text[cut:])
            durable.restart()
    assert ingest.returncode == 0, rest.result()
    assert visits.answers(durable, name) == visits.answers(server, name)


def advised(stderr):
    """The arguments of each command that an ingest printed."""
    return [shlex.split(line)[1:] for line in stderr.splitlines() if line.startswith("  ")]


@pytest.mark.parametrize("cause", ["SIGINT", "SIGTERM", "SIGHUP", "a lost server"])
def test_an_interrupted_ingest_prints_a_command_that_resumes_it(durable, cause):
    text = "".join(f"{key}\n" for key in range(1_000_000))
    durable.run("create", "c", "--key-type", "int")
    with durable.spawn("--retry", 0, "ingest", "c", "-", "--format", "lines") as ingest:
        ingest.stdin.write(text[: text.index("\n700000\n") + 1])
        ingest.stdin.flush()
        wait_for(lambda: tally(durable, "c")[1])
        if cause == "a lost server":
            durable.kill()
            ingest.stdin.write("700000\n")
        else:
            ingest.send_signal(signal.Signals[cause])
            ingest.wait(60)
        _, stderr = ingest.communicate(timeout=60)
    assert ingest.returncode == 1
    before = tally(durable.restart(), "c")[1]

    [resume] = advised(stderr)
    run_command(*resume, stdin=text)
    assert 0 < before < tally(durable, "c")[1] == 1_000_000
    assert "already been counted" in run_command(*resume, stdin=text).stderr
    assert "other input" in run_command(*resume, stdin="5\n6\n", check=False).stderr
    assert tally(durable, "c")[1] == 1_000_000


@pytest.mark.parametrize("choice", ["correct", "skip"])
def test_both_ways_on_from_a_bad_row_count_each_row_once(server, create, tmp_path, choice):
    file = visits.write_events(tmp_path / "two words.csv", 1, 80_000)
    good = file.read_text()
    lines = good.split("\n")
    lines[60_000] += "x"
    file.write_text("\n".join(lines))
    name = create(*visits.SCHEMA)
    stderr = server.refusal("ingest", name, file, *visits.COLUMNS)
    assert "60001" in stderr
    assert tally(server, name)[1] == 59_999

    correct, skip = advised(stderr)
    if choice == "correct":
        file.write_text(good)
        run_command(*correct)
    else:
        assert "1 row was skipped" in run_command(*skip, check=False).stderr
    assert tally(server, name)[1] == (80_000 if choice == "correct" else 79_999)


def test_the_way_to_resume_is_told_when_the_reader_of_the_report_has_gone(server, create):
    name = create()
    with server.spawn("ingest", name, "-", "--format", "lines") as ingest:
        ingest.stdin.write("a\nb\n")
        ingest.stdin.flush()
        wait_for(lambda: tally(server, name)[1])
        ingest.stdout.close()
        ingest.send_signal(signal.SIGINT)
        assert ingest.wait(60) == 1
        assert "--id" in ingest.stderr.read()


def test_no_advice_skips_back_over_rows_that_an_earlier_run_counted(server, create, tmp_path):
    name = create("--key-type", "int")
    (tmp_path / "keys").write_text("1\n2\nx\n4\n5\n")
    run = ("ingest", name, tmp_path / "keys", "--format", "lines", "--id", "once")
    server.refusal(*run, "--skip-bad-rows")
    [resume] = advised(server.refusal(*run))
    run_command(*resume, check=False)
    assert tally(server, name) == (4, 4)


def test_a_repeat_still_reports_its_skipped_rows(stub, create):
    producer = open_producer(stub, create("--key-type", "int", "--window", "1h"), "p")
    batch = numbered(producer, 0, 2)
    batch.times.ints.extend([0, 2**50])
    acks = [stub.IngestBatch(batch) for _ in range(2)]
    assert [(ack.counted, ack.skipped_future) for ack in acks] == [(1, 1), (0, 1)]
