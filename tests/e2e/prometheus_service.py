"""A real Prometheus on loopback.

with Prometheus({"remote_read": [reading(server.http_url)]}) as prometheus:
    prometheus.instant('headcount_distinct{counter="visits"}')
"""

from __future__ import annotations

import contextlib
import http.client
import json
import subprocess
from collections.abc import Mapping
from typing import IO, Any
from urllib.parse import urlencode

from programs import REPOSITORY, environment
from services import TIMEOUT_SECONDS, Service, tool

DEPLOYED = REPOSITORY / "deploy" / "prometheus"

Labels = frozenset[tuple[str, str]]
Points = dict[float, float]
"""Values by their time in seconds."""


def labels(**named: str) -> Labels:
    return frozenset(named.items())


def reading(url: str, parameters: str = "", **settings: object) -> dict[str, object]:
    """An entry of `remote_read`, for a server's HTTP API."""
    return {
        "url": f"{url}/api/v1/read{parameters}",
        "read_recent": True,
        "filter_external_labels": False,
        **settings,
    }


class Prometheus(Service):
    """`config` is YAML or its data. `files` go beside it, by name."""

    def __init__(
        self,
        config: str | Mapping[str, object],
        *flags: str,
        files: Mapping[str, str] | None = None,
    ) -> None:
        self._program = tool("prometheus")
        super().__init__()
        text = config if isinstance(config, str) else json.dumps(config)
        self._files = {**(files or {}), "prometheus.yml": text}
        self._flags = flags

    def get(self, path: str, **parameters: object) -> Any:
        """The data of a page under /api/v1, for which no remote read may fail."""
        reply = self._ask(path, parameters)
        assert "warnings" not in reply, reply["warnings"]
        return reply["data"]

    def instant(self, query: str, time: float | None = None) -> dict[Labels, float]:
        found = self.get("query", query=query, **({} if time is None else {"time": time}))
        return {labels(**each["metric"]): float(each["value"][1]) for each in found["result"]}

    def matrix(self, query: str, time: float) -> dict[Labels, Points]:
        """Of a range selector or a subquery."""
        return _points(self.get("query", query=query, time=time))

    def range(self, query: str, start: float, end: float, step: float) -> dict[Labels, Points]:
        return _points(self.get("query_range", query=query, start=start, end=end, step=step))

    def failure(self, query: str, path: str = "query", **parameters: object) -> str:
        """Why the read failed. Prometheus calls that a success, with no series and a warning."""
        reply = self._ask(path, {"query": query, **parameters})
        assert reply["data"]["result"] == []
        return " ".join(reply["warnings"])

    def is_serving(self) -> bool:
        try:
            return self._request("/-/ready")[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def _prepare(self) -> None:
        for name, text in self._files.items():
            (self.directory / name).write_text(text)

    def _launch(self, log: IO[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, f"--web.listen-address={self.address}", *self._flags],
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment(),
        )

    def _ask(self, path: str, parameters: Mapping[str, object]) -> Any:
        status, body = self._request(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, f"{parameters} gave {status}: {body!r}"
        return json.loads(body)

    def _request(self, target: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET", target)
            reply = connection.getresponse()
            return reply.status, reply.read()


def _points(found: Any) -> dict[Labels, Points]:
    return {
        labels(**each["metric"]): {time: float(value) for time, value in each["values"]}
        for each in found["result"]
    }
