"""The servers of a cluster are equal, and clients do without one that is lost."""

import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, takewhile
from pathlib import Path

import pytest

from api import Code, code_of, groups, numbered, open_producer, outcome, send, stub_of, tally
from cluster_data import LARGE_ROWS, create, events, large_batch, small_batch
from harness import REPOSITORY, allowing, environment, free_port, program, run_command, wait_for
from headcount.v1 import headcount_pb2 as pb
from services import children_of

LOSSES = pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])


def lose(server, how):
    return server.pause() if how == signal.SIGSTOP else server.kill()


@pytest.fixture
def stubs(cluster):
    return [stub_of(server) for server in cluster.servers]


def test_what_one_server_has_acknowledged_is_in_the_next_answer_of_another(cluster, stubs):
    create(cluster)
    turns = cycle(stubs)

    def total():
        return next(next(turns).Count(pb.CountRequest(counters=["c"]))).rows[0].events

    for label in range(100):
        next(turns).IngestBatch(groups("c", [label, -1]))
        assert total() == label + 2
        last = {"where": [{"dimension": "g", "labels": [{"number": -1}]}]}
        next(turns).Delete(pb.DeleteRequest(counter="c", selection=last))
        assert total() == label + 1


def test_status_and_metrics(cluster, minio):
    def commits():
        statuses = [server.json("status")[0] for server in cluster.servers]
        assert {(s["cluster"], s["durable"], s["problem"]) for s in statuses} == {
            (True, True, None)
        }
        return {status["commit"] for status in statuses}

    before = max(commits())
    create(cluster)
    stub_of(cluster).IngestBatch(large_batch())
    assert [events(server) for server in cluster.servers] == [LARGE_ROWS] * 3
    assert min(commits()) > before
    metrics = cluster.metrics()
    for kind in "get", "put":
        assert metrics[f'headcount_storage_requests_total{{kind="{kind}"}}'] > 0
    files = 'headcount_storage_files{state="live"}'
    wait_for(lambda: cluster.servers[0].metrics()[files] == len(cluster.segment_files()))
    last = max(commits())
    assert cluster.stop() == 0
    marker = minio.get(f"{cluster.prefix}CLUSTER").decode()
    assert cluster.start().json("status")[0]["store"] in marker
    assert int(re.search(r"commit\D+(\d+)", marker)[1]) >= last


def test_small_segments_wait_in_the_catalog_until_a_compaction(cluster):
    create(cluster)
    stub_of(cluster).IngestBatch(small_batch())
    assert cluster.segment_files() == []
    assert cluster.json("compact", "c")[0]["segments"] == len(cluster.segment_files()) == 1
    assert events(cluster.restart()) == 100


@pytest.mark.slow
def test_small_segments_move_to_the_store_by_themselves(cluster):
    create(cluster)
    stub_of(cluster).IngestBatch(small_batch())
    wait_for(cluster.segment_files, 120)
    assert events(cluster.restart()) == 100


def test_servers_come_and_go_and_need_no_volume(cluster):
    create(cluster)
    for batch in small_batch(), large_batch():
        stub_of(cluster).IngestBatch(batch)
    assert events(cluster.add_server().start()) == 100 + LARGE_ROWS
    cluster.kill()
    assert events(cluster.add_server().start()) == 100 + LARGE_ROWS


def test_a_producer_has_no_home(cluster, stubs):
    cluster.run("create", "c", "--key-type", "int")
    producer = open_producer(stubs[0], "c")
    assert stubs[1].IngestBatch(numbered(producer, 0, 100)).counted == 100
    assert stubs[2].IngestBatch(numbered(producer, 0, 100)).repeat
    overlapping, new = send(stubs[0], numbered(producer, 50, 150), numbered(producer, 150, 200))
    assert (code_of(overlapping), new.counted) == (Code.ABORTED, 50)
    assert list(overlapping.applied) == [pb.Range(first=50, end=100)]
    stubs[1].CloseProducer(pb.CloseProducerRequest(handle=producer.handle))
    assert code_of(send(stubs[2], numbered(producer, 100, 150))[0]) == Code.FAILED_PRECONDITION
    assert tally(cluster, "c") == (150, 150)


def test_one_producer_races_itself_on_three_servers(cluster, stubs):
    """Two send the same batches, and the third others that straddle them."""
    cluster.run("create", "c", "--key-type", "int")
    producer = open_producer(stubs[0], "c")

    def produce(stub, start):
        for first in range(start, 1980, 100):
            batches = [numbered(producer, n, n + 10) for n in range(first, first + 100, 10)]
            yield from zip(batches, send(stub, *batches), strict=True)

    with ThreadPoolExecutor() as pool:
        runs = pool.map(list, map(produce, stubs, (0, 0, 5)))
        acks = [pair for run in runs for pair in run]
    assert {code_of(ack) for _, ack in acks} <= {Code.OK, Code.ABORTED}
    counted = [key for batch, ack in acks if ack.counted for key in batch.keys.ints]
    applied = [n for r in open_producer(stubs[1], "c").applied for n in range(r.first, r.end)]
    assert sorted(counted) == applied
    assert tally(cluster, "c") == (len(counted), len(counted))


def test_a_change_that_is_sent_to_all_at_once_takes_effect_once(cluster, stubs):
    create(cluster)
    stubs[0].IngestBatch(small_batch())
    for number in range(10):
        request = pb.MergeRequest(request_id=str(number), sources=["c"], target="copy")
        racing = [stub.Merge.future(request, timeout=60) for stub in stubs]
        assert [reply.result().cells_written for reply in racing] == [100] * 3
    assert events(cluster, "copy") == 1000


def test_a_merge_that_races_deletes_sees_each_wholly_or_not_at_all(cluster, stubs):
    """Each delete takes the next hundred labels, so every instant has a last stretch of them."""
    create(cluster)
    stubs[0].IngestBatch(groups("c", range(5000)))

    def delete():
        for low in range(0, 4900, 100):
            between = {"low": {"number": low}, "high": {"number": low + 99}}
            selection = {"where": [{"dimension": "g", "between": between}]}
            stubs[1].Delete(pb.DeleteRequest(counter="c", selection=selection))

    codes = []
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(delete)
        while not deleting.done() and len(codes) < 10:
            request = pb.MergeRequest(sources=["c"], target=f"copy{len(codes)}")
            codes.append(outcome(stubs[2].Merge, request)[0])
    deleting.result()
    assert set(codes) <= {Code.OK, Code.ABORTED}
    copies = [f"copy{number}" for number, code in enumerate(codes) if code == Code.OK]
    assert [counter["name"] for counter in cluster.json("list")] == ["c", *copies]
    for copy in copies:
        labels = [row["group"]["g"] for row in cluster.json("count", copy, "--by", "g")]
        assert (labels, labels[0] % 100) == (list(range(labels[0], 5000)), 0)


@LOSSES
def test_a_command_waits_for_no_lost_server(cluster, how):
    create(cluster)
    for server in cluster.servers[:2]:
        lose(server, how)
    for _ in range(10):
        began = time.monotonic()
        assert cluster.any_server.json("--retry", 0, "count", "c")[0]["events"] == 0
        assert time.monotonic() - began < allowing(2)


def taken(server):
    return server.metrics()["headcount_events_total"]


def test_a_heavy_load_is_spread(cluster):
    cluster.any_server.run("bench", "--events", 30_000_000, "--keys", "uniform:1000000")
    assert all(map(taken, cluster.servers))


@LOSSES
def test_an_ingest_leaves_a_lost_server(cluster, how):
    cluster.run("create", "c", "--key-type", "int")
    chunk = "1234567\n" * 500_000
    with cluster.any_server.spawn("ingest", "c", "-", "--format", "lines") as ingest:
        ingest.stdin.write(chunk)
        ingest.stdin.flush()
        wait_for(lambda: events(cluster) == 500_000)
        lost = max(cluster.servers, key=taken)
        lose(lost, how)
        began = time.monotonic()
        _, stderr = ingest.communicate(chunk, timeout=60)
    assert ingest.returncode == 0, stderr
    assert time.monotonic() - began < allowing(3)
    if how == signal.SIGSTOP:
        lost.resume()  # It still has batches, which the others have counted since.
        wait_for(lambda: lost.metrics()["headcount_streams"] == 0)
    assert [events(server) for server in cluster.start().servers] == [1_000_000] * 3


@pytest.mark.parametrize("addresses", ["{0},", ",{0}", "{0},,{0}"])
def test_an_empty_item_in_the_list_of_servers(addresses):
    done = run_command(
        "--server", addresses.format(f"127.0.0.1:{free_port()}"), "list", check=False
    )
    assert (done.returncode != 0, "empty" in done.stderr) == (True, True)


@pytest.mark.usefixtures("postgres", "minio")
def test_the_script_for_trying_a_cluster():
    env = environment({"HEADCOUNT_BIN": str(program("headcountd").parent)})
    script = REPOSITORY / "scripts" / "cluster"
    with subprocess.Popen([script], stdout=subprocess.PIPE, text=True, env=env) as running:
        try:
            printed = "".join(takewhile(lambda line: "Ctrl-C" not in line, running.stdout))
            children = list(children_of(running.pid))
            steps = "\n".join(re.findall(r"^  (.*)", printed, re.MULTILINE))
            done = subprocess.run(["bash", "-ec", steps], capture_output=True, text=True, env=env)
            assert (done.returncode, len(done.stdout.splitlines()) > 8) == (0, True), done.stderr
        finally:
            running.send_signal(signal.SIGINT)
        assert running.wait(60) == 0
    assert len(children) == 5
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)
    assert not Path(re.search(r"Logs +(.*)", printed)[1]).exists()
