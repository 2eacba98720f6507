"""What the tests of files, folders and buckets share."""

import json
import shlex

import pyarrow as pa
import pyarrow.parquet as pq

KEY = ("--key", "user")
INT_KEYS = ("--key-type", "int")


def write(path, content):
    """Text or bytes as they are, and a dict of columns as Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pq.write_table(pa.table(content), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def users(first, end):
    return "user\n" + "".join(f"{user}\n" for user in range(first, end))


def outcomes(done):
    """The numbers of a run's report that are not 0."""
    return {name: count for name, count in json.loads(done.stdout).items() if count}


def events_by(server, counter, dimension):
    rows = server.json("count", counter, "--by", dimension)
    return {row["group"][dimension]: row["events"] for row in rows}


def advised_id(message):
    """That of the last command in the message."""
    words = shlex.split(message.splitlines()[-1])
    return words[words.index("--id") + 1]
