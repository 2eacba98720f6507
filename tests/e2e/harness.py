"""Runs the real programs for tests.

    with Server(tmp_path, "--tokens", tokens, durable=True) as server:
        server.json("create", "visits")
        server.restart()

The programs are those in the directory named by HEADCOUNT_BIN, or in build/bin.
"""

from pathlib import Path
from typing import Any, cast

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from clusters import Cluster
from programs import (
    REPOSITORY,
    SHARED_DATA,
    Argument,
    ServerProcess,
    StartError,
    allowing,
    environment,
    free_port,
    program,
    run_command,
    run_server,
    wait_for,
)

__all__ = [
    "REPOSITORY",
    "SHARED_DATA",
    "Argument",
    "Server",
    "ServerCluster",
    "StartError",
    "allowing",
    "environment",
    "free_port",
    "program",
    "run_command",
    "run_server",
    "wait_for",
]


class Server(ServerProcess):
    """A `ServerProcess` that gRPC channels can reach, and that is ready when its health says so.

    A server with TLS needs `credentials` that can reach its health service.
    """

    def __init__(
        self,
        directory: Path,
        *flags: Argument,
        credentials: grpc.ChannelCredentials | None = None,
        **options: Any,
    ) -> None:
        super().__init__(directory, *flags, **options)
        self._credentials = credentials

    def is_serving(self, service: str = "") -> bool:
        with self.channel() as channel:
            try:
                check = health_pb2_grpc.HealthStub(channel).Check
                reply = check(health_pb2.HealthCheckRequest(service=service), timeout=5)
            except grpc.RpcError:
                return False
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)

    def channel(self, *extra: tuple[str, int]) -> grpc.Channel:
        """A connection of its own, which remembers no earlier failure."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0), *extra]
        if self._credentials:
            return grpc.secure_channel(self.address, self._credentials, options)
        return grpc.insecure_channel(self.address, options)


class ServerCluster(Cluster):
    """A `Cluster` of `Server`s."""

    SERVER = Server

    def is_serving(self, service: str = "") -> bool:
        return all(cast(Server, server).is_serving(service) for server in self.servers)

    def channel(self, *extra: tuple[str, int]) -> grpc.Channel:
        """To the next server."""
        return cast(Server, self.next_server()).channel(*extra)
