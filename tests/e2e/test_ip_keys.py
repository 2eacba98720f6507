"""Every spelling of an address is one key, from files and through gRPC."""

from ipaddress import ip_address

import pyarrow as pa
import pytest

from api import Code, code_of, send, tally
from headcount.v1 import headcount_pb2 as pb
from ingesting import KEY, write

SPELLINGS = {
    "::ffff:192.0.2.1": ["192.0.2.1", "::FFFF:C000:0201", "0:0:0:0:0:ffff:192.0.2.1"],
    "2001:db8::1": [
        "2001:0DB8:0000:0000:0000:0000:0000:0001",
        "[2001:db8::1]",
        "2001:db8::0.0.0.1",
    ],
    "fe80::1": ["fe80::1%eth0", "[fe80::1%25en0]"],
    "::": ["0:0:0:0:0:0:0:0"],
}
NOT_ADDRESSES = [
    *("192.0.2.1:80", "[2001:db8::1]:80", "192.0.2.01", "192.0.2", "192.0.2.256", "3221225985"),
    *("192.0.2.0/24", "1::2::3", "[::1", "example.org", "192.0.2.1\0", "1:" * 40),
]


@pytest.fixture
def name(create):
    return create("--key-type", "ip")


def lines(name):
    return ("ingest", name, "-", "--format", "lines")


@pytest.mark.parametrize("address", SPELLINGS)
def test_spellings_are_one_key(server, stub, name, tmp_path, address):
    texts = [address, *SPELLINGS[address]]
    packed = ip_address(address).packed
    server.run(*lines(name), stdin="".join(f" {text} \n" for text in texts))
    server.run("ingest", name, write(tmp_path / "a", {"user": texts}), *KEY)
    fixed = pa.array([packed], pa.binary(16))
    server.run("ingest", name, write(tmp_path / "b", {"user": fixed}), *KEY)
    columns = pb.Column(strings=texts), pb.Column(binaries=[packed]), pb.Column(uuids=packed)
    send(stub, *(pb.Batch(counter=name, keys=keys) for keys in columns))
    assert tally(server, name) == (1, 3 * len(texts) + 3)


def test_four_bytes_and_missing_keys(server, stub, name, tmp_path):
    columns = pb.Column(binaries=[bytes([192, 0, 2, 1]), b""]), pb.Column(strings=["192.0.2.1", ""])
    send(stub, *(pb.Batch(counter=name, keys=keys) for keys in columns))
    fixed = pa.array([bytes([192, 0, 2, 1]), None], pa.binary(4))
    server.run("ingest", name, write(tmp_path / "a", {"user": fixed}), *KEY)
    assert tally(server, name) == (1, 6)


def test_other_addresses_stay_apart(server, name):
    server.run(*lines(name), stdin="192.0.2.1\n::192.0.2.1\n64:ff9b::192.0.2.1\n0.0.0.0\n::\n")
    assert tally(server, name) == (5, 5)


def test_what_is_no_address_is_refused(server, stub, name):
    message = server.refusal(*lines(name), "--skip-bad-rows", stdin="\n".join(NOT_ADDRESSES))
    assert message.count("is not an IP address") == len(NOT_ADDRESSES)
    columns = [pb.Column(strings=[text]) for text in NOT_ADDRESSES]
    columns += pb.Column(binaries=[bytes(5)]), pb.Column(ints=[1])
    acks = send(stub, *(pb.Batch(counter=name, keys=keys) for keys in columns))
    assert [code_of(ack) for ack in acks] == [Code.INVALID_ARGUMENT] * len(columns)
    assert tally(server, name) == (0, 0)


def test_it_hashes_the_sixteen_bytes_but_is_its_own_type(server, create, name, tmp_path):
    uuids = create("--key-type", "uuid")
    server.run(*lines(name), stdin="192.0.2.1")
    server.run(*lines(uuids), stdin=ip_address("::ffff:192.0.2.1").packed.hex())
    for counter in name, uuids:
        server.run("export", counter, "--to-file", tmp_path / counter)
    assert (tmp_path / name).read_bytes() == (tmp_path / uuids).read_bytes()
    assert "key" in server.refusal("count", name, uuids)


def test_the_type_outlasts_a_restart(durable):
    durable.run("create", "hosts", "--key-type", "ip")
    durable.run(*lines("hosts"), stdin="192.0.2.1")
    durable.restart()
    durable.run(*lines("hosts"), stdin="::ffff:c000:201")
    assert durable.json("describe", "hosts")[0]["key_type"] == "ip"
    assert tally(durable, "hosts") == (1, 2)
