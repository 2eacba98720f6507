"""Times the web workload in DuckDB and ClickHouse (chdb), whichever are installed.

Each line is a peer, its seconds and the row. DuckDB counts raw rows in memory exactly. ClickHouse
keeps sketches of precision 14 in an AggregatingMergeTree.
"""

import functools
import importlib
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable


def report(peer: str, row: str, work: Callable[[], object], runs: int = 3) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print(peer, statistics.median(times), row, flush=True)


def queries(users: str) -> dict[str, str]:
    by_day = f"SELECT floor(hour / 24) AS day, {users} AS users FROM web"
    return {
        "all users": f"SELECT {users} FROM web",
        "users of each day": f"{by_day} GROUP BY day",
        "top 100 sites": f"SELECT site, {users} FROM web GROUP BY site ORDER BY 2 DESC LIMIT 100",
        "one small site, by day": f"{by_day} WHERE site = 5000 GROUP BY day",
    }


def events_sql(events: int, hashed: str, rows: str) -> str:
    """`hashed` makes an unsigned 64-bit hash of {}, and `rows` has the numbers i."""

    def zipf(source: str, count: int) -> str:
        share = f"{hashed.format(source)} / 18446744073709551616.0"
        return f"CAST(floor(exp({share} * ln({count + 1}))) - 1 AS INTEGER)"

    ids = f"if({hashed.format('i * 8')} % 100 < 57, {events // 64}, {events // 4})"
    return (
        f"SELECT id, {zipf('i * 8 + 2', 100_000)} AS site, {zipf('id * 8 + 3', 200)} AS country, "
        f"CAST(floor(i * 720 / {events}) AS INTEGER) AS hour "
        f"FROM (SELECT i, CAST({hashed.format('i * 8 + 1')} % {ids} AS BIGINT) AS id FROM {rows})"
    )


def time_duckdb(events: int) -> None:
    database = importlib.import_module("duckdb").connect()

    def run(sql: str) -> object:
        return database.execute(sql).fetchall()

    run("SET enable_progress_bar = false")
    run("CREATE TABLE web AS " + events_sql(events, "hash({})", f"range({events}) AS r(i)"))
    cells = "SELECT count(DISTINCT id) AS n FROM web GROUP BY site, country, hour"
    report("DuckDB", "ingest", functools.partial(run, f"SELECT sum(n) FROM ({cells})"), 1)
    for row, sql in queries("count(DISTINCT id)").items():
        report("DuckDB", row, functools.partial(run, sql))


def time_clickhouse(events: int) -> None:
    with tempfile.TemporaryDirectory() as path:
        session = importlib.import_module("chdb.session").Session(path)
        numbers = f"(SELECT number AS i FROM numbers_mt({events}))"
        source = events_sql(events, "intHash64({})", numbers)
        session.query(f"CREATE TABLE raw ENGINE = Memory AS {source}")
        session.query(
            "CREATE TABLE web (site Int32, country Int32, hour Int32, "
            "ids AggregateFunction(uniqCombined64(14), Int64), "
            "events SimpleAggregateFunction(sum, UInt64)) "
            "ENGINE = AggregatingMergeTree ORDER BY (site, country, hour)"
        )
        insert = (
            "INSERT INTO web SELECT site, country, hour, uniqCombined64State(14)(id), count() "
            "FROM raw GROUP BY site, country, hour"
        )
        report("ClickHouse", "ingest", functools.partial(session.query, insert), 1)
        session.query("OPTIMIZE TABLE web FINAL")
        for row, sql in queries("uniqCombined64Merge(14)(ids)").items():
            report("ClickHouse", row, functools.partial(session.query, sql))
        session.close()


def main() -> None:
    events = int(sys.argv[1])
    for module, measure in (("duckdb", time_duckdb), ("chdb", time_clickhouse)):
        if importlib.util.find_spec(module):
            measure(events)


if __name__ == "__main__":
    main()
