"""The mosaics of a folder under review: those that are open, and measuring one after its edits.

An edit is saved at once, but the whole mosaic is measured only after a pause, and without the
folder's lock. The `geo` extra is imported on use.
"""

import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING

from plantseg.batch.update import update
from plantseg.errors import BadFileError, PlantsegError
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.runtime.files import stamp
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.identity import holds
from plantseg.store.locks import is_running, lock_mosaic
from plantseg.store.records import STALE, ImageRecord

if TYPE_CHECKING:
    from plantseg.review.mosaic.opened import OpenMosaic

log = logging.getLogger(__name__)

OPEN = 2  # the one on show, and a second tab's


class Mosaics:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._open = folder, Cache["OpenMosaic"](OPEN)
        self._stop = StopRequest()
        self._failures: dict[str, tuple[object, str]] = {}  # each with the state that it was in

    def open(self, record: ImageRecord) -> "OpenMosaic":
        path = self._folder.image_file(record.image)
        try:
            from plantseg.review.mosaic.opened import OpenMosaic
        except ImportError as error:
            raise BadFileError(f"{path} is a mosaic; run `pip install 'plantseg[geo]'`") from error
        version = stamp(path), record.row.get("mm_per_pixel"), self._folder.job.get("bands")
        return self._open.get(record.image, version, lambda: OpenMosaic(self._folder, record))

    def inspected(self, record: ImageRecord) -> ImageRecord:
        """Note in the record what a GIS has done to its labels. The caller holds the lock."""
        store, path = self._folder.store, self._folder.image_file(record.image)
        if not holds(path, record.source):
            raise BadFileError(f"{path} has changed since it was predicted; predict it again")
        for layer, name in record.layers.items():
            if not (old := record.label_files.get(layer)) or not (now := store.inspect(name, old)):
                raise BadFileError(f"{store.folder / name} is missing or unfinished; run predict")
            if now.edit != old.edit:
                record.measurements = dict.fromkeys(record.measurements, STALE)
            if now != old:
                record.files = record.files | {name: now}
                store.adopt([record.as_record()])
        return record

    def measure(self, image: str) -> None:
        """It raises `Stopped` if it is interrupted, or if the mosaic has changed meanwhile."""
        folder, self._stop = self._folder, StopRequest()
        with lock_mosaic(folder.store.folder, image), ExitStack() as held:
            with folder.locked():
                record = folder.record(image)
                state = self._state(record)

            def lock() -> None:
                held.enter_context(folder.locked())
                if is_running(folder.store.folder) or self._state(record) != state:
                    raise Stopped

            try:
                self.open(record)  # which says if the extra is missing
                from plantseg.batch.mosaic.saved import SavedMosaic

                update(SavedMosaic(folder.batch, record, self._stop, lock))
            except PlantsegError as error:
                self._failures[image] = state, str(error)
                log.warning("The tables do not show the edits of %s: %s", image, error)

    def interrupt(self) -> None:
        self._stop.signal = "an edit"

    def failure(self, record: ImageRecord) -> str:
        """Why it could not be measured, if nothing has changed since."""
        state, error = self._failures.get(record.image, (None, ""))
        return error if error and state == self._state(record) else ""

    def _state(self, record: ImageRecord) -> object:
        folder, saved = self._folder, self._folder.store.get(record.unit)
        plots = folder.batch.request.plots
        files = [*folder.label_paths(record).values(), *([plots] if plots else [])]
        return saved and saved.version, [*map(stamp, files)], folder.verdicts.remarks(record)
