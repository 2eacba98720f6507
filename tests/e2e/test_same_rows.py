"""The same rows give identical answers, however they come."""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pytest

import headcount
from mock_kafka import MockKafka

SCHEMA = ("--by", "country,ad:int,source", "--window", "1d", "--value-decimals", 2)
FLAGS = (
    *("--key", "user", "--key-else", "guest", "--time", "seen", "--value", "paid", "--round"),
    *("--label", "country=land", "--set", "source=app", "--only", "kind=page"),
)
OPTIONS = {
    "key": "user",
    "key_else": "guest",
    "time": "seen",
    "value": "paid",
    "round": True,
    "label_columns": {"country": "land"},
    "constant_labels": {"source": "app"},
    "only": {"kind": "page"},
}
KEYS = {
    "string": lambda n: f'Zoë "{n}", ',
    "int": lambda n: n * 2**49 - 2**62 + 1,
    "ip": lambda n: f"10.0.{n // 256}.{n % 256}" if n % 2 else f"2001:DB8::{n:x}",
}
ROWS = 6000


def make_rows(key_of):
    draw = random.Random(15)
    start = datetime(2024, 3, 4, tzinfo=UTC)
    return [
        {
            "user": key_of(draw.randrange(8000)) if draw.random() < 0.8 else None,
            "guest": key_of(draw.randrange(8000)) if draw.random() < 0.8 else None,
            "land": draw.choice(["NO", "NA", "Côte d'Ivoire", "two\nlines", None]),
            "ad": draw.choice([-1, 0, 2**60 + 1, None]),
            "seen": start + timedelta(milliseconds=draw.randrange(3 * 86_400_000)),
            "paid": draw.randrange(-50, 900) * 0.1 if draw.random() < 0.7 else None,
            "kind": draw.choice(["page", "page", "page", "ping"]),
        }
        for _ in range(ROWS)
    ]


def true_answer(rows):
    groups = defaultdict(list)
    for row in rows:
        if row["kind"] == "page":
            groups[row["land"], row["ad"], f"{row['seen']:%Y-%m-%d}T00:00:00Z"].append(row)
    return {
        group: (
            len({row["user"] or row["guest"] for row in own} - {None}),
            len(own),
            sum(Decimal(f"{row['paid'] or 0:.2f}") for row in own),
        )
        for group, own in groups.items()
    }


@pytest.mark.parametrize("key_type", KEYS)
def test_files_messages_and_a_data_frame_agree(server, create, tmp_path, key_type):
    rows = make_rows(KEYS[key_type])
    messages = [json.dumps(row, default=datetime.isoformat).encode() for row in rows]
    frame = pd.DataFrame({field: pd.array([row[field] for row in rows]) for field in rows[0]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=500)
    frame.to_feather(tmp_path / "a.arrow")
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(messages))

    files = ["csv", "jsonl", "parquet", "arrow"]
    names = {way: create("--key-type", key_type, *SCHEMA) for way in [*files, "kafka", "frame"]}
    for way in files:
        server.run("ingest", names[way], tmp_path / f"a.{way}", *FLAGS)
    with MockKafka() as kafka:
        topic = kafka.topic("visits", partitions=2)
        for partition in range(2):
            topic.produce(messages[partition::2], partition)
        server.run("ingest", names["kafka"], topic.url, "--group", "g", "--until-end", *FLAGS)
    with headcount.Client(server.address) as client:
        client.ingest(names["frame"], frame, **OPTIONS)

    def answers(name):
        """Exact counts of small groups, the estimate of all keys, and its very registers."""
        return (
            server.json("count", name, "--by", "country,ad,source", "--every", "1d"),
            server.json("count", name),
            server.json("export", name, "--by", "source"),
        )

    cells, *_ = expected = answers(names.pop("csv"))
    for way, name in names.items():
        assert answers(name) == expected, way
    assert true_answer(rows) == {
        (cell["group"]["country"], cell["group"]["ad"], cell["start"]): (
            cell["distinct"],
            cell["events"],
            Decimal(cell["sum"]),
        )
        for cell in cells
    }
