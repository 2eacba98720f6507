"""Runs PostgreSQL, MinIO and three servers until it is interrupted. scripts/cluster starts it."""

import contextlib
import signal
import tempfile
from pathlib import Path

from clusters import Cluster
from minio_service import MinIO
from postgres_service import PostgreSQL
from programs import program


def explain(cluster: Cluster, directory: Path) -> None:
    print(f"\nCatalog  {cluster.catalog}\nStorage  {cluster.storage}")
    for server in cluster.servers:
        metrics = f"http://{server.metrics_address}/metrics"
        print(f"Server   {server.address}, process {server.pid}, {metrics}")
    print(
        f"""Logs     {directory}

The cluster is up: --server {cluster.addresses}
In another terminal:

  export PATH={program("headcount").parent}:$PATH HEADCOUNT_SERVER={cluster.addresses}
  headcount create visits --by group:int --key-type int
  headcount generate --events 2000000 --groups zipf:8 | headcount ingest visits - --key key
  kill -9 {cluster.servers[0].pid}
  headcount count visits --by group

Ctrl-C stops everything, and removes the data.""",
        flush=True,
    )


def main() -> None:
    endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

    def end(*_: object) -> None:
        for ending in endings:
            signal.signal(ending, signal.SIG_IGN)  # A second one must not cut the clean-up short.
        raise KeyboardInterrupt

    for ending in endings:
        signal.signal(ending, end)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        print("Starting PostgreSQL, MinIO and three servers.", flush=True)
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="headcount-")))
        postgres, minio = stack.enter_context(PostgreSQL()), stack.enter_context(MinIO())
        cluster = Cluster(directory, postgres, minio, catalog=postgres.url("postgres"))
        stack.callback(cluster.kill)  # Not its `with`, since the user may well kill a server.
        explain(cluster.start(), directory)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
