"""Remember what a folder's listing shows, or asking it of each file would take quadratic time."""

import time
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

from plantseg.runtime.files import stamp

Found = TypeVar("Found")

FOLDERS = 16
SETTLED = 2  # seconds; the coarsest clock of a disk, within which a second change would not show
LONGEST = 30  # seconds; a memory card's folders keep their times when files are added


def until_changed(search: Callable[[Path], Found]) -> Callable[[Path], Found]:
    """Cache a function of the names in a folder."""
    cached = lru_cache(FOLDERS)(lambda folder, *_: search(folder))

    @wraps(search)
    def find(folder: Path) -> Found:
        now, seen = time.time(), stamp(folder)
        if seen is None or abs(now - seen[1] / 1e9) <= SETTLED:
            return search(folder)
        return cached(folder.absolute(), *seen, now // LONGEST)

    return find
