"""The remote reads that fail or give nothing, and who may read."""

import pytest

from credentials import guarded_server, tokens_in
from http_api import Http
from prometheus_fixtures import DAY, HOUR, ingest, only, prometheus, seconds, source
from prometheus_service import Prometheus, reading

__all__ = ["prometheus", "source"]

AT = seconds("2024-03-01")
QUERY = 'headcount_distinct{counter="visits"}'


def fill(server):
    server.run("create", "visits", "--by", "country,page:int", "--window", "1h")
    events = [{"user": f"u{n}", "country": "NO", "page": n, "at": AT} for n in range(300)]
    ingest(server, "visits", events)


@pytest.fixture(scope="module", autouse=True)
def visits(source):
    fill(source)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('headcount_distinct{counter="visits", contry="NO"}', "it has country, page"),
        ('headcount_distinct{counter="visits", contry!~"NO"}', "has no label"),
        ('headcount_distinct{counter="visits", contry=""}', "has no label"),
        ('headcount_distinct{counter="visits", by="country,contry"}', "has no label"),
        ('headcount_distinct{counter="visits", by="page,page"}', "twice"),
        ('headcount_distinct{counter="visits", page="home"}', "takes int labels"),
        ("headcount_distinct", "name the counter"),
        ('headcount_distinct{counter="vists"}', "vists"),
        ('headcount_distinct{counter=~"visits"}', "give counter once, with ="),
        ('headcount_distinct{counter="visits", over="1d", over="2d"}', "give over once"),
        ('headcount_distinct{counter="visits", by!="page"}', "give by once"),
        ('headcount_distinct{counter="visits", over="59m"}', "from one window"),
        ('headcount_distinct{counter="visits", over="1mo"}', "no fixed length"),
        ('headcount_distinct{counter="visits", over="soon"}', "over: "),
        ('headcount_sum{counter="visits"}', "no values to sum"),
        ('headcount_events{counter="visits"}[3y]', "use a longer step"),
        ('headcount_events{counter="visits", by="page"}[7d]', "at most 2000000 points"),
    ],
)
def test_a_bad_query_is_an_error(prometheus, query, words):
    assert words in prometheus.failure(query, time=AT)


@pytest.mark.parametrize(
    "query",
    [
        "up",
        'headcount_events_total{counter="visits"}',
        'headcount_distinct_count{counter="none", unknown="x"}[5y]',
        '{counter="visits"}',
        '{__name__=~"headcount_distinct", counter="visits"}',
    ],
)
def test_any_other_metric_gives_nothing(prometheus, query):
    assert prometheus.get("query", query=query, time=AT)["result"] == []


def reads(server):
    """By status."""
    before, after = 'headcount_rpc_duration_seconds_count{code="', '",method="RemoteRead"}'
    return {
        name.removeprefix(before).removesuffix(after): value
        for name, value in server.metrics().items()
        if name.startswith(before) and name.endswith(after)
    }


def test_failed_reads_are_counted_and_logged(new_server, tmp_path):
    with new_server(tmp_path, metrics=True, http=True, size=1) as server:
        fill(server)
        with Prometheus({"remote_read": [reading(server.http_url)]}) as prometheus:
            assert prometheus.instant("up") == {}
            assert only(prometheus.instant(QUERY, AT)) == 300
            prometheus.failure('headcount_distinct{counter="visits", contry="NO"}')
            prometheus.failure('headcount_distinct{counter="vists"}')
            pages = 'headcount_events{counter="visits", by="page"}'
            times = {"start": AT - 300 * DAY, "end": AT + DAY, "step": HOUR}
            assert "at most 2000000 points" in prometheus.failure(pages, "query_range", **times)
        assert "answers only" in Http(server).post("/api/v1/read", b"", {"Host": "tunnel"}).refusal(
            403
        )
        codes = ("OK", "INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED", "PERMISSION_DENIED")
        assert reads(server) == dict.fromkeys(codes, 1)
        assert "contry" in server.log


def test_a_bad_configuration_is_an_error(source):
    url = Http(source).url
    mistakes = {
        "lookback takes a time": reading(url, "?lookback=soon"),
        "there is no parameter": reading(url, "?look-back=5m"),
        "has no label": reading(url, filter_external_labels=True),
    }
    config = {"global": {"external_labels": {"site": "north"}}, "remote_read": [*mistakes.values()]}
    with Prometheus(config) as prometheus:
        warnings = prometheus.failure(QUERY, time=AT)
    assert [words for words in mistakes if words not in warnings] == []


def test_tokens_and_tls(new_server, tmp_path, secrets):
    ours, theirs = secrets

    def client(token, certificate=ours):
        tls = {"ca_file": str(ours / "ca.crt")}
        if certificate:
            tls |= {"cert_file": str(certificate / "tls.crt")}
            tls |= {"key_file": str(certificate / "tls.key")}
        return {"tls_config": tls, **({"authorization": {"credentials": token}} if token else {})}

    tokens = tokens_in(ours)
    clients = {
        **{role: client(token) for role, token in tokens.items()},
        "no token": client(None),
        "wrong token": client(tokens_in(theirs)["read"]),
        "no certificate": client(tokens["read"], None),
        "wrong certificate": client(tokens["read"], theirs),
    }
    options = {"metrics": True, "http": True, "size": 1}
    with guarded_server(tmp_path, secrets=ours, make=new_server, **options) as server:
        # A query goes out as the client that its matcher names.
        entries = [
            reading(server.http_url, name=name, required_matchers={"client": name}, **settings)
            for name, settings in clients.items()
        ]
        server.run("create", "calls", "--by", "client")
        ingest(server, "calls", [{"user": "a", "client": name} for name in clients])
        query = 'headcount_events{{counter="calls", client="{}"}}'.format
        with Prometheus({"remote_read": entries}) as prometheus:
            for role in "read", "write", "admin":
                assert only(prometheus.instant(query(role))) == 1
            for name in "no token", "wrong token":
                assert "401" in prometheus.failure(query(name))
            for name in "no certificate", "wrong certificate":
                assert "error sending request" in prometheus.failure(query(name))
        assert reads(server) == {"OK": 3, "UNAUTHENTICATED": 2}
