"""Matchers, groups and the labels of the series that a remote read gives."""

import json
import random
import re

import pytest

from prometheus_fixtures import by_labels, group_of, ingest, only, prometheus, seconds, source
from prometheus_service import labels

__all__ = ["prometheus", "source"]

AT = seconds("2024-03-01T12:30")
COUNTRIES = ("NO", "SE", "NZ", "DK", 'Å "x"', "")
PAGES = ("0", "1", "12", "-3", "")


@pytest.fixture(scope="module")
def events():
    """Users are in several cells, so a sum of counts is no union. "" is the null label."""
    rng = random.Random(16)
    return [
        {
            "user": f"u{rng.randrange(900)}",
            "country": rng.choice(COUNTRIES),
            "page": rng.choice(PAGES),
            "at": AT,
        }
        for _ in range(1500)
    ]


@pytest.fixture(scope="module", params=["hot", "compacted", "mixed"])
def counter(request, source, events):
    """The mixed one has a segment with only null labels, and the other cells hot."""
    name = request.param
    source.run("create", name, "--by", "country,page:int", "--window", "1h")
    null = [event for event in events if not event["country"] + event["page"]]
    ingest(source, name, null)
    if name == "mixed":
        source.run("compact", name)
    ingest(source, name, [event for event in events if event not in null])
    if name == "compacted":
        source.run("compact", name)
    return name


def matches(event, name, operator, text):
    """As Prometheus matches a stored series."""
    label = event[name]
    is_named = bool(re.fullmatch(text, label)) if "~" in operator else label == text
    return is_named != operator.startswith("!")


def check_matchers(prometheus, counter, events, *matchers):
    given = ", ".join(name + operator + json.dumps(text) for name, operator, text in matchers)
    taken = [event for event in events if all(matches(event, *each) for each in matchers)]
    found = prometheus.instant(f'headcount_distinct{{counter="{counter}", {given}}}', AT)
    assert only(found) == len({event["user"] for event in taken}), given


@pytest.mark.parametrize("operator", ["=", "!="])
@pytest.mark.parametrize(
    ("name", "texts"), [("country", (*COUNTRIES, "N", "N.")), ("page", (*PAGES, "7"))]
)
def test_equality(prometheus, counter, events, operator, name, texts):
    for text in texts:
        check_matchers(prometheus, counter, events, (name, operator, text))


@pytest.mark.parametrize("operator", ["=~", "!~"])
@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("country", ("N.", "N", "NO|SE", "(?i)no", "Å.*", "NO|", "(N.)?", "[^D]*", "none|")),
        ("page", ("1", "1.*", "-.*|0", "1|", r"\d*", "[^2]*", "none", "none|")),
    ],
)
def test_patterns(prometheus, counter, events, operator, name, patterns):
    for pattern in "", ".*", ".+", *patterns:
        check_matchers(prometheus, counter, events, (name, operator, pattern))


@pytest.mark.parametrize(
    "matchers",
    [
        [("country", "=", "NO"), ("page", "!=", "")],
        [("country", "=", "NO"), ("country", "=", "SE")],
        [("country", "!=", "NO"), ("country", "!=", "")],
        [("country", "=~", "N.|"), ("country", "!~", ".Z"), ("page", "=~", "1?")],
    ],
)
def test_several_matchers_must_all_hold(prometheus, counter, events, matchers):
    check_matchers(prometheus, counter, events, *matchers)


@pytest.mark.parametrize("by", ["country", "page", "page,country", "country, page"])
def test_a_series_for_each_group(source, prometheus, counter, by):
    names = by.replace(" ", "").split(",")
    rows = source.json("count", counter, "--by", ",".join(names), "--where", "country!=DK")
    query = f'headcount_distinct{{counter="{counter}", by="{by}", country!="DK"}}'
    found = by_labels(prometheus.instant(query, AT), *names)
    assert found == {group_of(row): row["distinct"] for row in rows}
    assert (None,) * len(names) in found


def test_series_have_their_equality_matchers_and_their_group(prometheus, counter):
    given = {"counter": counter, "over": "1d", "by": "country", "page": "12"}
    matchers = ", ".join(f'{name}="{text}"' for name, text in given.items())
    found = prometheus.instant(f'headcount_events{{{matchers}, country=~"NO|", page!="0"}}', AT)
    common = labels(__name__="headcount_events", **given)
    assert set(found) == {common, common | labels(country="NO")}


def test_an_added_dimension_is_null_in_earlier_events(source, prometheus):
    source.run("create", "grown", "--window", "1h")
    ingest(source, "grown", [{"user": user, "at": AT} for user in "abc"])
    source.run("compact", "grown")
    source.run("alter", "grown", "--add-dimension", "plan")
    ingest(source, "grown", [{"user": "d", "plan": "pro", "at": AT}])
    expected = {'=~""': 3, '=~".*"': 4, '=~".+"': 1, '!~"pro|"': 0, '!~"free|"': 1, '!="pro"': 3}
    assert expected == {
        matcher: only(prometheus.instant(f'headcount_events{{counter="grown", plan{matcher}}}', AT))
        for matcher in expected
    }


def test_dimensions_whose_names_no_label_can_have(source, prometheus):
    names = {
        "geo.country": "geo_country",
        "geo-country": "geo_country_",
        "2fa": "dimension_2fa",
        "__name__": "dimension___name__",
        "counter": "dimension_counter",
        "over": "dimension_over",
        "by": "dimension_by",
        "år": "dimension___r",
    }
    source.run("create", "odd", "--by", ",".join(names), "--window", "1h")
    ingest(source, "odd", [{"user": "a", "at": AT, **{name: f"of {name}" for name in names}}])
    given = {"counter": "odd", "by": ",".join(names.values())}
    found = prometheus.instant(f'headcount_events{{counter="odd", by="{given["by"]}"}}', AT)
    groups = {label: f"of {name}" for name, label in names.items()}
    assert found == {labels(__name__="headcount_events", **given, **groups): 1}
    for label, text in groups.items():
        query = f'headcount_events{{counter="odd", {label}="{text}"}}'
        assert only(prometheus.instant(query, AT)) == 1


def test_a_label_that_is_not_text_is_escaped(source, prometheus):
    source.run("create", "bytes", "--by", "tag")
    text = "user,tag\na,\udcff\nb,c:\\d\nc,c:\\d\n"
    source.run("ingest", "bytes", "-", "--key", "user", stdin=text)
    found = prometheus.instant('headcount_events{counter="bytes", by="tag"}')
    assert by_labels(found, "tag") == {(r"\xff",): 1, (r"c:\d",): 2}
    found = prometheus.instant(r'headcount_events{counter="bytes", tag="\xff"}')
    assert by_labels(found, "tag") == {(r"\xff",): 1}
