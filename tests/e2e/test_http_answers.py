"""Answers over HTTP are the command's."""

import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pandas as pd
import pytest

import visits
from http_api import target
from http_fixtures import Counter, served, web

__all__ = ["served", "web"]

QUESTIONS = [
    *visits.questions("visits"),
    ("count", "visits", "--match", "country=N.+|SE", "--between", "page!=3..7", "--by", "country"),
    ("count", "visits", "--from", "2024-03-09T01:00:00+01:00", "--where", "country="),
    ("count", "visits", "--by", "country", "--where", "country=nowhere"),
    ("overlap", "visits", "--b", "--where page=0", "--every", "1d", "--step-both"),
    ("cohorts", "visits", "--every", "1d", "--periods", 2, "--by", "country"),
    ("distribution", "visits", "--by", "page", "--quantiles", "0.25,0.75"),
    ("export", "visits", "--every", "1d"),
]


def url_of(command, name, *words):
    parameters = {}
    for flag, value in pairwise([*map(str, words), "--end"]):
        if flag.startswith("--") and " " not in flag:
            is_switch = value.startswith("--") and " " not in value
            parameters.setdefault(flag[2:], []).append("" if is_switch else value)
    return target(f"/v1/counters/{name}/{command}", **parameters)


@pytest.fixture(scope="module", autouse=True)
def loaded(served, tmp_path_factory):
    events = visits.write_events(tmp_path_factory.mktemp("events") / "visits.csv", 1, 12_000)
    served.run("create", "visits", *visits.SCHEMA)
    served.run("ingest", "visits", events, *visits.COLUMNS)


@pytest.mark.parametrize("asked", QUESTIONS, ids=lambda asked: " ".join(map(str, asked)))
def test_json_and_csv_are_the_commands(served, web, asked):
    reply = web.get(url_of(*asked))
    assert reply.headers["Content-Type"] == "application/json"
    assert reply.rows() == served.json(*asked)
    reply = web.get(url_of(*asked, "--output", "csv"))
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert reply.text == served.run(*asked, output="csv").stdout


def test_questions_at_once_get_their_own_answers(web):
    urls = [url_of(*asked) for asked in QUESTIONS]
    alone = [web.get(url).text for url in urls]
    with ThreadPoolExecutor(16) as pool:
        assert [reply.text for reply in pool.map(web.get, urls * 3)] == alone * 3


def test_accept_chooses_csv_unless_output_is_given(web):
    path, accept = "/v1/counters/visits/count", {"Accept": "text/csv"}
    assert web.get(path, accept).text == web.get(path, output="csv").text
    assert web.get(path, accept, output="json").text == web.get(path).text


def test_several_counters(served, web):
    a, b = Counter(web), Counter(web)
    a.send("user\nann\nbo\n").json()
    b.send("user\nbo\ncy\ndi\n").json()
    for command in ("count", "overlap"):
        rows = web.get(f"/v1/counters/{a.name},{b.name}/{command}").rows()
        assert rows == served.json(command, a.name, b.name)
    assert "at most 2" in web.get(f"/v1/counters/{a.name},{b.name},visits/overlap").refusal(400)


def test_one_sketch_is_that_of_the_commands_file(served, web, tmp_path):
    served.run("export", "visits", "--to-file", tmp_path / "all.hll")
    [row] = web.get("/v1/counters/visits/export").rows()
    assert base64.b64decode(row["sketch"]) == (tmp_path / "all.hll").read_bytes()


@pytest.mark.single_server("each server has its own cache, and so its own bytes")
def test_create_describe_and_list(served, web):
    schema = {"by": "a,b:int", "window": "1h", "key_type": "ip", "rollup": "1d after 7d"}
    made = web.post("/v1/counters/made", **schema, disk_limit="1GiB").json()
    assert (made["by"], made["key_type"], made["disk_limit"]) == ("a,b:int", "ip", 2**30)
    assert web.post("/v1/counters/made", **schema).json() == made
    assert [web.get("/v1/counters/made").json()] == served.json("describe", "made")
    described = served.run("describe", "made", output="csv").stdout
    assert web.get("/v1/counters/made", output="csv").text == described
    listed = web.get("/v1/counters").rows()
    assert made in listed
    assert [row["name"] for row in listed] == [row["name"] for row in served.json("list")]


def test_a_create_that_cannot_be_done(web):
    assert "schema" in web.post("/v1/counters/visits", by="other").refusal(409)
    assert "no body" in web.post("/v1/counters/bodied", '{"by":"country"}').refusal(400)
    web.post("/v1/counters/.hidden").refusal(400)
    web.get("/v1/counters/bodied").refusal(404)


def test_remarks_reach_the_caller(web):
    assert "--match" in web.get("/v1/counters/visits/count", where="country=N*").json()["remark"]
    counter = Counter(web, window="1h")
    assert "another retention" in web.post(counter.path, window="1h", retain="7d").json()["remark"]


@pytest.mark.parametrize(
    ("url", "status", "said"),
    [
        ("nothing/count", 404, "nothing"),
        ("visits/merge?into=other", 404, "no route"),
        ("visits/events", 404, "no route"),
        ("visits/count?bye=country", 400, "bye"),
        ("visits/count?by=colour", 400, "colour"),
        ("visits/count?by=", 400, "empty"),
        ("visits/count?top=many", 400, "many"),
        ("visits/count?every=1d&every=1w", 400, "every"),
        ("visits/count?output=table", 400, "table"),
        ("visits/count?from=2024-03-09T01:00:00+01:00", 400, "from"),
        ("visits/count?where=%ff%00", 400, "where"),
        ("visits/overlap?a=--help", 400, ""),
        ("visits/overlap?a=--where+'", 400, "where"),
        ("visits/cohorts", 400, "every"),
    ],
)
def test_a_refusal_is_json_with_a_status(web, url, status, said):
    reply = web.get(f"/v1/counters/{url}")
    assert said in reply.refusal(status)
    assert reply.headers["Content-Type"] == "application/json"


def test_pandas_reads_csv_from_a_url(served, web):
    frame = pd.read_csv(web.url + target("/v1/counters/visits/count", by="page", output="csv"))
    rows = served.json("count", "visits", "--by", "page")
    assert list(zip(frame["page"], frame["distinct"], frame["events"], strict=True)) == [
        (row["group"]["page"], row["distinct"], row["events"]) for row in rows
    ]


def test_labels_stay_text(served, web):
    labels = ["007", "1e3", "true", "null", "a\nb", '"]}', "<script>", "=1+1", "\x1b[2J", "å\u2028"]
    counter = Counter(web, by="tag")
    counter.send(json.dumps([{"user": "ann", "tag": label} for label in labels])).json()
    counter.send(b"user,tag\nann,\xff\n").json()
    as_json, as_csv = counter.ask(by="tag"), counter.ask(by="tag", output="csv")
    assert [row["group"]["tag"] for row in as_json.rows()] == [*sorted(labels), {"base64": "/w=="}]
    assert as_csv.text == served.run("count", counter.name, "--by", "tag", output="csv").stdout
    assert "\n'=1+1," in as_csv.text
    assert [counter.tally(where=f"tag={label}") for label in labels] == [(1, 1)] * len(labels)
    for reply in (as_json, as_csv, web.get("/<script>", {"Accept": "text/html"})):
        assert "html" not in reply.headers["Content-Type"]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_long_answer_is_streamed_whole(served, web):
    asked = ("count", "visits", "--by", "country,page", "--every", "1h", "--to", "2024-04-08")
    as_json, as_csv = web.get(url_of(*asked)), web.get(url_of(*asked, "--output", "csv"))
    for reply in (as_json, as_csv):
        assert reply.headers["Transfer-Encoding"] == "chunked"
    assert as_json.rows() == served.json(*asked)
    assert as_json.json()["to"] == "2024-04-08T00:00:00Z"
    assert as_csv.text == served.run(*asked, output="csv").stdout


def test_head_and_ranges_leave_the_connection_in_step(web):
    """DuckDB asks so."""
    url = url_of("count", "visits", "--output", "csv")
    whole = web.get(url).body
    with contextlib.closing(web.connect()) as connection:
        connection.request("HEAD", url)
        reply = connection.getresponse()
        assert (reply.read(), reply.headers["Content-Length"]) == (b"", str(len(whole)))
        assert reply.headers["Accept-Ranges"] == "none"
        connection.request("GET", url, headers={"Range": "bytes=0-9"})
        reply = connection.getresponse()
        assert (reply.status, reply.read()) == (200, whole)
