"""The stores that release 0.1.0 wrote, and what it answered. See their README."""

import shutil
from pathlib import Path

from programs import REPOSITORY, Commands

FIXTURES = REPOSITORY / "tests" / "server" / "format-1"
PRODUCERS = {"part-0": 150, "part-1": 150, "part-2": 150, "part-3": 40}


def copy(store: str, to: Path) -> Path:
    """Opening a store migrates it, so no program is given the original."""
    shutil.copytree(FIXTURES / store, to)
    return to


def is_migrated(store: Path) -> bool:
    """The first snapshot moves the cells to segments, and replaces that of 0.1.0."""
    return not (store / "snapshot-000000000002").exists()


def recorded(file: str = "answers.txt") -> dict[str, str]:
    """What each command printed."""
    parts = (FIXTURES / file).read_text().split("$ ")[1:]
    return {asked: printed for asked, _, printed in (part.partition("\n") for part in parts)}


def answers(server: Commands) -> dict[str, str]:
    return {asked: server.run(*asked.split(), output="csv").stdout for asked in recorded()}


def producers(server: Commands) -> dict[str, int]:
    return {each["id"]: each["positions"] for each in server.json("producers", "visits")}
