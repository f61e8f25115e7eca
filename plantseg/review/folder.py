"""The output folder under review: its job, its records, and where its images are."""

import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plantseg.batch.batch import Batch
from plantseg.batch.kept_options import kept_options
from plantseg.batch.options import request_type
from plantseg.batch.outputs import Outputs
from plantseg.batch.rows import table_columns
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.images.pages import file_of
from plantseg.store.folder import Store
from plantseg.store.job import Job
from plantseg.store.journal import REVIEW, Watcher
from plantseg.store.records import ImageRecord, image_root
from plantseg.store.remote import RemoteImages
from plantseg.store.verdicts import Verdicts
from plantseg.task.base import Task
from plantseg.task.measure import MosaicOutputs
from plantseg.tasks import DEFAULT_TASKS, get_task


class Folder:
    """`predict` may take the folder over for a new job at any time, so nothing of it is cached."""

    def __init__(
        self, out: Path, images: Path | None, watcher: Watcher, mosaics: Collection[str]
    ) -> None:
        """`mosaics` is kept up to date by the `watcher`."""
        self.store, self._lock = Store(out, REVIEW, watcher, images), threading.Lock()
        if (self.store.job or {}).get("command") not in DEFAULT_TASKS:
            raise UsageError(f"{out} is not an output folder of predict or count-leaves")
        self.verdicts, self._mosaics = Verdicts(self.store), mosaics
        self.given_root, self.remote = images, RemoteImages.of_folder(self.store, images)
        self.root = self.remote.cache.root if self.remote else images or image_root(self.store)

    @property
    def job(self) -> Job:
        return self.store.job or {}

    @property
    def task(self) -> Task[Any]:
        return get_task(self.job["task"])

    @property
    def batch(self) -> Batch:
        """With the options that the folder keeps."""
        task, command = self.task, self.job["command"]
        request = request_type(command)(**kept_options(self.store, command))
        asked = [m for m in task.measurements[command] if m.is_on(request)]
        outputs = Outputs(
            layers=task.labels.predicted if command == "predict" else [],
            unasked_layers=[],
            measurements=[m for m in asked if not (self._mosaics and m.of_pots)],
            stems={},
            cutouts=request.exports.cutouts,
            mosaics=set(self._mosaics),
            for_mosaics=task.mosaic_outputs(asked) if self._mosaics else MosaicOutputs(),
            series=request.series is not None,
        )
        return Batch(self.store, self.verdicts, self.root, task, request, outputs, self.remote)

    @property
    def columns(self) -> dict[str, list[str]]:
        """By table. Any other column is the user's metadata, or a note."""
        return table_columns(self.batch.outputs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other threads, other servers, and a job that is about to start."""
        with self._lock, self.store.locked():
            self.verdicts.refresh()
            yield

    def record(self, image: str) -> ImageRecord:
        record = ImageRecord.load(self.store, image)
        first = self.task.measurements[self.job["command"]][0]
        if record is None or first.name not in record.measurements:
            raise BadFileError(f"{image} has no result at present")
        names = *record.layers.values(), *record.parts.values(), *record.files
        if not all(map(_stays_inside, names)):
            raise BadFileError(f"the labels of {image} lie outside {self.store.folder}")
        return record

    def image_path(self, image: str) -> Path:
        if not _stays_inside(image):
            raise BadFileError(f"{image} lies outside {self.root}")
        return self.root / image

    def image_file(self, image: str) -> Path:
        """`image_path`, for reading. An image that lies elsewhere is fetched."""
        return self.remote.cache.fetch(image) if self.remote else self.image_path(image)

    def has_image(self, image: str) -> bool:
        if self.remote:
            return image in self.remote.cache.addresses
        return file_of(self.root / image).exists()

    def label_paths(self, record: ImageRecord) -> dict[str, Path]:
        return {layer: self.store.folder / name for layer, name in record.layers.items()}


def scale_of(batch: Batch, listed: Mapping[str, str]) -> Scale:
    """`listed` is an image's present row of images.csv, whose metadata may give its scale."""
    scale = batch.options.scale
    if not scale.column:
        return scale
    cells, name = {k.casefold(): v for k, v in listed.items()}, scale.column.casefold()
    return scale.from_cell(cells.get(f"metadata_{name}", cells.get(name, ""))) or Scale()


def _stays_inside(name: str) -> bool:
    """A folder may have come from someone else, and so its records are not trusted."""
    return not Path(name).anchor and ".." not in Path(name).parts
