"""Times DuckDB, if installed, as it counts N new keys exactly in a million Zipf groups.

Its output is that of web_peers.py.
"""

import importlib
import importlib.util
import sys

from web_peers import report


def main(events: int) -> None:
    database = importlib.import_module("duckdb").connect()
    database.execute("SET enable_progress_bar = false")
    database.execute("SELECT setseed(0.5)")
    database.execute(
        "CREATE TABLE events AS SELECT hash(range) AS key, "
        "(floor(exp(random() * ln(2 ** 20 + 1))) - 1)::INTEGER AS label FROM range(?)",
        [events],
    )

    def count() -> None:
        total = database.execute(
            "SELECT sum(n) FROM (SELECT count(DISTINCT key) AS n FROM events GROUP BY label)"
        ).fetchall()
        if total != [(events,)]:
            sys.exit(f"DuckDB counted {total}")

    report("DuckDB", "ingest", count)


if __name__ == "__main__" and importlib.util.find_spec("duckdb"):
    main(int(sys.argv[1]))
