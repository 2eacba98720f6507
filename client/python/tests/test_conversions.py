"""Values arrive as they were meant, or are refused."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headcount

NAN = float("nan")
ID = UUID("12345678-9abc-def0-1234-56789abcdef0")
MORNING = datetime(2024, 3, 10, 5, tzinfo=UTC)  # Midnight in New York.
NEW_YORK = {"tz": "America/New_York"}


@pytest.mark.parametrize(
    ("key_type", "spellings"),
    [
        (
            "int",
            [
                [42, -1],
                np.array([42, -1], np.int32),
                np.array([42, -1], np.int8),
                np.array([42, NAN, -1]),
                pa.array([42, NAN, -1], pa.float32()),
                ["+42", "", "-1"],
                pa.array(["777", "42", "", "-1"], pa.large_string())[1:],
                [Decimal(42), Decimal(-1)],
            ],
        ),
        ("int", [[2**32 - 1, 2**63 - 1], np.array([2**32 - 1, 2**63 - 1], np.uint64)]),
        ("int", [[2**53 + 1, 2**53], [2**53 + 1, NAN, 2**53]]),
        (
            "string",
            [
                ["42", None, "", NAN, "-1"],
                [b"42", b"-1"],
                [42, -1],
                np.array(["42", "-1"]),
                np.array([b"42", b"-1"]),
                pa.array(["x", "42", None, "-1"], pa.string_view())[1:],
                pa.array(["42", None, "-1"]).dictionary_encode(),
            ],
        ),
        (
            "string",
            [[b"a\0b", b"a\0c"], np.array([b"a\0b", b"a\0c"]), np.array(["a\0b", "a\0c"])],
        ),
        ("string", [["true", "false"], [True, None, NAN, False], np.array([True, False])]),
        (
            "string",
            [
                [str(ID), str(UUID(int=0))],
                [ID, UUID(int=0)],
                pa.array([b"x" * 16, None, ID.bytes, bytes(16)], pa.uuid())[1:],
            ],
        ),
        (
            "uuid",
            [
                [ID, None, UUID(int=0)],
                [str(ID).upper(), "", "0" * 32],
                [ID.bytes, b"", bytes(16)],
                pa.array([None, ID.bytes, bytes(16)], pa.uuid()),
                pl.Series([ID, UUID(int=0)], dtype=pl.Object),
            ],
        ),
    ],
)
def test_spellings_of_the_same_two_keys(client, create, key_type, spellings):
    counters = [create(key_type=key_type) for _ in spellings]
    for counter, keys in zip(counters, spellings, strict=True):
        client.ingest(counter, keys)
        (row,) = client.count(counter)
        assert (row.distinct, row.events) == (2, len(keys))
    assert client.count(counters)[0].distinct == 2


@pytest.mark.parametrize("key_type", ["string", "int", "uuid"])
@pytest.mark.parametrize("keys", [[None, None], np.array([NAN, NAN])])
def test_only_missing_keys(client, create, key_type, keys):
    counter = create(key_type=key_type)
    client.ingest(counter, keys)
    (row,) = client.count(counter)
    assert (row.distinct, row.events) == (0, 2)


@pytest.mark.parametrize(
    ("key_type", "keys", "message", "row"),
    [
        ("int", [1, 2, 2.5], "2.5: not a whole number", 2),
        ("int", np.array([1, 2.0**53]), "lost its last digits", 1),
        ("int", np.array([2.0**24], np.float32), "lost its last digits", 0),
        ("int", np.array([1, np.inf]), "inf", 1),
        ("int", np.array([1, 2**63, 3], np.uint64), "64 signed bits", 1),
        ("int", [2**64], "64 signed bits", None),
        ("int", range(2**63 - 2, 2**63 + 1), "64 signed bits", None),
        ("int", ["1", "0x10"], "in decimal digits", 1),
        ("int", ["9223372036854775808"], "64 signed bits", 0),
        ("int", [Decimal("1.5")], "not a whole number", 0),
        ("int", [1, True], "booleans", None),
        ("int", np.array([True]), "has type bool", None),
        ("string", [True, 1], "booleans", None),
        ("string", pa.array(["x", "a", "", "1.2E+11"])[1:], "rounded", 2),
        ("string", pd.Categorical(["a", "1.2E+11"]), "rounded", 1),
        ("string", [1.0], "has type double", None),
        ("string", ["a", 1], "cannot read column", None),
        ("string", [date(2024, 1, 1)], "has type date32", None),
        ("uuid", [str(ID), "nonsense"], "not a UUID", 1),
        ("uuid", [b"short"], "not 16 bytes", 0),
        ("uuid", [1], "has type int64", None),
    ],
)
def test_refused_keys(client, create, key_type, keys, message, row):
    counter = create(key_type=key_type)
    with pytest.raises(headcount.DataError, match=message) as raised:
        client.ingest(counter, keys)
    assert raised.value.row == row
    assert client.count(counter)[0].events == 0


def test_key_of_several_columns_follows_the_api(client, create):
    counter = create()
    client.ingest(counter, {"a": ["ab", "", "x"], "b": [7, 1, None]}, key=["a", "b"])
    client.ingest(counter, [bytes.fromhex("02000000 6162 01000000 37")])
    (row,) = client.count(counter)
    assert (row.distinct, row.events) == (1, 4)


def test_binary_labels_stay_apart(client, create):
    labels = [b"a\0b", b"a\0c", b"\xfe", b"\xff"]
    counter = create(by="site")
    client.ingest(counter, {"site": labels}, key="site")
    result = client.count(counter, by="site")
    assert [row.group["site"] for row in result] == ["a\0b", "a\0c", b"\xfe", b"\xff"]
    assert result.to_arrow()["site"].to_pylist() == labels


def ingest_values(client, counter, values):
    client.ingest(counter, {"k": ["a"] * len(values), "v": values}, key="k", value="v")


@pytest.mark.parametrize(
    ("decimals", "values", "total"),
    [
        (2, np.full(1000, 0.01), "10"),
        (2, [1.15, NAN, -0.07], "1.08"),
        (2, np.array([0.1, 0.2], np.float32), "0.3"),
        (18, [0.1, 1e-18], "0.100000000000000001"),
        (2, [3, None], "3"),
        (2, ["12.500", "", "-.5", "+1."], "13"),
        (2, [" 1.5e3 ", "25E-2", " ", "0" * 30 + "1." + "0" * 30], "1501.25"),
        (2, [Decimal("0.010"), None, Decimal(-5)], "-4.99"),
        (0, [2**63 - 1] * 2, 2**64 - 2),
    ],
)
def test_values_are_exact(client, create, decimals, values, total):
    counter = create(value_decimals=decimals)
    ingest_values(client, counter, values)
    assert client.count(counter)[0].sum == Decimal(total)


@pytest.mark.parametrize(
    "bad", [0.125, 0.1 + 0.2, 1e-300, 1e300, np.inf, "0.125", "1,5", Decimal("0.125"), 2**62]
)
def test_refused_values(client, create, bad):
    with pytest.raises(headcount.DataError, match="column 'v'") as raised:
        ingest_values(client, create(value_decimals=2), [type(bad)(1), bad])
    assert raised.value.row == 1


def ingest_times(client, counter, times, columns):
    client.ingest(counter, {"k": ["a"] * len(times), "t": times}, key="k", time="t", **columns)


@pytest.mark.parametrize(
    ("times", "columns"),
    [
        ([MORNING, MORNING.astimezone(timezone(timedelta(hours=9)))], {}),
        (pd.Series([MORNING]).dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"), {}),
        ([datetime(2024, 3, 10)], NEW_YORK),
        ([date(2024, 3, 10)], NEW_YORK),
        (np.array(["2024-03-10T05:00:00.999"], "datetime64[ms]"), {"tz": "UTC"}),
        (["2024-03-10T05:00:00.999999999Z", "2024-03-10 06:00:00+01:00"], {}),
        (["2024-03-10", "2024-03-10 00:00", "2024-03-10T05:00:00Z"], NEW_YORK),
        (np.array([1710046800], np.int32), {"time_unit": "s"}),
        ([1710046800.9], {"time_unit": "s"}),
        ([Decimal("1710046800.9")], {"time_unit": "s"}),
        (["1710046800", "2024-03-10", "2024-03-10 05:00 UTC"], NEW_YORK | {"time_unit": "s"}),
        ([date(2024, 3, 10)], {"tz": "America/Havana"}),  # That day starts at 01:00.
        ([1710046800_000_000], {"time_unit": "us"}),
    ],
)
def test_times(client, create, times, columns):
    counter = create(window="1s")
    ingest_times(client, counter, times, columns)
    (row,) = client.count(counter, start=MORNING, end=MORNING + timedelta(seconds=1))
    assert row.events == len(times)


@pytest.mark.parametrize(
    "times",
    [pd.Series([MORNING, pd.NaT]), [MORNING, None], ["2024-03-10T05:00Z", " "], [1.0, NAN], [None]],
)
def test_a_missing_time_is_refused(client, create, times):
    counter = create(window="1h")
    with pytest.raises(headcount.DataError, match="time is missing") as raised:
        ingest_times(client, counter, times, {"time_unit": "s"})
    assert raised.value.row == len(times) - 1
    assert client.count(counter)[0].events == 0


@pytest.mark.parametrize("day", [date(2024, 9, 8), "2024-09-08"])
def test_a_date_in_a_query_is_its_first_instant(client, create, day):
    result = client.count(create(window="1h"), start=day, tz="America/Santiago")
    assert result.start == datetime(2024, 9, 8, 4, tzinfo=UTC)


def test_uuids_from_polars_never_count_apart_from_their_text(client, create, tmp_path):
    pq.write_table(
        pa.table({"id": pa.array([ID.bytes, None], pa.uuid())}), tmp_path / "ids.parquet"
    )
    frame = pl.read_parquet(tmp_path / "ids.parquet")
    strings, uuids = create(), create(key_type="uuid")
    for counter in (strings, uuids):
        client.ingest(counter, [str(ID)])
        client.ingest(counter, tmp_path / "ids.parquet", key="id")
    client.ingest(uuids, frame, key="id")
    for counter, key in ((strings, "id"), (strings, ["n", "id"]), (create(by="id"), "n")):
        with pytest.raises(headcount.DataError, match='key_type="uuid"'):
            client.ingest(counter, frame.with_columns(n=1), key=key)
    assert [client.count(counter)[0].distinct for counter in (strings, uuids)] == [1, 1]


def test_other_keys_of_16_bytes(client, create):
    counter = create()
    client.ingest(counter, [b"0123456789abcdef"])
    client.ingest(counter, [ID.bytes, b"short"])
    client.ingest(counter, [ID.bytes], raw_bytes=True)
    assert client.count(counter)[0].distinct == 3


@pytest.mark.parametrize(
    ("times", "columns", "message"),
    [
        ([datetime(2024, 3, 10)], {}, "has no zone"),
        (np.array(["2024-03-10"], "datetime64[D]"), {}, "has no zone"),
        (["2024-03-10 05:00"], {}, "has no zone"),
        ([MORNING, datetime(2024, 3, 10)], NEW_YORK, "mixes"),
        ([date(2024, 3, 10), datetime(2024, 3, 10, 7)], NEW_YORK, "mixes"),
        ([datetime(2024, 3, 10, 2, 30)], NEW_YORK, "skip or repeat"),
        ([datetime(2024, 11, 3, 1, 30)], NEW_YORK, "skip or repeat"),
        ([1710046800], {}, "time_unit"),
        (["03/04/2024"], NEW_YORK, "ISO 8601"),
        ([MORNING], {"tz": "Mars/Olympus"}, "not a time zone"),
    ],
)
def test_refused_times(client, create, times, columns, message):
    with pytest.raises(headcount.InvalidArgumentError, match=message):
        ingest_times(client, create(window="1h"), times, columns)
