"""Runs `headcount-bench cluster` on a PostgreSQL and a MinIO of its own, on loopback.

Usage: cluster.py [OPTION...]    with the options of headcount-bench
"""

from __future__ import annotations

import asyncio
import contextlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from minio_service import BUCKET, MinIO
from postgres_service import PostgreSQL
from programs import environment, program

DELAY_SECONDS = 0.1
_METHODS = (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A client sends its next request only after a reply, so each begins a read."""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            if data.startswith(_METHODS):
                await asyncio.sleep(DELAY_SECONDS)
            writer.write(data)
            await writer.drain()


async def run(postgres: PostgreSQL, minio: MinIO) -> int:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", minio.port, limit=1 << 20)
        await asyncio.gather(forward(reader, requests), forward(replies, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0, limit=1 << 20) as proxy:
        far = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        bench = await asyncio.create_subprocess_exec(
            program("headcount-bench"),
            *("cluster", *sys.argv[1:]),
            *("--catalog", postgres.url(postgres.create_database())),
            *("--storage", f"s3://{BUCKET}/bench"),
            *("--far-storage", f"s3://{BUCKET}/bench?scheme=http&endpoint_override={far}"),
            env=environment({**postgres.client_env, **minio.client_env}),
        )
        return await bench.wait()


def main() -> int:
    with PostgreSQL() as postgres, MinIO() as minio:
        return asyncio.run(run(postgres, minio))


if __name__ == "__main__":
    sys.exit(main())
