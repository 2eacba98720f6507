"""Parquet as pyarrow, pandas, Polars and DuckDB write it."""

import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import tally
from ingesting import INT_KEYS, KEY, events_by, outcomes, write

ID = UUID("123e4567-e89b-12d3-a456-426614174000")
NOON = datetime(2024, 3, 4, 12)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = ["string", "large_string", "string_view", "binary"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "events.parquet"


def column(value, kind=None):
    """The value and a null."""
    return pa.array([value, None], kind)


def name_of(parameter):
    return str(parameter.type) if isinstance(parameter, pa.Array) else None


def seconds_with_events(server, counter):
    return [row["start"] for row in server.json("count", counter, "--every", "1s") if row["events"]]


@pytest.mark.parametrize(
    ("key_type", "text", "columns"),
    [
        ("int", "42", [column(42, kind) for kind in [*INTEGERS, "float32", "float64"]]),
        ("int", "0", [column(Decimal(0), pa.decimal128(38, scale)) for scale in (0, 2, 10)]),
        ("int", -(2**63), [column(-(2**63)), column(str(-(2**63)))]),
        ("int", 2**32 - 1, [column(2**32 - 1, "uint32")]),
        ("int", 2**53 - 1, [column(2.0**53 - 1)]),
        ("string", "å", [column("å", kind) for kind in TEXTS] + [column("å").dictionary_encode()]),
        ("string", 2**64 - 1, [column(2**64 - 1, "uint64")]),
        ("string", "true", [column(True)]),
        ("string", "2024-03-04", [column(date(2024, 3, 4))]),
        ("string", "1.50", [column(Decimal("1.50"))]),
        ("string", ID, [column(ID.bytes, pa.uuid())]),
        ("uuid", ID, [column(ID.bytes, kind) for kind in (pa.uuid(), pa.binary(16), pa.binary())]),
    ],
)
def test_a_key_is_the_same_as_its_text(server, create, tmp_path, key_type, text, columns):
    name = create("--key-type", key_type)
    files = [write(tmp_path / str(keys.type), {"user": keys}) for keys in columns]
    done = server.run("ingest", name, *files, *KEY)
    assert (outcomes(done), tally(server, name)[0]) == ({"counted": 2 * len(files)}, 1)
    server.run("ingest", name, "-", "--format", "lines", stdin=str(text))
    assert tally(server, name) == (1, 2 * len(files) + 1)


@pytest.mark.parametrize(
    ("key_type", "keys", "reason"),
    [
        ("int", column(2**63, "uint64"), "row 1"),
        ("int", column(1.5), "row 1"),
        ("int", column(2.0**53), "lost digits"),
        ("int", column(2.0**24, "float32"), "lost digits"),
        ("string", column(1.0), "floats"),
        ("string", column({"id": 1}), '"user.id"'),
        ("string", column([1]), '"user[0]"'),
        ("int", column(1, pa.duration("s")), "duration"),
    ],
    ids=name_of,
)
def test_what_cannot_be_a_key_is_refused(server, create, file, key_type, keys, reason):
    name = create("--key-type", key_type)
    assert reason in server.refusal("ingest", name, write(file, {"user": keys}), *KEY)
    assert tally(server, name) == (0, 0)


@pytest.mark.parametrize(
    ("values", "flags", "total"),
    [
        (pa.array([12, None, -3]), (), "9.00"),
        (pa.array([0.1, 12345678.25, float("nan"), None]), (), "12345678.35"),
        (pa.array([0.1, 19.99], "float32"), (), "20.09"),
        (pa.array([1.1 + 2.2]), ("--round",), "3.30"),
        (pa.array([Decimal("-1.25"), Decimal(0)], pa.decimal128(38, 18)), (), "-1.25"),
        (pa.array([Decimal("1.5")], pa.decimal256(50, 1)), (), "1.50"),
        (pa.array(["1,5"]), ("--decimal-comma",), "1.50"),
    ],
    ids=name_of,
)
def test_values(server, create, file, values, flags, total):
    name = create("--value-decimals", 2)
    write(file, {"user": ["ann"] * len(values), "paid": values})
    server.run("ingest", name, file, *KEY, "--value", "paid", *flags)
    assert server.json("count", name)[0]["sum"] == total


def test_float_noise_names_the_flag(server, create, file):
    write(file, {"user": ["ann"], "paid": [1.1 + 2.2]})
    name = create("--value-decimals", 2)
    assert "--round" in server.refusal("ingest", name, file, *KEY, "--value", "paid")


OSLO = ("--tz", "Europe/Oslo")


@pytest.mark.parametrize(
    ("times", "flags", "expected"),
    [
        *((pa.array([NOON], pa.timestamp(u)), (), "12:00") for u in ("s", "ms", "us", "ns")),
        (pa.array([NOON]), OSLO, "11:00"),
        (pa.array([NOON.replace(tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo")), (), "12:00"),
        (pa.array([NOON.replace(tzinfo=UTC)]), OSLO, "12:00"),
        (pa.array([NOON.date()]), (), "00:00"),
        (pa.array([NOON.date()]), ("--tz", "America/New_York"), "05:00"),
        (pa.array(["2024-03-04T13:00:00+01:00"]), (), "12:00"),
        (pa.array([1709553600_000]), ("--time-unit", "ms"), "12:00"),
        (pa.array([1709553600.25]), ("--time-unit", "s"), "12:00"),
    ],
    ids=name_of,
)
def test_times(server, create, file, times, flags, expected):
    name = create("--window", "1s")
    write(file, {"user": ["ann"], "at": times})
    server.run("ingest", name, file, *KEY, "--time", "at", *flags)
    assert seconds_with_events(server, name) == [f"2024-03-04T{expected}:00Z"]


@pytest.mark.parametrize(
    ("moment", "unit", "is_int96"),
    [
        (NOON, "ns", True),
        (datetime(1500, 1, 1), "us", True),
        (datetime(1969, 12, 31, 23, 59, 59, 999_999), "ns", False),
    ],
)
def test_int96_and_early_times(server, create, file, moment, unit, is_int96):
    name = create("--window", "1s")
    table = pa.table({"user": ["ann"], "at": pa.array([moment], pa.timestamp(unit))})
    pq.write_table(table, file, use_deprecated_int96_timestamps=is_int96, store_schema=False)
    server.run("ingest", name, file, *KEY, "--time", "at")
    assert seconds_with_events(server, name) == [f"{moment:%Y-%m-%dT%H:%M:%S}Z"]


def test_a_date_and_a_time_of_day(server, create, file):
    name = create("--window", "1s")
    write(file, {"user": ["ann"], "day": [NOON.date()], "clock": [time(12, 30, 5, 250)]})
    server.run("ingest", name, file, *KEY, "--time", "day,clock", *OSLO)
    assert seconds_with_events(server, name) == ["2024-03-04T11:30:05Z"]


@pytest.mark.parametrize(
    ("times", "flags"),
    [
        (pa.array([None], pa.timestamp("ms")), ()),
        (pa.array([2**62], pa.timestamp("ms")), ()),
        (pa.array([datetime(2024, 3, 31, 2, 30)]), OSLO),
        (pa.array([1709553600]), ()),
    ],
    ids=["missing", "far", "skipped by the clocks", "no unit"],
)
def test_bad_times(server, create, file, times, flags):
    write(file, {"user": ["ann"], "at": times})
    message = server.refusal("ingest", create("--window", "1h"), file, *KEY, "--time", "at", *flags)
    assert 'row 1, column "at"' in message


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("context.geo.country", {"NO": 1, None: 2}),
        ("Context.OS", {"ios": 1, "web": 1, None: 1}),
        ("items[0].sku", {"a": 1, None: 2}),
        ("items[1].sku", {"b": 1, None: 2}),
        ("tags.plan", {"free": 1, None: 2}),
        ("page.url", {"/": 3}),
    ],
)
def test_nested_fields(server, create, file, path, expected):
    duckdb.sql("""
        FROM (VALUES
            ('ann', {geo: {city: 'Oslo', country: 'NO'}, os: 'ios'},
             [{n: 1, sku: 'a'}, {n: 2, sku: 'b'}], MAP {'ad': 'x', 'plan': 'free'}, '/'),
            ('bo', {geo: NULL, os: 'web'}, [], MAP {'ad': 'y'}, '/'),
            ('cy', NULL, NULL, NULL, '/')
        ) AS events(user, context, items, tags, "page.url")""").write_parquet(str(file))
    name = create("--by", "g")
    server.run("ingest", name, file, *KEY, "--label", f"g={path}")
    assert events_by(server, name, "g") == expected


def test_duckdb_types(server, create, file):
    duckdb.sql(f"""
        SELECT '{ID}'::UUID AS user, 'NO'::ENUM ('SE', 'NO') AS country, 7::HUGEINT AS site,
            1.25::DECIMAL(4, 2) AS paid, TIMESTAMPTZ '2024-03-04 13:00:00+01' AS seen,
            INTERVAL 1 DAY AS unread""").write_parquet(str(file))
    schema = ("--by", "country,site:int", "--window", "1s", "--value-decimals", 2)
    name = create("--key-type", "uuid", *schema)
    server.run("ingest", name, file, *KEY, "--time", "seen", "--value", "paid", *OSLO)
    [row] = server.json("count", name, "--by", "country,site", "--every", "1s")
    assert (row["group"], row["sum"]) == ({"country": "NO", "site": 7}, "1.25")
    assert (row["start"], row["distinct"]) == ("2024-03-04T12:00:00Z", 1)


@pytest.mark.parametrize("countries", [("NO", "NO", ""), ("", "", "")])
def test_pandas_makes_floats_of_columns_with_gaps(server, create, file, countries):
    text = "user,country,plan\n1,{},a\n,{},b\n2,{},a\n".format(*countries)
    frame = pd.read_csv(io.StringIO(text), dtype={"plan": "category"})
    frame.set_index("user").to_parquet(file)
    name = create(*INT_KEYS, "--by", "country,plan")
    server.run("ingest", name, file, *KEY)
    assert tally(server, name) == (2, 3)
    assert events_by(server, name, "country")[None] == countries.count("")
    assert events_by(server, name, "plan") == {"a": 2, "b": 1}


def test_polars_types(server, create, file):
    plans = pl.Series(["a", None], dtype=pl.Categorical)
    pl.DataFrame({"user": ["ann", "bo"], "plan": plans, "ads": [[7], []]}).write_parquet(file)
    name = create("--by", "plan,ad:int")
    server.run("ingest", name, file, *KEY, "--label", "ad=ads[0]")
    assert events_by(server, name, "plan") == {"a": 1, None: 1}
    assert events_by(server, name, "ad") == {7: 1, None: 1}


@pytest.mark.parametrize("keys", [["1", "0", "", None], [1, 0, 0, None]])
def test_null_markers(server, create, file, keys):
    name = create(*INT_KEYS)
    server.run("ingest", name, write(file, {"user": keys}), *KEY, "--null", "0")
    assert tally(server, name) == (1, 4)


def test_mapping(server, create, file):
    columns = {"user": [1, None, 3, 4], "guest": [9, 2, 9, 9], "status": [200, 200, 404, 200]}
    write(file, {**columns, "bot": [False, False, False, True]})
    name = create(*INT_KEYS)
    only = ("--only", "status=200", "--only", "bot=false")
    done = server.run("ingest", name, file, *KEY, "--key-else", "guest", *only)
    assert outcomes(done) == {"counted": 2, "filtered": 2}
    assert tally(server, name) == (2, 2)


def test_codecs_in_files_with_no_ending(server, create, tmp_path):
    files = [tmp_path / codec for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")]
    for file in files:
        table = pa.table({"user": range(500)})
        pq.write_table(table, file, compression=file.name, data_page_version="2.0")
    name = create(*INT_KEYS)
    server.run("ingest", name, *files, *KEY)
    assert tally(server, name) == (500, 3000)


def test_no_rows(server, create, file):
    write(file, {"user": pa.array([], "string")})
    assert outcomes(server.run("ingest", create(), file, *KEY)) == {}


def test_every_file_is_checked_for_its_columns_first(server, create, file, tmp_path):
    name = create()
    files = write(file, {"user": ["ann"]}), write(tmp_path / "b.parquet", {"visitor": ["bo"]})
    message = server.refusal("ingest", name, *files, *KEY)
    assert 'b.parquet has no column "user"; it has "visitor"' in message
    assert tally(server, name) == (0, 0)


@pytest.fixture
def groups(file):
    """100 row groups of 300 rows, of which row 20,001 is bad."""
    keys = [str(row % 1000) for row in range(30_000)]
    keys[20_000] = "oops"
    pq.write_table(pa.table({"user": keys}), file, row_group_size=300)
    return file


def test_a_bad_row_stops_the_run_after_the_rows_before_it(server, create, groups):
    name = create(*INT_KEYS)
    message = server.refusal("ingest", name, groups, *KEY)
    assert 'row 20001, column "user"' in message
    assert "--skip-rows 20000" in message
    assert tally(server, name) == (1000, 20_000)
    assert "row 20001," in server.refusal("ingest", name, groups, *KEY, "--skip-rows", 20_000)
    server.run("ingest", name, groups, *KEY, "--skip-rows", 20_001)
    assert tally(server, name) == (1000, 29_999)


def test_an_id_goes_on_past_a_bad_row(server, create, groups):
    ingest = ("ingest", create(*INT_KEYS), groups, *KEY, "--id", "run")
    server.refusal(*ingest)
    done = server.run(*ingest, "--skip-bad-rows", check=False)
    assert outcomes(done) == {"counted": 9999, "already_counted": 20_000, "skipped_bad": 1}
    write(groups, {"user": [1]})
    assert "other input" in server.refusal(*ingest)


@pytest.mark.parametrize("kept", [slice(0), slice(4), slice(-1), slice(-9), slice(-40, None)])
def test_a_truncated_file_counts_nothing(server, create, groups, kept):
    name = create()
    write(groups, groups.read_bytes()[kept])
    assert f"cannot read {groups}" in server.refusal("ingest", name, groups, *KEY)
    assert tally(server, name) == (0, 0)


def test_a_damaged_page_stops_the_run(server, create, file):
    table = pa.table({"user": [f"user-{row:03}" for row in range(900)]})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, file, row_group_size=300, write_page_checksum=True, **plain)
    write(file, file.read_bytes().replace(b"user-450", b"user-999"))
    name = create()
    assert "cannot read" in server.refusal("ingest", name, file, *KEY, "--skip-bad-rows")
    assert tally(server, name) == (300, 300)


def test_standard_input_must_be_a_file(server, create, file):
    name = create()
    ingest = ("ingest", name, "-", *KEY, "--format", "parquet")
    assert "is a pipe" in server.refusal(*ingest, stdin="PAR1")
    with (
        write(file, {"user": ["ann"]}).open() as opened,
        server.spawn(*ingest, stdin=opened) as run,
    ):
        assert run.wait(30) == 0
    assert tally(server, name) == (1, 1)
