"""Spreads batches over Ingest streams, one to each server, and pairs them with their replies."""

import threading
import time
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import grpc

from headcount import _wire
from headcount._connection import Connection
from headcount._errors import DeadlineExceededError, Error, UnavailableError, from_status
from headcount._failover import Failover
from headcount._positions import Span
from headcount._servers import Route
from headcount.v1 import headcount_pb2 as pb

# Batches in flight.
_WINDOW_PER_STREAM = 16
_WINDOW = 64
# The streams to a name are replaced after pauses that double, to take in servers that connect late.
_FIRST_RENEWAL_SECONDS = 0.02
_LONGEST_RENEWAL_SECONDS = 5


@dataclass(frozen=True)
class Batch:
    id: int
    span: Span
    buffers: _wire.Buffers


_Replies = SimpleQueue[tuple["_Stream", pb.Ack | Error]]


class _Stream:
    """One Ingest call. `replies` gets its Acks, and at last the Error that ended it."""

    def __init__(self, connection: Connection, route: Route, replies: _Replies) -> None:
        self.route = route
        self.sent: dict[int, Batch] = {}
        self.is_leaving = False
        self._replies = replies
        self._requests: SimpleQueue[_wire.Buffers | None] = SimpleQueue()
        # Joined on gRPC's thread as it sends, so that it finds the bytes still in the cache.
        messages = map(b"".join, iter(self._requests.get, None))
        self._call = connection.stream(route, "Ingest", messages, pb.Ack)
        threading.Thread(target=self._read, name="headcount-acks", daemon=True).start()

    def send(self, batch: Batch) -> None:
        self.sent[batch.id] = batch
        self._requests.put(batch.buffers)

    def close(self) -> None:
        self._call.cancel()
        self._requests.put(None)

    def _read(self) -> None:
        error: Error = UnavailableError("the server ended the stream")
        try:
            for ack in self._call:
                self._replies.put((self, ack))
        except grpc.RpcError as failure:
            error = from_status(failure.code(), failure.details())
        finally:
            self._replies.put((self, error))


class Streams:
    def __init__(self, connection: Connection, failover: Failover) -> None:
        self._connection = connection
        self._failover = failover
        self._open: set[_Stream] = set()
        self._current: dict[Route, _Stream] = {}
        """Those that take new batches."""
        self._lifetime = _FIRST_RENEWAL_SECONDS
        self._renewed_at = time.monotonic()
        self._replies: _Replies = SimpleQueue()

    @property
    def in_flight(self) -> int:
        return sum(len(stream.sent) for stream in self._open)

    def is_full(self) -> bool:
        return self.in_flight >= min(_WINDOW, _WINDOW_PER_STREAM * max(1, len(self._current)))

    def has_reply(self) -> bool:
        return not self._replies.empty()

    def send(self, batch: Batch) -> None:
        """To the server that has the fewest in flight, so a slow one gets few."""
        if time.monotonic() > self._renewed_at + self._lifetime:
            self._renew()
        route = min(self._failover.routes(), key=self._load_of)
        if route not in self._current:
            self._current[route] = _Stream(self._connection, route, self._replies)
            self._open.add(self._current[route])
        self._current[route].send(batch)

    def receive(self, patience: float) -> tuple[pb.Ack | Error, list[Batch]]:
        """The next Ack with its batch, or the next transient failure with the batches it lost."""
        try:
            stream, reply = self._replies.get(timeout=min(patience, threading.TIMEOUT_MAX))
        except Empty:
            raise DeadlineExceededError(f"no batch was acknowledged in {patience:g} s") from None
        if isinstance(reply, pb.Ack):
            return reply, [self._answered(stream, reply)]
        if stream in self._open:
            self._leave(stream)
            if not isinstance(reply, UnavailableError):
                raise reply
            self._failover.blame(stream.route)
        return reply, list(stream.sent.values())

    def close(self) -> None:
        for stream in list(self._open):
            self._leave(stream)

    def _load_of(self, route: Route) -> int:
        return len(self._current[route].sent) if route in self._current else 0

    def _renew(self) -> None:
        """All at once, so that their successors get the servers in turn."""
        self._renewed_at = time.monotonic()
        self._lifetime = min(2 * self._lifetime, _LONGEST_RENEWAL_SECONDS)
        for route in [route for route in self._current if route.is_shared]:
            stream = self._current.pop(route)
            stream.is_leaving = True
            if not stream.sent:
                self._leave(stream)

    def _answered(self, stream: _Stream, ack: pb.Ack) -> Batch:
        if not (batch := stream.sent.pop(ack.id, None)):
            raise from_status(ack.code, ack.message or "an Ack came for no batch")
        if ack.retryable:
            # Behind a name or a proxy, only a new stream can reach another server.
            stream.is_leaving = True
            self._failover.blame(stream.route)
        if stream.is_leaving and not stream.sent:
            self._leave(stream)
        return batch

    def _leave(self, stream: _Stream) -> None:
        self._open.remove(stream)
        if self._current.get(stream.route) is stream:
            del self._current[stream.route]
        stream.close()
