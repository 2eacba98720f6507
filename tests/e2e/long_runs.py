"""What the command lines of crash.py, chaos.py and kafka_chaos.py share."""

import argparse
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def parse_flags(about: str, *, has_backend: bool = True) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    if has_backend:
        parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    return parser.parse_args()


@contextmanager
def workplace(name: str) -> Iterator[Path]:
    """A new directory, which a failure leaves to be looked at."""
    directory = Path(tempfile.mkdtemp(prefix=f"headcount-{name}-"))
    yield directory
    shutil.rmtree(directory)


def listed(tally: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in tally.items())
