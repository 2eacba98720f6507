"""Text in gzip, zstd and bzip2."""

import bz2
import gzip
import struct

import pyarrow as pa
import pytest

from api import tally
from harness import wait_for
from ingesting import INT_KEYS, KEY, users, write

CODECS = {
    "gz": gzip.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bz2": bz2.compress,
}
NAMES = {"gz": "gzip", "zst": "zstd", "bz2": "bzip2"}

each_codec = pytest.mark.parametrize("codec", CODECS)


def packed(codec, text):
    return CODECS[codec](text.encode())


@each_codec
def test_the_format_is_that_of_the_name_within(server, create, tmp_path, codec):
    text = "".join(f'{{"user":{row % 1000}}}\n' for row in range(100_000))
    name = create(*INT_KEYS)
    server.run("ingest", name, write(tmp_path / f"a.jsonl.{codec}", packed(codec, text)), *KEY)
    assert tally(server, name) == (1000, 100_000)


@each_codec
def test_joined_streams_and_padding(server, create, tmp_path, codec):
    parts = [packed(codec, text) for text in ("", "user\n1\n2", "", "3\n4\n")]
    name = create(*INT_KEYS)
    server.run("ingest", name, write(tmp_path / "a", b"".join(parts) + bytes(512)), *KEY)
    assert tally(server, name) == (3, 3)


def test_the_frames_of_pzstd(server, create, tmp_path):
    frames = [packed("zst", text) for text in ("user\n1\n", "2\n")]
    data = b"".join(struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    name = create(*INT_KEYS)
    server.run("ingest", name, write(tmp_path / "a.zst", data), *KEY)
    assert tally(server, name) == (2, 2)


@each_codec
@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: data + b"rubbish here"])
def test_damage_stops_the_run(server, create, tmp_path, codec, damage):
    file = write(tmp_path / "a", damage(packed(codec, users(0, 1000))))
    message = server.refusal("ingest", create(), file, *KEY, "--skip-bad-rows")
    assert f"damaged {NAMES[codec]} file" in message


@each_codec
def test_a_slow_pipe_is_counted_as_it_comes(server, create, codec):
    name = create(*INT_KEYS)
    with server.spawn("ingest", name, "-", *KEY) as process:
        process.stdin.buffer.write(packed(codec, users(0, 3)))
        process.stdin.flush()
        wait_for(lambda: tally(server, name) == (3, 3))
        process.stdin.buffer.write(packed(codec, "3\n"))
        process.communicate(timeout=30)
    assert (process.returncode, tally(server, name)) == (0, (4, 4))


def test_files_are_counted_in_order_up_to_a_bad_row(server, create, tmp_path):
    texts = [users(0, 1000), users(1000, 1500) + "oops\n", users(1500, 2000)]
    files = [write(tmp_path / c, packed(c, text)) for c, text in zip(CODECS, texts, strict=True)]
    name = create(*INT_KEYS)
    assert "zst, line 502," in server.refusal("ingest", name, *files, *KEY)
    assert tally(server, name) == (1500, 1500)


def test_text_that_starts_like_bzip2(server, create):
    name = create()
    server.run("ingest", name, "-", "--format", "lines", stdin="BZh9\nBZh\n")
    assert tally(server, name) == (2, 2)
