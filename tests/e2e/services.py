"""What PostgreSQL and MinIO have in common here: a process on loopback that can be disturbed.

Their programs are those in build-env/test/bin, which scripts/test installs, or else on PATH.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from programs import REPOSITORY, StartError, free_port

if TYPE_CHECKING:
    from typing import Self

TIMEOUT_SECONDS = 60


def tool(name: str) -> Path:
    found = shutil.which(name, path=REPOSITORY / "build-env" / "test" / "bin") or shutil.which(name)
    if not found:
        raise FileNotFoundError(f"{name} is missing: scripts/test installs it")
    return Path(found).resolve()


def children_of(pid: int) -> Iterator[int]:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                yield int(stat.parent.name)


class Service(ABC):
    """It keeps its port and data across restarts, and removes the data at the end of its `with`."""

    # Ends it soon, and leaves nothing behind outside its directory.
    QUICK_STOP = signal.SIGKILL

    def __init__(self, parent: Path | None = None) -> None:
        self.name = type(self).__name__
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.directory = Path(tempfile.mkdtemp(prefix=f"headcount-{self.name}-", dir=parent))
        self.process: subprocess.Popen[bytes] | None = None
        self._log_file = self.directory / "log"

    def __enter__(self) -> Self:
        try:
            self._prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        self.stop(self.QUICK_STOP)
        shutil.rmtree(self.directory)

    @abstractmethod
    def is_serving(self) -> bool: ...

    @abstractmethod
    def _prepare(self) -> None:
        """Comes before the first start."""

    @abstractmethod
    def _launch(self, log: IO[bytes]) -> subprocess.Popen[bytes]: ...

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def start(self) -> Self:
        assert self.process is None, f"{self.name} is already running"
        with self._log_file.open("ab") as log:
            self.process = self._launch(log)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.is_serving():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise StartError(f"{self.name} did not start:\n{self.log}")
            time.sleep(0.02)
        return self

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is a clean stop that waits for no client, and SIGKILL a crash."""
        if self.process is None:
            return
        if how == signal.SIGKILL:
            self.pause()
            self._signal_all(how)
        else:
            self.resume()
            self.process.send_signal(how)
        self.process.wait(TIMEOUT_SECONDS)
        self.process = None

    def restart(self, how: signal.Signals = signal.SIGINT) -> Self:
        self.stop(how)
        return self.start()

    def pause(self) -> None:
        """It still accepts connections, and answers nothing."""
        assert self.process, f"{self.name} is not running"
        self.process.send_signal(signal.SIGSTOP)  # First, so that it makes no more children.
        self._signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self, how: signal.Signals = signal.SIGINT) -> Iterator[None]:
        self.stop(how)
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()

    def _signal_all(self, how: signal.Signals) -> None:
        """Each of PostgreSQL's children leads a process group of its own."""
        if self.process and self.process.poll() is None:
            for pid in [*children_of(self.process.pid), self.process.pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, how)
