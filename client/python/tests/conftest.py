from uuid import uuid4

import pytest

import headcount
from fixtures import no_settings_from_the_user, server

__all__ = ["no_settings_from_the_user", "server"]


@pytest.fixture(scope="session")
def client(server):
    with headcount.Client(server.addresses, retry=5) as connected:
        yield connected


@pytest.fixture(scope="session")
def create(client):
    """Creates a counter with a name of its own on the shared server."""
    return lambda **schema: client.create(f"c{uuid4().hex}", **schema)


@pytest.fixture
def durable_server(new_server, tmp_path):
    with new_server(tmp_path, durable=True) as running:
        yield running
