"""Counters that outgrow memory, their disk limits, and the files that hold their segments."""

import contextlib
import signal

import numpy as np
import pytest

import soak
import visits
from api import Code, code_of, groups, outcome, send, stub_of, tally
from harness import Server, StartError, wait_for
from headcount.v1 import headcount_pb2 as pb

MIB = 1 << 20
GROUPS = ("--key-type", "int", "--by", "g:int")


def segment_files(server):
    return sorted(server.data_dir.glob("segments-*"))


def describe(server, name):
    return server.json("describe", name)[0]


def packed(numbers):
    return pb.Column(int64s=numbers.astype("<i8").tobytes())


def visit_batches(count, rows=100_000):
    """For the schema of `visits`, with int keys. Each batch reaches back over all four days."""
    rng = np.random.default_rng(1)
    for _ in range(count):
        country = pb.Column(
            offsets=np.array([0, 2, 4, 6, 6], "<u4").tobytes(),
            data=b"NOSEUS",
            indexes=rng.integers(4, size=rows, dtype="u1").tobytes(),
            index_bytes=1,
        )
        yield pb.Batch(
            counter="c",
            keys=packed(rng.integers(5_000_000, size=rows)),
            labels={"country": country, "page": packed(rng.integers(1000, size=rows))},
            times=packed(1_709_856_000 + rng.integers(96 * 3600, size=rows)),
            time_unit=pb.TIME_UNIT_SECONDS,
            values=packed(rng.integers(-(10**12), 10**12, size=rows)),
            value_decimals=2,
        )


def differences(server, expected, name="c"):
    """The questions alone, since the answers are too long to show."""
    found = visits.answers(server, name)
    return [asked for asked in expected if found[asked] != expected[asked]]


@pytest.mark.parametrize(
    ("batches", "least_disk_mib"), [(8, 8), pytest.param(260, 96, marks=pytest.mark.slow)]
)
def test_data_beyond_memory_answers_as_data_within_it(
    new_server, tmp_path, batches, least_disk_mib
):
    """The quick size outgrows memory as a hot table, and the slow one thrice even as segments."""

    def load(server):
        server.run("create", "c", "--key-type", "int", *visits.SCHEMA)
        acks = stub_of(server).Ingest(visit_batches(batches), timeout=300)
        assert [(ack.message, ack.counted) for ack in acks] == [("", 100_000)] * batches

    def roll_up(server):
        server.run("create", "daily", "--key-type", "int", "--by", "page:int", "--window", "1d")
        merged = server.json("merge", "c", "--into", "daily")
        return merged, server.json("count", "daily", "--by", "page", "--every", "1d")

    with Server(tmp_path / "roomy", memory_limit="2GiB") as roomy:
        load(roomy)
        expected, rolled_up = visits.answers(roomy, "c"), roll_up(roomy)
        assert describe(roomy, "c")["bytes"] > 32 * MIB

    restored = Server(tmp_path / "restored", durable=True, memory_limit="32MiB")
    with new_server(tmp_path / "small", durable=True, memory_limit="32MiB") as small:
        load(small)
        assert describe(small, "c")["segments"] >= 4
        assert differences(small, expected) == []
        assert roll_up(small) == rolled_up
        small.run("backup", restored.data_dir)

        [after] = small.json("compact", "c")
        assert after["segments"] == 4  # One for each day.
        if isinstance(small, Server):  # A cluster keeps dead files for a while.
            on_disk = sum(file.stat().st_size for file in segment_files(small))
            assert on_disk == after["disk_bytes"] + describe(small, "daily")["disk_bytes"]
        assert after["disk_bytes"] > least_disk_mib * MIB
        assert differences(small, expected) == []
        assert differences(small.restart(), expected) == []
    with restored:
        assert differences(restored, expected) == []


@pytest.mark.parametrize("labels", ["int", "string"])
def test_a_stream_of_new_labels_is_not_refused_for_memory(tmp_path, labels):
    found = soak.flood(tmp_path, 32, labels)
    assert found["fitted"] == found["offered"] > 3_000_000
    assert max(found["peak_mib"], found["restart_peak_mib"]) <= 32 + soak.OVERHEAD_MIB


def test_an_export_and_a_pattern_take_more_labels_than_fit_in_memory(new_server, tmp_path):
    count = 800_000
    with new_server(tmp_path, durable=True, memory_limit="32MiB") as small:
        small.run("create", "c", *GROUPS)
        stub = stub_of(small)
        for first in range(0, count, 20_000):
            stub.IngestBatch(groups("c", range(first, first + 20_000)))
        parts = stub.Export(pb.ExportRequest(counters=["c"], by=["g"]))
        assert sum(len(part.sketches) for part in parts) == count
        assert tally(small, "c", "--match", "g=.*[^7]")[1] == count * 9 // 10
        assert tally(small, "c", "--match", "g=.*77")[1] == count // 100


def flood(stub, name, first=0, rows=20_000):
    """Sends new groups until a batch is refused. Returns the first of its labels, and its ack."""
    for start in range(first, first + 5_000_000, rows):
        [ack] = send(stub, groups(name, range(start, start + rows)))
        if ack.code:
            return start, ack
    raise AssertionError("no batch was refused")


@pytest.mark.parametrize("flag", ["--disk-limit", "--memory-limit"])
def test_a_flood_stops_at_the_disk_limit_and_spares_the_others(durable, flag):
    assert durable.json("create", "c", *GROUPS, flag, "4MiB")[0]["disk_limit"] == 4 * MIB
    durable.run("create", "other", *GROUPS)
    stub = stub_of(durable)
    fitted, refusal = flood(stub, "c")
    assert (code_of(refusal), refusal.counted) == (Code.RESOURCE_EXHAUSTED, 0)
    assert "disk limit of 4.0 MiB" in refusal.message
    assert "--disk-limit" in refusal.message
    assert tally(durable, "c")[1] == fitted
    assert 3 * MIB < durable.json("compact", "c")[0]["disk_bytes"] < 10 * MIB
    assert stub.IngestBatch(groups("other", range(100_000))).counted == 100_000
    assert "disk limit" in durable.restart().refusal(
        "ingest", "c", "-", "--key", "u", stdin="u,g\n1,-1\n"
    )
    assert tally(durable, "c")[1] == fitted


@pytest.mark.parametrize(
    "remedy",
    [
        ("delete", "c", "--where", "g!=0"),
        ("alter", "c", "--disk-limit", "8MiB"),
        ("alter", "c", "--disk-limit", "0"),
    ],
    ids=" ".join,
)
def test_ingest_resumes_after_the_disk_limit(durable, remedy):
    durable.run("create", "c", *GROUPS, "--disk-limit", "1MiB")
    stub = stub_of(durable)
    fitted, _ = flood(stub, "c")
    durable.run(*remedy)
    for first in range(fitted, fitted + 100_000, 20_000):
        assert stub.IngestBatch(groups("c", range(first, first + 20_000))).counted == 20_000
    assert tally(durable.restart(), "c")[1] == (1 if remedy[0] == "delete" else fitted) + 100_000


def test_a_disk_limit_that_is_given_wins_over_the_memory_limit(durable):
    for name, given, expected in ("a", "1GiB", 1 << 30), ("b", "0", None):
        durable.run("create", name, "--memory-limit", "4MiB", "--disk-limit", given)
        durable.run("alter", name, "--memory-limit", "8MiB")
        counter = describe(durable.restart(), name)
        assert (counter["memory_limit"], counter["disk_limit"]) == (8 * MIB, expected)


def test_a_steady_working_set_is_not_refused(durable):
    """Every flush writes the same cells again, which in all is many times the limit."""
    durable.run("create", "c", *GROUPS)
    stub, batch = stub_of(durable), groups("c", range(50_000))
    send(stub, batch, batch)
    limit = durable.json("compact", "c")[0]["disk_bytes"] * 3 // 2
    durable.run("alter", "c", "--disk-limit", limit, "--memory-limit", "16MiB")
    for _ in range(40):
        assert stub.IngestBatch(batch).counted == 50_000
        assert describe(durable, "c")["disk_bytes"] < 5 * limit
    written = 'headcount_disk_written_bytes_total{kind="segments"}'
    if not isinstance(durable, Server):
        written = 'headcount_storage_bytes_total{direction="written"}'
    assert durable.metrics()[written] > 5 * limit
    assert tally(durable, "c")[1] == 42 * 50_000


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The first segment file has `c`, in several blocks, and the second has `other`."""
    with Server(tmp_path_factory.mktemp("store"), durable=True) as server:
        for name, labels in ("c", 60_000), ("other", 100):
            server.run("create", name, *GROUPS)
            stub_of(server).IngestBatch(groups(name, range(labels)))
            server.run("compact", name)
        assert len(segment_files(server)) == 2
        server.stop()
    return server.data_dir


def flip(file, at):
    data = bytearray(file.read_bytes())
    data[at] ^= 0x10
    file.write_bytes(data)


@pytest.mark.parametrize("share", [0, 0.15, 0.4, 0.65, 0.95])
def test_a_damaged_block_fails_only_the_queries_that_need_it(stopped, share):
    questions = [("count", "c", "--where", f"g={g}") for g in range(0, 60_000, 5000)]
    whole = [
        ("count", "c"),
        ("count", "c", "--by", "g", "--top", 3),
        ("overlap", "c", "other"),
        ("distribution", "c", "--by", "g"),
        ("export", "c", "--by", "g", "--where", "g=0", "--where", "g=59999"),
    ]
    with stopped:
        expected = {asked: stopped.run(*asked).stdout for asked in questions + whole}
    file = segment_files(stopped)[0]
    flip(file, int(share * file.stat().st_size))

    with stopped:
        failed = set()
        for asked, answer in expected.items():
            done = stopped.run(*asked, check=False)
            if done.returncode == 0:
                assert done.stdout == answer
            else:
                assert (done.stdout, f"{file.name} is damaged" in done.stderr) == ("", True)
                failed.add(asked)
        assert ("count", "c") in failed
        assert 0 < len(failed.intersection(questions)) <= 4  # A block has 16,384 cells.
        assert outcome(stub_of(stopped).Count, pb.CountRequest(counters=["c"]))[0] == Code.DATA_LOSS
        assert file.name in stopped.refusal("merge", "c", "--into", "other")
        assert tally(stopped, "other") == (100, 100)

        # A compaction must not give the damage a new checksum.
        stub_of(stopped).IngestBatch(groups("c", [-1]))
        assert file.name in stopped.refusal("compact", "c")
        assert file.name in stopped.restart().refusal("count", "c")
        stopped.run("drop", "c")
        stopped.run("compact", "other")
        assert not file.exists()


@pytest.mark.parametrize("damage", ["missing", "emptied", "halved", "one byte short", "its index"])
def test_a_segment_file_that_is_not_whole_stops_the_start(stopped, damage):
    file = segment_files(stopped)[0]
    data = file.read_bytes()
    if damage == "missing":
        file.unlink()
    elif damage == "its index":
        flip(file, -20)
    else:
        file.write_bytes(data[: {"emptied": 0, "halved": len(data) // 2}.get(damage, -1)])
    before = {path: path.read_bytes() for path in stopped.data_dir.iterdir()}
    with pytest.raises(StartError, match=rf"(?s)status 1\).*cannot use the data .*{file.name}"):
        stopped.start()
    assert {path: path.read_bytes() for path in stopped.data_dir.iterdir()} == before
    file.write_bytes(data)
    with stopped:
        assert tally(stopped, "c")[1] == 60_000


def files_with(server, label):
    """Looks again if a file goes meanwhile, since its successor may have the label."""
    while True:
        with contextlib.suppress(FileNotFoundError):
            files = set(server.data_dir.iterdir())
            found = {file.name for file in files if label.encode() in file.read_bytes()}
            if files == set(server.data_dir.iterdir()):
                return found


def add_labels(server, name, *labels):
    server.run("create", name, "--by", "g")
    rows = "u,g\n" + "".join(f"k,{label}\n" for label in labels)
    server.run("ingest", name, "-", "--key", "u", stdin=rows)


REMOVALS = pytest.mark.parametrize(
    "removal", [("delete", "c", "--where", "g=secret-label"), ("drop", "c")], ids=["delete", "drop"]
)


def assert_is_soon_gone(server, removal, seconds):
    server.run(*removal)
    wait_for(lambda: not files_with(server, "secret-label"), seconds)
    assert files_with(server, "other-label")
    assert tally(server.restart(), "other") == (1, 1)
    if removal[0] == "delete":
        assert tally(server, "c") == tally(server, "c", "--where", "g=kept-label") == (1, 1)
    assert not files_with(server, "secret-label")


@REMOVALS
@pytest.mark.single_server("it looks into the data directory")
def test_a_removed_label_leaves_the_log(durable, removal):
    add_labels(durable, "c", "secret-label", "kept-label")
    add_labels(durable, "other", "other-label")
    assert files_with(durable, "secret-label") == {"log-000000000001"}
    assert_is_soon_gone(durable, removal, 30)


@pytest.mark.slow
@pytest.mark.parametrize("is_shared", [False, True])
@REMOVALS
@pytest.mark.single_server("it looks into the data directory")
def test_a_removed_label_leaves_the_segments(durable, removal, is_shared):
    add_labels(durable, "c", "secret-label", "kept-label")
    if not is_shared:
        durable.run("compact", "c")
    add_labels(durable, "other", "other-label")
    durable.run("create", "empty")
    durable.run("compact", "empty")  # Its snapshot flushes all the counters together.
    [file] = files_with(durable, "secret-label")
    assert file.startswith("segments-")
    assert (files_with(durable, "other-label") == {file}) == is_shared
    assert_is_soon_gone(durable, removal, 60)


@pytest.mark.single_server("it looks into the data directory")
def test_repeating_a_replace_needs_no_more_room(durable):
    durable.run("create", "c", *GROUPS)
    stub_of(durable).IngestBatch(groups("c", range(100_000)))
    durable.run("compact", "c")
    durable.run("create", "copy", *GROUPS)

    def room():
        size = durable.json("compact", "copy")[0]["disk_bytes"]
        return size, sum(file.stat().st_size for file in segment_files(durable))

    replace = ("merge", "c", "--into", "copy", "--replace")
    durable.run(*replace)
    first = room()
    durable.run("alter", "copy", "--disk-limit", first[0])
    for repeats in 1, 4:
        for _ in range(repeats):
            assert durable.json(*replace)[0]["cells_removed"] == 100_000
        assert room() == first
    assert durable.json("count", "copy") == durable.json("count", "c")
    assert "disk limit" in durable.refusal(*replace[:-1])


@pytest.mark.single_server("it looks into the data directory")
def test_small_counters_share_files(durable):
    stub = stub_of(durable)
    names = [f"c{number}" for number in range(1000)]
    durable.run("create", "empty", *GROUPS)
    schema = stub.DescribeCounter(pb.DescribeCounterRequest(name="empty")).schema
    for name in names:
        stub.CreateCounter(pb.CreateCounterRequest(name=name, schema=schema))
    for flushes in 1, 2, 3:
        send(stub, *(groups(name, [flushes]) for name in names))
        durable.run("compact", "empty")  # Its snapshot flushes all the counters together.
        assert all(each["segments"] for each in durable.json("list") if each["name"] != "empty")
        assert len(segment_files(durable)) <= 2 * flushes
    durable.restart(signal.SIGTERM)
    assert tally(durable, *names[-64:]) == (3, 3 * 64)
