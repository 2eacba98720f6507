"""Python reads the fields in tests/input/vectors.tsv as the command's reader does."""

import re
from datetime import UTC, datetime, timedelta

import pytest

import headcount
from harness import REPOSITORY
from headcount import _arguments, _rows

LINES = (REPOSITORY / "tests" / "input" / "vectors.tsv").read_text().splitlines()
VECTORS = [line.split("\t") for line in LINES if not line.startswith("#")]
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def written(seconds):
    when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return when.replace(tzinfo=None).isoformat(" ")


def read(create, kind, setting, field):
    """What would be sent, as the server skips the times that are far ahead."""
    data = {"user": ["u"], "field": [field]}
    if kind in ("time", "epoch"):
        columns = {"key": "user", "time": "field", "tz" if kind == "time" else "time_unit": setting}
        [(rows, _)] = _rows.read(data, create(window="1h"), columns)
        return written(rows.times[0].value // PER_SECOND[rows.times.type.unit])
    if kind.endswith("label"):
        [(rows, _)] = _rows.read(data, create(by={"field": kind.split()[0]}), {"key": "user"})
        value = rows.labels["field"][0].as_py()
    elif kind == "key part":
        [(rows, _)] = _rows.read(data, create(), {"key": ["user", "field"]})
        value = rows.keys[0].as_py()
    else:
        [(rows, _)] = _rows.read(data, create(key_type=kind.split()[0]), {"key": "field"})
        value = rows.keys[0].as_py()
    return value.decode() if isinstance(value, bytes) else str(value)


@pytest.mark.parametrize(("kind", "setting", "text", "meaning"), VECTORS)
def test_data(create, kind, setting, text, meaning):
    is_epoch = kind == "epoch" and re.fullmatch(r"-?[0-9]+", text)
    for field in [text, int(text)] if is_epoch else [text]:
        if meaning.startswith("!"):
            with pytest.raises(headcount.DataError, match=re.escape(meaning[1:])):
                read(create, kind, setting, field)
        else:
            assert read(create, kind, setting, field) == meaning


@pytest.mark.parametrize(
    ("tz", "text", "meaning"),
    # A datetime has no leap second.
    [v[1:] for v in VECTORS if v[0] == "time" and v[3][0] != "!" and ":60" not in v[2]],
)
def test_arguments(tz, text, meaning):
    assert written(_arguments.timestamp(text, tz).seconds) == meaning
