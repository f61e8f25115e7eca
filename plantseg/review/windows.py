"""Windows in which a person has clicked every crop, and the dataset that they make."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plantseg.batch.clicks import Click, ClickTable
from plantseg.datasets.facts import SCALE_COLUMN
from plantseg.datasets.replacing import TABLE_NAME
from plantseg.imaging.scale import Scale
from plantseg.imaging.tiling import Window
from plantseg.instances.regions import Mark
from plantseg.io.images.read import encode_png
from plantseg.io.tables.write import write_table
from plantseg.review.folder import scale_of
from plantseg.review.session import Session
from plantseg.runtime.files import BOOKKEEPING, json_digest, write_atomically
from plantseg.scale.measurements import units_of
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import CONTENT
from plantseg.task.labels import AS_WRITTEN, IMAGES

WINDOWS_TABLE, DATASET = "windows.csv", f"{BOOKKEEPING}/windows"
TRAINING, HELD_OUT = "window", "held-out window"  # classes in the table, beside that of the crops
HELD_OUT_EVERY = 3


@dataclass(frozen=True)
class Counted:
    record: ImageRecord
    box: Click
    points: list[Click]

    @property
    def name(self) -> str:
        return json_digest([self.record.source.digest, self.box[1:]])[:12]


class Windows:
    def __init__(self, session: Session) -> None:
        self._session, self._folder = session, session.folder
        self.table = ClickTable(self._folder.store.folder / WINDOWS_TABLE)
        self._saved = ""  # a digest of what the dataset holds

    @property
    def has_held_out(self) -> bool:
        """There are then enough windows both to train and to judge."""
        return any(row.get("class") == HELD_OUT for row in self.table.rows)

    def next_class(self) -> str:
        """Some windows are never trained on, so that they can judge the new model."""
        names = [row.get("class") for row in self.table.rows]
        is_due = names.count(TRAINING) >= (HELD_OUT_EVERY - 1) * (names.count(HELD_OUT) + 1)
        return HELD_OUT if is_due else TRAINING

    def counted(self) -> list[Counted]:
        """A window without a click has not been counted yet. Copies of an image count once."""
        folder, found = self._folder, dict[str, Counted]()
        digests = {row.get(CONTENT) for row in self.table.rows}
        for entry in self._session.catalogue.entries:
            is_marked = entry.has_result and not digests.isdisjoint(entry.digests)
            if is_marked and (path := folder.image_path(entry.image)).exists():
                clicks = self.table.of(record := folder.record(entry.image), path)
                for box in (click for click in clicks if click.width):
                    points = [x for x in clicks if not x.width and box.holds(x.x, x.y)]
                    counted = Counted(record, box, points)
                    found |= {counted.name: counted} if points else {}
        return list(found.values())

    def dataset(self) -> Path | None:
        """Bring the folder that `prep` reads up to date. The caller holds the folder's lock."""
        place, labels = self._folder.store.folder / DATASET, self._folder.task.labels
        windows = [window for window in self.counted() if window.box.name != HELD_OUT]
        rows = [
            {"image": f"{x.name}.png", SCALE_COLUMN: mm_per_pixel(self._session, x.record)}
            for x in windows
        ]
        if not windows or (key := json_digest([rows, [x.points for x in windows]])) == self._saved:
            return place if windows else None
        files = set()
        for window in windows:
            box, (record, name) = window.box, (window.record, window.name)
            if not (image := place / "train" / IMAGES / f"{name}.png").exists():
                write_atomically(image, encode_png(pixels_in(self._session, record, box.window)))
            marks = [Mark(x.name, x.x - box.x + 0.5, x.y - box.y + 0.5) for x in window.points]
            used, size = {mark.category for mark in marks}, (box.height, box.width)
            arrays = labels.encode(labels.from_regions(marks, size, used, AS_WRITTEN))
            for layer in (layer for layer in labels.layers if layer.name in arrays):
                file = place / "train" / layer.name / f"{name}{layer.suffix}"
                write_atomically(file, layer.to_bytes(arrays[layer.name]))
                files |= {image, file}
        for file in set(place.glob("train/*/*")) - files:
            file.unlink()
        write_table(place / TABLE_NAME, list(rows[0]), rows)
        self._saved = key
        return place


def pixels_in(session: Session, record: ImageRecord, window: Window) -> np.ndarray:
    """(h, w, 3), as the network would be given them."""
    if not record.mosaic:
        return np.ascontiguousarray(session.pictures.to_measure(record).whole()[window])
    return session.labels.mosaics.open(record).mosaic.read(window)[0]


def mm_per_pixel(session: Session, record: ImageRecord) -> float | None:
    """The scale at which `predict` reads the image, wherever that comes from."""
    batch = session.folder.batch
    if record.mosaic and (own := record.row.get(SCALE_COLUMN)):
        return float(own)
    scale = scale_of(batch, session.catalogue.table.row(record.image))
    if clicked := batch.verdicts.mm_per_pixel(record.source.digests):
        scale = Scale.of(clicked)
    units = units_of(batch.task, batch.asked, scale, record.row, record.size, record.dpi)
    return 10 * units.factors[2] ** 0.5 if 2 in units.factors else None
