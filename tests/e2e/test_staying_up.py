"""The server goes on serving, within its memory, whatever clients, proxies and the disk do."""

import contextlib
import fcntl
import os
import resource
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

import headcount
from api import groups, stub_of, tally
from harness import Server, StartError, free_port, program, wait_for
from headcount.v1 import headcount_pb2 as pb

# A limit of 256 MiB, and what docs/limits.md allows beside it.
ALLOWED_MIB = 256 + 32 + 280


def peak_mib(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


@pytest.fixture
def small(new_server, tmp_path):
    options = {"durable": True, "memory_limit": "256MiB", "size": 1}
    with new_server(tmp_path, "--backend", "cpu", **options) as running:
        yield running


def test_many_producers_stay_within_the_memory(small):
    small.run("create", "c", "--key-type", "int", "--by", "g:int", "--precision", "10")
    column = pb.Column(int64s=os.urandom(8 << 16))
    batch = pb.Batch(
        counter="c",
        keys=column,
        labels={"g": pb.Column(int32s=bytes([1, 0, 0, 0, 2, 0, 0, 0]) * (1 << 15))},
    )

    def produce(_):
        acks = stub_of(small).Ingest(iter([batch] * 24), timeout=120)
        return sum(ack.counted for ack in acks)

    with ThreadPoolExecutor(48) as pool:
        counted = sum(pool.map(produce, range(48)))
    assert tally(small, "c")[1] == counted > 0
    assert peak_mib(small) < ALLOWED_MIB


def test_many_small_partitions_stay_within_the_memory(small):
    small.run("create", "c", "--window", "1d")
    rows = "".join(f"a,{day * 86_400}\n" for day in range(1000))
    flags = ["--key", "u", "--time", "t", "--time-unit", "s"]
    small.run("ingest", "c", "-", *flags, stdin="u,t\n" + rows)
    small.run("compact", "c")
    assert tally(small, "c")[1] == 1000
    assert peak_mib(small) < ALLOWED_MIB


def test_long_queries_stay_within_the_memory(small):
    small.run("create", "c", "--window", "1s")
    small.run(
        "ingest", "c", "-", "--key", "u", "--time", "t", stdin="u,t\na,2024-03-01\nb,2024-03-12\n"
    )
    request = pb.CountRequest(counters=["c"], every="1s", cumulative=True)

    def ask(_):
        try:
            return sum(len(reply.rows) for reply in stub_of(small).Count(request, timeout=120))
        except grpc.RpcError as error:
            return error.code()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ask, range(4))) <= {950_401, grpc.StatusCode.RESOURCE_EXHAUSTED}
    assert ask(0) == 950_401
    assert peak_mib(small) < ALLOWED_MIB


@pytest.mark.parametrize("kept", [0, 1])
def test_skipped_rows_leave_no_labels(server, create, kept):
    name = create("--by", "g", "--window", "1h", "--retain", "1d")
    labels = pb.Column(strings=[f"{i:0200}" for i in range(10_000)])
    times = pb.Column(ints=[int(time.time() * 1000)] * kept + [0] * (10_000 - kept))
    batch = pb.Batch(counter=name, keys=labels, labels={"g": labels}, times=times)
    assert stub_of(server).IngestBatch(batch).counted == kept
    assert server.json("describe", name)[0]["bytes"] < 10_000


def test_idle_connections_cannot_lock_others_out(tmp_path, monkeypatch):
    limited = tmp_path / "bin"
    limited.mkdir()
    (limited / "headcount").symlink_to(program("headcount"))
    (limited / "headcountd").write_text(
        f'#!/bin/sh\nulimit -n 256\nexec {program("headcountd")} "$@"\n'
    )
    (limited / "headcountd").chmod(0o755)
    monkeypatch.setenv("HEADCOUNT_BIN", str(limited))
    with Server(tmp_path, durable=True, metrics=True) as own, contextlib.ExitStack() as idle:
        assert resource.prlimit(own.pid, resource.RLIMIT_NOFILE) == (256, 256)
        for _ in range(300):
            idle.enter_context(socket.create_connection(("127.0.0.1", own.port)))
        wait_for(lambda: own.http("/readyz")[0] == 503)
        wait_for(own.is_serving, 20)  # They are closed for never having spoken.
        # A call needs only the first to be closed, and the probe some more.
        wait_for(lambda: own.http("/readyz")[0] == 200, 20)


@pytest.mark.slow
def test_an_idle_connection_may_ping(server):
    options = ("grpc.keepalive_time_ms", 20_000), ("grpc.keepalive_permit_without_calls", 1)
    states = []
    with server.channel(*options, ("grpc.http2.max_pings_without_data", 0)) as channel:
        grpc.channel_ready_future(channel).result(10)
        channel.subscribe(states.append)
        time.sleep(105)
        assert states == [grpc.ChannelConnectivity.READY]


@pytest.fixture
def proxy(lone, tmp_path):
    """The address of an nginx in front of the server."""
    if not (nginx := shutil.which("nginx")):
        pytest.skip("it needs nginx")
    address = f"127.0.0.1:{free_port()}"
    paths = "".join(
        f"{kind}_temp_path {tmp_path};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"{'user root root;' * (os.geteuid() == 0)} daemon off; master_process off;"
        f"pid {tmp_path}/nginx.pid; events {{}}"
        f"http {{ access_log off; {paths} server {{ listen {address} http2; client_max_body_size 0;"
        f"location / {{ grpc_pass grpc://{lone.address}; }} }} }}"
    )
    with subprocess.Popen(
        [nginx, "-e", tmp_path / "nginx.log", "-c", tmp_path / "nginx.conf"]
    ) as process:
        yield address
        process.terminate()


def test_both_clients_ride_out_a_restart_behind_a_proxy(lone, proxy):
    lone.run("create", "c", "--key-type", "int")

    def python_rows():
        yield range(10)
        wait_for(lambda: tally(lone, "c")[1] == 11)
        lone.process.send_signal(signal.SIGSTOP)
        command.stdin.write("-2\n")
        time.sleep(1)  # For the command to send it, so that it is in flight.
        lone.restart()
        yield range(10, 20)

    words = ["--server", proxy, "--retry", "20", "ingest", "c", "-", "--format", "lines"]
    with subprocess.Popen(
        [program("headcount"), *words], stdin=subprocess.PIPE, text=True, bufsize=1
    ) as command:
        command.stdin.write("-1\n")
        with headcount.Client(proxy) as client:
            assert client.ingest("c", python_rows()).counted == 20
        command.stdin.close()
        assert command.wait(60) == 0
    assert tally(lone, "c") == (22, 22)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("it needs the right to mount a file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("removal", [("drop", "big"), ("delete", "big", "--where", "g!=0")])
def test_a_removal_frees_a_full_disk(small_disk, tmp_path, removal):
    own = Server(tmp_path, "--backend", "cpu", durable=True)
    own.data_dir = small_disk / "data"
    with own:
        for name in "big", "kept":
            own.run("create", name, "--key-type", "int", "--by", "g:int")
        stub = stub_of(own)
        stub.IngestBatch(groups("kept", range(100_000)))
        for first in range(0, 10_000_000, 100_000):
            held = stub.IngestBatch.future(groups("big", range(first, first + 100_000)), timeout=60)
            wait_for(lambda held=held: held.done() or not own.is_serving("headcount.v1.Headcount"))
            # The room of a flush that has just failed soon comes back, and the batch then goes in.
            if not held.done():
                time.sleep(1.5)
            if not held.done():
                break
        assert "No space left" in own.json("status")[0]["problem"]

        own.run(*removal, "--retry", "0")
        own.run("ingest", "kept", "-", "--key", "k", stdin="k,g\n1,1\n")
        assert own.json("status")[0]["disk_bytes"] < 4 << 20
        assert tally(own.restart(), "kept")[1] == 100_001


def test_the_lock_is_on_a_file(tmp_path):
    """Only such a lock reaches the other clients of NFS."""
    (tmp_path / "data").mkdir()
    with (tmp_path / "data" / "LOCK").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(StartError, match="in use"):
            Server(tmp_path, durable=True).start()
