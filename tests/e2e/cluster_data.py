"""A counter `c` for the tests of clusters, and batches on both sides of the size for an upload."""

import random

from api import groups
from headcount.v1 import headcount_pb2 as pb

LARGE_ROWS = 60_000


def create(server, name="c"):
    server.run("create", name, "--key-type", "int", "--by", "g:int")


def small_batch(name="c"):
    return groups(name, range(100))


def large_batch(name="c"):
    """Its keys and labels are random, so its segment is far over 256 KiB."""
    rng = random.Random(1)
    keys, labels = (pb.Column(int64s=rng.randbytes(8 * LARGE_ROWS)) for _ in range(2))
    return pb.Batch(counter=name, keys=keys, labels={"g": labels})


def events(server, name="c"):
    return server.json("count", name)[0]["events"]
