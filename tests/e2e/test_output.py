"""What the command prints to a terminal, to a pipe and as CSV."""

import csv
import io
import json
import os
import pty
import re

import pytest

from headcount.v1 import headcount_pb2 as pb
from terminals import shown, terminal

CLEAR = "\x1b[H\x1b[2J"


@pytest.fixture(scope="module")
def sales(stub, create):
    name = create("--key-type", "int", "--by", "city", "--window", "1d", "--value-decimals", 2)
    for day, city, keys in [(0, "Oslo", 50_000), (1, "東京", 2000), (3, "", 25_000)]:
        batch = pb.Batch(
            counter=name,
            keys={"ints": range(keys)},
            labels={"city": {"strings": [city] * keys}},
            times={"ints": [day * 86_400_000] * keys},
            values={"ints": [1] * keys},
        )
        stub.IngestBatch(batch)
    return name


def test_a_table_has_separators_a_margin_on_estimates_and_aligned_columns(server, sales):
    header, null, oslo, tokyo = shown(server, "count", sales, "--by", "city").splitlines()
    assert header.split() == ["city", "distinct", "events", "sum", "min", "max"]
    assert re.match(r"\(null\) +2[45],\d{3} ±\d+ +25,000 +25,000\.00 ", null)
    assert tokyo.split() == ["東京", "2,000", "2,000", "2,000.00", "1.00", "1.00"]
    # Each of the two characters takes two cells.
    assert len(header) == len(null) == len(oslo) == len(tokyo) + 2


def test_top_and_distribution_have_bars(server, sales):
    rows = shown(server, "count", sales, "--by", "city", "--top", 3).splitlines()[1:]
    most, half, least = (row.count("█") for row in rows)
    assert most > half > least
    assert half == pytest.approx(most / 2, abs=1)
    assert shown(server, "distribution", sales, "--by", "city").count("█" * most) == 3


@pytest.mark.parametrize("flag", ["--top", "--limit"])
def test_asking_for_no_rows_names_the_least_number(server, sales, flag):
    refusal = server.run("count", sales, "--by", "city", flag, 0, check=False)
    assert refusal.returncode != 0
    assert f"{flag}: Value 0 not in range [1 - " in refusal.stderr


def test_a_series_has_a_sparkline(server, sales):
    assert re.fullmatch("█▁▁[▄▅]", shown(server, "count", sales, "--every", "1d").splitlines()[-1])


def test_watch_redraws(server, stub, create):
    name = create("--key-type", "int")
    with terminal(server, "count", name, "--watch") as read:
        assert CLEAR in read("events")
        stub.IngestBatch(pb.Batch(counter=name, keys={"ints": range(1234)}))
        assert CLEAR in read("1,234")


@pytest.mark.parametrize(
    "asked",
    [
        ("count", "--by", "city", "--top", 2),
        ("count", "--every", "1d"),
        ("distribution", "--by", "city"),
        ("overlap", "--a", "--where city=Oslo", "--b", "--where city="),
        ("describe",),
    ],
)
def test_piped_output_is_plain(server, sales, asked):
    text = server.run(asked[0], sales, *asked[1:], output="table").stdout
    assert text
    assert re.fullmatch(r"[ -~\n]*", text)
    assert not re.search(r"\d,\d", text)


def test_csv_has_the_figures_of_json(server, sales):
    asked = ("count", sales, "--by", "city")
    rows = csv.DictReader(io.StringIO(server.run(*asked, output="csv").stdout))
    for row, expected in zip(rows, server.json(*asked), strict=True):
        assert row["notes"] == ("open" if expected.pop("open", False) else "")
        assert row["city"] == (expected.pop("group")["city"] or "")
        assert {key: row[key] for key in expected} == {
            key: str(value).lower() for key, value in expected.items()
        }


@pytest.mark.parametrize(
    "asked",
    [
        ("count",),
        ("count", "--every", "1d", "--cumulative"),
        ("overlap",),
        ("overlap", "--every", "1d"),
        ("cohorts", "--every", "1d"),
        ("distribution",),
        ("export",),
        ("export", "--every", "1d"),
    ],
)
def test_csv_with_no_rows_has_its_header(server, sales, asked):
    asked = (asked[0], sales, "--by", "city", *asked[1:])
    header = server.run(*asked, output="csv").stdout.splitlines()[0]
    assert server.run(*asked, "--where", "city=Bergen", output="csv").stdout == header + "\n"


def test_csv_of_no_producers_has_its_header(server, sales):
    listed = server.run("producers", sales, output="csv").stdout
    assert listed == "id,positions,last_used,temporary\n"


@pytest.mark.parametrize("command", ["count", "export"])
@pytest.mark.parametrize(
    ("flag", "line"),
    [("--from", "From 1970-01-02T00:00:00Z on"), ("--to", "Up to 1970-01-03T00:00:00Z")],
)
def test_a_table_shows_one_snapped_end(server, sales, command, flag, line):
    asked = (command, sales, "--by", "city", flag, "1970-01-02 10:00", "--snap", "outward")
    assert server.run(*asked, output="table").stdout.splitlines()[-1] == line


def test_an_export_gives_its_snapped_range(server, sales, tmp_path):
    asked = ("export", sales, "--from", "1970-01-02 10:00", "--snap", "outward")
    for form in ("--by", "city"), ("--to-file", tmp_path / "sales.hll"):
        assert server.json(*asked, *form)[0]["from"] == "1970-01-02T00:00:00Z"


def test_a_confirmed_drop_spares_a_counter_made_since_the_question(server, stub, create):
    name = create("--key-type", "int")
    stub.IngestBatch(pb.Batch(counter=name, keys={"ints": [1]}))
    ours, theirs = pty.openpty()
    with server.spawn("drop", name, stdin=theirs, stderr=theirs) as command:
        os.close(theirs)
        asked = b""
        while b"[y/N]" not in asked:
            asked += os.read(ours, 4096)
        server.run("drop", name, "--yes")
        server.run("create", name)
        os.write(ours, b"y\n")
        assert command.wait(60) == 1
    os.close(ours)
    assert server.json("describe", name)[0]["key_type"] == "string"


FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"]
CONTROLS = ["\x1b[2J", "a\nb", "\x07", "\x7f", "\x9b31m", "\u202eabc"]


@pytest.fixture(scope="module")
def hostile(stub, create):
    name = create("--by", "g")
    column = {"strings": [*FORMULAS, *CONTROLS, 'a,"b"']}
    stub.IngestBatch(pb.Batch(counter=name, keys=column, labels={"g": column}))
    return name


def test_no_csv_label_is_a_formula(server, hostile):
    text = server.run("count", hostile, "--by", "g", output="csv").stdout
    labels = [row["g"] for row in csv.DictReader(io.StringIO(text))]
    assert len(set(labels)) == len(FORMULAS + CONTROLS) + 1
    assert {"'=1+1", 'a,"b"'} <= set(labels)
    assert not any(label.lstrip().startswith(tuple("=+-@")) for label in labels)


@pytest.mark.parametrize("output", ["table", "csv", "json"])
def test_no_control_code_in_a_label_reaches_the_terminal(server, hostile, output):
    lines = shown(server, "--output", output, "count", hostile, "--by", "g").split("\n")[:-1]
    assert all(line.isprintable() for line in lines)
    if output == "json":
        assert {json.loads(line)["group"]["g"] for line in lines} > {*FORMULAS, *CONTROLS}


def test_no_control_code_in_an_error_reaches_the_terminal(server, create):
    message = server.refusal(
        "ingest", create("--key-type", "int"), "-", "--key", "k", stdin="k\n\x1b[2J\n"
    )
    assert "[2J" in message
    assert "\x1b" not in message
