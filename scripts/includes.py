"""Checks that each folder includes only what docs/architecture.md allows it.

Usage: includes.py FILE...
"""

import re
import sys
from pathlib import Path

_BASE = {"common", "proto"}
MAY_USE = {
    "common": set(),
    "proto": {"common"},
    "input": {"common"},
    "engine": {"common"},
    "forms": {*_BASE, "input"},
    "server": {*_BASE, "input", "engine", "forms"},
    "client": {*_BASE, "input", "engine", "forms"},
    "bench": {*_BASE, "input", "engine", "server", "client"},
    "examples": {*_BASE, "engine", "client"},
    "tests": {*_BASE, "input", "engine", "server", "client"},
}

# Headers that are slow to compile, and the only paths that may include them.
CONFINED = {
    r"grpc(pp)?/|.*\.grpc\.pb\.h": (
        "proto/transport.cpp",
        "server/rpc/",
        "server/server.cpp",
        "proto/batch_encoder.",
        "client/connection.h",
        "client/servers.cpp",
        "bench/bare.cpp",
    ),
    r"google/protobuf/|.*\.pb\.h": ("proto/", "forms/", "server/", "client/", "bench/", "tests/"),
    r"httplib\.h": ("server/http/listener.cpp",),
    r"(arrow|parquet)/": ("input/arrow/", "server/cluster/arrow_store.cpp"),
    r"librdkafka/": ("input/kafka/",),
}


def problems_of(file: str, header: str) -> list[str]:
    folder = file.split("/")[0]
    # What protoc writes is named after the package.
    used = "proto" if header.startswith("headcount/") else header.split("/")[0]
    problems = []
    if used in MAY_USE and used != folder and used not in MAY_USE[folder]:
        problems.append(f"{folder}/ may not use {used}/")
    if ".." in header:
        problems.append("headers are named from the root of the project")
    problems += [
        f"it belongs only in {', '.join(places)}"
        for pattern, places in CONFINED.items()
        if re.match(pattern, header) and not file.startswith(places)
    ]
    return problems


def main(files: list[str]) -> int:
    found = [
        f"{file}: {header}: {problem}"
        for file in files
        for header in re.findall(r'^\s*#\s*include [<"](.+?)[">]', Path(file).read_text(), re.M)
        for problem in problems_of(file, header)
    ]
    print(*found, f"{len(files)} files have {len(found)} wrong includes.", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
