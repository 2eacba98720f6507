"""Calls to a server, or to any of a cluster's: credentials and retries."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from headcount import _addresses
from headcount._errors import InvalidArgumentError, UnavailableError, from_status
from headcount._failover import Failover
from headcount._servers import Route, Servers

FilePath = str | os.PathLike[str]
Reply = TypeVar("Reply", bound=Message)
T = TypeVar("T")

_SERVICE = "/headcount.v1.Headcount/"


def tls_credentials(
    required: bool, ca: FilePath | None, cert: FilePath | None, key: FilePath | None
) -> grpc.ChannelCredentials | None:
    if bool(cert) != bool(key):
        raise InvalidArgumentError("a client certificate needs both tls_cert and tls_key")
    if not (required or ca or cert):
        return None
    roots, secret, chain = (Path(file).read_bytes() if file else None for file in (ca, key, cert))
    return grpc.ssl_channel_credentials(roots, secret, chain)


class Connection:
    def __init__(
        self,
        server: str,
        credentials: grpc.ChannelCredentials | None,
        token: str | None,
        *,
        tls_name: str | None,
        insecure: bool,
        retry: float,
        timeout: float | None,
    ) -> None:
        addresses = _addresses.split(server)
        remote = [address for address in addresses if not _addresses.is_loopback(address)]
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InvalidArgumentError("a token is printable ASCII with no space or line break")
        if token and remote and not (credentials or insecure):
            raise InvalidArgumentError(
                f"the token would travel to {remote[0]} in plaintext: use TLS, or say insecure=True"
            )
        self.retry = retry
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._servers = Servers(addresses, credentials, tls_name)

    def close(self) -> None:
        self._servers.close()

    def failover(self) -> Failover:
        return Failover(self._servers, self.retry)

    def call(
        self, method: str, request: Message, reply: type[Reply], *, repeatable: bool = True
    ) -> Reply:
        def attempt(channel: grpc.Channel) -> Reply:
            rpc: Any = channel.unary_unary(_SERVICE + method, _serialize, reply.FromString)
            answer: Reply = rpc(request, timeout=self._timeout, metadata=self._metadata)
            return answer

        return self._retrying(attempt, repeatable=repeatable)

    def read(
        self,
        method: str,
        request: Message,
        reply: type[Reply],
        consume: Callable[[Iterator[Reply]], T],
    ) -> T:
        """Gives a streamed reply to `consume`, which starts afresh if the call is retried."""

        def attempt(channel: grpc.Channel) -> T:
            rpc: Any = channel.unary_stream(_SERVICE + method, _serialize, reply.FromString)
            replies = rpc(request, timeout=self._timeout, metadata=self._metadata)
            try:
                return consume(replies)
            finally:
                replies.cancel()

        return self._retrying(attempt, repeatable=True)

    def stream(
        self, route: Route, method: str, requests: Iterator[bytes], reply: type[Message]
    ) -> Any:
        """Starts a bidirectional call whose requests are already serialized."""
        rpc: Any = route.channel.stream_stream(_SERVICE + method, None, reply.FromString)
        return rpc(requests, metadata=self._metadata)

    def _retrying(self, attempt: Callable[[grpc.Channel], T], *, repeatable: bool) -> T:
        failover = self.failover()
        while True:
            try:
                return _attempt_once(attempt, failover)
            except UnavailableError as error:
                if not repeatable:
                    raise
                failover.recover_or_raise(error)


def _attempt_once(attempt: Callable[[grpc.Channel], T], failover: Failover) -> T:
    route = failover.routes()[0]
    try:
        return attempt(route.channel)
    except grpc.RpcError as failure:
        error = from_status(failure.code(), failure.details())
    if isinstance(error, UnavailableError):
        failover.blame(route)
    raise error


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()
