"""Folders: which files are read, their Hive partitions, and reruns under one id."""

import gzip
import shlex
import signal
import time

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import tally
from harness import wait_for
from ingesting import INT_KEYS, KEY, advised_id, events_by, outcomes, users, write

LABELS = ["NO", "a b+c/d=é", "50%", "10:00", None]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "visits"


@pytest.fixture
def name(create):
    return create(*INT_KEYS)


@pytest.fixture
def nightly(server, name, folder):
    """Runs under one id, and gives the finished process."""

    def run(*flags, path=folder):
        return server.run("ingest", name, path, *KEY, "--id", "nightly", *flags, check=False)

    return run


def test_formats_may_be_mixed_and_markers_are_left_out(server, name, folder):
    write(folder / "a.csv", users(0, 2))
    write(folder / "deep/er/b.jsonl.gz", gzip.compress(b'{"user":2}\n'))
    write(folder / "_source=app/c.parquet", {"user": [3]})
    write(folder / "empty.parquet", "")
    for hidden in "_SUCCESS", ".a.csv.crc", "_temporary/0/d.csv", "deep/.staging/e.csv":
        write(folder / hidden, users(10, 20))
    assert outcomes(server.run("ingest", name, f"{folder}/", *KEY)) == {"counted": 4, "files": 3}
    assert tally(server, name) == (4, 4)
    assert server.json("producers", name) == []


@pytest.mark.parametrize("writer", ["pyarrow", "parquet", "csv"])
def test_partitions_are_fields(server, create, folder, writer):
    table = pa.table({"user": range(5), "g": LABELS, "day": ["2024-03-04"] * 5})
    if writer == "pyarrow":
        pq.write_to_dataset(table, folder, ["day", "g"])
    else:
        duckdb.sql(f"COPY \"table\" TO '{folder}' (FORMAT {writer}, PARTITION_BY (day, g))")
    name = create("--by", "g", "--window", "1d")
    server.run("ingest", name, folder, *KEY, "--time", "day")
    assert events_by(server, name, "g") == dict.fromkeys(LABELS, 1)
    assert tally(server, name, "--from", "2024-03-04", "--to", "2024-03-05") == (5, 5)


def test_partitions_take_filters_and_null_markers(server, create, folder):
    for part in "app=web/ad=7", "app=web/ad=NULL", "app=tv/ad=7":
        write(folder / part / "a.parquet", {"user": [1]})
    name = create("--by", "ad:int")
    server.run("ingest", name, folder, *KEY, "--only", "app=web", "--null", "NULL")
    assert events_by(server, name, "ad") == {7: 1, None: 1}


@pytest.mark.parametrize("path", ["day=4", "day=4/a.parquet", "latest"])
def test_a_part_has_its_partition(server, create, folder, path):
    write(folder / "day=4/a.parquet", {"user": [1]})
    (folder / "latest").symlink_to("day=4")
    name = create("--by", "day:int")
    server.run("ingest", name, folder / path, *KEY)
    assert events_by(server, name, "day") == {4: 1}


def test_a_folder_above_the_input_does_not_replace_a_column(server, create, tmp_path):
    file = write(tmp_path / "user=bo/export/a.parquet", {"user": ["ann", "bo", "cy"]})
    name = create()
    server.run("ingest", name, file.parent, *KEY)
    assert tally(server, name) == (3, 3)


@pytest.mark.parametrize(
    ("links", "events"),
    [
        ({"latest": "march", "newest.csv": "march/a.csv"}, 2),
        ({"old": "../archive"}, 5),
        ({"old": "../archive", "older": "old"}, 5),
        ({"here": "."}, 2),
    ],
    ids=["within", "outside", "outside twice", "circle"],
)
def test_links_count_no_file_twice(server, name, folder, links, events):
    write(folder / "march/a.csv", users(0, 2))
    write(folder.parent / "archive/b.csv", users(2, 5))
    for link, target in links.items():
        (folder / link).symlink_to(target)
    server.run("ingest", name, folder, *KEY)
    assert tally(server, name) == (events, events)


@pytest.mark.parametrize(
    ("marker", "path", "kind"),
    [
        ("_delta_log/0.json", "", "Delta Lake"),
        ("_delta_log/0.json", "day=4", "Delta Lake"),
        (".hoodie/hoodie.properties", "", "Hudi"),
        ("metadata/v1.metadata.json", "", "Iceberg"),
    ],
)
def test_tables_that_keep_old_files_are_refused(server, name, folder, marker, path, kind):
    write(folder / marker, "{}")
    write(folder / "day=4/a.parquet", {"user": [1]})
    assert kind in server.refusal("ingest", name, folder / path, *KEY)
    assert tally(server, name) == (0, 0)


def test_mistakes(server, name, folder):
    ingest = ("ingest", name, *KEY, "--")
    write(folder / "_SUCCESS", "")
    assert "no file to read" in server.refusal(*ingest, folder)
    file = write(folder / "a.csv", users(0, 2))
    assert "the only input" in server.refusal(*ingest, folder, file)
    assert "--skip-rows is for files" in server.refusal("ingest", name, folder, "--skip-rows", 1)
    assert tally(server, name) == (0, 0)


def test_a_rerun_counts_only_new_files(server, name, folder, nightly):
    write(folder / "day=4/a.csv", users(0, 3))
    assert outcomes(nightly()) == {"counted": 3, "files": 1}
    write(folder / "day=3/a.csv", users(0, 3))
    old = {"already_counted": 3, "files_already_counted": 1}
    assert outcomes(nightly()) == {"counted": 3, "files": 2, **old}
    (folder / "day=4/a.csv").unlink()
    (folder.parent / "moved").mkdir()
    done = nightly(path=folder.rename(folder.parent / "moved/visits"))
    assert (done.returncode, outcomes(done)) == (0, {"files": 1, **old})
    assert tally(server, name) == (3, 6)


def test_a_renamed_file_is_not_new_but_a_copy_is(server, name, folder, nightly):
    file = write(folder / "a.log", users(0, 3))
    nightly()
    for rotated in "a.log.1", "a.log.2":
        file = file.rename(folder / rotated)
        assert outcomes(nightly()) == {"already_counted": 3, "files": 1, "files_already_counted": 1}
    write(folder / "b.log", users(0, 3))
    for _ in range(2):
        assert nightly().returncode == 0
        assert tally(server, name) == (3, 6)


def test_a_log_is_rotated_and_another_takes_its_name(server, name, folder, nightly):
    for night in range(3):
        for older in reversed(range(night)):
            (folder / f"a.log.{older}").rename(folder / f"a.log.{older + 1}")
        write(folder / "a.log.0", users(3 * night, 3 * night + 3))
        for _ in range(2):
            assert nightly().returncode == 0
            assert tally(server, name) == (3 * night + 3, 3 * night + 3)


def test_rotation_goes_on_once_old_logs_are_removed(server, name, folder, nightly):
    log = write(folder / "a.log", users(0, 3))
    nightly()
    for night in range(1, 4):
        log.replace(folder / "a.log.1")
        write(log, users(3 * night, 3 * night + 3))
        assert nightly().returncode == 0
        assert tally(server, name) == (3 * night + 3, 3 * night + 3)


def test_a_file_that_took_a_name_fails_once_it_grows(server, name, folder, nightly):
    log = write(folder / "a.log", users(0, 3))
    nightly()
    log.rename(folder / "a.log.1")
    write(log, users(3, 5))
    nightly()
    write(log, users(3, 6))
    assert "a.log or the flags have changed since 2 rows" in nightly().stderr
    assert tally(server, name) == (5, 5)


def test_a_file_with_a_twin_fails_once_it_grows(server, name, folder, nightly):
    write(folder / "a.csv", users(0, 3))
    write(folder / "b.csv", users(0, 3))
    nightly()
    write(folder / "a.csv", users(0, 4))
    assert outcomes(nightly())["files_failed"] == 1
    assert tally(server, name) == (3, 6)


def test_the_advice_for_a_changed_file_names_its_producer(server, name, folder, nightly):
    file = write(folder / ("long " * 20) / "$a's.csv", users(0, 3))
    nightly()
    write(file, users(3, 5))
    advice = nightly().stderr.splitlines()[0].partition("first run: headcount ")[2]
    server.run(*shlex.split(advice))
    assert outcomes(nightly()) == {"counted": 2, "files": 1}


def test_advised_flags_come_before_a_double_dash(server, name, folder):
    write(folder / "a.csv", "user\n1\noops\n2\n")
    message = server.refusal("ingest", name, *KEY, "--", folder)
    resume = ["--id", advised_id(message), "--skip-bad-rows", "--", str(folder)]
    assert shlex.split(message.splitlines()[-1])[-5:] == resume


def test_a_part_and_then_the_whole(server, name, folder, nightly):
    write(folder / "day=3/hour=1/a.csv", users(0, 3))
    write(folder / "day=4/hour=1/a.csv", users(3, 5))
    assert outcomes(nightly(path=folder / "day=4/hour=1"))["counted"] == 2
    assert outcomes(nightly())["counted"] == 3
    assert outcomes(nightly(path=folder / "day=3"))["already_counted"] == 3
    assert tally(server, name) == (5, 5)


@pytest.mark.parametrize("other", ["..", "march", "march/a.csv"])
def test_an_id_is_refused_where_the_files_have_other_names(server, name, folder, nightly, other):
    write(folder / "march/a.csv", users(0, 3))
    nightly()
    assert "other input" in nightly(path=folder / other).stderr
    assert tally(server, name) == (3, 3)


def test_long_names_stay_apart(server, name, folder, nightly):
    for file in "a.csv", "b.csv":
        write(folder / ("é" * 100) / ("å" * 100) / file, users(0, 2))
    assert outcomes(nightly())["counted"] == 4
    assert outcomes(nightly())["already_counted"] == 4


def test_a_changed_file_fails_alone(server, name, folder, nightly):
    write(folder / "a.csv", users(0, 3))
    nightly()
    write(folder / "a.csv", users(0, 4))
    write(folder / "b.csv", users(10, 12))
    done = nightly()
    assert (done.returncode, outcomes(done)) == (1, {"counted": 2, "files": 2, "files_failed": 1})
    assert "a.csv" in done.stderr
    assert "changed" in done.stderr
    assert tally(server, name) == (5, 5)


@pytest.mark.parametrize("before", ["user\n", "user\noops\n", "visitor\n1\n"])
def test_a_file_may_change_until_a_row_of_it_is_counted(folder, nightly, before):
    write(folder / "a.csv", before)
    nightly()
    write(folder / "a.csv", users(0, 3))
    assert outcomes(nightly()) == {"counted": 3, "files": 1}


def test_a_bad_row_stops_only_its_file(server, name, folder):
    write(folder / "a.csv", "user\n1\noops\n2\n")
    write(folder / "b.csv", users(10, 12))
    message = server.refusal("ingest", name, folder, *KEY)
    assert "a.csv, line 3" in message
    assert tally(server, name) == (3, 3)
    resume = ("ingest", name, folder, *KEY, "--id", advised_id(message))
    assert "1 bad" in server.refusal(*resume, "--skip-bad-rows")
    assert tally(server, name) == (4, 4)


def test_going_on_with_a_corrected_file(server, name, folder, nightly):
    write(folder / "a.csv", "user\n1\noops\n3\n")
    write(folder / "b.csv", users(10, 12))
    nightly()
    file = write(folder / "a.csv", users(1, 4)).rename(folder / "_a.csv")
    server.run("ingest", name, file, *KEY, "--skip-rows", 1)
    assert nightly().returncode == 0
    assert tally(server, name) == (5, 5)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_many_small_files_are_resumed_exactly(server, name, folder, nightly, how):
    for file in range(1000):
        write(folder / f"day={file % 30}/{file}.csv", users(file, file + 20))
    with server.spawn("ingest", name, folder, *KEY, "--id", "nightly") as process:

        def has_begun():
            """It runs in short steps, so that it cannot end between two looks."""
            process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            return tally(server, name)[1] > 0

        try:
            wait_for(has_begun)
        finally:
            process.send_signal(how)
            process.send_signal(signal.SIGCONT)
        process.communicate(timeout=30)
    assert tally(server, name)[1] < 20_000
    assert nightly().returncode == 0
    assert tally(server, name) == (1019, 20_000)
