"""Every kind of query agrees with DuckDB on the flights that left New York in 2013."""

import math
from collections import Counter

import duckdb
import pytest

from harness import SHARED_DATA

FILE = SHARED_DATA / "flights.csv.gz"
pytestmark = pytest.mark.skipif(not FILE.exists(), reason=f"{FILE} is missing")

SCHEMA = ("--by", "carrier,origin,dest", "--window", "1h", "--value-decimals", 0)
COLUMNS = ("--key", "tailnum", "--time", "departure", "--value", "distance")
ZONE = ("--tz", "America/New_York")
TOTALS = "count(DISTINCT tailnum), count(*), sum(distance), min(distance), max(distance)"
EXACT_UP_TO = 2048


@pytest.fixture(scope="module")
def sql():
    """`local` is the departure on New York's clocks, and `day` its date."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute(
        """CREATE TABLE flights AS SELECT *, local::DATE AS day FROM (
            SELECT *, timezone('America/New_York', departure) AS local
            FROM read_csv(?, types = {'departure': 'TIMESTAMPTZ'}))""",
        [str(FILE)],
    )
    return lambda query: connection.execute(query).fetchall()


@pytest.fixture(scope="module")
def ask(server):
    server.run("create", "flights", *SCHEMA)
    server.run("ingest", "flights", FILE, *COLUMNS)
    return lambda verb, *flags: server.json(verb, "flights", *flags)


def check_estimate(estimate, truth, is_exact, scale=None):
    if is_exact:
        assert [estimate[key] for key in ("distinct", "lower", "upper")] == [truth] * 3
    assert estimate["exact"] == is_exact
    assert abs(estimate["distinct"] - truth) <= 0.02 * (scale or truth)


def check_counts(rows, expected):
    """Each expected row has the labels, the day if there are steps, and then TOTALS."""
    rows = [row for row in rows if row["events"]]
    assert len(rows) == len(expected) > 0
    for row, (*key, distinct, events, total, least, most) in zip(rows, expected, strict=True):
        step = [row["start"][:10]] if "start" in row else []
        assert [*step, *row.get("group", {}).values()] == [str(part) for part in key]
        totals = [int(row[name]) for name in ("events", "sum", "min", "max")]
        assert totals == [events, total, least, most]
        check_estimate(row, distinct, distinct <= EXACT_UP_TO)


def grouped(keys, where="true", order="ALL"):
    return f"SELECT {keys}, {TOTALS} FROM flights WHERE {where} GROUP BY ALL ORDER BY {order}"


COUNTS = {
    "": f"SELECT {TOTALS} FROM flights",
    "--by origin": grouped("origin"),
    "--by dest,carrier": grouped("dest, carrier"),
    "--by dest --where origin!=EWR --where carrier=AA --where carrier=DL": grouped(
        "dest", "origin != 'EWR' AND carrier IN ('AA', 'DL')"
    ),
    "--by origin --from 2013-03-10 --to 2013-03-11": grouped("origin", "day = '2013-03-10'"),
    "--by origin --from 2013-11-03 --to 2013-11-04": grouped("origin", "day = '2013-11-03'"),
    "--by origin --every 1d": grouped("day, origin"),
    "--every 1w --from 2013-01-07": grouped("date_trunc('week', day)::DATE", "day >= '2013-01-07'"),
    "--every 1mo --by origin": grouped("date_trunc('month', day)::DATE, origin"),
    "--by carrier --top 5": grouped("carrier", order="2 DESC, 1 LIMIT 5"),
    "--by dest --top 9 --measure events": grouped("dest", order="3 DESC, 1 LIMIT 9"),
    "--by dest --top 9 --measure sum": grouped("dest", order="4 DESC, 1 LIMIT 9"),
    "--by dest --every 1d --top 2": f"""SELECT day, dest, {TOTALS} FROM flights GROUP BY day, dest
        QUALIFY row_number() OVER (PARTITION BY day ORDER BY count(DISTINCT tailnum) DESC, dest) < 3
        ORDER BY day, 3 DESC, dest""",
    "--by dest --at-least 700": f"""SELECT dest, {TOTALS} FROM flights GROUP BY ALL
        HAVING count(DISTINCT tailnum) >= 700 ORDER BY ALL""",
    "--by origin --every 1d --rolling 7d --from 2013-02-01 --to 2013-12-01": f"""
        SELECT step, origin, {TOTALS} FROM (SELECT *, day + back::INT AS step
            FROM flights, range(7) AS r(back))
        WHERE step >= '2013-02-01' AND step < '2013-12-01' GROUP BY ALL ORDER BY ALL""",
    "--every 1d --cumulative --where origin=JFK --at-least 1000 --limit 1": f"""
        SELECT step, {TOTALS} FROM flights JOIN (SELECT DISTINCT day AS step FROM flights)
            ON day <= step AND step < '2013-02-01'
        WHERE origin = 'JFK' GROUP BY ALL HAVING count(DISTINCT tailnum) >= 1000
        ORDER BY step LIMIT 1""",
}


@pytest.mark.parametrize("flags", COUNTS)
def test_count(ask, sql, flags):
    check_counts(ask("count", *flags.split(), *ZONE), sql(COUNTS[flags]))


@pytest.mark.parametrize(
    ("day", "following", "hours"),
    [("2013-03-10", "2013-03-11", 23), ("2013-11-03", "2013-11-04", 25)],
)
def test_the_hours_of_a_daylight_saving_day(ask, sql, day, following, hours):
    rows = ask("count", "--every", "1h", "--from", day, "--to", following, *ZONE)
    assert len(rows) == hours
    assert [
        (int(r["start"][11:13]), r["distinct"], r["events"]) for r in rows if r["events"]
    ] == sql(
        f"""SELECT hour(local), count(DISTINCT tailnum), count(*) FROM flights
        WHERE day = '{day}' GROUP BY ALL ORDER BY ALL"""
    )


def test_cumulative_with_new_and_returning(ask, sql):
    rows = ask("count", "--every", "1d", "--cumulative", "--where", "origin=JFK", *ZONE)
    days = sql(
        """SELECT count(*) FILTER (day = first), count(*) FILTER (day > first) FROM (
            SELECT DISTINCT day, tailnum, min(day) OVER (PARTITION BY tailnum) AS first
            FROM flights WHERE origin = 'JFK' AND tailnum IS NOT NULL) GROUP BY day ORDER BY day"""
    )
    seen = 0
    for row, (new, returning) in zip(rows, days, strict=True):
        seen += new
        for estimate, truth in ((row, seen), (row["new"], new), (row["returning"], returning)):
            check_estimate(estimate, truth, is_exact=True)
    assert seen == 1957


def check_overlap(row, sql, a, b):
    a, b = (
        set(sql(f"SELECT DISTINCT tailnum FROM flights WHERE tailnum IS NOT NULL AND {where}"))
        for where in (a, b)
    )
    is_exact = max(len(a), len(b)) <= EXACT_UP_TO
    for part, keys in {"both": a & b, "only_a": a - b, "only_b": b - a, "either": a | b}.items():
        check_estimate(row[part], len(keys), is_exact, scale=len(a | b))
    assert row["jaccard"] == pytest.approx(len(a & b) / len(a | b), abs=1e-5 if is_exact else 0.02)


def test_overlap(ask, sql):
    sides = ("--a", "--where origin=JFK", "--b", "--where origin=LGA")
    [row] = ask("overlap", *sides)
    check_overlap(row, sql, "origin = 'JFK'", "origin = 'LGA'")
    rows = ask("overlap", *sides, "--by", "carrier")
    assert [(row["group"]["carrier"],) for row in rows] == sql(
        "SELECT DISTINCT carrier FROM flights WHERE origin != 'EWR' ORDER BY ALL"
    )
    for row in rows:
        carrier = f"carrier = '{row['group']['carrier']}'"
        check_overlap(row, sql, f"origin = 'JFK' AND {carrier}", f"origin = 'LGA' AND {carrier}")


def test_a_retention_curve_from_one_daylight_saving_day_over_the_other(ask, sql):
    a, b = "--from 2013-03-10 --to 2013-03-11", "--from 2013-11-01 --to 2013-11-06"
    rows = ask("overlap", "--a", a, "--b", b, "--every", "1d", *ZONE)
    assert len(rows) == 5
    for row in rows:
        check_overlap(row, sql, "day = '2013-03-10'", f"day = '{row['start'][:10]}'")


def test_distribution(ask, sql):
    [found] = ask("distribution", "--by", "origin,dest")
    groups = sql("SELECT count(DISTINCT tailnum), count(*) FROM flights GROUP BY origin, dest")
    counts, total = sorted(distinct for distinct, _ in groups), sum(n for _, n in groups)
    assert (found["groups"], found["events"], found["exact"]) == (len(groups), total, True)
    entropy = -sum(n / total * math.log2(n / total) for _, n in groups)
    assert found["entropy_bits"] == pytest.approx(entropy, rel=1e-5)
    for percent in (0, 50, 90, 99, 100):
        assert found[f"p{percent}"] == counts[max(math.ceil(percent * len(counts) / 100) - 1, 0)]
    bins = {b["lower"].bit_length(): b["groups"] for b in found["bins"] if b["groups"]}
    assert bins == Counter(count.bit_length() for count in counts)


@pytest.mark.parametrize("is_added_later", [False, True])
def test_new_york_days_answer_as_the_hours_do(ask, sql, durable, is_added_later):
    rollup = ("--rollup", "1d after 7d", "--rollup-tz", ZONE[1])
    durable.run("create", "days", *SCHEMA, *(() if is_added_later else rollup))
    durable.run("ingest", "days", FILE, *COLUMNS)
    if is_added_later:
        durable.run("alter", "days", *rollup)
    questions = [
        ("--every", step, *by, *ZONE) for step in ("1d", "1mo") for by in ((), ("--by", "origin"))
    ]
    hourly = [ask("count", *flags) for flags in questions]
    assert [len(rows) for rows in hourly] == [365, 3 * 365, 12, 3 * 12]
    assert [durable.json("count", "days", *flags) for flags in questions] == hourly
    [(cells,)] = sql("SELECT count(DISTINCT (carrier, origin, dest, day)) FROM flights")
    assert durable.json("compact", "days")[0]["cells"] == cells
    durable.restart()
    assert [durable.json("count", "days", *flags) for flags in questions] == hourly


@pytest.mark.usefixtures("ask")
def test_a_roll_up_and_a_union(server, sql, create):
    schema = ("--by", "origin", "--window", "1d", "--value-decimals", 0)
    united, others = create(*schema), create(*schema)
    server.run("merge", "flights", "--into", united, "--where", "carrier=UA")
    server.run("merge", "flights", "--into", others, "--where", "carrier!=UA")
    check_counts(
        server.json("count", united, others, "--by", "origin", "--every", "1d"),
        sql(grouped("timezone('UTC', departure)::DATE, origin")),
    )
