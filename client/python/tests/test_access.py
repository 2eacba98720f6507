"""TLS and tokens."""

import socket

import grpc
import pytest
import trustme

import headcount
from harness import Server

ADMIN, READER = "admin-token-0123456789", "reader-token-0123456789"
NAME = "headcount.test"


class NamedServer(Server):
    """Its certificate has NAME, and not the address that it listens on."""

    def channel(self, *extra):
        return super().channel(("grpc.ssl_target_name_override", NAME), *extra)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for owner, name in {"server": "127.0.0.1", "client": "127.0.0.1", "named": NAME}.items():
        issued = authority.issue_cert(name)
        issued.cert_chain_pems[0].write_to_path(folder / f"{owner}.pem")
        issued.private_key_pem.write_to_path(folder / f"{owner}.key")
    (folder / "tokens").write_text(f"admin {ADMIN}\nread {READER}\n")
    return folder


@pytest.fixture(scope="module")
def settings(files):
    """All that a client needs to reach a server with client certificates and tokens."""
    pems = {"tls_ca": "ca.pem", "tls_key": "client.key", "tls_cert": "client.pem"}
    pems = {name: files / file for name, file in pems.items()}
    with Server(
        files,
        *("--tls-cert", files / "server.pem", "--tls-key", files / "server.key"),
        *("--tls-client-ca", files / "ca.pem", "--tokens", files / "tokens"),
        credentials=grpc.ssl_channel_credentials(*(path.read_bytes() for path in pems.values())),
    ) as server:
        yield {"server": server.address, "token": ADMIN, **pems}


@pytest.fixture(scope="module")
def named(files, tmp_path_factory):
    """All that a client needs to reach a `NamedServer`, except the name."""
    with NamedServer(
        tmp_path_factory.mktemp("named"),
        *("--tls-cert", files / "named.pem", "--tls-key", files / "named.key"),
        credentials=grpc.ssl_channel_credentials((files / "ca.pem").read_bytes()),
    ) as server:
        yield {"server": server.address, "tls_ca": files / "ca.pem", "retry": 0}


def test_settings_from_the_environment(settings, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(f"HEADCOUNT_{name.upper()}", str(value))
    with headcount.Client() as client:
        client.ingest(client.create("secret"), ["a", "b"])
        assert client.count("secret")[0].distinct == 2


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"token": None}, headcount.UnauthenticatedError),
        ({"token": "unknown-token-0123456789"}, headcount.UnauthenticatedError),
        ({"token": READER}, headcount.PermissionDeniedError),
        ({"tls_cert": None, "tls_key": None}, headcount.UnavailableError),
        ({"tls_ca": None}, headcount.UnavailableError),
    ],
)
def test_wrong_credentials(settings, change, error):
    with headcount.Client(**settings | change, retry=0) as client, pytest.raises(error):
        client.create("refused")


@pytest.mark.parametrize(("argument", "variable"), [(NAME, ""), (None, NAME), (NAME, "other.test")])
def test_the_right_tls_name(named, monkeypatch, argument, variable):
    monkeypatch.setenv("HEADCOUNT_TLS_NAME", variable)
    with headcount.Client(**named, tls_name=argument) as client:
        assert client.ingest(client.create("named"), ["a", "b"]).counted == 2


@pytest.mark.parametrize(
    ("argument", "variable"), [(None, ""), ("other.test", NAME), (None, "other.test")]
)
def test_a_wrong_tls_name(named, monkeypatch, argument, variable):
    monkeypatch.setenv("HEADCOUNT_TLS_NAME", variable)
    with (
        headcount.Client(**named, tls_name=argument) as client,
        pytest.raises(headcount.UnavailableError, match=r"(?i)peer name|hostname verification"),
    ):
        client.counters()


def test_a_tls_name_turns_tls_on(tmp_path):
    with (
        Server(tmp_path) as plaintext,
        headcount.Client(plaintext.address, tls_name=NAME, retry=0) as client,
        pytest.raises(headcount.UnavailableError, match=r"(?i)handshake"),
    ):
        client.counters()


def test_a_token_in_plaintext_on_loopback(files, tmp_path):
    with (
        Server(tmp_path, "--tokens", files / "tokens") as server,
        headcount.Client(server.address, token=READER) as client,
    ):
        assert client.counters() == []


@pytest.mark.parametrize("host", ["headcount.invalid", "127.0.0.1.invalid", "localhost.invalid"])
def test_no_token_in_plaintext_elsewhere(host, monkeypatch):
    opened = []
    monkeypatch.setattr(grpc, "insecure_channel", lambda address, _: opened.append(address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda name, *_, **__: opened.append(name))
    for server in f"{host}:7411", f"127.0.0.1:7411,{host}:7411":
        with pytest.raises(headcount.InvalidArgumentError, match=f"to {host}:7411 in plaintext"):
            headcount.Client(server, token=ADMIN)
        headcount.Client(server, token=ADMIN, insecure=True).close()
    headcount.Client("127.0.0.1:7411,localhost:7411", token=ADMIN).close()
    assert opened == []  # Nothing is looked up or opened before the first call.


def test_incomplete_credentials(settings):
    with pytest.raises(headcount.InvalidArgumentError, match="tls_key"):
        headcount.Client(**settings | {"tls_key": None})
    with pytest.raises(headcount.InvalidArgumentError, match="line break") as raised:
        headcount.Client(**settings | {"token": f"{ADMIN}\n"})
    assert ADMIN not in str(raised.value)
