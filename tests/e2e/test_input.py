"""What the command makes of exports and streams that could be misread."""

import pytest

from api import tally
from harness import wait_for

SEARCHES = 'user\tquery\nann\t"cheap tv\nbo\tradio\ndi\ttv 55"\n'
VIEW = '{"user":"ann"}\n'
PURCHASE = '{"user":"bo","paid":5}\n'


@pytest.mark.parametrize(("quote", "events"), [("none", 3), ('"', 1)])
def test_quotes_that_swallow_rows_need_a_decision(server, create, quote, events):
    name = create()
    ingest = ("ingest", name, "-", "--key", "user")
    assert "--quote none" in server.refusal(*ingest, "--skip-bad-rows", stdin=SEARCHES)
    server.run(*ingest, "--quote", quote, stdin=SEARCHES)
    assert tally(server, name) == (events, events)


def test_null_markers(server, create):
    name = create("--by", "ad:int")
    flags = ("--key", "user", "--null", "NA", "--null", "-")
    server.run("ingest", name, "-", *flags, stdin="user,ad\n\\N,1\nNA,\\N\n-,NA\nann,1\n")
    assert tally(server, name) == (1, 4)


def test_a_day_that_starts_at_one(server, create):
    name = create("--window", "1h")
    zone = ("--tz", "America/Santiago")
    text = "k,t\na,2024-09-07 23:59\nb,2024-09-08\nc,2024-09-08 01:00\n"
    server.run("ingest", name, "-", "--key", "k", "--time", "t", *zone, stdin=text)
    assert server.json("count", name, "--from", "2024-09-08", *zone)[0]["events"] == 2
    assert server.json("count", name, "--to", "2024-09-08", *zone)[0]["events"] == 1


def ingest_json(name, value):
    return ("ingest", name, "-", "--format", "jsonl", "--key", "user", "--value", value)


def test_a_field_may_first_come_late_in_a_pipe(server, create):
    name = create("--value-decimals", 0)
    server.run(*ingest_json(name, "paid"), stdin=VIEW * 300_000 + PURCHASE)
    assert tally(server, name) == (2, 300_001)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_misspelt_field_fails_when_the_pipe_ends(server, create, is_stopped):
    name = create("--value-decimals", 0)
    with server.spawn(*ingest_json(name, "payd")) as process:
        process.stdin.write(VIEW)
        process.stdin.flush()
        wait_for(lambda: tally(server, name) == (1, 1))
        if is_stopped:
            process.terminate()
            process.wait(30)
        _, message = process.communicate(None if is_stopped else PURCHASE, 30)
    assert process.returncode == 1
    assert 'no row with the field "payd"' in message
    assert "counted without it" in message
    assert tally(server, name) == ((1, 1) if is_stopped else (2, 2))
