"""Each limit is reached by what it allows, and refuses the next."""

import queue

import pytest

from api import (
    NARROW,
    Code,
    code_of,
    groups,
    numbered,
    open_producer,
    outcome,
    send,
    stub_of,
    tally,
)
from harness import Server, wait_for
from headcount.v1 import headcount_pb2 as pb

GROUPS = ("--key-type", "int", "--by", "g:int")


@pytest.fixture
def own(new_server, tmp_path):
    """Streams and calls are limited on each server of a cluster, so it has only one."""
    with new_server(tmp_path, metrics=True, size=1) as server:
        yield server


def labelled(name, key="k", label="l"):
    return pb.Batch(counter=name, keys={"strings": [key]}, labels={"g": {"strings": [label]}})


def filtered(name, filters, labels):
    where = [{"dimension": "g", "labels": [{"text": "x"}] * labels}] * filters
    return pb.CountRequest(counters=[name], selection={"where": where})


def dimensions(name, names):
    return pb.CreateCounterRequest(name=name, schema={"dimensions": [{"name": n} for n in names]})


# The most that is allowed, the call, and its request for a size and a counter by `g`.
SIZES = {
    "key": (65_536, "IngestBatch", lambda c, n: labelled(c, key="k" * n)),
    "label": (4096, "IngestBatch", lambda c, n: labelled(c, label="l" * n)),
    "counter name": (128, "CreateCounter", lambda c, n: dimensions(c.ljust(n, "x"), [])),
    "dimension name": (128, "CreateCounter", lambda c, n: dimensions(f"{c}{n}", ["d" * n])),
    "dimensions": (8, "CreateCounter", lambda c, n: dimensions(f"{c}{n}", "abcdefghi"[:n])),
    "request id": (
        128,
        "AlterCounter",
        lambda c, n: pb.AlterCounterRequest(name=c, memory_limit=0, request_id=c.ljust(n)),
    ),
    "producer name": (
        256,
        "OpenProducer",
        lambda c, n: pb.OpenProducerRequest(counter=c, name="p" * n),
    ),
    "producer input": (
        256,
        "OpenProducer",
        lambda c, n: pb.OpenProducerRequest(counter=c, name="p", input=bytes(n)),
    ),
    "filters": (64, "Count", lambda c, n: filtered(c, n, 1)),
    "filter labels": (100_000, "Count", lambda c, n: filtered(c, 1, n)),
    "pattern": (
        4096,
        "Count",
        lambda c, n: pb.CountRequest(
            counters=[c], selection={"where": [{"dimension": "g", "pattern": "p" * n}]}
        ),
    ),
    "roll-ups": (
        8,
        "AlterCounter",
        lambda c, n: pb.AlterCounterRequest(
            name=c, rollups=[{"window": f"{2 << i}s", "after_seconds": i + 1} for i in range(n)]
        ),
    ),
    "quantiles": (
        1000,
        "Distribution",
        lambda c, n: pb.DistributionRequest(counters=[c], by=["g"], quantiles=[0.5] * n),
    ),
    "steps": (
        1 << 20,
        "Count",
        lambda c, n: pb.CountRequest(
            counters=[c], every="1s", limit=1, selection={"start": {}, "end": {"seconds": n}}
        ),
    ),
}


@pytest.mark.parametrize("what", SIZES)
def test_sizes(stub, create, what):
    most, method, request = SIZES[what]
    name = create("--by", "g", "--window", "1s")
    assert outcome(getattr(stub, method), request(name, most)) == (Code.OK, "")
    code, message = outcome(getattr(stub, method), request(name, most + 1))
    assert code == Code.INVALID_ARGUMENT
    assert str(most) in message


def test_rows_and_bytes_of_a_batch(server, stub, create):
    name = create("--key-type", "int")
    most, more = send(
        stub, *(pb.Batch(counter=name, keys={"int32s": bytes(4 * n)}) for n in (2**20, 2**20 + 1))
    )
    assert (most.counted, code_of(more)) == (2**20, Code.INVALID_ARGUMENT)
    assert tally(server, name) == (1, 2**20)

    name = create()
    fitting, large = (
        pb.Batch(counter=name, keys={"strings": ["k" * 2**16] * n}) for n in (255, 256)
    )
    assert stub.IngestBatch(fitting).counted == 255
    assert outcome(stub.IngestBatch, large)[0] == Code.RESOURCE_EXHAUSTED
    assert tally(server, name) == (1, 255)


def test_counters_in_all_and_in_a_query(own):
    stub = stub_of(own)
    names = [stub.CreateCounter(pb.CreateCounterRequest(name=f"c{n}")).name for n in range(10_000)]
    assert "at most 10000 counters" in own.refusal("create", "more")
    assert "at most 10000 counters" in own.refusal("merge", "c0", "--into", "more")
    assert len(own.json("list")) == 10_000
    assert tally(own, *names[:64]) == (0, 0)
    code, message = outcome(stub.Count, pb.CountRequest(counters=names[:65]))
    assert (code, "64" in message) == (Code.INVALID_ARGUMENT, True)
    own.run("drop", "c0")
    own.run("create", "more")


@pytest.mark.slow
def test_producers(own):
    own.run("create", "c")
    stub = stub_of(own)
    for number in range(100_000):
        last = open_producer(stub, "c", str(number))
    more = pb.OpenProducerRequest(counter="c", name="more")
    assert outcome(stub.OpenProducer, more)[0] == Code.RESOURCE_EXHAUSTED
    assert open_producer(stub, "c", "0").handle
    stub.CloseProducer(pb.CloseProducerRequest(handle=last.handle))
    assert outcome(stub.OpenProducer, more)[0] == Code.OK


def test_ranges_of_a_producer(stub, create):
    producer = open_producer(stub, create("--key-type", "int"))
    acks = send(stub, *(numbered(producer, 3 * n, 3 * n + 1) for n in range(16_384)))
    assert all(ack.counted == 1 for ack in acks)
    apart, adjoining = send(stub, numbered(producer, 10**6, 10**6 + 1), numbered(producer, 1, 2))
    assert (code_of(apart), adjoining.counted) == (Code.RESOURCE_EXHAUSTED, 1)


def test_streams(own):
    own.run("create", "c", *GROUPS)
    stub, end = stub_of(own), queue.SimpleQueue()
    streams = [stub.Ingest(iter(end.get, None)) for _ in range(1024)]
    try:
        wait_for(lambda: own.metrics()["headcount_streams"] == 1024)
        code, message = outcome(stub.Ingest, iter([groups("c", [1])]))
        assert (code, "1024" in message) == (Code.RESOURCE_EXHAUSTED, True)
        assert stub.IngestBatch(groups("c", [2])).counted == 1
    finally:
        for _ in streams:
            end.put(None)
    wait_for(lambda: own.metrics()["headcount_streams"] == 0)
    assert send(stub, groups("c", [3]))[0].counted == 1


def large_reply(server):
    """Returns a request whose reply is more than a narrow connection holds."""
    server.run("create", "c", "--by", "g")
    labels = {"strings": [str(n).ljust(4000) for n in range(50)]}
    stub_of(server).IngestBatch(pb.Batch(counter="c", keys=labels, labels={"g": labels}))
    return pb.CountRequest(counters=["c"], by=["g"])


def test_calls(own):
    """Replies that are not read keep their calls running."""
    stub, request = stub_of(own, NARROW), large_reply(own)
    unread = [stub.Count(request) for _ in range(256)]
    for call in unread:
        call.initial_metadata()
    assert "at most 256 calls" in own.refusal("list")
    assert send(stub_of(own), labelled("c"))[0].counted == 1
    unread.pop().cancel()
    wait_for(lambda: own.run("list", check=False).returncode == 0)


@pytest.mark.slow
def test_a_reply_that_is_not_read_is_cancelled(own):
    unread = stub_of(own, NARROW).Count(large_reply(own))
    unread.initial_metadata()
    series = 'headcount_rpc_duration_seconds_count{code="CANCELLED",method="Count"}'
    assert wait_for(lambda: own.metrics().get(series)) == 1


def fill(stub, name, first=0, rows=5000):
    """Sends new groups until a batch is refused. Returns how many fitted, and the refusal."""
    for start in range(first, 10**7, rows):
        [ack] = send(stub, groups(name, range(start, start + rows)))
        if ack.code:
            return start - first, ack
    raise AssertionError("no batch was refused")


def test_at_the_memory_limit_all_but_growth_still_works(tmp_path):
    """Only without a disk: test_segments.py has a durable server go past its memory."""
    with Server(tmp_path, metrics=True, memory_limit="32MiB") as server:
        server.run("create", "c", *GROUPS)
        fitted, refusal = fill(stub_of(server), "c")
        assert (code_of(refusal), "memory" in refusal.message) == (Code.RESOURCE_EXHAUSTED, True)
        assert server.metrics()['headcount_refused_batches_total{reason="memory"}'] == 1
        assert tally(server, "c")[1] == fitted > 50_000
        assert server.json("distribution", "c", "--by", "g")[0]["groups"] == fitted
        assert "memory" in server.refusal("merge", "c", "--into", "copy")
        assert len(server.json("list")) == 1

        stub = stub_of(server)
        assert stub.IngestBatch(groups("c", range(1000))).counted == 1000
        assert tally(server, "c")[1] == fitted + 1000
        assert server.json("delete", "c", "--where", "g!=0")[0]["cells_removed"] == fitted - 1
        assert fill(stub, "c", first=10**6)[0] >= 0.98 * fitted


def test_at_the_memory_limit_every_group_can_be_listed(tmp_path):
    with Server(tmp_path, memory_limit="32MiB") as server:
        server.run("create", "c", *GROUPS)
        fitted, _ = fill(stub_of(server), "c")
        assert server.run("count", "c", "--by", "g").stdout.count("\n") == fitted


@pytest.mark.single_server("only with --in-memory does a counter's memory limit refuse batches")
def test_a_counters_own_limit_spares_the_others(server, stub, create):
    flooded, other = create(*GROUPS, "--memory-limit", "4MiB"), create(*GROUPS)
    fitted, refusal = fill(stub, flooded, rows=1000)
    assert code_of(refusal) == Code.RESOURCE_EXHAUSTED
    assert "counter" in refusal.message
    assert 0 < server.json("describe", flooded)[0]["bytes"] <= 4 << 20
    assert tally(server, flooded)[1] == fitted
    assert stub.IngestBatch(groups(other, range(2 * fitted))).counted == 2 * fitted
    server.run("alter", flooded, "--memory-limit", "16MiB")
    assert stub.IngestBatch(groups(flooded, range(fitted, fitted + 1000))).counted == 1000
