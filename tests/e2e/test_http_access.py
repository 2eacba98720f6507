"""Who may use the HTTP port: roles, TLS, addresses and web pages."""

import contextlib
import http.client
from pathlib import Path

import pyarrow as pa
import pytest

from credentials import guarded_server, tokens_in
from harness import Server, StartError
from http_api import Http
from http_fixtures import Counter, served, web

__all__ = ["served", "web"]

ROLES = ["read", "write", "admin"]
ROUTES = [
    ("GET", "/v1/counters", None, "read"),
    ("GET", "/v1/counters/c", None, "read"),
    ("GET", "/v1/counters/c/count", None, "read"),
    ("GET", "/v1/counters/c/overlap", None, "read"),
    ("GET", "/v1/counters/c/cohorts?every=1d", None, "read"),
    ("GET", "/v1/counters/c/distribution?by=site", None, "read"),
    ("GET", "/v1/counters/c/export", None, "read"),
    ("POST", "/api/v1/read", pa.compress(b"", "snappy", asbytes=True), "read"),
    ("POST", "/v1/counters/c/events?key=user", b"user,site\nann,x\n", "write"),
    ("POST", "/v1/counters/new", None, "admin"),
]


@pytest.fixture(scope="module")
def guarded(new_server, tmp_path_factory, secrets):
    made = {"secrets": secrets[0], "make": new_server, "http": True}
    with guarded_server(tmp_path_factory.mktemp("tls"), "--log-level", "debug", **made) as server:
        server.run("create", "c", "--by", "site", "--window", "1h")
        yield server


def holdings(server):
    return [(row["name"], server.json("count", row["name"])) for row in server.json("list")]


@pytest.mark.parametrize(("method", "url", "body", "needed"), ROUTES, ids=[r[1] for r in ROUTES])
def test_each_role_against_each_route(guarded, secrets, method, url, body, needed):
    def call(authorization):
        headers = {"Authorization": authorization} if authorization else {}
        if url == "/api/v1/read":
            headers["Content-Encoding"] = "snappy"
        return tokenless.request(method, url, body, headers)

    tokenless = Http(guarded, {**guarded.client_env, "HEADCOUNT_TOKEN": ""})
    tokens = tokens_in(secrets[0])
    admin, least = tokens["admin"], ROLES.index(needed)
    before = holdings(guarded)
    for header in (None, "Bearer ", admin, f"Bearer {admin[:-1]}", f"Bearer {admin}0"):
        reply = call(header)
        assert admin[:-1] not in reply.refusal(401)
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    for role in ROLES[:least]:
        assert f"{needed} role" in call(f"Bearer {tokens[role]}").refusal(403)
    assert holdings(guarded) == before
    for role in ROLES[least:]:
        assert call(f"Bearer {tokens[role]}").status == 200
    assert not any(token[:-1] in guarded.log for token in tokens.values())


def test_without_a_token_nothing_is_told_of_counters(guarded):
    tokenless = Http(guarded, {**guarded.client_env, "HEADCOUNT_TOKEN": ""})
    for method, route in (("GET", ""), ("HEAD", ""), ("GET", "/count?x=y"), ("POST", "/events")):
        assert tokenless.request(method, f"/v1/counters/nothing{route}").status == 401


def test_both_ends_check_certificates(guarded, secrets):
    theirs = secrets[1]
    for change in (
        {"HEADCOUNT_TLS_CERT": ""},
        {"HEADCOUNT_TLS_CERT": theirs / "tls.crt", "HEADCOUNT_TLS_KEY": theirs / "tls.key"},
        {"HEADCOUNT_TLS_CA": theirs / "ca.crt"},
    ):
        with pytest.raises(OSError, match=r"SSL|Connection reset|Broken pipe|EOF|closed"):
            Http(guarded, {**guarded.client_env, **change}).get("/v1/counters")

    web = Http(guarded)
    with contextlib.closing(http.client.HTTPConnection(web.url.removeprefix("https://"))) as plain:
        plain.request("GET", "/v1/counters")
        with pytest.raises((ConnectionError, http.client.BadStatusLine)):
            plain.getresponse()
    assert web.get("/v1/counters/c").json()["name"] == "c"


def test_long_bodies_and_answers_over_tls(guarded):
    counter = Counter(Http(guarded), by="n:int")
    body = "user,n,note\n" + "".join(f"ann,{n},{'x' * 400}\n" for n in range(20_000))
    counter.send(body, {"Authorization": "Bearer wrong"}).refusal(401)
    assert counter.send(body).json()["counted"] == 20_000
    answer = counter.ask(by="n")
    assert answer.headers["Transfer-Encoding"] == "chunked"
    assert [row["group"]["n"] for row in answer.rows()] == list(range(20_000))


def test_with_tokens_any_host_is_served_but_no_page(guarded):
    web = Http(guarded)
    assert web.get("/v1/counters/c", {"Host": "counts.example"}).json()["name"] == "c"
    web.get("/v1/counters/c", {"Origin": "https://counts.example"}).refusal(403)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "page.example"},
        {"Host": "localhost.page.example:8411"},
        {"Host": "127.0.0.1.page.example"},
        {"Host": "unix:8411"},
    ],
    ids=str,
)
def test_a_web_page_can_neither_read_nor_write(web, headers):
    counter = Counter(web)
    for reply in (
        counter.ask(headers=headers),
        counter.send("user\nann\n", {**headers, "Content-Type": "text/plain"}),
        web.post(f"{counter.path}2", headers=headers),
        web.post("/api/v1/read", headers=headers),
        web.request("OPTIONS", counter.path, headers=headers),
    ):
        reply.refusal(403)
        assert not any(name.lower().startswith("access-control") for name in reply.headers)
    assert counter.tally() == (0, 0)
    web.get(f"{counter.path}2").refusal(404)


@pytest.mark.parametrize(
    "headers",
    [
        *({"Host": host} for host in ("localhost", "localhost:80", "[::1]", "[::1]:8411")),
        {"Sec-Fetch-Site": "none"},  # An address typed into a browser.
        {"Sec-Fetch-Mode": "cors"},  # Node's fetch.
    ],
    ids=str,
)
def test_programs_and_people_on_this_machine_are_served(web, headers):
    assert web.get("/v1/counters", headers).status == 200


def test_no_parameter_names_a_file(web, tmp_path):
    counter = Counter(web)
    read, written = tmp_path / "rows.csv", tmp_path / "written"
    read.write_text("user\nann\n")
    for name in ("FILE", "file", "kafka_config", "token_file", "tls_ca", "config", "id"):
        assert "no parameter" in counter.send("user\nbo\n", **{name: read}).refusal(400)
    counter.send("user\nbo\n", bad_rows=written, skip_bad_rows="").refusal(400)
    counter.send("user\nbo\n", skip_bad_rows=f"true {read}").refusal(400)
    counter.ask("export", to_file=written).refusal(400)
    counter.ask("overlap", a=f"--to-file {written}").refusal(400)
    for zone in ("/usr/share/zoneinfo/UTC", "../zoneinfo/UTC", f"file:{read}"):
        assert "time zone" in counter.ask(tz=zone).refusal(400)
    assert not written.exists()
    assert counter.tally() == (0, 0)


def listening_ports(server):
    sockets = set()
    for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            sockets.add(str(descriptor.readlink()))
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {int(r[1][-4:], 16) for r in rows if r[3] == "0A" and f"socket:[{r[9]}]" in sockets}


def test_the_port_is_closed_unless_asked_for(tmp_path):
    with Server(tmp_path, metrics=True) as server:
        assert server.http("/v1/counters")[0] == 404
        assert listening_ports(server) == {server.port, int(server.metrics_address.split(":")[1])}


def test_an_address_that_cannot_be_used_stops_the_start(web, tmp_path):
    for address, said in (
        (web.url.removeprefix("http://"), "another server"),
        ("localhost:x", "HOST:PORT"),
    ):
        server = Server(tmp_path, "--http-listen", address).start(wait=False)
        assert server.process.wait(60) == 1
        assert said in server.log
    with pytest.raises(StartError, match="8411"):
        Server(tmp_path, "--http-listen", "8411").start()
