"""One process at a time writes each shard of a folder.

The operating system holds the locks, so they end with the process however that ends.
"""

import errno
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from plantseg.errors import UsageError
from plantseg.runtime.files import BOOKKEEPING, absolute, digest
from plantseg.store.shard import Shard

ENTRANCE, SHARD_LOCKS = "entrance.lock", "*-of-*.lock"


def lock_folder(folder: Path) -> AbstractContextManager[object]:
    """Wait for the right to change the whole folder. Hold it only briefly."""
    try:
        (folder / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
        return _lock(folder / BOOKKEEPING / ENTRANCE).acquire()
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
            raise UsageError(
                f"the file system of {folder} cannot lock files; "
                "choose an --out on another disk, or have it mounted with flock"
            ) from error
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error


def lock_for_reading(folder: Path) -> AbstractContextManager[object]:
    """`lock_folder`, unless no process has ever locked the folder, or none can."""
    path = folder / BOOKKEEPING / ENTRANCE
    return lock_folder(folder) if os.access(path, os.W_OK) else nullcontext()


def lock_tables(folder: Path) -> AbstractContextManager[object]:
    """Wait for the right to write a batch's tables. Take it before `lock_folder`."""
    return _lock(folder / BOOKKEEPING / "tables.lock")


def lock_shard(folder: Path, shard: Shard, same_job: bool) -> AbstractContextManager[object]:
    """Only other shards of the same job, divided the same way, may be running."""
    for path in (folder / BOOKKEEPING).glob(SHARD_LOCKS):
        sibling = path.stem.endswith(f"-of-{shard.count}") and path.stem != str(shard)
        if not (same_job and sibling) and _is_held(path):
            raise UsageError(f"another plantseg is writing to {folder}; let it finish")
    return _lock(folder / BOOKKEEPING / f"{shard}.lock")


def lock_mosaic(folder: Path, image: str) -> AbstractContextManager[object]:
    """Wait for the right to merge or measure a mosaic, or to start it afresh. It may be nested."""
    path = absolute(folder) / BOOKKEEPING / f"{digest(os.fsencode(image))}.lock"
    return FileLock(path, fallback_to_soft=False, is_singleton=True)


def is_running(folder: Path) -> bool:
    """Whether a job has the folder open. Ask under `lock_folder`, which keeps one from starting."""
    return any(map(_is_held, (folder / BOOKKEEPING).glob(SHARD_LOCKS)))


def _lock(path: Path, blocking: bool = True) -> BaseFileLock:
    """Without `flock`, filelock would use a marker file, which outlives a killed process."""
    return FileLock(path, blocking=blocking, fallback_to_soft=False)


def _is_held(path: Path) -> bool:
    try:
        with _lock(path, blocking=False):
            return False
    except Timeout:
        return True
