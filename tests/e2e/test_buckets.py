"""s3:// inputs, from the suite's MinIO on loopback."""

import gzip
import io
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import tally
from ingesting import INT_KEYS, KEY, events_by, outcomes, users
from minio_service import BUCKET


@pytest.fixture
def prefix():
    return uuid4().hex


@pytest.fixture
def put(minio, prefix):
    def put(key, data):
        minio.put(f"{prefix}/{key}", data.encode() if isinstance(data, str) else data)

    return put


@pytest.fixture
def ingest(server, minio, prefix):
    def run(name, path, *flags, **env):
        url = f"s3://{BUCKET}/{prefix}/{path}"
        env = {**minio.client_env, **env}
        return server.run("ingest", name, url, *KEY, *flags, env=env, check=False)

    return run


def parquet(keys):
    sink = io.BytesIO()
    pq.write_table(pa.table({"user": keys}), sink, row_group_size=100)
    return sink.getvalue()


def test_a_prefix_is_a_folder(server, create, put, ingest):
    put("visits/at=10%3A00/a.parquet", parquet(range(500)))
    put("visits/at=11%3A00/b.csv.gz", gzip.compress(users(0, 3).encode()))
    put("visits/at=11%3A00/", "")
    put("visits/_temporary/c.csv", users(0, 3))
    put("visits-old/d.csv", users(0, 3))
    name = create(*INT_KEYS, "--by", "at")
    assert outcomes(ingest(name, "visits")) == {"counted": 503, "files": 2}
    assert events_by(server, name, "at") == {"10:00": 500, "11:00": 3}


@pytest.mark.parametrize("key", ["a b é+.csv", "at=10%3A00/a.csv"])
def test_a_key_is_written_as_it_is_listed(create, put, ingest, key):
    put(key, users(0, 3))
    assert outcomes(ingest(create(), key)) == {"counted": 3}


def test_a_rerun_counts_only_new_objects(server, create, put, ingest):
    name = create(*INT_KEYS)
    put("visits/day=4/a.csv", users(0, 3))
    assert outcomes(ingest(name, "visits/day=4/", "--id", "nightly"))["counted"] == 3
    put("visits/day=5/a.csv", users(3, 5))
    assert outcomes(ingest(name, "visits", "--id", "nightly"))["counted"] == 2
    put("visits/day=5/a.csv", users(5, 7))
    done = ingest(name, "visits", "--id", "nightly")
    assert (done.returncode, outcomes(done)["files_failed"]) == (1, 1)
    assert tally(server, name) == (5, 5)


def test_a_large_object_keeps_its_line_numbers(server, create, put, ingest):
    rows = "".join(f'{row % 1000},"{"x" * 90}\n"\n' for row in range(100_000))
    put("a.csv", f"user,note\n{rows}oops,\n")
    name = create(*INT_KEYS)
    assert "a.csv, line 200002," in ingest(name, "a.csv").stderr
    assert tally(server, name) == (1000, 100_000)


def test_refusals(server, create, put, ingest):
    put("delta/_delta_log/0.json", "{}")
    put("delta/day=4/a.parquet", parquet([1]))
    put("a.csv", users(0, 3))
    name = create()
    for done, reason in [
        (ingest(name, "nothing"), "no such object"),
        (ingest(name, "delta"), "Delta Lake"),
        (ingest(name, "delta/day=4"), "Delta Lake"),
        (ingest(name, "a.csv", AWS_SECRET_ACCESS_KEY="wrong"), "ACCESS_DENIED"),
    ]:
        assert done.returncode == 1
        assert reason in done.stderr
    assert tally(server, name) == (0, 0)


def test_credentials_in_the_url_are_refused_and_not_shown(server, create, minio):
    url = f"s3://me:hunter2@{BUCKET}/a.csv"
    message = server.refusal("ingest", create(), url, *KEY, env=minio.client_env)
    assert "AWS_ACCESS_KEY_ID" in message
    assert "hunter2" not in message
