"""The overlays in a batch's report.html.

Each run saves overlays of its 24 least confident images, so the final report rarely has to predict
again.
"""

from collections.abc import Sequence
from contextlib import suppress
from heapq import nlargest
from operator import itemgetter
from pathlib import Path
from typing import Any

from plantseg.batch.plan import Plan
from plantseg.batch.stored_prediction import classified, has_prediction
from plantseg.errors import BadFileError
from plantseg.io.images.read import LoadedImage
from plantseg.reports.gallery import Card, Worst
from plantseg.reports.overlays import encode_jpeg, thumbnail
from plantseg.runtime.files import BOOKKEEPING, json_digest, write_atomically
from plantseg.store.records import ImageRecord
from plantseg.task.labels import AS_WRITTEN, Sample

SIDE, QUALITY = 640, 70
MAX_IDS = 60  # on one picture
PLACED = ("x", "y", "area_px")


class Thumbnails:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, plan.store.folder / BOOKKEEPING / "thumbnails"
        self._saved: Worst[None] = Worst()

    def offer(self, record: ImageRecord, image: LoadedImage, result: Any) -> None:
        self._saved.offer(
            _confidence(record), record.image, lambda: self._save(record, image, result)
        )

    def cards(self, worst: Sequence[ImageRecord], prune: bool) -> list[Card]:
        """An image moves up into `worst` undrawn when one ahead of it is corrected or removed."""
        paths, cards = [self._path(record) for record in worst], []
        for record, path in zip(worst, paths, strict=True):
            with suppress(BadFileError):
                if not path.exists():
                    self._redraw(record)
                cards.append(self._card(record, path.read_bytes()))
        for path in set(self._folder.glob("*.jpg")) - set(paths) if prune else ():
            path.unlink()
        return cards

    def _card(self, record: ImageRecord, picture: bytes) -> Card:
        """With the ids of the first table whose rows have a place, such as plants.csv."""
        caption, tables = f"Confidence {_confidence(record):.3f}.", self._plan.outputs.tables
        table = next((name for name, own in tables.items() if {*PLACED} <= {*own}), "")
        if not (rows := record.tables.get(table)):
            return Card(record.image, caption, picture)
        key, (height, width) = tables[table][0], record.size
        labels = [
            (round(100 * row["x"] / width, 1), round(100 * row["y"] / height, 1), str(row[key]))
            for row in nlargest(MAX_IDS, rows, key=itemgetter("area_px"))
        ]
        caption += f" The numbers are {key} in {table}.csv"
        caption += f", for the largest {MAX_IDS}." if len(rows) > MAX_IDS else "."
        return Card(record.image, caption, picture, labels)

    def _redraw(self, record: ImageRecord) -> None:
        plan = self._plan
        image = plan.read(record.image)
        if files := {layer: plan.store.folder / file for layer, file in record.layers.items()}:
            sample = Sample(record.image, plan.root / record.image, files)
            self._save(record, image, plan.task.labels.read(sample, image.size, AS_WRITTEN))
        else:
            fresh = None if has_prediction(plan, record) else plan.predictor.predict(image)
            self._save(record, image, classified(plan, record, fresh))

    def _save(self, record: ImageRecord, image: LoadedImage, result: Any) -> None:
        drawn = self._plan.task.labels.draw(result, thumbnail(image.pixels, SIDE))
        write_atomically(self._path(record), encode_jpeg(drawn, QUALITY))

    def _path(self, record: ImageRecord) -> Path:
        key = json_digest([record.image, record.source.digest, record.classes, _confidence(record)])
        return self._folder / f"{key}.jpg"


def _confidence(record: ImageRecord) -> float | None:
    return record.row.get("confidence")
