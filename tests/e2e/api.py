"""Shorthands for tests that call the generated stubs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from harness import Server, ServerCluster
from headcount.v1 import headcount_pb2 as pb
from headcount.v1 import headcount_pb2_grpc

Code = grpc.StatusCode

# Without the probe, the client's window stays small and the server's writes soon block.
NARROW = ("grpc.http2.bdp_probe", 0)


def stub_of(server: Server | ServerCluster, *options: tuple[str, int]) -> Any:
    """On a new connection, so take another after a restart."""
    return headcount_pb2_grpc.HeadcountStub(server.channel(*options))  # type: ignore[no-untyped-call]


def code_of(ack: pb.Ack) -> grpc.StatusCode:
    return next(code for code in Code if code.value[0] == ack.code)


def outcome(call: Callable[..., Any], request: object, **options: Any) -> tuple[Code, str]:
    """The status of a call of any kind, once its replies have been read."""
    try:
        reply = call(request, **{"timeout": 60, **options})
        if isinstance(reply, Iterator):
            list(reply)
    except grpc.RpcError as error:
        return error.code(), error.details() or ""
    return Code.OK, ""


def send(stub: Any, *batches: pb.Batch) -> list[pb.Ack]:
    """Sends the batches on one stream, and returns their acks in the same order."""
    for number, batch in enumerate(batches):
        batch.id = number
    return sorted(stub.Ingest(iter(batches), timeout=60), key=lambda ack: ack.id)


def open_producer(stub: Any, counter: str, name: str = "producer") -> pb.Producer:
    producer: pb.Producer = stub.OpenProducer(pb.OpenProducerRequest(counter=counter, name=name))
    return producer


def numbered(producer: pb.Producer, first: int, end: int) -> pb.Batch:
    """For a counter of int keys: each row's key is its position."""
    return pb.Batch(
        producer=producer.handle,
        positions=pb.Range(first=first, end=end),
        keys=pb.Column(ints=range(first, end)),
    )


def groups(counter: str, labels: Iterable[int]) -> pb.Batch:
    """For a counter of int keys by `g:int`: each row's key is its label."""
    column = pb.Column(ints=labels)
    return pb.Batch(counter=counter, keys=column, labels={"g": column})


def tally(server: Server | ServerCluster, *arguments: str) -> tuple[int, int]:
    """The distinct keys and the events that `headcount count` prints."""
    [row] = server.json("count", *arguments)
    return row["distinct"], row["events"]
