"""Every kind of container gives the same answer."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headcount

NOON = datetime(2024, 3, 10, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
VISITS = pa.table(
    {
        "user": ["ann", "bo", None, "ann", "", "cy"],
        "country": ["NO", "NO", "NO", "SE", None, ""],
        "plan": [1, 1, 1, None, 2, 2],
        "at": [NOON, NOON, NOON, NOON, NOON + HOUR, NOON + HOUR],
        "paid": [0.1, 0.2, None, 5.0, None, None],
        "unused": [[1]] * 6,
    }
)


def parquet(folder):
    pq.write_table(VISITS, folder / "visits.parquet", row_group_size=4)
    return folder / "visits.parquet"


TABLES = {
    "arrow": lambda _: VISITS,
    "arrow in slices": lambda _: pa.concat_tables([VISITS[:1], VISITS[1:]]),
    "arrow batches": lambda _: VISITS.to_batches(max_chunksize=1),
    "arrow reader": lambda _: VISITS.to_reader(max_chunksize=4),
    "dict of lists": lambda _: VISITS.to_pydict(),
    "list of dicts": lambda _: VISITS.to_pylist(),
    "iterator of dicts": lambda _: iter(VISITS.to_pylist()),
    "pandas": lambda _: VISITS.to_pandas(),
    "pandas objects": lambda _: VISITS.to_pandas().astype(object),
    "pandas nullable": lambda _: VISITS.to_pandas().convert_dtypes(),
    "pandas categories": lambda _: VISITS.to_pandas(strings_to_categorical=True),
    "pandas chunks": lambda _: (batch.to_pandas() for batch in VISITS.to_batches(2)),
    "polars": lambda _: pl.from_arrow(VISITS),
    "polars categories": lambda _: pl.from_arrow(VISITS).cast({pl.String: pl.Categorical}),
    "duckdb": lambda _: duckdb.from_arrow(VISITS),
    "parquet": parquet,
    "parquet by name": lambda folder: str(parquet(folder)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables(client, create, tmp_path, kind):
    counter = create(by={"country": "string", "plan": "int"}, window="1h", value_decimals=2)
    report = client.ingest(counter, TABLES[kind](tmp_path), key="user", time="at", value="paid")
    assert report == headcount.IngestReport(counted=6)
    rows = client.count(counter, by=["country", "plan"], every="1h")
    assert [
        (r.start, *r.group.values(), r.distinct, r.events, r.sum) for r in rows if r.events
    ] == [
        (NOON, "NO", 1, 2, 3, Decimal("0.3")),
        (NOON, "SE", None, 1, 1, 5),
        (NOON + HOUR, None, 2, 1, 2, None),
    ]


@pytest.mark.parametrize(
    "keys",
    [
        [1, 2, 3],
        range(1, 4),
        {1, 2, 3},
        np.array([1, 9, 2, 9, 3])[::2],
        np.array([1, 2, 3], ">i8"),
        np.array([1, 2, 3], np.uint8),
        np.ma.array([1, 2, 9, 3], mask=[0, 0, 1, 0]),
        pa.array([9, None, 1, 2, None, 3])[1:],
        pa.chunked_array([[1], [], [2, 3]]),
        pd.Series([1, 2, pd.NA, 3], dtype="Int32"),
        pd.Index([1, 2, 3]),
        pl.Series([1, 2, None, 3]),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_columns_of_keys(client, create, keys):
    counter = create(key_type="int")
    assert client.ingest(counter, keys).counted == len(keys)
    assert client.count(counter)[0].distinct == 3
    client.ingest(counter, [1, 2, 3])
    assert client.count(counter)[0].distinct == 3


EVENTS = [
    {"user": {"id": "ann", "geo": {"city": "Oslo"}}},
    {"user": {"id": "bo", "geo": None}},
    {"user": None},
]


def nested_parquet(folder):
    pq.write_table(pa.Table.from_pylist(EVENTS), folder / "events.parquet")
    return folder / "events.parquet"


NESTED = {
    "dicts": lambda _: EVENTS,
    "dicts with dots": lambda _: [
        {"user.id": "ann", "user": {"id": 1, "geo.city": "Oslo"}},
        *EVENTS[1:],
    ],
    "dict of lists": lambda _: pa.Table.from_pylist(EVENTS).to_pydict(),
    "arrow": lambda _: pa.Table.from_pylist(EVENTS),
    "pandas": lambda _: pd.DataFrame(EVENTS),
    "pandas chunks": lambda _: (pd.DataFrame([event]) for event in EVENTS),
    "polars": lambda _: pl.DataFrame(EVENTS),
    "duckdb": lambda _: duckdb.from_arrow(pa.Table.from_pylist(EVENTS)),
    "parquet": nested_parquet,
}


@pytest.mark.parametrize("kind", NESTED)
def test_dotted_names(client, create, tmp_path, kind):
    counter = create(by="user.geo.city")
    client.ingest(counter, NESTED[kind](tmp_path), key="user.id")
    rows = client.count(counter, by="user.geo.city")
    assert {r.group["user.geo.city"]: (r.distinct, r.events) for r in rows} == {
        "Oslo": (1, 1),
        None: (1, 2),
    }
    with pytest.raises(headcount.DataError, match=r"no column named 'user\.di'"):
        client.ingest(counter, NESTED[kind](tmp_path), key="user.di")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "dictionaries",
    [
        [["a", "b"], ["c", "a"]],
        [["a", None], ["b", "a"]],
        [[f"{letter}{i}" for i in range(100)] for letter in "ab"],
    ],
)
def test_chunks_with_different_dictionaries(client, create, dictionaries, streamed):
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(len(d)), pa.int8()), d) for d in dictionaries
    ]
    table = pa.table({"site": pa.chunked_array(chunks)})
    counter = create(by="site")
    client.ingest(counter, iter([table]) if streamed else table, key="site")
    events = {row.group["site"]: row.events for row in client.count(counter, by="site")}
    assert events == Counter(table["site"].to_pylist())


def test_structured_array(client, create):
    counter = create(key_type="int", by="site")
    data = np.array([(1, "a"), (2, "a"), (1, "b")], [("user", "i8"), ("site", "U4")])
    client.ingest(counter, data, key="user")
    assert [row.distinct for row in client.count(counter, by="site")] == [2, 1]


@pytest.mark.parametrize("data", [[], iter([]), np.array([]), pa.array([], pa.string())])
def test_no_rows(client, create, data):
    assert client.ingest(create(), data) == headcount.IngestReport()


def test_many_batches_equal_duckdb(client, create):
    random = np.random.default_rng(1)
    size = 1_100_003
    table = pa.table(
        {
            "user": pa.array(random.integers(0, 1500, size), mask=random.random(size) < 0.1),
            "site": pa.array(random.integers(0, 300, size)).cast(pa.string()),
            "cents": pa.array(random.integers(-99, 99, size), mask=random.random(size) < 0.1),
        }
    )
    counter = create(key_type="int", by="site", value_decimals=0)
    client.ingest(counter, table, key="user", value="cents")
    totals = "site, count(distinct user), count(*), sum(cents), min(cents), max(cents)"
    assert [
        (row.group["site"], row.distinct, row.events, row.sum, row.min, row.max)
        for row in client.count(counter, by="site")
    ] == duckdb.from_arrow(table).aggregate(totals).order("site").fetchall()


def test_a_run_of_long_keys_stays_under_the_message_limit(client, create):
    counter = create()
    keys = [f"{i:060000}" for i in range(400)] + ["short"] * 500_000
    assert client.ingest(counter, keys).counted == len(keys)
    assert client.count(counter)[0].distinct == 401


def test_an_iterator_may_reuse_its_buffer(client, create):
    def chunks():
        buffer = np.empty(20, np.int64)
        for first in range(0, 2000, 20):
            buffer[:] = range(first, first + 20)
            yield buffer

    counter = create(key_type="int")
    client.ingest(counter, chunks())
    assert client.count(counter)[0].distinct == 2000


@pytest.mark.parametrize(
    ("data", "columns", "message"),
    [
        ({"user": ["a"]}, {}, "which column is the key"),
        ({"user": ["a"]}, {"key": "usr"}, "no column named 'usr'; it has: user"),
        ([{"user": "a"}], {"key": "usr"}, "no column named 'usr'"),
        (pd.DataFrame([["a", "b"]], columns=["k", "k"]), {"key": "k"}, "more than one"),
        ({"a": ["x"], "b": []}, {"key": ["a", "b"]}, "differ in length"),
        ({"user": "ann"}, {"key": "user"}, "is a str"),
        ({"k": ["a"], "t": [1]}, {"key": "k", "time": "t"}, "has no window"),
        ({"k": ["a"], "v": [1]}, {"key": "k", "value": "v"}, "takes no values"),
        (["a"], {"key": "user"}, "single column"),
        (np.zeros((2, 2), int), {}, "2 dimensions"),
        (iter([("a", "b")]), {}, "has type list"),
        (b"ann", {}, "cannot ingest a bytes"),
        (__file__, {"key": "user"}, "as Parquet"),
    ],
)
def test_data_of_the_wrong_shape(client, create, data, columns, message):
    counter = create()
    with pytest.raises(headcount.DataError, match=message):
        client.ingest(counter, data, **columns)
    assert client.describe(counter).producers == 0
