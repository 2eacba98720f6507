"""Writes a streamed backup to a directory."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from headcount._errors import Error
from headcount.v1 import headcount_pb2 as pb


def write_backup(directory: Path, chunks: Iterator[pb.BackupChunk]) -> int:
    """Syncs each file before the next, as the last makes it a store. A failure leaves nothing."""
    written: set[Path] = set()
    try:
        for name, parts in groupby(chunks, key=lambda chunk: chunk.file):
            if name in ("", "..") or Path(name).name != name:
                raise Error(f"the server sent {name!r}, which is not a plain file name")
            path = directory / name
            # The directory may be one that others can read.
            private = partial(os.open, mode=0o600)
            with open(path, "ab" if path in written else "xb", opener=private) as file:
                written.add(path)
                file.writelines(chunk.data for chunk in parts)
                file.flush()
                os.fsync(file.fileno())
            _sync_directory(directory)
    except BaseException:
        for path in written:
            path.unlink()
        raise
    return sum(path.stat().st_size for path in written)


def _sync_directory(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
