"""Fixtures that this suite and the Python package's both import, each for its own server."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def no_settings_from_the_user():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SERVER", "TOKEN", "TLS_CA", "TLS_CERT", "TLS_KEY", "TLS_NAME"):
            patch.delenv(f"HEADCOUNT_{name}", raising=False)
        yield


@pytest.fixture(scope="session")
def server(new_server, tmp_path_factory):
    """Shared by the tests that need only a counter of their own."""
    with new_server(tmp_path_factory.mktemp("server"), size=3) as running:
        yield running
