"""--match and --between, against Python's own comparisons."""

import re

import pytest

from api import tally

PATHS = ["/", "/docs", "/docs/api", "/docs/å", "/Docs", "/shop/docs", "a,b", "[x]", "10", "9", None]
STATUSES = [-404, -1, 0, 200, 204, 299, 404, 2000, 2**63 - 1, None]
CELLS = [(path, status) for path in PATHS for status in STATUSES]
SCHEMA = ("--by", "path,status:int", "--window", "1d")


def matches(pattern, label):
    return label is not None and re.fullmatch(pattern, str(label)) is not None


def within(low, label, high):
    """Python orders text by code point, which is the order of its UTF-8 bytes."""
    return label is not None and (low is None or low <= label) and (high is None or label <= high)


SELECTIONS = {
    "--match path=/docs": lambda p, s: p == "/docs",
    "--match path=/docs.*": lambda p, s: matches("/docs.*", p),
    "--match path=/docs/.": lambda p, s: p == "/docs/å",
    "--match path=.*docs|a,b": lambda p, s: matches(".*docs|a,b", p),
    "--match path=(?i)/docs": lambda p, s: p in ("/docs", "/Docs"),
    "--match path=[0-9]": lambda p, s: p == "9",
    "--match path=.*": lambda p, s: p is not None,
    "--match path!=/docs.*": lambda p, s: not matches("/docs.*", p),
    "--match status=2..": lambda p, s: matches("2..", s),
    "--match status!=-?404": lambda p, s: s not in (-404, 404),
    "--match path=/.* --match path=.*docs": lambda p, s: p in ("/docs", "/shop/docs"),
    "--between status=200..299": lambda p, s: within(200, s, 299),
    "--between status=..-1": lambda p, s: within(None, s, -1),
    "--between status=404..": lambda p, s: within(404, s, None),
    "--between status!=-1..204": lambda p, s: not within(-1, s, 204),
    "--between status=0.. --between status=..200": lambda p, s: s in (0, 200),
    "--between path=/docs../docs/z": lambda p, s: within("/docs", p, "/docs/z"),
    "--between path=10..9": lambda p, s: p in ("10", "9"),
    "--between path=../docs": lambda p, s: within(None, p, "/docs"),
    "--between path!=9..": lambda p, s: not within("9", p, None),
    "--match path=/d.* --between status=..0 --where path!=/docs --where status!=-1": lambda p, s: (
        p in ("/docs/api", "/docs/å") and s in (-404, 0)
    ),
}


def load(server, name, cells=CELLS):
    """Each cell gets a key of its own."""
    lines = [
        f'{n},"{path or ""}",{"" if status is None else status},2024-03-10'
        for n, (path, status) in enumerate(cells)
    ]
    text = "\n".join(["user,path,status,at", *lines, ""])
    server.run("ingest", name, "-", "--key", "user", "--time", "at", stdin=text)
    return name


def events(server, name, *flags):
    rows = server.json("count", name, "--by", "path,status", *flags)
    return {tuple(row["group"].values()): row["events"] for row in rows}


@pytest.fixture(scope="module")
def stored(new_server, tmp_path_factory):
    """A server whose counter has each cell in a segment and in the hot table."""
    with new_server(tmp_path_factory.mktemp("filters"), durable=True) as server:
        server.run("create", "c", *SCHEMA)
        server.run("compact", load(server, "c"))
        load(server, "c")
        yield server


@pytest.mark.parametrize("flags", SELECTIONS)
def test_count(stored, flags):
    expected = {cell: 2 for cell in CELLS if SELECTIONS[flags](*cell)}
    assert events(stored, "c", *flags.split()) == expected != {}


def test_the_other_queries(stored):
    docs, good = "--match path=/docs.*", "--between status=200..299"
    both = f"{docs} {good}".split()
    [row] = stored.json("overlap", "c", "--a", docs, "--b", good)
    assert [row[part]["distinct"] for part in ("a", "b", "both")] == [3 * 10, 11 * 3, 3 * 3]
    assert stored.json("distribution", "c", "--by", "path,status", *both)[0]["groups"] == 3 * 3
    rows = stored.json("export", "c", "--by", "status", *both)
    assert [row["group"]["status"] for row in rows] == [200, 204, 299]
    assert stored.json("cohorts", "c", "--every", "1d", *both)[0]["size"]["distinct"] == 3 * 3


CHANGED = [
    "--match path=/docs.*",
    "--match status!=-?404",
    "--between status=..-1",
    "--between path!=9..",
]


@pytest.mark.parametrize("flags", CHANGED)
def test_delete(durable, flags):
    durable.run("create", "c", *SCHEMA)
    durable.run("compact", load(durable, "c"))
    load(durable, "c")
    left = {cell: 2 for cell in CELLS if not SELECTIONS[flags](*cell)}
    [change] = durable.json("delete", "c", *flags.split())
    assert change["cells_removed"] == len(CELLS) - len(left)
    assert events(durable, "c") == left
    assert events(durable.restart(), "c") == left

    load(durable, "c")
    later = {cell: left.get(cell, 0) + 1 for cell in CELLS}
    assert events(durable, "c") == later
    durable.run("compact", "c")
    assert events(durable.restart(), "c") == later


@pytest.mark.parametrize("flags", CHANGED)
def test_merge_with_replace(server, create, flags):
    source, target = load(server, create(*SCHEMA), 3 * CELLS), load(server, create(*SCHEMA))
    for _ in range(2):
        server.run("merge", source, "--into", target, "--replace", *flags.split())
        assert events(server, target) == {c: 3 if SELECTIONS[flags](*c) else 1 for c in CELLS}


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--match", "path=(", "no regular expression"),
        ("--match", "path=*.html", "write .*"),
        ("--match", r"path=(a)\1", "no regular expression"),
        ("--match", "path=", "from 1 to 4096 bytes"),
        ("--match", "path=" + "a" * 4097, "from 1 to 4096 bytes"),
        ("--match", "/docs.*", "not of the form"),
        ("--match", "city=.*", "city"),
        ("--between", "status=200", "DIM=LOW..HIGH"),
        ("--between", "path=a...b", "with .. once"),
        ("--between", "status=..", "a low end, a high end or both"),
        ("--between", "status=299..200", "above its high end"),
        ("--between", "path=9..10", "byte by byte"),
        ("--between", "status=1.5..2", "1.5"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_filter_is_refused(stored, flag, value, words):
    for verb in ("count", "delete"):
        assert words in stored.refusal(verb, "c", flag, value)
    assert tally(stored, "c") == (len(CELLS), 2 * len(CELLS))


@pytest.mark.parametrize(
    "asked",
    [
        "count",
        "count --by path --every 1d",
        "overlap",
        "cohorts --every 1d",
        "distribution --by path",
        "export --by path",
        "merge --into other",
        "delete",
    ],
)
@pytest.mark.parametrize(("label", "advice"), [("/docs*", "--match"), ("9,10", "once for each")])
def test_a_where_that_selects_nothing_gets_a_hint(stored, asked, label, advice):
    verb, *flags = asked.split()
    hint = stored.run(verb, "c", *flags, "--where", f"path={label}").stderr
    assert (label in hint, advice in hint) == (True, True)


@pytest.mark.parametrize(
    "flags",
    [
        "--where path=a,b",
        "--where path=a,b --at-least 1000",
        "--where path=/none",
        "--where path=/none --where path!=*",
        "--match path=/none.*",
    ],
)
def test_no_hint_without_cause(stored, flags):
    assert stored.run("count", "c", *flags.split()).stderr == ""
