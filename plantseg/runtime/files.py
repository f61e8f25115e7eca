"""Writing files so that each appears whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".plantseg-partial"
BOOKKEEPING = ".plantseg"  # the folder inside each output folder that records its job
JOB_RECORD = f"{BOOKKEEPING}/job.json"


def absolute(path: Path) -> Path:
    """Without `..`, yet with links as they are: a linked image keeps the link's name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def partial_path(path: Path) -> Path:
    """Where to write `path` until it is whole. A rerun overwrites what a kill left there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{digest(os.fsencode(path.name))}{PARTIAL_SUFFIX}")


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block succeeds.

    `durable` waits for the disk first, for files that must also survive a power cut.
    """
    partial = partial_path(path)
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


def file_digest(path: Path) -> str:
    """The `digest` of a file of any size."""
    return file_hash(path)[:32]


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
