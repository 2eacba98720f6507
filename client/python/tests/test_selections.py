"""Patterns and ranges in every call, and the hint for a `where` that selects nothing."""

import re
import warnings

import pytest

import headcount
from sketches import estimate

PATHS = ["/", "/docs", "/docs/api", "/shop/docs", "a,b", None]
STATUSES = [-1, 200, 299, 404, 2000, None]
CELLS = [(path, status) for path in PATHS for status in STATUSES]
SCHEMA = {"key_type": "int", "by": {"path": "string", "status": "int"}, "window": "1d"}


@pytest.fixture
def pages(client, create):
    """Each cell has one key of its own."""
    counter = create(**SCHEMA)
    rows = [{"n": n, "path": path, "status": status} for n, (path, status) in enumerate(CELLS)]
    client.ingest(counter, rows, key="n")
    return counter


@pytest.mark.parametrize(
    ("selection", "paths", "statuses"),
    [
        ({"match": {"path": "/docs.*"}}, ["/docs", "/docs/api"], STATUSES),
        ({"match": {"path": "/docs", "status": "2.."}}, ["/docs"], [200, 299]),
        ({"exclude_match": {"path": "/.*"}}, ["a,b", None], STATUSES),
        ({"between": {"status": (200, 299)}}, PATHS, [200, 299]),
        ({"between": {"status": (None, 0), "path": ["/s", None]}}, ["/shop/docs", "a,b"], [-1]),
        ({"exclude_between": {"status": (0, 404)}}, PATHS, [-1, 2000, None]),
        ({"match": {"path": ".*docs"}, "exclude": {"path": "/docs"}}, ["/shop/docs"], STATUSES),
    ],
)
def test_patterns_and_ranges(client, pages, selection, paths, statuses):
    rows = client.count(pages, by=["path", "status"], **selection)
    assert {tuple(row.group.values()) for row in rows} == {(p, s) for p in paths for s in statuses}


CALLS = {
    "count": lambda client, name, given: client.count(name, **given)[0].distinct,
    "overlap": lambda client, name, given: client.overlap(name, **given)[0].either.distinct,
    "side": lambda client, name, given: client.overlap(name, b=given)[0].b.distinct,
    "cohorts": lambda client, name, given: sum(
        row.size.distinct for row in client.cohorts(name, every="1d", a=given, periods=0)
    ),
    "distribution": lambda client, name, given: client.distribution(name, "path", **given).events,
    "export": lambda client, name, given: round(estimate(client.export(name, **given))),
    "groups": lambda client, name, given: sum(
        round(estimate(row.sketch)) for row in client.export_groups(name, "path", **given)
    ),
    "steps": lambda client, name, given: sum(
        round(estimate(row.sketch)) for row in client.export_steps(name, "1d", **given)
    ),
    "merge": lambda client, name, given: client.merge(name, f"{name}-2", **given).cells_written,
    "delete": lambda client, name, given: client.delete(name, **given).cells_removed,
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_takes_them(client, pages, call):
    selection = {"match": {"path": "/docs.*"}, "between": {"status": (200, 404)}}
    assert CALLS[call](client, pages.name, selection) == 2 * 3


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"match": {"path": "*.html"}}, "no regular expression"),
        ({"match": {"path": ["/a", "/b"]}}, "one str"),
        ({"match": {"path": re.compile("/docs", re.IGNORECASE)}}, "one str"),
        ({"match": {"path": None}}, "one str"),
        ({"between": {"path": "az"}}, "a pair"),
        ({"between": {"status": range(2)}}, "a pair"),
        ({"between": {"status": (None, None)}}, "a low end, a high end or both"),
        ({"between": {"status": (404, 200)}}, "above its high end"),
    ],
)
def test_a_bad_filter_deletes_nothing(client, pages, selection, message):
    with pytest.raises(headcount.InvalidArgumentError, match=message):
        client.delete(pages, **selection)
    assert client.count(pages)[0].events == len(CELLS)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("label", "advice"), [("/docs*", "use match"), ("/,/docs", "a list")])
def test_the_hint(client, pages, call, label, advice):
    with pytest.warns(headcount.EmptySelectionWarning, match=advice) as caught:
        assert CALLS[call](client, pages.name, {"where": {"path": label}}) == 0
    assert [warning.filename for warning in caught] == [__file__]


def test_no_hint_without_cause(client, pages):
    with warnings.catch_warnings(action="error"):
        assert client.count(pages, where={"path": "a,b"})[0].events == len(STATUSES)
        assert not client.count(pages, where={"path": "a,b"}, at_least=100)
        assert not client.count(pages, where={"path": "/none"}, exclude={"path": "*"}, by="path")


@pytest.mark.parametrize("form", ["where", "exclude"])
@pytest.mark.parametrize("empty", ["", b"", ["/", ""]])
def test_empty_text_removes_nothing(client, create, pages, form, empty):
    selection = {form: {"path": empty}}
    with pytest.raises(headcount.InvalidArgumentError, match="give None"):
        client.delete(pages, **selection)
    with pytest.raises(headcount.InvalidArgumentError, match="give None"):
        client.merge(create(**SCHEMA), pages, replace=True, allow_shrink=True, **selection)
    assert client.count(pages)[0].events == len(CELLS)
    assert client.delete(pages, where={"path": None}).cells_removed == len(STATUSES)
