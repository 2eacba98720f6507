"""Bad input gets the fitting code, names the field and first bad row, and changes nothing."""

import struct

import pytest

from api import Code, code_of, outcome, send
from headcount.v1 import headcount_pb2 as pb

SCHEMA = ("--by", "s,n:int", "--window", "1h", "--value-decimals", "2")


def offsets(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def batch(counter, s=None, n=None, **fields):
    """Three good rows, but for the fields given."""
    good = {
        "counter": counter,
        "keys": {"strings": ["a", "b", "c"]},
        "labels": {"s": s or {"strings": ["x", "y", "z"]}, "n": n or {"ints": [1, 2, 3]}},
        "times": {"ints": [0, 1, 2]},
        "values": {"strings": ["1", "2.5", "3.25"]},
    }
    return pb.Batch(**(good | fields))


@pytest.fixture(scope="module")
def name(create, stub):
    counter = create(*SCHEMA)
    stub.IngestBatch(batch(counter, keys={"strings": ["d", "e", "f"]}))
    return counter


@pytest.fixture(autouse=True)
def nothing_changes(stub, name):
    def state():
        counters = stub.ListCounters(pb.ListCountersRequest()).counters
        rows = stub.Count(pb.CountRequest(counters=[name], by=["s", "n"]))
        return [(counter.name, counter.retain_seconds) for counter in counters], list(rows)

    before = state()
    yield
    assert state() == before


DICTIONARY = {"offsets": offsets(0, 1, 2), "data": b"xy", "index_bytes": 1}
BAD_BATCHES = {
    "short labels": ({"s": {"strings": ["x", "y"]}}, "labels[s]", 2),
    "long times": ({"times": {"ints": [0] * 4}}, "times", 3),
    "short values": ({"values": {"ints": [1]}}, "values", 1),
    "offset past the data": ({"keys": {"offsets": offsets(0, 1, 9, 9), "data": b"abc"}}, "keys", 1),
    "falling offsets": ({"keys": {"offsets": offsets(0, 2, 3, 1), "data": b"abc"}}, "keys", 2),
    "ragged offsets": ({"keys": {"offsets": bytes(7)}}, "keys", None),
    "data alone": ({"keys": {"data": b"abc"}}, "keys", None),
    "two forms": ({"keys": {"strings": ["a"], "ints": [1]}}, "keys", None),
    "int keys": ({"keys": {"ints": [1, 2, 3]}}, "keys", 0),
    "long key": ({"keys": {"strings": ["a", "b" * 70_000, "c"]}}, "keys", 1),
    "index past the end": ({"s": DICTIONARY | {"indexes": bytes([0, 1, 2])}}, "labels[s]", 2),
    "index width": ({"s": DICTIONARY | {"indexes": bytes(9), "index_bytes": 3}}, "labels[s]", None),
    "ints as string labels": ({"s": {"ints": [1, 2, 3]}}, "labels[s]", 0),
    "strings as int labels": ({"n": {"strings": ["a", "b", "c"]}}, "labels[n]", 0),
    "least int label": ({"n": {"ints": [1, -(2**63), 3]}}, "labels[n]", 1),
    "ragged ints": ({"n": {"int64s": bytes(20)}}, "labels[n]", 2),
    "unknown dimension": ({"labels": {"city": {"strings": ["a"] * 3}}}, "city", None),
    "missing dimension": ({"labels": {"s": {"strings": ["a"] * 3}}}, "labels[n]", 0),
    "short bitmap": ({"keys": {"strings": ["a"] * 9, "present": b"\xff"}}, "keys", 8),
    "too many decimals": ({"values": {"strings": ["1", "0.125", "x"]}}, "values", 1),
    "not a number": ({"values": {"strings": ["1", "2", "NaN"]}}, "values", 2),
    "finer units": ({"values": {"ints": [10, 20, 31]}, "value_decimals": 3}, "values", 2),
    "overflow": ({"values": {"ints": [1, 2**62, 3]}}, "values", 1),
    "before the year 1": ({"times": {"ints": [0, 0, -(2**62)]}}, "times", 2),
    "unknown unit": ({"time_unit": 9}, "time_unit", None),
    "positions alone": ({"positions": {"end": 3}}, "positions", None),
    "made-up handle": ({"producer": b"handle", "positions": {"end": 3}}, "producer", None),
}


@pytest.mark.parametrize("case", BAD_BATCHES)
def test_a_bad_batch(stub, name, case):
    fields, field, row = BAD_BATCHES[case]
    ack, following = send(stub, batch(name, **fields), pb.Batch(counter=name))
    assert (code_of(ack), ack.retryable, ack.counted) == (Code.INVALID_ARGUMENT, False, 0)
    assert field in ack.message
    assert (ack.row if ack.HasField("row") else None) == row
    assert row is None or f"row {row}" in ack.message
    assert code_of(following) == Code.OK
    assert outcome(stub.IngestBatch, batch(name, **fields)) == (code_of(ack), ack.message)


def test_every_truncation_of_a_message_in_its_keys(server, name):
    start = pb.Batch(counter=name).SerializeToString()
    keys = pb.Batch(keys={"strings": ["ann", "bo"]}).SerializeToString()
    with server.channel() as channel:
        call = channel.unary_unary("/headcount.v1.Headcount/IngestBatch")
        codes = {outcome(call, start + keys[:end])[0] for end in range(1, len(keys) + 1)}
    assert codes == {Code.INVALID_ARGUMENT}


HOUR = {"start": {}, "end": {"seconds": 3600}}
BAD_REQUESTS = [
    ("CreateCounter", {"name": "p", "schema": {"precision": 3}}, "precision"),
    ("CreateCounter", {"name": "p", "schema": {"precision": 19}}, "precision"),
    ("CreateCounter", {"name": "p", "schema": {"precision": 2**32 - 1}}, "precision"),
    ("CreateCounter", {"name": "p", "schema": {"value_decimals": 19}}, "decimals"),
    ("CreateCounter", {"name": "p", "schema": {"window_seconds": -1}}, "window"),
    ("CreateCounter", {"name": "p", "schema": {"key_type": 7}}, "key_type"),
    ("CreateCounter", {"name": "p", "schema": {"dimensions": [{"name": "a"}] * 2}}, "twice"),
    ("CreateCounter", {"name": "p", "schema": {"dimensions": [{"name": "a=b"}]}}, "a=b"),
    ("CreateCounter", {"name": "p", "retain_seconds": 60}, "retain"),
    ("CreateCounter", {"name": ""}, "name"),
    ("CreateCounter", {"name": "../p"}, "name"),
    ("AlterCounter", {"retain_seconds": -1}, "retain"),
    ("AlterCounter", {"rollups": [{"window": "1d"}]}, "age"),
    ("AlterCounter", {"rollups": [{"window": "0d", "after_seconds": 60}]}, "rollup"),
    ("AlterCounter", {"add_dimensions": [{"name": "a", "type": 7}]}, "type"),
    ("Count", {"counters": []}, "counters"),
    ("Count", {"by": ["city"]}, "city"),
    ("Count", {"by": ["s", "s"]}, "twice"),
    ("Count", {"every": "90m"}, "1h"),
    ("Count", {"every": "soon"}, "every"),
    ("Count", {"every": "1d", "time_zone": "Mars/Olympus"}, "Mars/Olympus"),
    ("Count", {"every": "1d", "time_zone": "Asia/Kolkata"}, "1h"),
    ("Count", {"rolling": "7d"}, "every"),
    ("Count", {"cumulative": True}, "every"),
    ("Count", {"every": "1d", "rolling": "7d", "cumulative": True}, "cumulative"),
    ("Count", {"top": 1, "by": ["s"], "measure": 9}, "measure"),
    ("Count", {"selection": {"start": {"seconds": 60}}}, "1h"),
    ("Count", {"selection": {"start": {"nanos": 1}}}, "start"),
    ("Count", {"selection": {"end": {"seconds": 2**62}}}, "end"),
    ("Count", {"selection": {"start": {"seconds": 3600}, "end": {}}}, "range"),
    ("Count", {"selection": {"last_seconds": 60}}, "1h"),
    ("Count", {"selection": {"last_seconds": -3600}}, "last"),
    ("Count", {"selection": HOUR | {"last_seconds": 3600}}, "last"),
    ("Count", {"selection": {"where": [{"dimension": "n", "labels": [{"text": "x"}]}]}}, "int"),
    ("Count", {"selection": {"where": [{"dimension": "s", "pattern": "a", "between": {}}]}}, "one"),
    ("Overlap", {}, "counters"),
    ("Cohorts", {"every": "1d"}, "counters"),
    ("Distribution", {}, "by"),
    ("Distribution", {"by": ["s"], "quantiles": [float("nan")]}, "quantiles"),
    ("Export", {"by": ["city"]}, "city"),
    ("Export", {"every": "90m"}, "1h"),
    ("Import", {"sketch": b"not a sketch"}, "sketch"),
    ("Merge", {"target": "p"}, "sources"),
    ("Delete", {"selection": {"where": [{"dimension": "s", "exclude": True}]}}, "where"),
    ("OpenProducer", {"name": ""}, "name"),
]


def request_about(counter, method, fields):
    kind = getattr(pb, f"{method}Request")
    naming = {"counters": [counter], "counter": counter, "name": counter}
    known = {key: value for key, value in naming.items() if key in kind.DESCRIPTOR.fields_by_name}
    return kind(**(known | fields))


@pytest.mark.parametrize(("method", "fields", "words"), BAD_REQUESTS)
def test_a_bad_request(stub, name, method, fields, words):
    code, message = outcome(getattr(stub, method), request_about(name, method, fields))
    assert code == Code.INVALID_ARGUMENT
    assert words in message


@pytest.mark.parametrize(
    "method",
    ["AlterCounter", "DropCounter", "DescribeCounter", "OpenProducer", "Count", "Export", "Delete"],
)
def test_an_unknown_counter(stub, method):
    code, message = outcome(getattr(stub, method), request_about("nowhere", method, {}))
    assert (code, "nowhere" in message) == (Code.NOT_FOUND, True)


def test_a_batch_for_an_unknown_counter(stub):
    [ack] = send(stub, batch("nowhere"))
    assert (code_of(ack), "nowhere" in ack.message) == (Code.NOT_FOUND, True)


@pytest.mark.parametrize(
    ("flags", "valid"),
    [
        (("--by", "city"), "s, n"),
        (("--where", "city=Oslo"), "s, n"),
        (("--where", "s"), "DIM=V"),
        (("--every", "1d", "--tz", "Oslo"), "Europe/Berlin"),
        (("--every", "often"), "7d"),
        (("--every", "90m"), "1h"),
        (("--from", "2024-03-10T00:30:00Z"), "1h"),
        (("--from", "yesterday"), "20"),
    ],
)
def test_the_command_says_what_would_be_valid(server, name, flags, valid):
    done = server.run("count", name, *flags, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert valid in done.stderr.replace('"', "").replace("'", "")
