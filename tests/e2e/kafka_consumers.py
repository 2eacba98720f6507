"""Runs `headcount ingest` as a member of a Kafka group."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any, Self

from programs import Argument, Commands, free_port

# With Kafka's defaults, a member that has died keeps its partitions for 45 s.
QUICK_REBALANCES = """
session.timeout.ms=2000
heartbeat.interval.ms=100
fetch.wait.max.ms=50
reconnect.backoff.max.ms=200
"""


class Consumer:
    """One copy, which keeps its metrics port and its log across restarts."""

    def __init__(self, server: Commands, directory: Path, *arguments: Argument) -> None:
        port = free_port()
        config = directory / f"consumer-{port}.properties"
        config.write_text(QUICK_REBALANCES)
        self._server = server
        self._address = f"127.0.0.1:{port}"
        self._arguments = (*arguments, "--kafka-config", config, "--metrics-listen", self._address)
        self._log_file = config.with_suffix(".log")
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        print(self.log)

    def start(self) -> None:
        with self._log_file.open("ab") as log:
            self.process = self._server.spawn(
                "--output", "json", "ingest", *self._arguments, stdin=subprocess.DEVNULL, stderr=log
            )

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> dict[str, Any]:
        """The report of a run that must end cleanly."""
        self.process.send_signal(how)
        output, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, f"status {self.process.returncode}:\n{self.log}"
        return dict(json.loads(output))

    def page(self) -> str:
        """/metrics, or nothing until the port is open."""
        assert self.process.poll() is None, f"status {self.process.returncode}:\n{self.log}"
        with contextlib.closing(http.client.HTTPConnection(self._address, timeout=60)) as port:
            try:
                port.request("GET", "/metrics")
                return port.getresponse().read().decode()
            except ConnectionError:
                return ""

    def metric(self, name: str) -> dict[str, float]:
        """The series of headcount_kafka_NAME, by their label other than the topic and counter."""
        series = re.findall(rf"^headcount_kafka_{name}{{(.*)}} (\S+)$", self.page(), re.MULTILINE)
        return {
            "".join(re.findall(r'\b(?!topic=|counter=)\w+="([^"]*)"', labels)): float(value)
            for labels, value in series
        }

    def partitions(self) -> set[int]:
        return set(map(int, self.metric("lag")))


def have_shared(consumers: list[Consumer], partitions: int) -> bool:
    """Whether each has some of the partitions, and each partition is with one of them."""
    shares = [consumer.partitions() for consumer in consumers]
    return all(shares) and sorted(p for share in shares for p in share) == list(range(partitions))
