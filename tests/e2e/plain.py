"""Seeded events, and what a plain computation says of them. Few enough keys to be exact."""

import random
from collections import defaultdict, namedtuple
from datetime import UTC, datetime, timedelta

Event = namedtuple("Event", "user site at paid")

SCHEMA = ("--by", "site", "--value-decimals", 0)
DAY = timedelta(days=1)
HOUR = timedelta(hours=1)


def events_in(start, length, count=1000, users=400):
    rng = random.Random(count)
    return [
        Event(
            rng.randrange(users),
            rng.choice("xyz"),
            start.astimezone(UTC) + timedelta(seconds=rng.randrange(int(length.total_seconds()))),
            rng.randrange(100),
        )
        for _ in range(count)
    ]


def load(server, name, events):
    lines = ["user,site,at,paid", *(f"{e.user},{e.site},{e.at},{e.paid}" for e in events), ""]
    columns = ("--key", "user", "--time", "at", "--value", "paid")
    server.run("ingest", name, "-", *columns, stdin="\n".join(lines))
    return name


def midnight(time, zone=UTC):
    """In UTC, as are all the times here: Python's arithmetic within a zone ignores its offsets."""
    local = time.astimezone(zone)
    return datetime(local.year, local.month, local.day, tzinfo=zone).astimezone(UTC)


def time_of(text):
    return datetime.fromisoformat(text).astimezone(UTC)


def stamp(time):
    return f"{time:%FT%TZ}"


def totals(events, step_of):
    """Distinct users, events, sum, min and max, by the start of the step and by site."""
    cells = defaultdict(list)
    for event in events:
        cells[step_of(event.at), event.site].append(event)
    return {
        key: (
            len({e.user for e in own}),
            len(own),
            *(f(e.paid for e in own) for f in (sum, min, max)),
        )
        for key, own in cells.items()
    }


def counted(server, *arguments):
    """What the command gives for `totals`."""
    return {
        (time_of(row["start"]), row["group"]["site"]): tuple(
            int(row[field]) for field in ("distinct", "events", "sum", "min", "max")
        )
        for row in server.json("count", *arguments, "--by", "site")
        if row["events"]
    }
