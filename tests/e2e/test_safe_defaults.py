"""Commands that would lose data, or mislead, are refused or say so."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from api import tally
from harness import Server, StartError, wait_for
from terminals import on_terminal

ROWS = "u,g,t\nann,x,2024-03-10T07:00:00Z\nbo,x,2024-03-11T07:00:00Z\ncy,y,2024-03-11T08:00:00Z\n"


@pytest.fixture
def hourly(server, create):
    name = create("--by", "g", "--window", "1h")
    server.run("ingest", name, "-", "--key", "u", "--time", "t", stdin=ROWS)
    return name


def test_a_roll_up_that_is_run_twice_loses_nothing(server, create, hourly):
    daily = create("--by", "g", "--window", "1d")
    merge = (
        "merge",
        hourly,
        "--into",
        daily,
        "--from",
        "2024-03-10",
        "--to",
        "2024-03-12",
        "--replace",
    )
    server.run(*merge)
    server.run(*merge)
    server.run("delete", hourly, "--to", "2024-03-11")
    assert "2024-03-10T00:00:00Z would go from 1 events to 0" in server.refusal(*merge)
    assert tally(server, daily) == (3, 3)
    server.run(*merge, "--allow-shrink")
    assert tally(server, daily) == (2, 2)


def test_a_replace_does_not_remove_a_window_of_imports(server, create, hourly, tmp_path):
    target = create("--by", "g", "--window", "1h")
    server.run("export", hourly, "--to-file", tmp_path / "all.hll")
    server.run("import", target, tmp_path / "all.hll", "--at", "2020-01-01")
    assert "--allow-shrink" in server.refusal("merge", hourly, "--into", target, "--replace")


def test_a_merge_says_how_many_windows_it_left_out(server, create, hourly):
    target = create("--by", "g", "--window", "1d", "--retain", "7d")
    done = server.run("merge", hourly, "--into", target, check=False)
    assert (done.returncode, json.loads(done.stdout)["windows_skipped"]) == (1, 2)
    assert "2 windows were left out" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ("delete", "--where", "g=x", "--to", ""),
        ("delete", "--where", "g=x", "--to="),
        ("delete", "--to=", "--where", "g=x"),
        ("delete", "--where", "g=x", "--from", ""),
        ("delete", "--where", "g=x", "--last", ""),
        ("delete", "--to", "2025-01-01", "--where", ""),
        ("alter", "--memory-limit", "1GiB", "--retain", ""),
        ("ingest", "--key", "u", "--id=", "-", "-"),
        ("overlap", "--a", "--where= g=x"),
        ("alter", "--memory-limit", ""),
        ("ingest", "-", "--key", "u", "--id", ""),
        ("ingest", "-", "--key", "u", "--time", ""),
        ("count", "--by", ""),
        ("count", "--server", ""),
        ("overlap", "--a", ""),
        ("overlap", "--a", "--to ''"),
    ],
)
def test_an_empty_value_is_refused(server, hourly, words):
    assert server.run(words[0], hourly, *words[1:], stdin=ROWS, check=False).returncode == 2
    assert tally(server, hourly) == (3, 3)


def test_an_empty_label_removes_nothing(server, hourly):
    assert "--null-label" in server.refusal("delete", hourly, "--where", "g!=")
    merge = ("merge", hourly, "--into", "other", "--replace", "--where", "g=")
    assert "--null-label" in server.refusal(*merge)
    assert tally(server, hourly) == (3, 3)


def test_numbers_are_decimal(server, create):
    name = create("--precision", "010", "--memory-limit", "010MiB")
    [counter] = server.json("describe", name)
    assert (counter["precision"], counter["memory_limit"]) == (10, 10 << 20)
    ingest = ("ingest", name, "-", "--format", "lines", "--skip-rows")
    assert server.json(*ingest, "010", stdin="k\n" * 12)[0]["counted"] == 2
    for number in ("0x10", "0O10", "0b11", "+010", " 010"):
        assert server.run(*ingest, number, check=False).returncode == 2


def test_a_null_marker_may_be_in_brackets(server, create):
    name = create()
    rows = "u\n[NULL]\nNULL\nNA\n"
    server.run("ingest", name, "-", "--key", "u", "--null", "[NULL]", "--null", "NA", stdin=rows)
    server.run("ingest", name, "-", "--key", "u", stdin="u\nNULL\n")
    assert tally(server, name) == (1, 4)


def test_a_forgotten_run_is_not_resumed(server, create):
    resume = ("ingest", create(), "-", "--format", "lines", "--id", "unnamed-run-858fdcc9f943f3d5")
    assert "cannot be resumed" in server.run(*resume, stdin="k\n", check=False).stderr


def test_a_merge_reads_the_range_that_a_count_reads(server, create, hourly):
    daily = create("--by", "g", "--window", "1d")
    done = server.run("merge", hourly, "--into", daily, "--last", "24h", check=False)
    # In the last hour of a day, both are the same range.
    assert done.returncode != 0 or datetime.now(UTC).hour in (23, 0)


def test_retention_is_at_least_a_window(server, create):
    name = create("--window", "1d")
    assert "less than one window" in server.refusal("alter", name, "--retain", "6m")
    assert "less than one window" in server.refusal(
        "create", "c", "--window", "1d", "--retain", "6m"
    )


@pytest.mark.parametrize("words", [("drop",), ("alter", "--retain", "7d")])
@pytest.mark.parametrize(("flags", "typed"), [((), "y\n"), (("--yes",), "\n")])
def test_a_terminal_is_asked_before_data_is_removed(server, hourly, words, flags, typed):
    status, shown = on_terminal(server, *words, hourly, typed="\n")
    assert (status, "for good" in shown, tally(server, hourly)) == (1, True, (3, 3))
    assert on_terminal(server, *words, hourly, *flags, typed=typed)[0] == 0
    if words == ("drop",):
        assert hourly not in [counter["name"] for counter in server.json("list")]
    else:
        assert tally(server, hourly) == (0, 0)
        assert server.json("compact", hourly)[0]["cells"] == 0


def test_a_terminal_is_not_asked_if_nothing_is_removed(server, create, hourly):
    assert on_terminal(server, "alter", hourly, "--retain", "36500d", typed="\n")[0] == 0
    assert on_terminal(server, "drop", create(), typed="\n")[0] == 0


def test_last_reads_one_range_and_shows_it(server, create, hourly):
    # A window of 3,660 days next ends with an hour in 2030.
    long = create("--by", "g", "--window", "3660d")
    last = ("--last", "3660d")
    assert "different ranges" in server.refusal("count", hourly, long, *last)
    assert "different ranges" in server.refusal("merge", hourly, long, "--into", create(), *last)
    sides = ("--a", " ".join(last), "--b", " ".join(last))
    assert "different ranges" in server.refusal("overlap", hourly, long, *sides)
    assert "\nFrom 20" in server.run("count", hourly, "--last", "24h", output="table").stdout


@pytest.mark.parametrize("other", ["admin\ncy\ndi\ned\n", "admin\nann\ncy\n", "admin\nann\n"])
def test_another_pipe_under_an_id_is_refused(server, create, other):
    ingest = ("ingest", create(), "-", "--format", "lines", "--id", "a")
    server.run(*ingest, stdin="admin\nann\nbo\n")
    assert "id of its own" in server.refusal(*ingest, stdin=other)
    assert tally(server, ingest[1]) == (3, 3)
    [report] = server.json(*ingest, stdin="admin\nann\nbo\ncy\n")
    assert (report["counted"], report["already_counted"]) == (1, 3)


@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_rerun_reports_skipped_rows_as_skipped(durable, tmp_path, is_pipe):
    durable.run("create", "c", "--window", "1h", "--retain", "1d")
    now = datetime.now(UTC)
    rows = "u,t\n" + "".join(
        f"k,{(now + timedelta(days)).isoformat()}\n" for days in (-9, -8, 0, 9)
    )
    (tmp_path / "rows.csv").write_text(rows)
    source = "-" if is_pipe else tmp_path / "rows.csv"
    for counted in 1, 0:
        done = durable.run(
            "ingest", "c", source, "--key", "u", "--time", "t", "--id", "a", stdin=rows, check=False
        )
        assert (done.returncode, list(json.loads(done.stdout).values())) == (
            1,
            [counted, 1 - counted, 0, 2, 1],
        )
        durable.restart()


def test_producers_are_listed_and_closed(server, create):
    ingest = ("ingest", create(), "-", "--format", "lines", "--id", "a")
    server.run(*ingest, stdin="ann\nbo\n")
    [listed] = server.json("producers", ingest[1])
    assert (listed["id"], listed["positions"], listed["temporary"]) == ("a", 2, False)
    server.run("producers", ingest[1], "--close", "a")
    assert "no producer" in server.refusal("producers", ingest[1], "--close", "a")
    assert server.json(*ingest, stdin="cy\n")[0]["counted"] == 1


def test_a_published_int_label_keeps_every_digit(new_server, tmp_path):
    label = 2**53 + 1
    where = [{"dimension": "g", "labels": [{"number": label}]}]
    query = {"q": {"counters": ["c"], "by": ["g"], "selection": {"where": where}}}
    (tmp_path / "publish.json").write_text(json.dumps(query))
    with new_server(
        tmp_path, "--publish", tmp_path / "publish.json", durable=True, metrics=True
    ) as own:
        own.run("create", "c", "--by", "g:int")
        own.run("ingest", "c", "-", "--key", "u", stdin=f"u,g\na,{label - 1}\nb,{label}\n")
        own.restart()
        assert f'group="{label}"' in wait_for(
            lambda: "".join(k for k in own.metrics() if "group=" in k)
        )


def test_a_backup_is_private_in_a_public_directory(durable, tmp_path):
    (tmp_path / "public").mkdir(0o755)
    durable.run("backup", tmp_path / "public")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "public").iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BACKEND", "gpu"),
        ("LOG_LEVEL", "loud"),
        ("AUDIT_CELLS", "65"),
        ("INSECURE", "maybe"),
        ("TOKENS", ""),
    ],
)
def test_a_bad_variable_stops_the_server(tmp_path, name, value):
    with pytest.raises(StartError, match=f"HEADCOUNTD_{name}"):
        Server(tmp_path, env={f"HEADCOUNTD_{name}": value}).start()


def test_in_memory_wins_over_a_directory_in_the_environment(tmp_path):
    with Server(tmp_path, env={"HEADCOUNTD_DATA_DIR": str(tmp_path / "unused")}) as own:
        assert not own.json("status")[0]["durable"]
    with Server(tmp_path, durable=True, env={"HEADCOUNTD_IN_MEMORY": "true"}) as own:
        assert own.json("status")[0]["durable"]
    assert not (tmp_path / "unused").exists()


def test_threads_follow_the_affinity(tmp_path):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with Server(tmp_path, "--backend", "cpu") as own:
            assert own.json("status")[0]["device"].startswith("1 thread")
    finally:
        os.sched_setaffinity(0, cores)
