"""A client of the HTTP API, with nothing but the standard library.

web = Http(server)
web.post("/v1/counters/visits/events", b'{"user":"a"}', key="user").json()["counted"]
web.get("/v1/counters/visits/count", by="country", where=["plan=pro", "os=ios"]).rows()
"""

from __future__ import annotations

import contextlib
import http.client
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from programs import ServerProcess

if TYPE_CHECKING:
    from clusters import Cluster

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        """Of a reply that must be a success."""
        assert self.status == 200, f"{self.status}: {self.body!r}"
        return self.body.decode(errors="surrogateescape")

    def json(self) -> Any:
        return json.loads(self.text)

    def rows(self) -> Any:
        return self.json()["rows"]

    def refusal(self, status: int) -> str:
        """The message of a reply that must have this status."""
        assert self.status == status, f"{self.status}: {self.body[:500]!r}"
        return str(json.loads(self.body)["error"])


def target(path: str, **parameters: object) -> str:
    """`skip_bad_rows` is sent as `skip-bad-rows`, `from_` as `from`, and a list item by item."""
    named = {name.rstrip("_").replace("_", "-"): value for name, value in parameters.items()}
    return f"{path}?{urlencode(named, doseq=True)}" if named else path


class Http:
    """Each request has a connection of its own; in a cluster, to the next server.

    It has the token and certificates of the server's commands, unless `env` replaces them.
    """

    def __init__(self, server: ServerProcess | Cluster, env: Mapping[str, str] | None = None):
        self._server = server
        self._env = server.client_env if env is None else env

    @property
    def url(self) -> str:
        server = self._server
        return (server if isinstance(server, ServerProcess) else server.next_server()).http_url

    def connect(self) -> http.client.HTTPConnection:
        url = urlsplit(self.url)
        if url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=_TIMEOUT_SECONDS)
        context = ssl.create_default_context(cafile=self._env.get("HEADCOUNT_TLS_CA"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if certificate := self._env.get("HEADCOUNT_TLS_CERT"):
            context.load_cert_chain(certificate, self._env["HEADCOUNT_TLS_KEY"])
        return http.client.HTTPSConnection(url.netloc, timeout=_TIMEOUT_SECONDS, context=context)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | str | None = None,
        headers: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> Reply:
        token = self._env.get("HEADCOUNT_TOKEN")
        sent = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        content = body.encode() if isinstance(body, str) else body
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, target(path, **parameters), content, sent)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(
        self, path: str, headers: Mapping[str, str] | None = None, **parameters: object
    ) -> Reply:
        return self.request("GET", path, None, headers, **parameters)

    def post(
        self,
        path: str,
        body: bytes | str = b"",
        headers: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> Reply:
        return self.request("POST", path, body, headers, **parameters)
