"""Measures the HTTP API: JSON events a CPU-second, and a small query's time beside gRPC's.

    build/venv/bin/python bench/http_speed.py [--bodies N] [--rounds N] [--queries N]

Events of about 100 bytes, with a string key, a label, a time and a value, go to a durable server in
bodies of 1 MB, as JSON Lines and as arrays. All of the server's user and system time counts, and
the median round is the figure. The query counts ten groups, over each protocol in turn, on
connections that are kept.

The programs are those in HEADCOUNT_BIN or build/bin. The exit status is 1 if a target is missed.
"""

import argparse
import http.client
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
from api import stub_of
from harness import Server
from headcount.v1 import headcount_pb2 as pb
from http_api import Http

LEAST_RATE = 1_000_000
MOST_EXTRA_SECONDS = 0.001
BODY_EVENTS = 10_000
COUNTRIES = (b"NO", b"SE", b"DK", b"FI", b"DE", b"FR", b"US", b"BR", b"IN", b"JP")
EVENT = (
    b'{"user":"user-%08d","country":"%s","at":"2024-03-10T%02d:%02d:%02dZ","path":"/p/%05d",'
    b'"amount":%d.%02d}'
)


def make_events(seed: int, count: int) -> list[bytes]:
    """They lie within one hour, as a shipper's do."""
    pick = random.Random(seed).randrange
    return [
        EVENT
        % (
            *(pick(10**7), COUNTRIES[pick(10)]),
            *(seed // 50 % 24, pick(60), pick(60)),
            *(pick(10**5), pick(1000), pick(100)),
        )
        for _ in range(count)
    ]


def call(connection: http.client.HTTPConnection, url: str, body: bytes | None = None) -> Any:
    connection.request("GET" if body is None else "POST", url, body)
    reply = connection.getresponse()
    text = reply.read()
    if reply.status != 200:
        sys.exit(f"{url} gave {reply.status}: {text!r}")
    return json.loads(text)


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def ingest(server: Server, counter: str, bodies: list[bytes]) -> float:
    """Into a new counter. Returns the server's CPU-seconds."""
    server.run("create", counter, "--by", "country", "--window", "1h", "--value-decimals", 2)
    url = f"/v1/counters/{counter}/events?key=user&time=at&value=amount"
    connection = Http(server).connect()
    start = cpu_seconds(server)
    for body in bodies:
        if not call(connection, url, body)["counted"]:
            sys.exit("a body was not counted")
    connection.close()
    return cpu_seconds(server) - start


def measure_ingest(server: Server, shape: str, bodies: list[bytes], rounds: int) -> bool:
    events = len(bodies) * BODY_EVENTS
    rates = sorted(events / ingest(server, f"{shape}{n}", bodies) / 1e6 for n in range(rounds))
    rate = statistics.median(rates)
    is_met = rate * 1e6 >= LEAST_RATE
    print(
        f"{shape}, in {len(bodies)} bodies of {len(bodies[0]) / 1e6:.2f} MB: "
        f"{rate:.2f} M events a CPU-second, from {rates[0]:.2f} to {rates[-1]:.2f} "
        f"(at least {LEAST_RATE / 1e6:g} M: {'met' if is_met else 'MISSED'})"
    )
    return is_met


def seconds_of(ask: Callable[[], int]) -> float:
    start = time.perf_counter()
    if ask() != len(COUNTRIES):
        sys.exit("a query gave the wrong rows")
    return time.perf_counter() - start


def measure_query(server: Server, queries: int) -> bool:
    ingest(server, "small", [b"\n".join(make_events(0, 1000))])
    connection, stub = Http(server).connect(), stub_of(server)
    request = pb.CountRequest(counters=["small"], by=["country"])
    pairs = [
        (
            seconds_of(
                lambda: len(call(connection, "/v1/counters/small/count?by=country")["rows"])
            ),
            seconds_of(lambda: sum(len(reply.rows) for reply in stub.Count(request))),
        )
        for _ in range(queries)
    ]
    connection.close()
    by_http, by_grpc = (statistics.median(times) for times in zip(*pairs, strict=True))
    is_met: bool = by_http - by_grpc <= MOST_EXTRA_SECONDS
    print(
        f"A small query's median: {by_http * 1e3:.2f} ms by HTTP, {by_grpc * 1e3:.2f} ms by gRPC "
        f"(within {MOST_EXTRA_SECONDS * 1e3:g} ms: {'met' if is_met else 'MISSED'})"
    )
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--bodies", type=int, default=200, help="in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--queries", type=int, default=2000)
    options = parser.parse_args()

    lines = [b"\n".join(make_events(seed, BODY_EVENTS)) for seed in range(options.bodies)]
    arrays = [b"[%s]" % body.replace(b"\n", b",") for body in lines]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), durable=True, http=True) as server,
    ):
        met = [
            measure_query(server, options.queries),
            measure_ingest(server, "lines", lines, options.rounds),
            measure_ingest(server, "arrays", arrays, options.rounds),
        ]
    print(f"Load: {os.getloadavg()[0]:.1f}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
