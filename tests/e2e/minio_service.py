"""A real MinIO on loopback, with one bucket, and enough of the S3 API to look into it."""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import http.client
import secrets
import subprocess
import time
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from programs import AWS_REGION, environment, free_port
from services import TIMEOUT_SECONDS, Service, tool

if TYPE_CHECKING:
    from typing import Self

BUCKET = "headcount"


class MinIO(Service):
    def __init__(self) -> None:
        self._program = tool("minio")
        super().__init__()
        self.access_key = f"access-{secrets.token_hex(4)}"
        self.secret_key = f"minio-{secrets.token_hex(8)}"
        self._console = f"127.0.0.1:{free_port()}"

    def __enter__(self) -> Self:
        super().__enter__()
        self._expect("PUT", f"/{BUCKET}")
        return self

    @property
    def client_env(self) -> dict[str, str]:
        """To be added by `environment`."""
        return {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "no_proxy": "127.0.0.1",
        }

    def keys(self, prefix: str) -> list[str]:
        found: list[str] = []
        while True:
            query = {"list-type": "2", "prefix": prefix, "start-after": found[-1] if found else ""}
            page = ElementTree.fromstring(self._expect("GET", f"/{BUCKET}", query))
            found += (key.text or "" for key in page.iterfind("{*}Contents/{*}Key"))
            if page.findtext("{*}IsTruncated") != "true":
                return found

    def get(self, key: str) -> bytes:
        return self._expect("GET", f"/{BUCKET}/{key}")

    def put(self, key: str, data: bytes) -> None:
        self._expect("PUT", f"/{BUCKET}/{key}", body=data)

    def delete(self, key: str) -> None:
        self._expect("DELETE", f"/{BUCKET}/{key}")

    def is_serving(self) -> bool:
        """Its health page answers before its API does."""
        try:
            return self._request("GET", "/", {}, b"")[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def _prepare(self) -> None:
        (self.directory / "data").mkdir()

    def _launch(self, log: IO[bytes]) -> subprocess.Popen[bytes]:
        settings = {
            "HOME": str(self.directory),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        addresses = ("--address", self.address, "--console-address", self._console)
        return subprocess.Popen(
            [self._program, "server", "--quiet", *addresses, self.directory / "data"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment(settings),
        )

    def _expect(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: bytes = b""
    ) -> bytes:
        status, reply = self._request(method, path, query or {}, body)
        assert status < 300, f"{method} {path} gave {status}: {reply!r}"
        return reply

    def _request(
        self, method: str, path: str, query: Mapping[str, str], body: bytes
    ) -> tuple[int, bytes]:
        path, parameters = quote(path), urlencode(sorted(query.items()), quote_via=quote)
        headers = self._signed_headers(method, path, parameters, body)
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request(method, f"{path}?{parameters}", body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def _signed_headers(self, method: str, path: str, query: str, body: bytes) -> dict[str, str]:
        """AWS Signature Version 4."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": now}
        names = ";".join(headers)
        lines = [f"{name}:{value}" for name, value in headers.items()]
        request = "\n".join([method, path, query, *lines, "", names, digest])
        scope = f"{now[:8]}/{AWS_REGION}/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        key = f"AWS4{self.secret_key}".encode()
        for part in *scope.split("/"), text:
            key = hmac.digest(key, part.encode(), "sha256")
        credential = f"Credential={self.access_key}/{scope}"
        signature = f"AWS4-HMAC-SHA256 {credential}, SignedHeaders={names}, Signature={key.hex()}"
        return {**headers, "authorization": signature}
