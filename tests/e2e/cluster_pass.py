"""A pytest plugin. With --cluster, the tests that get their server from a fixture get a cluster.

The other tests are then left out. One that needs a single process or its disk says why:

    @pytest.mark.single_server("it reads the data directory")
"""

from functools import partial

import pytest

from harness import Server, ServerCluster
from minio_service import MinIO
from postgres_service import PostgreSQL


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="run the tests against a cluster")


def pytest_configure(config):
    config.addinivalue_line("markers", "single_server(reason): skipped with --cluster")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--cluster"):
        return
    config.hook.pytest_deselected(items=[item for item in items if not _is_for_both(item)])
    items[:] = filter(_is_for_both, items)
    for item in items:
        if marker := item.get_closest_marker("single_server"):
            item.add_marker(pytest.mark.skip(reason=f"not for a cluster: {marker.args[0]}"))


def _is_for_both(item):
    return "new_server" in item.fixturenames


def _running(request, kind):
    try:
        service = kind()
    except FileNotFoundError as error:
        if request.config.getoption("--cluster"):
            raise
        pytest.skip(str(error))
    with service:
        yield service


@pytest.fixture(scope="session")
def postgres(request):
    yield from _running(request, partial(PostgreSQL, fsync=False))


@pytest.fixture(scope="session")
def minio(request):
    yield from _running(request, MinIO)


@pytest.fixture(scope="session")
def new_server(request):
    """Makes a `Server`, or in its place a cluster of `size`. A cluster of one is its server."""

    def make(directory, *flags, size=2, **options):
        if not request.config.getoption("--cluster"):
            return Server(directory, *flags, **options)
        services = map(request.getfixturevalue, ("postgres", "minio"))
        cluster = ServerCluster(directory, *services, *flags, size=size, **options)
        return cluster if size > 1 else cluster.servers[0]

    return make


@pytest.fixture
def new_cluster(tmp_path_factory, postgres, minio):
    """Makes clusters that are not started, and sees that none is left running."""
    made = []

    def make(*flags, **options):
        directory = tmp_path_factory.mktemp("cluster")
        made.append(ServerCluster(directory, postgres, minio, *flags, **options))
        return made[-1]

    yield make
    for cluster in made:
        cluster.kill()


@pytest.fixture
def cluster(new_cluster):
    """Three servers, with or without --cluster."""
    with new_cluster() as running:
        yield running
