"""The output folder under review: its job, its records, and where its images are."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from plantseg.batch.arguments import read_arguments
from plantseg.batch.outputs import Outputs, cutout_name
from plantseg.batch.request import switched_on
from plantseg.batch.tables import image_rows, table_columns
from plantseg.datasets.predictions import image_root
from plantseg.errors import BadFileError, UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.tables.columns import plain_rows
from plantseg.store.folder import Store
from plantseg.store.images import IMAGE
from plantseg.store.job import Job
from plantseg.store.journal import Record, Unit, Watcher
from plantseg.store.verdicts import Verdicts
from plantseg.task.base import Task
from plantseg.task.types import Tables
from plantseg.tasks import DEFAULT_TASKS, get_task


class Folder:
    """`predict` may take the folder over for a new job at any time, so nothing of it is cached."""

    def __init__(self, out: Path, images: Path | None, watcher: Watcher) -> None:
        self.store, self._lock = Store(out, "review", watcher), threading.Lock()
        if (self.store.job or {}).get("command") not in DEFAULT_TASKS:
            raise UsageError(f"{out} is not an output folder of predict or count-leaves")
        self.verdicts = Verdicts(self.store)
        self.given_root, self.root = images, images or image_root(self.store)

    @property
    def job(self) -> Job:
        return self.store.job or {}

    @property
    def task(self) -> Task[Any]:
        return get_task(self.job["task"])

    @property
    def arguments(self) -> dict[str, Any]:
        return read_arguments(self.store.folder)

    @property
    def outputs(self) -> Outputs:
        """All that the job could have been asked for."""
        task = self.task
        measurements = switched_on(task.measurements[self.job["command"]], self.arguments)
        mosaics = task.mosaic_outputs(measurements)
        return Outputs(task.labels.predicted, measurements, {}, True, (), mosaics)

    @property
    def columns(self) -> dict[str, list[str]]:
        """By table. Any other column is the user's metadata, or a note."""
        return table_columns(self.outputs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other threads, other servers, and a job that is about to start."""
        with self._lock, self.store.locked():
            self.verdicts.refresh()
            yield

    def record(self, image: str) -> Record:
        record = self.store.get(Unit(IMAGE, image))
        if record is None or not record.data or not self.outputs.match(record):
            raise BadFileError(f"{image} has no result at present")
        if not all(map(_stays_inside, record.data["layers"].values())):
            raise BadFileError(f"the labels of {image} lie outside {self.store.folder}")
        return record

    def image_path(self, image: str) -> Path:
        if not _stays_inside(image):
            raise BadFileError(f"{image} lies outside {self.root}")
        return self.root / image

    def label_paths(self, record: Record) -> dict[str, Path]:
        return {layer: self.store.folder / name for layer, name in record.data["layers"].items()}

    def cutout_name(self, record: Record) -> str | None:
        """None unless the job makes cutouts, and the image has labels to make one from."""
        layers = [x for x in self.task.labels.predicted if x.name in record.data["layers"]]
        if not layers or not self.arguments.get("cutouts") or record.data["mosaic"]:
            return None
        name = PurePosixPath(record.data["layers"][layers[0].name])
        return cutout_name(str(name.relative_to(layers[0].predicted_in or "").with_suffix("")))

    def rows(self, record: Record, listed: Mapping[str, str]) -> Tables:
        """`listed` is the image's present row of images.csv, whose metadata may give its scale."""
        arguments = self.arguments
        scale = Scale.from_options(arguments.get("dpi"), arguments.get("mm_per_pixel"))
        if scale.column:
            cells, name = {k.casefold(): v for k, v in listed.items()}, scale.column.casefold()
            scale = scale.from_cell(cells.get(f"metadata_{name}", cells.get(name, ""))) or Scale()
        measurements, folder = self.outputs.measurements, self.store.folder
        return plain_rows(image_rows(record, folder, self.task, measurements, scale, self.verdicts))


def _stays_inside(name: str) -> bool:
    """A folder may have come from someone else, and so its records are not trusted."""
    return not Path(name).anchor and ".." not in Path(name).parts
