"""While PostgreSQL or the object store is away, servers say so. They resume by themselves."""

import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from api import Code, code_of, outcome, send, stub_of
from cluster_data import LARGE_ROWS, create, events, large_batch, small_batch
from harness import wait_for
from headcount.v1 import headcount_pb2 as pb

SERVICE = "headcount.v1.Headcount"
COUNT = pb.CountRequest(counters=["c"])
ONE = {"where": [{"dimension": "g", "labels": [{"number": 1}]}]}
SIDE = {"counters": ["c"]}
CALLS = {
    "CreateCounter": pb.CreateCounterRequest(name="new"),
    "AlterCounter": pb.AlterCounterRequest(name="c", memory_limit=1 << 24),
    "DropCounter": pb.DropCounterRequest(name="c"),
    "ListCounters": pb.ListCountersRequest(),
    "DescribeCounter": pb.DescribeCounterRequest(name="c"),
    "OpenProducer": pb.OpenProducerRequest(counter="c", name="p"),
    "ListProducers": pb.ListProducersRequest(counter="c"),
    "IngestBatch": small_batch(),
    "Count": COUNT,
    "Overlap": pb.OverlapRequest(a=SIDE, b=SIDE),
    "Distribution": pb.DistributionRequest(counters=["c"], by=["g"]),
    "Export": pb.ExportRequest(counters=["c"]),
    "Merge": pb.MergeRequest(sources=["c"], target="new"),
    "Delete": pb.DeleteRequest(counter="c", selection=ONE),
    "Compact": pb.CompactRequest(name="c"),
    "Backup": pb.BackupRequest(),
}


def away(service, how):
    if how == "stalls":
        return service.paused()
    return service.stopped(signal.SIGKILL if how == "crashes" else signal.SIGINT)


@pytest.fixture
def pair(new_cluster):
    with new_cluster(size=2) as cluster:
        create(cluster)
        stub_of(cluster).IngestBatch(small_batch())
        yield cluster


def causes(server):
    series = re.findall(r'^headcount_cluster_problem{cause="(\w+)"} (.*)', page(server), re.M)
    assert len(series) == 5
    return {cause for cause, value in series if float(value)}


def page(server):
    return server.http("/metrics")[1]


def assert_reports(server, cause, words):
    wait_for(lambda: causes(server) == {cause})
    assert re.search(words, server.json("status")[0]["problem"])
    wait_for(lambda: not server.is_serving(SERVICE))
    assert server.is_serving()
    assert server.http("/healthz")[0] == 200


def assert_recovers(cluster):
    """No call prompts it."""
    for server in cluster.servers:
        wait_for(lambda s=server: s.is_serving(SERVICE) and not causes(s))
        assert server.json("status")[0]["problem"] is None
        assert server.http("/readyz")[0] == 200


@pytest.mark.parametrize("how", ["stops", "crashes", "stalls"])
def test_without_the_catalog(pair, postgres, how):
    server, stub = pair.servers[0], stub_of(pair.servers[0])
    assert events(server) == 100  # The answer is now cached, and must not be given.
    with away(postgres, how):
        assert outcome(stub.Count, COUNT)[0] == Code.UNAVAILABLE
        for each in pair.servers:
            assert_reports(each, "catalog_unreachable", "PostgreSQL")
        status, reason = server.http("/readyz")
        assert (status, "PostgreSQL" in reason) == (503, True)
        with ThreadPoolExecutor(len(CALLS)) as pool:  # A stall takes each call some seconds.
            calls = {m: pool.submit(outcome, getattr(stub, m), r) for m, r in CALLS.items()}
            [ack] = send(stub, small_batch())
        for method, call in calls.items():
            code, message = call.result()
            assert (method, code, "PostgreSQL" in message) == (method, Code.UNAVAILABLE, True)
        assert (code_of(ack), ack.retryable) == (Code.UNAVAILABLE, True)
    assert_recovers(pair)
    assert [counter["name"] for counter in pair.json("list")] == ["c"]
    assert stub.IngestBatch(small_batch()).counted == 100
    assert [events(each) for each in pair.servers] == [200, 200]


@pytest.mark.parametrize("ending", ["goes on", "crashes"])
def test_a_commit_in_flight_waits_for_its_outcome(pair, postgres, ending):
    """The batch has no producer, so only the commit's own id keeps it from counting twice."""
    stub = stub_of(pair)
    with postgres.paused():
        held = stub.IngestBatch.future(small_batch(), timeout=60)
        time.sleep(0.5)
        if ending == "crashes":
            postgres.restart(signal.SIGKILL)
    assert held.code() in (Code.OK, Code.UNAVAILABLE)
    assert_recovers(pair)
    assert events(pair) == events(pair) == (200 if held.code() == Code.OK else 100)


@pytest.mark.parametrize("how", ["crashes", pytest.param("stalls", marks=pytest.mark.slow)])
def test_without_the_store(pair, minio, how):
    writer, reader = pair.servers
    create(writer, "stored")
    stub_of(writer).IngestBatch(large_batch("stored"))
    cold = pb.CountRequest(counters=["stored"])
    with away(minio, how):
        reading = stub_of(reader).Count(cold, timeout=60)
        [ack] = send(stub_of(writer), large_batch())
        assert (code_of(ack), ack.retryable) == (Code.UNAVAILABLE, True)
        assert reading.code() == Code.UNAVAILABLE
        for server in pair.servers:
            assert_reports(server, "storage_unreachable", "stor")
            assert server.http("/readyz")[0] == 200
        assert stub_of(writer).IngestBatch(small_batch()).counted == 100
        assert events(reader) == 200
        create(reader, "new")
    assert_recovers(pair)
    assert events(reader, "stored") == LARGE_ROWS
    assert stub_of(writer).IngestBatch(large_batch()).counted == LARGE_ROWS
    assert events(reader) == 200 + LARGE_ROWS


@pytest.mark.parametrize("name", ["postgres", "minio"])
def test_the_command_rides_out_an_outage(pair, request, name, tmp_path):
    rows = "".join(f"{key},{key * 2_654_435_761 % 10**12}\n" for key in range(200_000))
    file = tmp_path / "rows.csv"
    file.write_text(f"k,g\n{rows}")
    with request.getfixturevalue(name).stopped(signal.SIGKILL):
        ingest = pair.any_server.spawn("--retry", 60, "ingest", "c", file, "--key", "k")
        time.sleep(1)
        assert ingest.poll() is None
    _, stderr = ingest.communicate(timeout=60)
    assert ingest.returncode == 0, stderr
    assert events(pair) == 200_100


@pytest.mark.parametrize("name", ["postgres", "minio"])
def test_a_clean_stop_during_an_outage(pair, request, name):
    with request.getfixturevalue(name).stopped():
        assert pair.stop() == 0
    assert events(pair.start()) == 100


def test_a_missing_file_is_never_a_partial_answer(pair, minio):
    writer, reader = pair.servers
    stub_of(writer).IngestBatch(large_batch())
    [key] = pair.segment_files()
    data = minio.get(key)
    minio.delete(key)
    code, message = outcome(stub_of(reader).Count, COUNT)
    assert (code != Code.OK, key.rpartition("/")[2] in message) == (True, True)
    wait_for(lambda: causes(reader) == {"missing_file"})
    assert reader.json("status")[0]["problem"]
    minio.put(key, data)
    assert wait_for(lambda: reader.run("count", "c", check=False).returncode == 0)
    assert events(reader) == 100 + LARGE_ROWS


def test_a_damaged_file_is_never_an_answer(pair, minio):
    writer, reader = pair.servers
    stub_of(writer).IngestBatch(large_batch())
    [key] = pair.segment_files()
    data = bytearray(minio.get(key))
    data[len(data) // 2] ^= 0x10
    minio.put(key, bytes(data))
    assert outcome(stub_of(reader).Count, COUNT)[0] == Code.DATA_LOSS


def test_a_catalog_that_goes_back_under_running_servers(new_cluster, postgres):
    database = postgres.create_database()
    pair = new_cluster(size=2, catalog=postgres.url(database))
    create(pair.start())
    pair.stop()
    older = postgres.create_database(template=database)
    pair.start()
    for server in pair.servers:
        stub_of(server).IngestBatch(large_batch())
    assert events(pair) == events(pair) == 2 * LARGE_ROWS
    files = pair.segment_files()
    postgres.sql(f"DROP DATABASE {database} WITH (FORCE)")
    postgres.sql(f"ALTER DATABASE {older} RENAME TO {database}")
    for server in pair.servers:
        wait_for(lambda s=server: causes(s) == {"wrong_catalog"})
        assert outcome(stub_of(server).Count, COUNT)[0] != Code.OK
        assert outcome(stub_of(server).IngestBatch, small_batch())[0] != Code.OK
        assert not server.is_serving(SERVICE)
    assert pair.segment_files() == files


@pytest.mark.slow
def test_a_prefix_that_another_cluster_takes_over(pair, new_cluster, minio):
    with new_cluster(size=1) as other:
        theirs = minio.get(f"{other.prefix}CLUSTER")
    minio.put(f"{pair.prefix}CLUSTER", theirs)
    wait_for(lambda: any("wrong_storage" in causes(server) for server in pair.servers), 90)
    assert minio.get(f"{pair.prefix}CLUSTER") == theirs
