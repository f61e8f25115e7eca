"""A temporary folder that a later process clears away if this one is killed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK, CONTENT = "plantseg-fetched-", "lock", "images"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    for content in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{CONTENT}"):
        if not (folder := content.parent).is_symlink():
            with suppress(OSError):  # its process is alive, or it is another user's
                FileLock(folder / LOCK).acquire(blocking=False).lock.release()
                shutil.rmtree(folder)
    temporary = tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
    with temporary as name, FileLock(Path(name, LOCK), thread_local=False):
        (content := Path(name, CONTENT)).mkdir()  # only now, or it would look abandoned
        yield content
