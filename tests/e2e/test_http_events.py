"""A posted body counts as the same file would through the command, whole or not at all."""

import bz2
import gzip
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from http_api import target
from http_fixtures import Counter, head, reply_on, sending, served, web

__all__ = ["served", "web"]

SCHEMA = {"by": "country", "window": "1h", "value_decimals": 2}
FIELDS = {"time": "at", "value": "paid"}
EVENTS = [
    {"user": "ann", "country": "NO", "at": "2024-03-10T07:00:00Z", "paid": 12.5},
    {"user": "bo", "country": "NO", "at": "2024-03-10T09:30:00Z", "paid": None},
    {"user": "ann", "country": 'Sø, "n"', "at": "2024-03-11T08:00:00Z", "paid": 3},
    {"user": None, "country": None, "at": "2024-03-11T08:10:00Z", "paid": 4.25},
]
LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)
CSV = (
    "user,country,at,paid\nann,NO,2024-03-10T07:00:00Z,12.50\nbo,NO,2024-03-10T09:30:00Z,\n"
    'ann,"Sø, ""n""",2024-03-11T08:00:00Z,3\n,,2024-03-11T08:10:00Z,4.25\n'
)
FORM = "application/x-www-form-urlencoded"  # What curl says unless it is told.


@pytest.fixture
def counter(web):
    return Counter(web, **SCHEMA)


def cells(counter):
    return counter.ask(by="country", every="1h").rows()


@pytest.fixture(scope="module")
def by_command(served, web):
    """Its report and its cells."""
    counter = Counter(web, **SCHEMA)
    flags = ("--key", "user", "--time", "at", "--value", "paid")
    [report] = served.json("ingest", counter.name, "-", *flags, stdin=CSV)
    assert report["counted"] == len(EVENTS)
    return {**report, "repeat": False}, cells(counter)


BODIES = {
    "lines": (LINES, "application/x-ndjson"),
    "lines from curl": (LINES, FORM),
    "lines with no last break": (LINES.strip(), None),
    "lines from Windows": ("\ufeff" + LINES.replace("\n", "\r\n\r\n"), "text/plain"),
    "array": (json.dumps(EVENTS), "application/json"),
    "indented array": ("\r\n " + json.dumps(EVENTS, indent=2) + "\n", None),
    "csv": (CSV, "text/csv; charset=utf-8"),
    "csv from curl": (CSV, FORM),
    "csv with a title in brackets": ("[March]\n\n" + CSV, "text/csv"),
    "tsv": (CSV.replace(",", "\t").replace("ø\t", "ø,"), "text/tab-separated-values"),
}


@pytest.mark.parametrize("shape", BODIES)
def test_each_format(counter, by_command, shape):
    body, kind = BODIES[shape]
    report = counter.send(body, {"Content-Type": kind} if kind else {}, **FIELDS).json()
    assert (report, cells(counter)) == by_command


@pytest.mark.parametrize("shape", ["lines", "array", "csv"])
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("GZIP", lambda text: gzip.compress(text[:50]) + gzip.compress(text[50:])),
        ("zstd", lambda text: pa.compress(text, "zstd", asbytes=True)),
        ("snappy", lambda text: pa.compress(text, "snappy", asbytes=True)),
        ("identity", bytes),
        (None, gzip.compress),
        (None, bz2.compress),
    ],
)
def test_each_compression(counter, by_command, shape, encoding, compress):
    headers = {"Content-Encoding": encoding} if encoding else {}
    report = counter.send(compress(BODIES[shape][0].encode()), headers, **FIELDS).json()
    assert (report, cells(counter)) == by_command


def test_a_body_in_chunks(web, counter, by_command):
    url = target(f"{counter.path}/events", key="user", **FIELDS)
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in LINES.encode()) + b"0\r\n\r\n"
    with sending(web, head(f"POST {url}", "Transfer-Encoding: chunked") + chunks) as connection:
        assert (reply_on(connection).json(), cells(counter)) == by_command


def test_one_indented_object(counter):
    assert counter.send(json.dumps(EVENTS[0], indent=2), **FIELDS).json()["counted"] == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_objects_run_together_are_refused(counter, indent):
    counter.send("".join(json.dumps(e, indent=indent) for e in EVENTS), **FIELDS).refusal(400)
    assert counter.tally() == (0, 0)


def test_one_key_to_a_line(web):
    counter = Counter(web)
    assert web.post(f"{counter.path}/events", "{a\n[b\n{a\n", format="lines").json()["counted"] == 3
    assert counter.tally() == (2, 3)


@pytest.mark.parametrize("body", ["", "\n", "[]", "[ ]\n"])
def test_a_body_with_no_rows(counter, body):
    """Shippers send these to see whether the server is there."""
    assert counter.send(body, {"Content-Type": "application/json"}, **FIELDS).json()["counted"] == 0


def test_the_mapping_flags(web):
    counter = Counter(web, by="country,source", window="1h", value_decimals=1)
    rows = [
        {"user": "ann", "type": "page", "geo": {"country": "NO"}, "at": 1710054000, "n": 1.25},
        {"anon": "x", "type": "screen", "geo": {"country": "NA"}, "at": 1710054001, "n": 2},
        {"user": "bo", "type": "track", "geo": {"country": "NO"}, "at": "never", "n": 4},
    ]
    mapping = {"key_else": "anon", "label": "country=geo.country", "set": "source=a&b c"}
    mapping |= {"only": ["type=page", "type=screen"], "null": "NA", "round": ""}
    report = counter.send(json.dumps(rows), **mapping, time="at", time_unit="s", value="n").json()
    assert (report["counted"], report["filtered"]) == (2, 1)
    found = counter.ask(by="country,source", from_="2024-03-10 07:00", to="2024-03-10 08:00").rows()
    assert [(*row["group"].values(), row["distinct"], row["sum"]) for row in found] == [
        (None, "a&b c", 1, "2.0"),
        ("NO", "a&b c", 1, "1.3"),
    ]


def test_the_parameters_of_one_request_do_not_reach_the_next(counter):
    bad = LINES + "oops\n"
    assert counter.send(bad, only="country=NO", skip_bad_rows="", **FIELDS).json()["counted"] == 2
    counter.send(bad, **FIELDS).refusal(400)
    counter.send(bad, skip_bad_rows="false", **FIELDS).refusal(400)
    assert counter.send(LINES).json()["counted"] == 4


BAD = {**EVENTS[0], "paid": "plenty"}


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (LINES + "\n" + json.dumps(BAD) + "\n" + LINES, "line 6"),
        (json.dumps([*EVENTS, BAD, *EVENTS], indent=1), "item 5"),
        (json.dumps([*EVENTS, 7, *EVENTS]), "item 5"),
        (CSV + "cy,NO,2024-03-10,plenty\n" + CSV, "line 6"),
    ],
    ids=["lines", "array", "not an object", "csv"],
)
def test_a_bad_row_refuses_all_unless_it_is_skipped(counter, body, place):
    assert place in counter.send(body, **FIELDS).refusal(400)
    assert counter.tally() == (0, 0)
    report = counter.send(body, skip_bad_rows="", **FIELDS).json()
    assert (report["counted"], report["skipped_bad"]) == (8, 1)
    assert [place in bad["error"] for bad in report["bad_rows"]] == [True]
    assert counter.tally() == (2, 8)


def test_a_long_body_is_still_one_batch(web):
    counter = Counter(web, key_type="int")
    body = "user\n" + "".join(f"{n % 1000}\n" for n in range(2**20 - 1))
    assert f"line {2**20 + 1}" in counter.send(body + "x\n").refusal(400).replace(",", "")
    assert counter.tally() == (0, 0)
    assert counter.send(body + "0\n").json()["counted"] == 2**20
    assert counter.tally() == (1000, 2**20)


def test_the_report_names_only_the_first_bad_rows(counter):
    report = counter.send("{oops\n" * 500 + LINES, skip_bad_rows="true", **FIELDS).json()
    assert (report["counted"], report["skipped_bad"], len(report["bad_rows"])) == (4, 500, 20)


def test_rows_outside_the_accepted_times_are_reported(web):
    counter = Counter(web, window="1h", retain="7d")
    body = f"user,at\na,2001-01-01\nb,2999-01-01\nc,2999-01-01\nd,{datetime.now(UTC)}\n"
    first, again = (counter.send(body, time="at").json() for _ in range(2))
    skipped = {"skipped_bad": 0, "skipped_expired": 1, "skipped_future": 2}
    assert first == {"counted": 1, "already_counted": 0, **skipped, "repeat": False}
    assert again == {"counted": 0, "already_counted": 1, **skipped, "repeat": True}


def test_fields_that_no_row_has(served, counter):
    assert "usr" in counter.send(LINES, key="usr").refusal(400)
    assert "when" in counter.send(LINES, time="when").refusal(400)
    assert "country" in counter.send("user\nann\n").refusal(400)
    assert counter.tally() == (0, 0)

    served.run("alter", counter.name, "--add-dimension", "plan")
    report = counter.send('{"user":"ann"}', value="paid").json()
    assert (report["counted"], report["absent_dimensions"]) == (1, "plan")
    assert report["absent_fields"] == "country,paid"
    assert counter.send('{"country":"NO"}', skip_bad_rows="").json()["absent_fields"] == "user"
    assert counter.tally() == (1, 2)


def test_a_dimension_that_was_just_added_gets_its_labels(served, counter):
    served.run("alter", counter.name, "--add-dimension", "plan")
    counter.send('{"user":"ann","country":"NO","plan":"pro"}').json()
    assert counter.tally(where="plan=pro") == (1, 1)


def test_the_report_as_csv(counter):
    assert counter.send(LINES, output="csv").text.splitlines() == [
        "counted,already_counted,skipped_bad,skipped_expired,skipped_future,repeat",
        "4,0,0,0,0,false",
    ]


def test_requests_that_do_not_suit(web, counter):
    assert "nothing" in web.post("/v1/counters/nothing/events", LINES, key="user").refusal(404)
    assert "key" in web.post(f"{counter.path}/events", LINES).refusal(400)
    assert "--window" in Counter(web).send(LINES, time="at").refusal(400)
    assert "empty" in counter.send(LINES, time="").refusal(400)
    assert "br" in counter.send(LINES, {"Content-Encoding": "br"}).refusal(415)
    assert "Parquet" in counter.send(LINES, format="parquet").refusal(415)
    counter.send(LINES, {"Content-Type": "multipart/form-data; boundary=x"}).refusal(415)
    assert counter.tally() == (0, 0)


def test_bodies_are_in_the_metrics(served, counter):
    def calls(code):
        series = f'headcount_rpc_duration_seconds_count{{code="{code}",method="HttpEvents"}}'
        return served.metrics().get(series, 0)

    before = calls("OK"), calls("INVALID_ARGUMENT")
    counter.send(LINES).json()
    counter.send("{oops").refusal(400)
    assert (calls("OK"), calls("INVALID_ARGUMENT")) == (before[0] + 1, before[1] + 1)
