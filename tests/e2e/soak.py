"""Watches a server's memory and disk over a long run, on Linux. Exits non-zero if they grow.

    python3 tests/e2e/soak.py flood --limit-mib 256 [--labels string] [--in-memory]
    python3 tests/e2e/soak.py retention --minutes 10

`flood` offers ten times more groups than fit in memory. A server with a disk must take them all,
and one without must refuse the rest. `retention` sends new labels into windows that expire, at a
steady rate.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import grpc
import numpy as np

from headcount.v1 import headcount_pb2 as pb
from headcount.v1 import headcount_pb2_grpc
from programs import ServerProcess

MIB = 1 << 20
# What the process may take beside --memory-limit: code, gRPC's and the log's buffers, and what
# the allocator has not given back.
OVERHEAD_MIB = 192

_FLOOD_ROWS = 50_000
# About what a group takes in a hot table.
_HOT_GROUP_BYTES = 100
_RETAIN_SECONDS = 30
_SAMPLE_SECONDS = 30


def _stub(server: ServerProcess) -> Any:
    channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
    return headcount_pb2_grpc.HeadcountStub(channel)  # type: ignore[no-untyped-call]


def _memory_mib(server: ServerProcess, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def _new_groups(first: int, groups: int, keys_each: int, labels: str) -> pb.Batch:
    numbers = np.arange(first, first + groups, dtype="<i8").repeat(keys_each)
    column = pb.Column(int64s=numbers.tobytes())
    if labels == "string":
        offsets = np.arange(0, 8 * len(numbers) + 1, 8, dtype="<u4")
        column = pb.Column(offsets=offsets.tobytes(), data=numbers.tobytes())
    keys = np.arange(first * keys_each, (first + groups) * keys_each, dtype="<i8")
    return pb.Batch(counter="soak", keys=pb.Column(int64s=keys.tobytes()), labels={"g": column})


def flood(
    directory: Path, limit_mib: int, labels: str, backend: str = "cpu", durable: bool = True
) -> dict[str, float]:
    """Returns the groups that fitted and were offered, and the peak resident memory."""
    limit = f"{limit_mib}MiB"
    with ServerProcess(
        directory, "--backend", backend, durable=durable, memory_limit=limit
    ) as server:
        server.run("create", "soak", "--key-type", "int", "--by", f"g:{labels}")
        stub = _stub(server)
        fitted = offered = 0
        hot_groups = limit_mib * MIB // _HOT_GROUP_BYTES
        while offered < 10 * (hot_groups if durable else max(fitted, 1)):
            wave = range(offered, offered + 8 * _FLOOD_ROWS, _FLOOD_ROWS)
            for ack in stub.Ingest(_new_groups(first, _FLOOD_ROWS, 1, labels) for first in wave):
                is_full = ack.code == grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
                assert ack.code == 0 or (is_full and not durable), ack.message
                fitted += ack.counted
            offered = wave.stop
        # These go in passes, and may take longer than the harness gives a command.
        spread = stub.Distribution(pb.DistributionRequest(counters=["soak"], by=["g"]))
        assert spread.groups == fitted
        top = stub.Count(pb.CountRequest(counters=["soak"], by=["g"], top=100))
        assert sum(len(reply.rows) for reply in top) == 100
        found = {"fitted": fitted, "offered": offered, "peak_mib": _memory_mib(server, "VmHWM")}
        if durable:
            assert server.restart().json("count", "soak")[0]["events"] == fitted
            found["restart_peak_mib"] = _memory_mib(server, "VmHWM")
    return found


def retention(directory: Path, minutes: float, backend: str) -> list[tuple[float, float]]:
    """Returns the greatest resident memory and disk use of each half minute, in MiB."""
    series = []
    with ServerProcess(directory, "--backend", backend, durable=True) as server:
        assert server.data_dir
        window = ("--window", "5s", "--retain", f"{_RETAIN_SECONDS}s")
        server.run("create", "soak", "--key-type", "int", "--by", "g", *window)
        stub = _stub(server)
        sent = 0
        for _ in range(round(minutes * 60 / _SAMPLE_SECONDS)):
            memory = disk = 0.0
            deadline = time.monotonic() + _SAMPLE_SECONDS
            while (now := time.monotonic()) < deadline:
                stub.IngestBatch(_new_groups(sent, 1000, 4, "string"))
                stub.IngestBatch(_new_groups(sent + 1000, 1, 5000, "string"))
                sent += 1001
                memory = max(memory, _memory_mib(server, "VmRSS"))
                disk = max(disk, stub.GetStatus(pb.GetStatusRequest()).disk_bytes / MIB)
                time.sleep(max(0, now + 0.2 - time.monotonic()))
            server.run("count", "soak", "--by", "g", "--top", 10)
            files = len(list(server.data_dir.iterdir()))
            print(f"{sent} groups: {memory:.0f} MiB resident, {disk:.1f} MiB in {files} files")
            series.append((memory, disk))
    return series


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=("flood", "retention"))
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--limit-mib", type=int, default=256)
    parser.add_argument("--labels", choices=("int", "string"), default="int")
    parser.add_argument("--in-memory", action="store_true", help="for flood")
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    if arguments.minutes < 3:
        parser.error("--minutes must be at least 3, to compare the second third with the last")
    with tempfile.TemporaryDirectory(prefix="headcount-soak-") as name:
        if arguments.kind == "flood":
            found = flood(
                Path(name),
                arguments.limit_mib,
                arguments.labels,
                arguments.backend,
                not arguments.in_memory,
            )
            print(", ".join(f"{what} {figure:.0f}" for what, figure in found.items()), flush=True)
            peak = max(found["peak_mib"], found.get("restart_peak_mib", 0))
            assert peak <= arguments.limit_mib + OVERHEAD_MIB, "memory passed the limit"
            return
        series = retention(Path(name), arguments.minutes, arguments.backend)
    third = len(series) // 3
    for what, values in zip(("memory", "disk"), zip(*series, strict=True), strict=True):
        assert max(values[-third:]) <= 1.2 * max(values[third:-third]), f"{what} grows"


if __name__ == "__main__":
    main()
