"""Dimensions that are added to a live counter, and counters that lack one."""

import json

import pytest

from api import Code, code_of, open_producer, send, tally
from harness import Server, wait_for
from headcount.v1 import headcount_pb2 as pb

WITHOUT = [{"user": "ann", "site": "x"}, {"user": "bo", "site": "y"}]
WITH = [{"user": "ann", "plan": "pro", "site": "x"}, {"user": "cy", "plan": None, "site": "x"}]


def text_of(rows, form="csv"):
    if form == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    return "".join(",".join(str(field or "") for field in line) + "\n" for line in lines)


def load(server, name, rows, *flags):
    return server.json("ingest", name, "-", "--key", "user", *flags, stdin=text_of(rows))[0]


def groups(server, *arguments, by="plan"):
    rows = server.json("count", *arguments, "--by", by)
    return {row["group"][by]: (row["distinct"], row["events"]) for row in rows}


def expected(rows, by="plan"):
    users = {}
    for row in rows:
        users.setdefault(row.get(by), []).append(row["user"])
    return {label: (len(set(own)), len(own)) for label, own in users.items()}


@pytest.fixture
def old(server, create):
    name = create("--by", "site")
    load(server, name, WITHOUT)
    return name


@pytest.fixture
def new(server, create):
    name = create("--by", "plan,site")
    load(server, name, WITH)
    return name


@pytest.mark.parametrize("is_pipe", [False, True])
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_input_with_and_without_the_column(server, old, tmp_path, form, is_pipe):
    def ingest(rows, run=server.json):
        file = tmp_path / f"rows.{form}"
        file.write_text(text_of(rows, form))
        source = ("-", "--format", form) if is_pipe else (file,)
        return run("ingest", old, *source, "--key", "user", stdin=file.read_text())

    assert server.json("alter", old, "--add-dimension", "plan")[0]["by"] == "site,plan"
    assert groups(server, old) == expected(WITHOUT)
    assert "absent_dimensions" not in ingest(WITH)[0]
    assert ingest(WITHOUT)[0]["absent_dimensions"] == "plan"
    assert "site" in ingest([{"user": "di", "plan": "pro"}], server.refusal)
    assert groups(server, old) == expected(WITHOUT + WITH + WITHOUT)
    assert groups(server, old, by="site") == expected(WITHOUT + WITH + WITHOUT, "site")


def test_files_that_differ_in_one_run(server, create, tmp_path):
    name = create("--by", "site")
    server.run("alter", name, "--add-dimension", "plan,age:int")
    files = {"a.csv": WITH, "b.csv": WITHOUT, "c.jsonl": WITHOUT + WITH}
    for file, rows in files.items():
        (tmp_path / file).write_text(text_of(rows, file.split(".")[1]))
    [report] = server.json("ingest", name, *(tmp_path / file for file in files), "--key", "user")
    assert (report["counted"], report["absent_dimensions"]) == (8, "age,plan")
    assert groups(server, name) == expected(2 * (WITH + WITHOUT))
    assert groups(server, name, by="age") == {None: (3, 8)}


def test_one_key_on_each_line(server, create):
    name = create()
    server.run("alter", name, "--add-dimension", "plan")
    [report] = server.json("ingest", name, "-", "--format", "lines", stdin="ann\nbo\nann\n")
    assert report["absent_dimensions"] == "plan"
    assert groups(server, name) == {None: (2, 3)}


def test_a_running_ingest_goes_on(server, old):
    with server.spawn("--output", "json", "ingest", old, "-", "--key", "user") as command:
        command.stdin.write("user,site\ncy,x\n")
        command.stdin.flush()
        wait_for(lambda: tally(server, old) == (3, 3))
        server.run("alter", old, "--add-dimension", "plan")
        report, _ = command.communicate("di,x\n", timeout=60)
    assert (command.returncode, json.loads(report)["absent_dimensions"]) == (0, "plan")
    assert groups(server, old) == {None: (4, 4)}


def test_a_batch_may_leave_out_only_what_was_added(server, stub, old):
    handle = open_producer(stub, old).handle
    server.run("alter", old, "--add-dimension", "plan")
    column = {"strings": ["x"]}
    batches = [
        pb.Batch(
            producer=handle,
            positions={"first": n, "end": n + 1},
            keys=column,
            labels=dict.fromkeys(names, column),
        )
        for n, names in enumerate([["site"], ["site", "plan"], ["plan"]])
    ]
    assert [(code_of(ack), ack.absent_dimensions) for ack in send(stub, *batches)] == [
        (Code.OK, ["plan"]),
        (Code.OK, []),
        (Code.INVALID_ARGUMENT, []),
    ]


@pytest.mark.parametrize("is_pipe", [False, True])
@pytest.mark.parametrize("rows", [WITHOUT, WITH], ids=["without", "with"])
def test_a_rerun_after_the_alter(server, create, tmp_path, rows, is_pipe):
    name, file = create("--by", "site"), tmp_path / "rows.csv"
    file.write_text(text_of(rows))
    ingest = ("ingest", name, "-" if is_pipe else file, "--key", "user", "--id", "monday")
    server.run(*ingest, stdin=text_of(rows))
    server.run("alter", name, "--add-dimension", "plan")
    if rows is WITH:
        assert "monday" in server.refusal(*ingest, stdin=text_of(rows))
    else:
        [report] = server.json(*ingest, stdin=text_of(rows))
        assert (report["counted"], report["already_counted"]) == (0, 2)
    assert groups(server, name) == {None: (2, 2)}


def test_create_takes_every_schema_that_the_counter_had(server, old):
    server.run("alter", old, "--add-dimension", "plan")
    server.run("alter", old, "--add-dimension", "age:int", "--add-dimension", "plan")
    for by in ("site", "site,plan", "site,plan,age:int"):
        assert server.json("create", old, "--by", by)[0]["by"] == "site,plan,age:int"
    for by in ((), ("--by", "site,age:int"), ("--by", "site,plan,age")):
        assert "another schema" in server.refusal("create", old, *by)
    assert groups(server, old) == expected(WITHOUT)


@pytest.mark.parametrize(
    ("added", "words"),
    [("site:int", "another type"), ("a:float", "NAME:int"), ("a,b,c,d,e,f,g,h", "8"), ("a=b", "=")],
)
def test_a_dimension_that_is_refused(server, old, added, words):
    assert words in server.refusal("alter", old, "--add-dimension", added)
    assert server.json("describe", old)[0]["by"] == "site"


def test_a_union_reads_a_lacking_dimension_as_null(server, old, new):
    for names in ((old, new), (new, old)):
        assert groups(server, *names) == expected(WITHOUT + WITH)
        assert tally(server, *names, "--where", "plan=") == (3, 3)
        assert tally(server, *names, "--where", "plan=pro") == (1, 1)
        assert tally(server, *names, "--match", "plan!=p.*") == (3, 3)
        assert "city" in server.refusal("count", *names, "--by", "city")
    assert "plan" in server.refusal("count", old, "--by", "plan")


def test_a_merge_gives_a_lacking_dimension_the_null_label(server, create, old, new):
    wider = create("--by", "age:int,plan")
    server.run("merge", old, new, "--into", wider)
    assert groups(server, wider) == expected(WITHOUT + WITH)
    assert groups(server, wider, by="age") == expected(WITHOUT + WITH, "age")
    server.run("merge", old, "--into", new)
    assert groups(server, new) == expected(WITHOUT + WITH)


def test_old_segments_restart_and_backup(durable, tmp_path):
    durable.run("create", "c", "--by", "site", "--window", "1h")
    load(durable, "c", WITHOUT)
    segments = durable.json("compact", "c")[0]["disk_bytes"]
    load(durable, "c", WITHOUT)
    [altered] = durable.json("alter", "c", "--add-dimension", "plan")
    # In a cluster the second load is a segment too, until a compaction takes it.
    most = segments if isinstance(durable, Server) else 2 * segments
    assert segments <= altered["disk_bytes"] <= most
    load(durable, "c", WITH)
    answer = expected(2 * WITHOUT + WITH)
    assert groups(durable, "c") == answer
    copy = Server(tmp_path / "copy", durable=True)
    durable.run("backup", copy.data_dir)
    assert groups(durable.restart(), "c") == answer
    durable.run("compact", "c")
    assert groups(durable.restart(), "c") == answer

    with copy:
        assert groups(copy, "c") == answer
        assert copy.json("describe", "c")[0]["dimensions"] == [
            {"dimension": "site", "labels": 2, "added": False},
            {"dimension": "plan", "labels": 2, "added": True},
        ]
        copy.run("delete", "c", "--where", "plan=", "--null-label")
        assert load(copy, "c", WITHOUT)["absent_dimensions"] == "plan"
        assert groups(copy.restart(), "c") == expected(WITH[:1] + WITHOUT)
