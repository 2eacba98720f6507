"""Times one shape of shapes.h in DuckDB, if that is installed, which counts raw rows in memory.

Usage: sweep_peer.py KEYS GROUPS WINDOWS HAS_STRINGS DIMENSIONS IS_SHUFFLED HAS_VALUES

Its output is that of web_peers.py. Its "ingest" is the distinct count of every cell.
"""

import functools
import importlib
import importlib.util
import sys

from web_peers import report

PRIME = 2_654_435_761


def main(*shape: int) -> None:
    keys, groups, windows, has_strings, dimensions, is_shuffled, has_values = shape
    database = importlib.import_module("duckdb").connect()

    def run(sql: str) -> object:
        return database.execute(sql).fetchall()

    def label(number: str) -> str:
        return f"'/catalog/item/' || ({number})" if has_strings else f"({number})::INTEGER"

    events = keys * groups * windows
    place = f"range * {PRIME} % {events}" if is_shuffled else "range"
    others = "".join(f", {label(f'hash(g, {d}) % 10')} AS other{d}" for d in range(1, dimensions))
    run("SET enable_progress_bar = false")
    run(f"""CREATE TABLE events AS
        SELECT (hash(i) % {events // 4 + 1})::BIGINT AS id, (hash(i, 1) % 10000)::INTEGER AS value,
            w, w * 30 // {windows} AS day, {label("g")} AS "group" {others}
        FROM (SELECT range AS i, {place} AS place, place * {PRIME} % {groups} AS g,
                  place // {keys * groups} AS w FROM range({events}))""")

    totals = "count(DISTINCT id) AS n" + (", sum(value) AS total" if has_values else "")
    labels = ", ".join(['"group"', *(f"other{d}" for d in range(1, dimensions))])
    cells = f"SELECT {totals} FROM events GROUP BY w, {labels}"
    report("DuckDB", "ingest", functools.partial(run, f"SELECT sum(COLUMNS(*)) FROM ({cells})"), 1)
    by_group = f'SELECT "group", {totals} FROM events GROUP BY "group"'
    is_one = f'"group" = {label("1")}'
    queries = {
        "all": f"SELECT {totals} FROM events",
        "top 100": f"{by_group} ORDER BY n DESC LIMIT 100",
        "one group": f"SELECT {totals} FROM events WHERE {is_one}",
        "distribution": f"SELECT quantile_disc(n, [0, 0.5, 0.9, 0.99, 1]) FROM ({by_group})",
        "overlap": f"""SELECT count(*), count_if(a AND b) FROM (
            SELECT bool_or({is_one}) AS a, bool_or(NOT {is_one}) AS b FROM events GROUP BY id)""",
    }
    if windows > 1:
        queries["each day"] = f"SELECT day, {totals} FROM events GROUP BY day"
        # A key counts on each day until it is a week old, or is seen again.
        queries["7-day rolling"] = """SELECT step, count(*) FROM (
            SELECT unnest(range(day, least(day + 7, next))) AS step FROM (
                SELECT day, lead(day, 1, 30) OVER (PARTITION BY id ORDER BY day) AS next
                FROM (SELECT DISTINCT id, day FROM events))) GROUP BY step"""
    for row, sql in queries.items():
        report("DuckDB", row, functools.partial(run, sql))


if __name__ == "__main__" and importlib.util.find_spec("duckdb"):
    main(*map(int, sys.argv[1:]))
