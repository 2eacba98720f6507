"""Runs `headcount` and `headcountd`, with nothing but the standard library.

The programs are those in the directory named by HEADCOUNT_BIN, or in build/bin.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import http.client
import json
import os
import random
import resource
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from typing import Self

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED_DATA = REPOSITORY.parent / "shared" / "data"
AWS_REGION = "us-east-1"

Argument = str | int | Path

_T = TypeVar("_T")
_TIMEOUT_SECONDS = 60
_USERS_SETTINGS = ("HEADCOUNT", "AWS_", "PG", "MINIO_")
_ports_given: set[int] = set()


def program(name: str) -> Path:
    path = Path(os.environ.get("HEADCOUNT_BIN") or REPOSITORY / "build" / "bin", name).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: build it, or set HEADCOUNT_BIN")
    return path


def free_port() -> int:
    """A port below the ephemeral range, which no connection can take while its server is down.

    Nor can another worker of pytest-xdist, since each has its own share of the ports.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ephemeral = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        port = random.SystemRandom().randrange(10_000 + worker, max(ephemeral, 16_000), workers)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def wait_for(condition: Callable[[], _T], seconds: float = _TIMEOUT_SECONDS) -> _T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition did not hold within {seconds} s"
        time.sleep(0.02)
    return value


def allowing(seconds: float) -> float:
    """A promised time, with room for a busy machine unless HEADCOUNT_STRICT_TIMES is set."""
    return seconds if os.environ.get("HEADCOUNT_STRICT_TIMES") else seconds * 4


@functools.cache
def _dead_end() -> socket.socket:
    """Holds a port on which nothing listens."""
    held = socket.socket()
    atexit.register(held.close)
    held.bind(("127.0.0.1", 0))
    return held


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, less the user's own servers and credentials.

    The AWS SDK is kept from the user's files, the cloud and its metadata service.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_USERS_SETTINGS)}
    aws = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{_dead_end().getsockname()[1]}",
        "AWS_REGION": AWS_REGION,
        "AWS_ACCESS_KEY_ID": "nobody",
        "AWS_SECRET_ACCESS_KEY": "nothing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    return {**inherited, **aws, **(extra or {})}


def run_command(
    *arguments: Argument,
    stdin: str = "",
    check: bool = True,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs `headcount`. Bytes that are not UTF-8 pass both ways as surrogate escapes."""
    done = subprocess.run(
        [program("headcount"), *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env=environment(env),
        timeout=_TIMEOUT_SECONDS,
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
    return done


def run_server(
    *arguments: Argument, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a `headcountd` that ends by itself. `stdout` has its whole log."""
    return subprocess.run(
        [program("headcountd"), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment(env),
        timeout=_TIMEOUT_SECONDS,
    )


class StartError(Exception):
    """The server exited, or never answered. The message has its log."""


class Commands(ABC):
    """Runs `headcount` against `address`, with `client_env` added to its environment."""

    client_env: dict[str, str]

    @property
    @abstractmethod
    def address(self) -> str: ...

    def run(
        self, *arguments: Argument, output: str = "json", **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs `headcount`, with the options of `run_command`."""
        options["env"] = {**self.client_env, **(options.get("env") or {})}
        return run_command("--server", self.address, "--output", output, *arguments, **options)

    def json(self, *arguments: Argument, **options: Any) -> list[Any]:
        """The objects that the command prints, one to a line."""
        lines = self.run(*arguments, **options).stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def refusal(self, *arguments: Argument, **options: Any) -> str:
        """The message of a command that must fail."""
        done = self.run(*arguments, check=False, **options)
        assert done.returncode == 1, f"{done.args} exited with {done.returncode}:\n{done.stdout}"
        return done.stderr

    def spawn(self, *arguments: Argument, **options: Any) -> subprocess.Popen[str]:
        """Starts `headcount`, with pipes unless Popen's `options` differ."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [program("headcount"), "--server", self.address, *map(str, arguments)],
            encoding="utf-8",
            env=environment(self.client_env),
            **{**pipes, **options},
        )


class ServerProcess(Commands):
    """A `headcountd` that keeps its port, log and data directory across restarts.

    `flags` follow the harness's own and may be changed between starts. So may `cluster_flags`,
    which make it one of a cluster's; the directory that `durable` gives it is then its cache.
    An empty `memory_limit` lets the server choose.
    """

    def __init__(
        self,
        directory: Path,
        *flags: Argument,
        durable: bool = False,
        metrics: bool = False,
        http: bool = False,
        memory_limit: str = "1GiB",
        host: str = "127.0.0.1",
        port: int | None = None,
        env: Mapping[str, str] | None = None,
        client_env: Mapping[str, str] | None = None,
        cluster_flags: Sequence[Argument] | None = None,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.host = host
        self.port = port or free_port()
        self.metrics_address = f"127.0.0.1:{free_port()}" if metrics else None
        self.http_address = f"127.0.0.1:{free_port()}" if http else None
        self.data_dir = directory / "data" if durable else None
        self.memory_limit = memory_limit
        self.flags = list(flags)
        self.cluster_flags = cluster_flags
        self.env = dict(env or {})
        self.process: subprocess.Popen[bytes] | None = None
        self.client_env = dict(client_env or {})
        self._log_file = directory / f"headcountd-{self.port}.log"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        """Fails if the server has crashed, and leaves its log with a test that failed."""
        status = self.process.poll() if self.process else None
        self.kill()
        if status or exception[0]:
            print(self.log)
        assert not status, f"headcountd exited by itself with status {status}"

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def addresses(self) -> str:
        """As a cluster has it."""
        return self.address

    @property
    def http_url(self) -> str:
        """Of the HTTP API, with no slash at the end."""
        assert self.http_address, "the server was made without http=True"
        return f"{'https' if '--tls-cert' in self.flags else 'http'}://{self.http_address}"

    @property
    def log(self) -> str:
        """Standard output and error of all runs."""
        return self._log_file.read_text(errors="replace")

    def start(self, *, wait: bool = True) -> Self:
        assert self.process is None, "the server is already running"
        arguments: Sequence[Argument] = [
            program("headcountd"),
            *("--listen", self.address),
            *("--metrics-listen", self.metrics_address or "off"),
            *(("--http-listen", self.http_address) if self.http_address else ()),
            *(("--data-dir", self.data_dir) if self.data_dir else ()),
            *(("--in-memory",) if not self.data_dir and self.cluster_flags is None else ()),
            *(self.cluster_flags or ()),
            *(("--memory-limit", self.memory_limit) if self.memory_limit else ()),
            *self.flags,
        ]
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, arguments)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(self.env),
            )
        if wait:
            self.wait_until_serving()
        return self

    def wait_until_serving(self) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not (self.is_serving() and self._takes_http()):
            if not self.process or self.process.poll() is not None or time.monotonic() > deadline:
                raise StartError(f"headcountd did not start (status {self.kill()}):\n{self.log}")
            time.sleep(0.02)

    def is_serving(self) -> bool:
        return self.run("list", check=False).returncode == 0

    def _takes_http(self) -> bool:
        """That port opens a moment after gRPC's."""
        if not self.http_address:
            return True
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.http_address.split(":")[1]))) == 0

    @property
    def pid(self) -> int:
        assert self.process, "the server is not running"
        return self.process.pid

    def limit_file_size(self, size: int | None) -> None:
        """Makes writes past `size` fail in every file, as on a full disk. None lifts the limit."""
        _, hard = resource.prlimit(self.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (hard if size is None else size, hard))

    def pause(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        # Its threads run on until one of them has taken the signal.
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Returns the exit status, or None if the server was not running."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.send_signal(how)
        try:
            return process.wait(_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise

    def kill(self) -> int | None:
        return self.stop(signal.SIGKILL)

    def restart(self, how: signal.Signals = signal.SIGKILL) -> Self:
        self.stop(how)
        return self.start()

    def http(self, path: str) -> tuple[int, str]:
        """The status and body of a page on the metrics port."""
        assert self.metrics_address, "the server was made without metrics=True"
        connection = http.client.HTTPConnection(self.metrics_address, timeout=_TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def metrics(self) -> dict[str, float]:
        """Each series by its name and labels, such as `headcount_cells{kind="dense"}`."""
        lines = [line for line in self.http("/metrics")[1].split("\n") if line and line[0] != "#"]
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}
