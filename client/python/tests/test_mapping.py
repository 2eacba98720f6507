"""The options that map fields to events mean what the command's flags do."""

import json
import random
from datetime import UTC, date, datetime, time
from decimal import ROUND_HALF_UP, Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headcount
from headcount import _values


def make_events(size):
    draw = random.Random(size)
    events = []
    for _ in range(size):
        kind = draw.choice(["page", "screen", "track", None])
        skus = [{"sku": draw.choice([1, 2, None])} for _ in range(draw.randrange(4))]
        is_junk = kind == "track"
        events.append(
            {
                "type": kind,
                "status": draw.choice([200, 200, 404, None]),
                "userId": draw.choice([f"u{draw.randrange(300)}", "", None]),
                "anonymousId": draw.choice([f"u{draw.randrange(600)}", None]),
                "context": {"geo": draw.choice([{"country": "NO"}, {"country": "SE"}, None])},
                "order": {"items": draw.choice([skus, skus, None])},
                "date": "never" if is_junk else f"2024-03-{draw.randrange(29, 31)}",
                "clock": draw.choice(["7:05", " 23:59:59.5 ", "00:00:00+05:00"]),
                "paid": draw.choice([1.1 * 3, 2.675, -1.005, 1e-7, draw.uniform(-9, 9), None]),
                "price": "n/a" if is_junk else draw.choice(["1234,5", " -,25 ", "1,5e2", ""]),
            }
        )
    return events


EVENTS = make_events(2_000)
TABLE = pa.Table.from_pylist(EVENTS)


def parquet(folder):
    pq.write_table(TABLE, folder / "events.parquet")
    return folder / "events.parquet"


SOURCES = {
    "dicts": lambda _: EVENTS,
    "arrow": lambda _: TABLE,
    "arrow batches": lambda _: TABLE.to_batches(max_chunksize=700),
    "pandas": lambda _: TABLE.to_pandas(),
    "pandas categories": lambda _: TABLE.to_pandas(strings_to_categorical=True),
    "polars": lambda _: pl.from_arrow(TABLE),
    "string views": lambda _: pa.table(pl.from_arrow(TABLE)),
    "duckdb": lambda _: duckdb.from_arrow(TABLE),
    "parquet": parquet,
}
SCHEMA = {
    "by": {"country": "string", "sku": "int", "source": "string", "plan": "int"},
    "window": "1h",
    "value_decimals": 2,
}
FLAGS = r"""--key userId --key-else anonymousId --time date,clock --tz Europe/Oslo
    --label country=context.geo.country --label sku=order.items[1].sku
    --set source=app --set plan=\N
    --only type=page --only type=screen --only type=\N --only status=200"""
OPTIONS = {
    "key": "userId",
    "key_else": "anonymousId",
    "time": ["date", "clock"],
    "tz": "Europe/Oslo",
    "label_columns": {"country": "context.geo.country", "sku": "order.items[1].sku"},
    "constant_labels": {"source": "app", "plan": None},
    "only": {"type": ["page", "screen", None], "status": 200},
}
VALUES = {
    "--value paid --round": {"value": "paid", "round": True},
    "--value price --decimal-comma": {"value": "price", "decimal_comma": True},
}


def answers(client, counter):
    rows = client.count(counter, by=list(counter.by), every="1h")
    return [row for row in rows if row.events], client.export(counter)


@pytest.fixture(scope="module", params=VALUES)
def of_command(request, server, client, create, tmp_path_factory):
    path = tmp_path_factory.mktemp("mapping") / "events.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in EVENTS))
    counter = create(**SCHEMA)
    flags = f"{FLAGS} {request.param}".split()
    report = json.loads(server.run("ingest", counter.name, path, *flags).stdout)
    return VALUES[request.param], report, answers(client, counter)


@pytest.mark.parametrize("source", SOURCES)
def test_the_same_answers_as_the_command(client, create, tmp_path, of_command, source):
    values, their_report, theirs = of_command
    counter = create(**SCHEMA)
    report = client.ingest(counter, SOURCES[source](tmp_path), **OPTIONS, **values)
    assert answers(client, counter) == theirs
    assert (report.counted, report.filtered) == (their_report["counted"], their_report["filtered"])
    assert 0 < report.counted == len(EVENTS) - report.filtered


def totals(client, counter):
    [row] = client.count(counter)
    return row.distinct, row.events


def test_filtered_objects_do_not_decide_a_type(client, create):
    counter = create()
    users = [1, 2.5, {"id": 3}, 2]
    rows = [{"type": kind, "user": user} for kind, user in zip("abba", users, strict=True)]
    for data in rows, pd.DataFrame(rows):
        report = client.ingest(counter, data, key="user", only={"type": "a"})
        assert report == headcount.IngestReport(counted=2, filtered=2)
    assert totals(client, counter) == (2, 4)


@pytest.mark.parametrize(
    ("column", "choices", "counted"),
    [
        ([1, 2, None], "1", 1),
        (["1", "01", " 1"], 1, 1),
        (["a", "", None], None, 2),
        (["a", "b", "c"], {"a", "c"}, 2),
        ([True, False, True], True, 2),
        (np.array([200, 404, np.nan]), [200, None], 2),
        (np.full(3, np.nan), "page", 0),
        ([date(2024, 3, 1), date(2024, 3, 2), None], ["2024-03-01", date(2024, 3, 2)], 2),
        (pd.Categorical(["a", None, "b"]), ["a", None], 2),
    ],
)
def test_what_only_matches(client, create, column, choices, counted):
    data = {"user": list("xyz"), "field": column}
    report = client.ingest(create(), data, key="user", only={"field": choices})
    assert (report.counted, report.filtered) == (counted, 3 - counted)


def test_filtered_rows_take_their_positions(client, create):
    counter = create(key_type="int")
    data = {"user": [1, 2, 3, 4], "type": list("baab")}
    options = {"key": "user", "only": {"type": "a"}}
    producer = client.producer(counter, "offsets")
    assert producer.send(data, positions=[0, 2, 5, 9], **options).counted == 2
    assert producer.send({"user": [5], "type": ["b"]}, positions=[12], **options).filtered == 1

    again = client.producer(counter, "offsets")
    assert again.applied == [range(13)]
    report = again.send(data, positions=[9, 12, 13, 14], **options)
    assert report == headcount.IngestReport(counted=1, already_applied=1, filtered=2)
    assert again.first_unapplied == 15


def test_an_id_knows_the_rows_that_passed(client, create):
    counter = create(key_type="int")
    chunks = [{"user": [1, 2], "type": ["c", "c"]}, {"user": [3, 4], "type": ["a", "b"]}]
    for counted in 1, 0:
        report = client.ingest(counter, chunks, key="user", only={"type": "a"}, id="day")
        assert report == headcount.IngestReport(counted, 1 - counted, filtered=3)
    with pytest.raises(headcount.FailedPreconditionError):
        client.ingest(counter, chunks, key="user", only={"type": "b"}, id="day")


@pytest.mark.parametrize("bad", ["1.23457E+15", "x" * 70_000], ids=["client", "server"])
def test_a_bad_row_has_its_number_among_all_rows(client, create, bad, monkeypatch):
    monkeypatch.setattr("headcount._limits.KEY_BYTES", 1 << 20)
    chunk = {"user": [bad, "ann", "bo"], "type": list("bab")}
    chunks = [chunk, chunk | {"user": [bad, bad, "cy"]}]
    with pytest.raises(headcount.InvalidArgumentError) as raised:
        client.ingest(create(), chunks, key="user", only={"type": "a"})
    assert raised.value.row == 4


@pytest.mark.parametrize(
    ("columns", "column"),
    [
        ({"key": "long"}, "long"),
        ({"key": ["half", "half"]}, "half,half"),
        ({"key": "some", "key_else": "long"}, "long"),
        ({"key": "some", "label_columns": {"path": "half"}}, "half"),
    ],
)
def test_a_row_past_a_limit_is_found_before_any_is_sent(client, create, columns, column):
    counter = create(by="path")
    rows = {
        "some": ["a", None],
        "half": ["a", "h" * 32_765],
        "long": ["a", "l" * 65_537],
        "path": pa.DictionaryArray.from_arrays([0, 0], ["/", "unused" * 1000]),
    }
    with pytest.raises(headcount.DataError, match=f"'{column}' has .* limit") as raised:
        client.ingest(counter, rows, **columns)
    assert raised.value.row == 1
    assert client.ingest(counter, rows, key="some").counted == client.count(counter)[0].events == 2


def test_key_else_is_read_only_where_the_key_is_missing(client, create):
    counter = create(key_type="int")
    data = {"user": ["7", " ", None, None], "other": ["junk", "7", "8", None]}
    client.ingest(counter, data, key="user", key_else="other")
    assert totals(client, counter) == (2, 4)
    with pytest.raises(headcount.DataError, match="column 'other' has junk"):
        client.ingest(counter, data | {"user": [None] * 4}, key="user", key_else="other")


def test_a_column_of_keys_takes_constant_labels(client, create):
    counter = create(by={"site": "string", "plan": "int"})
    client.ingest(counter, ["ann", "bo"], constant_labels={"site": "shop", "plan": 3})
    [row] = client.count(counter, by=["site", "plan"])
    assert (row.group, row.distinct) == ({"site": "shop", "plan": 3}, 2)


def test_a_named_column_of_an_added_dimension_is_required(client, create):
    counter = client.alter(create(), add_dimensions="site")
    with pytest.raises(headcount.DataError, match="no column named 'host'"):
        client.ingest(counter, {"user": ["ann"]}, key="user", label_columns={"site": "host"})


@pytest.mark.parametrize("as_data", [list, pa.Table.from_pylist])
def test_paths_through_arrays(client, create, as_data):
    rows = [{"n": 1, "grid": [[1, 2], [3]], "a[0]": 5, "a": [6]}, {"n": 2, "grid": [], "a": [7]}]
    for key, keys in ("grid[1][0]", [3]), ("grid[0][1]", [2]), ("grid[1][1]", []):
        counter, expected = create(key_type="int"), create(key_type="int")
        client.ingest(counter, as_data(rows), key=key)
        client.ingest(expected, keys)
        assert client.export(counter) == client.export(expected)
    counter = create(by="first")
    client.ingest(counter, as_data(rows[:1]), key="n", label_columns={"first": "a[0]"})
    assert [row.group["first"] for row in client.count(counter, by="first")] == ["5"]
    for key in "n[0]", "grid[0].id", "grid[-1]":
        with pytest.raises(headcount.DataError, match="no column named"):
            client.ingest(counter, as_data(rows), key=key, constant_labels={"first": None})


@pytest.mark.parametrize("day", [[date(2024, 3, 10)], pd.to_datetime(["2024-03-10"])])
def test_a_date_and_a_time_of_their_own_types(client, create, day):
    counter = create(window="1h")
    data = {"user": ["ann"], "day": day, "clock": [time(7, 30)]}
    client.ingest(counter, data, key="user", time=("day", "clock"), tz="Europe/Oslo")
    assert client.count(counter, every="1h")[0].start == datetime(2024, 3, 10, 6, tzinfo=UTC)


@pytest.mark.parametrize("decimals", [0, 2, 7, 18])
def test_rounding_equals_decimal_arithmetic(decimals):
    draw = random.Random(decimals)
    digits = min(decimals + 4, 13)
    halves = [
        float(f"{draw.randrange(-(10**digits), 10**digits)}5e-{decimals + 1}") for _ in range(999)
    ]
    floats = np.concatenate([halves, np.nextafter(halves, 99), np.nextafter(halves, -99), [1e-300]])
    texts = [repr(each) for each in floats.tolist()]
    expected = [int(Decimal(t).scaleb(decimals).quantize(1, ROUND_HALF_UP)) for t in texts]
    exact = [Decimal(text) for text in texts[:-1]] + [Decimal(0)]
    for values in floats, texts, exact:
        units = _values.to_values(pa.array(values), decimals, rounds=True, decimal_comma=False)
        assert units.to_pylist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_columns": {"sight": "user"}}, "no dimension 'sight'"),
        ({"constant_labels": {"sight": "a"}}, "no dimension 'sight'"),
        ({"label_columns": {"site": "user"}, "constant_labels": {"site": 1}}, "both"),
        ({"constant_labels": {"site": ""}}, "no empty text"),
        ({"constant_labels": {"site": 1.5}}, "the label 1.5"),
        ({"only": {"site": []}}, "no choices"),
        ({"only": {"site": ""}}, "no empty text"),
        ({"only": {"sight": "a"}}, "no column named 'sight'"),
        ({"only": {"paid": "a"}}, "cannot compare column 'paid'"),
        ({"key": ["user", "site"], "key_else": "day"}, "key of one column"),
        ({"key_else": "guest"}, "no column named 'guest'"),
        ({"round": True}, "need value="),
        ({"value": "paid"}, "round=True"),
        ({"value": "price", "decimal_comma": True}, "has a point"),
        ({"value": "huge", "round": True}, "too large"),
        ({"time": ["day", "clock"], "tz": "UTC"}, "time is missing"),
        ({"time": ["day", "paid"]}, "needs text"),
        ({"time": ["day", "clock", "clock"]}, "one column, or"),
    ],
)
def test_refusals(client, create, options, message):
    counter = create(by="site", window="1h", value_decimals=2)
    row = {"user": "ann", "site": "a", "day": "2024-03-10", "clock": " "}
    row |= {"paid": 0.125, "price": "1.234,5", "huge": "1e18"}
    with pytest.raises(headcount.DataError, match=message):
        client.ingest(counter, [row], **{"key": "user"} | options)
    assert client.describe(counter).producers == 0
