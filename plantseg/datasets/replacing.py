"""Replace a dataset whole, so that a kill at any moment leaves the old one or the new one.

The new dataset is built as an output folder of its own, with its own journal. Its few top-level
entries then change places with the old ones. Which folders exist below `.plantseg/swap/` shows
how far that has got, so whoever comes next can undo it.
"""

import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from plantseg.datasets.pairing import SHEET_NAME
from plantseg.io.images.read import is_image_name
from plantseg.io.names import plain
from plantseg.reports.report import REPORT_FILES
from plantseg.runtime.files import BOOKKEEPING, move
from plantseg.store.folder import Owner, Store, record_files
from plantseg.store.locks import lock_folder
from plantseg.task.labels import IMAGES, SPLITS

log = logging.getLogger(__name__)

JOB = {"command": "prep"}
TABLE_NAME = "images.csv"
DATASET_FILES = (*SPLITS, TABLE_NAME, SHEET_NAME, *REPORT_FILES)
SWAP = f"{BOOKKEEPING}/swap"
# The new dataset is `new` until the old one has left, and then `incoming` until it is in place.
NEW, INCOMING, OLD, UNDONE, SCRATCH = "new", "incoming", "old", "undone", "scratch"


class Replacement:
    """Write the new dataset to `store`, and files that are not yet named to `scratch`."""

    def __init__(self, out: Path, store: Store) -> None:
        self._out, self._swap, self.store = out, out / SWAP, store
        self.scratch = self._swap / SCRATCH
        self.scratch.mkdir()

    def commit(self) -> None:
        """Put the new dataset in place."""
        new, incoming, old = (self._swap / name for name in (NEW, INCOMING, OLD))
        with lock_folder(self._out):
            (old / BOOKKEEPING).mkdir(parents=True)
            _move_entries(self._out, old)
            new.rename(incoming)
            _move_entries(incoming, self._out)
            incoming.rename(self.scratch / INCOMING)


@contextmanager
def replacing(store: Store) -> Iterator[Replacement]:
    """Lock the folder of `store`, and leave it as it was unless the replacement is committed."""
    out, swap = store.folder, store.folder / SWAP
    with store.open(store.job or JOB, [], overwrite=True):
        recover(out)
        shutil.rmtree(swap, ignore_errors=True)
        try:
            new = Store(swap / NEW)
            with new.open(JOB, [], overwrite=True):
                pass
            yield Replacement(out, new)
        except OSError as error:
            written = error.filename2 or error.filename or swap
            if error.errno and Path(written).is_relative_to(swap):  # a name that means nothing
                raise OSError(error.errno, error.strerror, str(out)) from error
            raise
        finally:
            recover(out)
            shutil.rmtree(swap, ignore_errors=True)


def recover(out: Path) -> None:
    """Undo a replacement that was cut short, or clear up after one that was not."""
    new, incoming, old, undone = (out / SWAP / name for name in (NEW, INCOMING, OLD, UNDONE))
    if not (old.exists() or undone.exists()):
        return
    with lock_folder(out):
        if incoming.exists():
            _move_entries(out, incoming)
            incoming.rename(undone)
        if old.exists() and (new.exists() or undone.exists()):
            _move_entries(old, out)
        # `old` goes first, for as long as it is there, `undone` says that it was not replaced.
        for folder in (old, undone):
            if folder.exists():
                _salvage(folder, out)


def _move_entries(source: Path, target: Path) -> None:
    for name in (*DATASET_FILES, *record_files(source)):
        if os.path.lexists(source / name) and not os.path.lexists(target / name):
            (source / name).rename(target / name)


def _salvage(folder: Path, out: Path) -> None:
    """Delete a dataset that is no longer in use, but for what people made or changed in it.

    A file of their own goes back to its place, unless it would be read as a part of the new
    dataset. That kind, and a file that they edited, is set aside.
    """
    earlier, present, aside = Store(folder), Store(out), []
    target = out / present.aside_name("dataset")
    images = [path for split in SPLITS for path in (out / split / IMAGES).rglob("*")]
    stems = {plain(path.stem) for path in images}
    for name in list(_files(folder)):
        owner = earlier.owner(name)
        if owner is Owner.OURS and not (folder / name).is_symlink():
            continue
        if owner is Owner.EDITED or _is_sample(name, stems) or not _put_back(folder, name, out):
            move(folder / name, target / name)
            aside.append(name)
    # One rename, so that a kill cannot leave the files without the records that say whose they are.
    trash = out / SWAP / SCRATCH / folder.name
    shutil.rmtree(trash, ignore_errors=True)
    move(folder, trash)
    shutil.rmtree(trash, ignore_errors=True)
    if aside:
        others = f" and {len(aside) - 1} more" if len(aside) > 1 else ""
        log.warning(
            "%s%s may hold someone's work: set aside in %s.", out / aside[0], others, target
        )


def _files(folder: Path) -> Iterator[str]:
    """Links are not followed, and count as files."""
    for parent, folders, files in os.walk(folder):
        here = Path(parent)
        if here == folder:
            folders[:] = [name for name in folders if name != BOOKKEEPING]
        links = [name for name in folders if (here / name).is_symlink()]
        yield from ((here / name).relative_to(folder).as_posix() for name in sorted(files + links))


def _is_sample(name: str, stems: Collection[str]) -> bool:
    """Whether a file would be read as an image of the dataset, or as the label of one."""
    path = Path(name)
    if not (is_image_name(path.name) or path.suffix == ".csv") or len(path.parts) < 3:
        return False
    return (path.parts[1] == IMAGES and path.suffix != ".csv") or plain(path.stem) in stems


def _put_back(folder: Path, name: str, out: Path) -> bool:
    with suppress(FileExistsError, NotADirectoryError):
        if not os.path.lexists(out / name):
            move(folder / name, out / name)
            return True
    return False
