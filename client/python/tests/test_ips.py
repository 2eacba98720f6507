"""Counters with `ip` keys: every spelling of an address is one key."""

import random
from ipaddress import IPv4Address, IPv6Address, ip_address
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import headcount
from headcount.v1 import headcount_pb2 as pb

V4 = [
    "192.0.2.1",
    " 192.0.2.1\t",
    "::ffff:192.0.2.1",
    "::FFFF:c000:201",
    "[0:0:0:0:0:ffff:192.0.2.1]",
    IPv4Address("192.0.2.1"),
    bytes([192, 0, 2, 1]),
    IPv6Address("::ffff:192.0.2.1").packed,
]
V6 = [
    "fe80::a",
    "FE80:0000:0:0:0:0:0:000A",
    " [fe80::a] ",
    "fe80::a%eth0",
    "[fe80::a%25en0]",
    IPv6Address("fe80::a%1"),
    IPv6Address("fe80::a").packed,
]
REFUSED = [
    "192.0.2.1:80",
    "[::1]:80",
    "192.0.2.01",
    "::ffff:192.0.2.01",
    "192.0.2",
    "192.0.2.256",
    "192.0.2.0/24",
    "[192.0.2.1]",
    "192.0.2.1%eth0",
    "192.0.2.1%a:b",
    "[::1",
    "1::2::3",
    "3221225985",
    "example.com",
]


def sketch(client, create, keys, key_type="ip"):
    counter = create(key_type=key_type)
    client.ingest(counter, keys)
    return client.export(counter)


@pytest.mark.parametrize(("spellings", "key"), [(V4, "::ffff:192.0.2.1"), (V6, "fe80::a")])
def test_every_spelling_is_the_uuid_of_the_same_bytes(client, create, spellings, key):
    expected = sketch(client, create, [UUID(bytes=IPv6Address(key).packed)], "uuid")
    for keys in [*([each] for each in spellings), [*spellings, None, "", " ", b""]]:
        assert sketch(client, create, keys) == expected, keys


def test_text_among_bytes_stays_text(client, create):
    texts = ["::12", "2001:db8::1:2:34", "10.0.0.0"]
    mixed = [*texts[:2], bytes([10, 0, 0, 0])]
    assert sketch(client, create, mixed) == sketch(client, create, texts)


def test_kinds_of_column(client, create):
    texts = ["10.0.0.0", "10.0.0.1", "10.0.0.0"]
    packed = [ip_address(text).packed for text in texts]
    expected = sketch(client, create, texts)
    for keys in (
        pd.Categorical([*texts, None]),
        pd.Series([*map(ip_address, texts), np.nan]),
        pa.array([b"skip", None, *packed], pa.binary(4))[1:],
        np.array(packed, "V4"),
        iter(map(ip_address, texts)),
    ):
        assert sketch(client, create, keys) == expected


@pytest.mark.parametrize("size", [300, 20_000], ids=["sparse", "dense"])
def test_the_same_sketch_as_the_command(server, client, create, size):
    draw = random.Random(size)
    texts = [each for each in V4 + V6 if isinstance(each, str)] + ["", "::", "0.0.0.0"]
    for _ in range(size // 2):
        texts.append(str(IPv4Address(draw.getrandbits(32))))
        texts.append(str(IPv6Address(draw.getrandbits(40) << draw.randrange(88))))
    ours, theirs = create(key_type="ip"), create(key_type="ip")
    client.ingest(ours, {"ip": texts}, key="ip")
    rows = "".join(f"1,{text}\n" for text in texts)
    server.run("ingest", theirs.name, "-", "--key", "ip", stdin=f"n,ip\n{rows}")
    assert client.export(ours) == client.export(theirs)
    assert client.count(ours)[0] == client.count(theirs)[0]
    assert client.describe(ours).key_type == "ip"


@pytest.mark.parametrize("bad", REFUSED)
def test_text_that_the_server_refuses_is_refused(client, create, bad):
    counter = create(key_type="ip")
    with pytest.raises(headcount.DataError, match="not an IP address") as raised:
        client.ingest(counter, ["::1", "::1", None, bad, "10.0.0.1"])
    assert raised.value.row == 3
    with pytest.raises(headcount.InvalidArgumentError, match="not an IP address"):
        client.ingest_batch(pb.Batch(counter=counter.name, keys=pb.Column(strings=[bad])))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([b"12345"], "4 or 16 bytes"),
        (["::1", b"1.2.3.4"], "not an IP address"),
        ([3221225985], "IP addresses are needed"),
        (np.array([IPv6Address("2001:db8::").packed]), "last zero bytes"),
    ],
)
def test_other_refusals(client, create, keys, message):
    with pytest.raises(headcount.DataError, match=message):
        client.ingest(create(key_type="ip"), keys)


def test_added_events_and_key_else(client, create):
    counter = create(key_type="ip")
    producer = client.producer(counter, "live")
    for key in [*V4, *V6, None]:
        producer.add(key)
    data = {"forwarded": [" ", V6[0]], "peer": [IPv4Address("10.0.0.1"), "unix socket"]}
    producer.send(data, key="forwarded", key_else="peer")
    [row] = client.count(counter)
    assert (row.distinct, row.events) == (3, len(V4 + V6) + 3)
