"""Seeded events for one schema, and questions of every kind about them."""

import random
from pathlib import Path

from programs import Argument, Commands

SCHEMA = ("--by", "country,page:int", "--window", "1h", "--value-decimals", "2")
COLUMNS = ("--key", "user", "--time", "at", "--time-unit", "s", "--value", "paid")

_START = 1_709_856_000  # 2024-03-08T00:00:00Z
_HOURS = 96


def write_events(path: Path, seed: int, rows: int, pages: int = 20) -> Path:
    """Two cells get enough keys to turn dense. The rest are small, and some fields are missing."""
    rng = random.Random(seed)
    lines = ["user,country,page,at,paid"]
    for _ in range(rows):
        user = f"u{rng.randrange(200_000)}" if rng.random() < 0.99 else ""
        if rng.random() < 0.5:
            cell = f"US,0,{_START + rng.choice((5, 50)) * 3600}"
        else:
            country = rng.choice(("NO", "SE", "US", ""))
            cell = f"{country},{rng.randrange(pages)},{_START + rng.randrange(_HOURS * 3600)}"
        paid = f"{rng.randrange(-500, 10_000) / 100:.2f}" if rng.random() < 0.9 else ""
        lines.append(f"{user},{cell},{paid}")
    path.write_text("\n".join(lines) + "\n")
    return path


def questions(name: str) -> list[tuple[Argument, ...]]:
    first_day = "--from 2024-03-08 --to 2024-03-09"
    return [
        ("count", name),
        ("count", name, "--by", "country,page", "--every", "1d"),
        ("count", name, "--where", "country!=US", "--where", "page=1", "--where", "page=2"),
        ("count", name, "--every", "1d", "--tz", "America/New_York"),
        ("count", name, "--every", "6h", "--rolling", "1d", "--by", "country"),
        ("count", name, "--every", "12h", "--cumulative"),
        ("count", name, "--every", "1h", "--cumulative", "--at-least", 5000, "--limit", 1),
        ("count", name, "--by", "page", "--top", 5),
        ("count", name, "--by", "country,page", "--top", 3, "--measure", "sum", "--every", "1d"),
        ("overlap", name, "--a", "--where country=US", "--b", "--where country=NO", "--by", "page"),
        ("overlap", name, "--a", first_day, "--b", "--from 2024-03-09", "--every", "1d"),
        ("distribution", name, "--by", "country,page"),
        ("export", name, "--by", "country"),
        ("export", name, "--by", "page", "--where", "country=SE", "--to", "2024-03-09"),
    ]


def answers(server: Commands, name: str) -> dict[str, str]:
    """What the command prints for each question."""
    return {" ".join(map(str, asked)): server.run(*asked).stdout for asked in questions(name)}
