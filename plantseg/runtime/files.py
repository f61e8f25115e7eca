"""Writing files so that each appears whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".plantseg-partial"


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block succeeds.

    `durable` waits for the disk first, for files that must also survive a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Named by its target, so that a rerun overwrites whatever a kill left behind.
    partial = path.with_name(f".{digest(os.fsencode(path.name))}{PARTIAL_SUFFIX}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as partial:
        partial.write_bytes(content)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[int] | None:
    """Size and modification time, which change when the file does; None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]
