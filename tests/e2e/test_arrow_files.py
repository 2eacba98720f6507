"""Arrow's IPC files and streams. Their types are read as in test_parquet.py."""

import io
import struct

import polars as pl
import pyarrow as pa
import pytest

from api import tally
from ingesting import INT_KEYS, KEY, events_by, write

FORMS = pytest.mark.parametrize("form", [pa.ipc.new_file, pa.ipc.new_stream])
TABLE = pa.table(
    {
        "unread": [[1.5]] * 900,
        "plan": pa.array(["free", "paid", None] * 300).dictionary_encode(),
        "user": range(900),
    }
)


def encoded(form, table=TABLE, compression=None):
    sink = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with form(sink, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=100)
    return sink.getvalue()


@FORMS
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_they_are_known_by_their_content(server, create, tmp_path, form, compression):
    name = create(*INT_KEYS, "--by", "plan")
    server.run("ingest", name, write(tmp_path / "events", encoded(form, TABLE, compression)), *KEY)
    assert tally(server, name) == (900, 900)
    assert events_by(server, name, "plan") == {"free": 300, "paid": 300, None: 300}


def test_polars(server, create, tmp_path):
    file = tmp_path / "events.feather"
    pl.from_arrow(TABLE).with_columns(pl.col("user").cast(pl.String)).write_ipc(file)
    name = create("--by", "plan")
    server.run("ingest", name, file, *KEY)
    assert tally(server, name) == (900, 900)
    assert events_by(server, name, "plan") == {"free": 300, "paid": 300, None: 300}


@FORMS
def test_rows_are_numbered_through_the_batches(server, create, tmp_path, form):
    file = write(tmp_path / "events", encoded(form, pa.table({"user": ["1"] * 250 + ["x", "2"]})))
    name = create(*INT_KEYS)
    assert 'row 251, column "user"' in server.refusal("ingest", name, file, *KEY)
    server.run("ingest", name, file, *KEY, "--skip-rows", 251)
    assert tally(server, name) == (2, 251)


@pytest.mark.parametrize(("form", "counted"), [(pa.ipc.new_file, 0), (pa.ipc.new_stream, 800)])
def test_cut_short(server, create, tmp_path, form, counted):
    name = create(*INT_KEYS)
    file = write(tmp_path / "events", encoded(form)[:-100])
    assert f"cannot read {file}" in server.refusal("ingest", name, file, *KEY)
    assert tally(server, name) == (counted, counted)


def test_joined_streams_are_not_cut_to_the_first(server, create, tmp_path):
    name = create(*INT_KEYS)
    file = write(tmp_path / "events.arrows", encoded(pa.ipc.new_stream) * 2)
    assert "more follows" in server.refusal("ingest", name, file, *KEY)
    assert tally(server, name) == (900, 900)


@FORMS
def test_an_offset_beyond_the_data(server, create, tmp_path, form):
    data = encoded(form, pa.table({"user": ["ann", "bo", "cyril"]}))
    data = data.replace(struct.pack("<4i", 0, 3, 5, 10), struct.pack("<4i", 0, 2**30, 5, 10))
    name = create()
    assert "cannot read" in server.refusal("ingest", name, write(tmp_path / "events", data), *KEY)
    assert tally(server, name) == (0, 0)
