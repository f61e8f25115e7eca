"""Writing files so that each appears whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".plantseg-partial"
BOOKKEEPING = ".plantseg"  # the folder inside each output folder that records its job
JOB_RECORD = f"{BOOKKEEPING}/job.json"


def absolute(path: Path) -> Path:
    """Without `..`, yet with links as they are: a linked image keeps the link's name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`. There is none between two Windows drives."""
    same_drive = absolute(path).drive == absolute(folder).drive
    return (Path(os.path.relpath(path, folder)) if same_drive else absolute(path)).as_posix()


def partial_path(path: Path) -> Path:
    """Where to write `path` until it is whole. A rerun overwrites what a kill left there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(_partial_name(path))


def _partial_name(path: Path) -> str:
    return f".{digest(os.fsencode(path.name))}{PARTIAL_SUFFIX}"


@contextmanager
def naming_errors(targets: Callable[[], Sequence[Path]]) -> Iterator[None]:
    """Make an error about a temporary file, or about no file, name the one being written."""
    try:
        yield
    except OSError as error:
        named = Path(str(error.filename)).name if error.filename else None
        meant = [path for path in targets() if named in (None, _partial_name(path))]
        if not meant or not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(meant[-1])) from error


@contextmanager
def changing(path: Path) -> Iterator[None]:
    """Windows refuses to replace, move or delete a file that another program has open."""
    try:
        yield
    except PermissionError as error:
        raise PermissionError(
            f"cannot replace {path}: {error.strerror}; "
            "if a program such as Excel has it open, close it there and run again"
        ) from error


def put_in_place(partial: Path, path: Path) -> None:
    with changing(path):
        partial.replace(path)


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():  # a relative link would lead nowhere from its new place
        target.symlink_to(os.path.realpath(path))
        path.unlink()
    else:
        shutil.move(path, target)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """`durable` waits for the disk first, for a file that must also survive a power cut."""
    partial = partial_path(path)
    try:
        with naming_errors(lambda: [path]):
            partial.write_bytes(content)
            if durable:
                sync(partial)
            put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def json_digest(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    """The `digest` of a file of any size."""
    return file_hash(path)[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[int] | None:
    """Size, modification time and inode, which change with the file; None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ino]


def listed(paths: str | Path | Sequence[str | Path] | None) -> list[Path]:
    """One path, several or none, as a list."""
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths or ()]
