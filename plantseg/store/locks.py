"""One process at a time writes each shard of a folder.

The operating system holds the locks, so they end with the process however that ends.
"""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from plantseg.errors import UsageError
from plantseg.runtime.files import BOOKKEEPING
from plantseg.store.shard import Shard


def lock_folder(folder: Path) -> AbstractContextManager[object]:
    """Wait for the right to change the whole folder. Hold it only briefly."""
    try:
        (folder / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
        return FileLock(folder / BOOKKEEPING / "entrance.lock").acquire()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error


def lock_shard(folder: Path, shard: Shard, same_job: bool) -> AbstractContextManager[object]:
    """Only other shards of the same job, divided the same way, may be running."""
    for path in (folder / BOOKKEEPING).glob("*-of-*.lock"):
        sibling = path.stem.endswith(f"-of-{shard.count}") and path.stem != str(shard)
        if not (same_job and sibling):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                raise UsageError(
                    f"another plantseg is writing to {folder}; let it finish"
                ) from None
    return FileLock(folder / BOOKKEEPING / f"{shard}.lock")
