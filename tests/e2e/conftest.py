import os
import shutil
import subprocess
from uuid import uuid4

import pytest

from api import stub_of
from fixtures import no_settings_from_the_user, server
from harness import REPOSITORY, Server

__all__ = ["no_settings_from_the_user", "server"]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes half a minute or more; needs HEADCOUNT_SLOW=1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("HEADCOUNT_SLOW"):
        pytest.skip("it is slow: set HEADCOUNT_SLOW=1")


@pytest.fixture(scope="session")
def stub(server):
    return stub_of(server)


@pytest.fixture(scope="session")
def create(server):
    """Creates a counter on the shared server from the command's flags, and returns its name."""
    return lambda *flags: server.json("create", f"c{uuid4().hex}", *flags)[0]["name"]


@pytest.fixture
def durable(new_server, tmp_path):
    with new_server(tmp_path, durable=True, metrics=True) as running:
        yield running


@pytest.fixture
def lone(new_server, tmp_path):
    """Like `durable`, but one process even in a cluster."""
    with new_server(tmp_path, durable=True, metrics=True, size=1) as running:
        yield running


@pytest.fixture
def stopped(store, tmp_path):
    """A server that has not started, on a copy of the module's `store`."""
    server = Server(tmp_path, durable=True)
    shutil.copytree(store, server.data_dir)
    yield server
    server.kill()


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    """Two unrelated directories made by deploy/make-credentials."""
    directories = [tmp_path_factory.mktemp("secrets") / name for name in ("ours", "theirs")]
    for directory in directories:
        script = REPOSITORY / "deploy" / "make-credentials"
        subprocess.run([script, directory, "localhost", "127.0.0.1"], check=True)
    return directories
