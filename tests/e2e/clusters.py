"""Servers that share a catalog and an object store, with nothing but the standard library.

with PostgreSQL() as postgres, MinIO() as minio, Cluster(directory, postgres, minio) as cluster:
    cluster.run("create", "visits")              # on one server
    cluster.json("count", "visits")              # on the next
    cluster.servers[0].kill()
    cluster.any_server.json("count", "visits")   # given all the addresses
"""

from __future__ import annotations

import contextlib
import secrets
import signal
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minio_service import BUCKET, MinIO
from postgres_service import PostgreSQL
from programs import Argument, Commands, ServerProcess, run_server

if TYPE_CHECKING:
    import subprocess
    from typing import Self


class AnyServer(Commands):
    """Its commands choose a server themselves."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.client_env = cluster.client_env

    @property
    def address(self) -> str:
        return self._cluster.addresses


class Cluster(Commands):
    """It can stand in for one durable `ServerProcess`, whose `flags` and `options` it takes.

    Each use of `address`, and so each command, goes to the next server that is running. The first
    server has a disk cache. Unless they are given, the catalog and the storage are new ones.
    """

    SERVER = ServerProcess

    def __init__(
        self,
        directory: Path,
        postgres: PostgreSQL,
        minio: MinIO,
        *flags: Argument,
        size: int = 3,
        catalog: str | None = None,
        storage: str | Path | None = None,
        **options: Any,
    ) -> None:
        self.catalog = catalog or postgres.new_catalog()
        self.storage = str(storage or f"s3://{BUCKET}/{secrets.token_hex(4)}")
        self.env = {**postgres.client_env, **minio.client_env, **(options.pop("env", None) or {})}
        self.client_env = dict(options.get("client_env") or {})
        self.servers: list[ServerProcess] = []
        self.any_server = AnyServer(self)
        self._directory = directory
        self._minio = minio
        self._flags = flags
        self._options = {**options, "metrics": True}
        self._turns = count()
        for _ in range(size):
            self.add_server()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *exception: object) -> None:
        """Fails if a server has crashed, and leaves the logs with a test that failed."""
        with contextlib.ExitStack() as stack:
            for server in self.servers:
                stack.callback(server.__exit__, *exception)

    def add_server(self, **options: Any) -> ServerProcess:
        """It is not started."""
        server = self.SERVER(
            self._directory / f"server-{len(self.servers)}",
            *self._flags,
            cluster_flags=("--catalog", self.catalog, "--storage", self.storage),
            env=self.env,
            **{**self._options, "durable": not self.servers, **options},
        )
        self.servers.append(server)
        return server

    def next_server(self) -> ServerProcess:
        running = [server for server in self.servers if server.process] or self.servers
        return running[next(self._turns) % len(running)]

    @property
    def address(self) -> str:
        return self.next_server().address

    @property
    def addresses(self) -> str:
        return ",".join(server.address for server in self.servers)

    @property
    def port(self) -> int:
        return self.next_server().port

    @property
    def log(self) -> str:
        return "".join(server.log for server in self.servers)

    def start(self) -> Self:
        """Starts, all at once, the servers that are not running."""
        for server in [each.start(wait=False) for each in self.servers if not each.process]:
            server.wait_until_serving()
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Returns the first exit status other than 0, if there is one."""
        statuses = [server.stop(how) for server in self.servers]
        return next(filter(None, statuses), 0)

    def kill(self) -> int | None:
        return self.stop(signal.SIGKILL)

    def restart(self, how: signal.Signals = signal.SIGKILL) -> Self:
        self.stop(how)
        return self.start()

    def metrics(self) -> dict[str, float]:
        """Summed over the running servers."""
        sums: dict[str, float] = {}
        for server in self.servers:
            for name, value in server.metrics().items() if server.process else ():
                sums[name] = sums.get(name, 0) + value
        return sums

    def adopt(self, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        where = ("--catalog", self.catalog, "--storage", self.storage)
        return run_server(*where, "--memory-limit", "1GiB", "--adopt", *arguments, env=self.env)

    @property
    def prefix(self) -> str:
        """Of its keys in MinIO's bucket."""
        return self.storage.removeprefix(f"s3://{BUCKET}/") + "/"

    def segment_files(self) -> list[str]:
        """Their keys in the bucket, or their paths."""
        if self.storage.startswith("s3://"):
            return self._minio.keys(f"{self.prefix}segments/")
        return sorted(str(f) for f in Path(self.storage, "segments").rglob("*") if f.is_file())
