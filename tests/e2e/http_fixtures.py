"""What the tests of the HTTP API share."""

import http.client
import socket
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from http_api import Http, Reply


@pytest.fixture(scope="module")
def served(new_server, tmp_path_factory):
    with new_server(tmp_path_factory.mktemp("http"), http=True, metrics=True) as running:
        yield running


@pytest.fixture(scope="module")
def web(served):
    return Http(served)


class Counter:
    """A new counter, made and used over HTTP."""

    def __init__(self, web, **schema):
        self.web = web
        self.name = f"c{uuid4().hex}"
        self.path = f"/v1/counters/{self.name}"
        web.post(self.path, **schema).json()

    def send(self, body, headers=None, **parameters):
        return self.web.post(f"{self.path}/events", body, headers, **{"key": "user", **parameters})

    def ask(self, query="count", headers=None, **parameters):
        return self.web.get(f"{self.path}/{query}", headers, **parameters)

    def tally(self, **parameters):
        """Its distinct keys and events."""
        [row] = self.ask(**parameters).rows()
        return row["distinct"], row["events"]


def head(line, *headers):
    """What a request has before its body."""
    return "\r\n".join((f"{line} HTTP/1.1", "Host: localhost", *headers, "", "")).encode()


def sending(web, start):
    """A bare connection, on which `start` has been sent."""
    url = urlsplit(web.url)
    connection = socket.create_connection((url.hostname, url.port), timeout=60)
    connection.sendall(start)
    return connection


def reply_on(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())
