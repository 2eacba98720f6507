"""Roles, TLS, client certificates, and the rules for listening beyond loopback."""

import re
import subprocess

import grpc
import pytest

from api import Code, outcome
from credentials import guarded_server, tokens_in
from harness import REPOSITORY, Server, StartError, environment, program, run_command

ROLES = ["read", "write", "admin"]


def documented_calls():
    """Each call's path, and the role that its comment names."""
    public = (REPOSITORY / "proto/headcount/v1/headcount.proto").read_text()
    pattern = r"// (Read|Write|Admin)\..*\n(?:  //.*\n)*  rpc (\w+)"
    calls = [
        (f"/headcount.v1.Headcount/{name}", role.lower())
        for role, name in re.findall(pattern, public)
    ]
    assert len(calls) == public.count("  rpc ")
    return calls


@pytest.fixture(scope="module")
def guarded(new_server, tmp_path_factory, secrets):
    directory = tmp_path_factory.mktemp("guarded")
    flags = ("--log-level", "debug")
    with guarded_server(directory, *flags, secrets=secrets[0], make=new_server) as server:
        yield server


@pytest.mark.parametrize(("path", "needed"), documented_calls())
def test_each_role_against_each_call(guarded, secrets, path, needed):
    tokens = tokens_in(secrets[0])
    with guarded.channel() as channel:

        def code(header):
            metadata = [("authorization", header)] if header else []
            return outcome(channel.stream_stream(path), iter([b""]), metadata=metadata)[0]

        admin = tokens["admin"]
        for header in (None, "Bearer ", admin, f"Bearer {admin[:-1]}", f"Bearer {admin}0"):
            assert code(header) == Code.UNAUTHENTICATED
        for role, token in tokens.items():
            if ROLES.index(role) < ROLES.index(needed):
                assert code(f"Bearer {token}") == Code.PERMISSION_DENIED
            else:
                assert code(f"Bearer {token}") not in (Code.PERMISSION_DENIED, Code.UNAUTHENTICATED)
    assert guarded.is_serving()


def test_the_command_with_each_role(guarded, secrets, tmp_path):
    tokens = tokens_in(secrets[0])
    ingest = ("ingest", "c", "-", "--format", "lines")
    guarded.run("create", "c")
    assert "write role" in guarded.refusal(
        *ingest, stdin="a\n", env={"HEADCOUNT_TOKEN": tokens["read"]}
    )
    (tmp_path / "token").write_text(tokens["write"] + "\n")
    guarded.run("--token-file", tmp_path / "token", *ingest, stdin="a\n")
    assert "admin role" in guarded.refusal("--token-file", tmp_path / "token", "drop", "c")
    assert guarded.json("count", "c", env={"HEADCOUNT_TOKEN": tokens["read"]})[0]["events"] == 1


def test_both_ends_check_certificates(guarded, secrets):
    ours, theirs = secrets
    trusting = ("--tls-ca", ours / "ca.crt")
    own = ("--tls-cert", ours / "tls.crt", "--tls-key", ours / "tls.key")
    foreign = ("--tls-cert", theirs / "tls.crt", "--tls-key", theirs / "tls.key")

    address = guarded.address

    def status(*flags):
        env = {"HEADCOUNT_TOKEN": tokens_in(ours)["read"]}
        return run_command("--server", address, *flags, "status", env=env, check=False)

    assert status(*trusting, *own).returncode == 0
    for flags in (
        (),
        trusting,
        (*trusting, *foreign),
        ("--tls-ca", theirs / "ca.crt", *own),
        (*trusting, *own, "--tls-name", "other.invalid"),
    ):
        refused = status(*flags)
        assert refused.returncode == 1
        assert address in refused.stderr


def test_tls_without_client_certificates(tmp_path, secrets):
    ours = secrets[0]
    flags = ("--tls-cert", ours / "tls.crt", "--tls-key", ours / "tls.key")
    credentials = grpc.ssl_channel_credentials((ours / "ca.crt").read_bytes())
    with Server(tmp_path, *flags, credentials=credentials) as server:
        assert server.json("--tls-ca", ours / "ca.crt", "list") == []
        assert server.address in server.refusal("list")


def test_no_secret_reaches_a_log_or_a_message(guarded, secrets):
    wrong = "a-wrong-token-0123456789"
    messages = guarded.refusal("status", env={"HEADCOUNT_TOKEN": wrong})
    messages += guarded.run("status").stdout + guarded.log
    key_line = (secrets[0] / "tls.key").read_text().splitlines()[1]
    for secret in (wrong, key_line, *tokens_in(secrets[0]).values()):
        assert secret not in messages


@pytest.mark.parametrize(
    "text",
    [
        "# None yet.",
        "root hunter2-hunter2-hunter2",
        "admin hunter2",
        "hunter2-hunter2-hunter2 admin",
    ],
)
def test_a_bad_tokens_file_stops_the_start_unquoted(tmp_path, text):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(StartError, match="--tokens") as refusal:
        Server(tmp_path, "--tokens", tmp_path / "tokens").start()
    assert "hunter2" not in str(refusal.value)


def test_a_key_of_another_certificate_stops_the_start(tmp_path, secrets):
    ours, theirs = secrets
    with pytest.raises(StartError, match="certificate and key"):
        Server(tmp_path, "--tls-cert", ours / "tls.crt", "--tls-key", theirs / "tls.key").start()


@pytest.mark.parametrize(
    ("flags", "is_allowed"),
    [
        ("", False),
        ("--tokens tokens", False),
        ("--tls-cert tls.crt --tls-key tls.key", False),
        ("--tls-cert tls.crt --tls-key tls.key --tokens tokens", True),
        ("--tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt", True),
        ("--insecure", True),
    ],
)
@pytest.mark.parametrize("port", ["--listen", "--http-listen"])
def test_listening_beyond_loopback(secrets, port, flags, is_allowed):
    """A file in place of the data directory ends an allowed start before any port opens."""
    done = subprocess.run(
        [program("headcountd"), port, "0.0.0.0:0", "--data-dir", "tokens", *flags.split()],
        cwd=secrets[0],
        env=environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 1
    assert ("cannot use the data directory" if is_allowed else "--insecure") in done.stderr
