"""One image of a `predict` or `count-leaves` batch: whether it needs doing, and doing it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.inference.predictor import Predictor
from plantseg.io.discovery import without_extension
from plantseg.io.images import Size, encode_png, read_image
from plantseg.io.tables import failed_row, ok_row
from plantseg.jobs.mosaic_job import MosaicJob
from plantseg.jobs.outputs import CUTOUT, Draft, Outputs
from plantseg.jobs.thumbnails import Thumbnails
from plantseg.reports.overlays import thumbnail
from plantseg.runtime.files import file_digest, partial_path, stamp
from plantseg.samples import AS_WRITTEN, Sample
from plantseg.store.journal import Entry, Journal, Written
from plantseg.task import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BatchJob:
    root: Path
    outputs: Outputs
    engine: Task[Any]
    segmenter: Callable[[], Predictor[Any]]  # loads the model, the first time
    journal: Journal
    thumbnails: Thumbnails
    mosaics: MosaicJob

    def is_finished(self, image: str) -> bool:
        entry = self.journal.get(image)
        if entry is None or entry.source != stamp(self.root / image):
            return False
        if entry.summary["status"] != "ok" or entry.survey != self.mosaics.key(image):
            return False
        for kind, name in self.outputs.of(image).items():
            written = entry.files.get(name)
            if kind in self.outputs.maps:
                # Not every mosaic gets each, and a GIS changes the files that it opens.
                intact = written is None or self._on_disk(entry, name) is not None
            else:
                intact = written is not None and self._on_disk(entry, name) == written.digest
            if not intact:
                return False
        return True

    def has_changed(self, image: str) -> bool:
        entry = self.journal.get(image)
        return entry is None or entry.source != stamp(self.root / image)

    def foreign_files(self, image: str) -> list[Path]:
        entry = self.journal.get(image)
        names = [n for n in self.outputs.of(image).values() if not (entry and n in entry.files)]
        return [path for name in names if (path := self.outputs.folder / name).exists()]

    def run(self, image: str) -> Entry:
        """Segment one image and write its files. A bad file gets a failed row, and no others."""
        before = self._follow_name(self.journal.get(image) or Entry(image, None, {}))
        on_disk = {name: self._on_disk(before, name) for name in before.files}
        corrected = {
            name
            for name, written in before.files.items()
            if on_disk[name] not in (None, written.digest, written.replaces)
        }
        source, drafts = stamp(self.root / image), dict[str, Path]()
        names = {k: name for k, name in self.outputs.of(image).items() if name not in corrected}

        def draft(kind: str) -> Path | None:
            if kind not in names:
                return None
            return drafts.setdefault(names[kind], partial_path(self.outputs.folder / names[kind]))

        try:
            entry = self._attempt(before, source, draft, corrected)
            made = drafts if entry.summary["status"] == "ok" else {}
            # What was made from an earlier version of the image would now be a wrong answer.
            if source is not None and entry.source != before.source:
                for name in before.files.keys() - corrected - made.keys():
                    (self.outputs.folder / name).unlink(missing_ok=True)
                    on_disk[name] = None
            files = {name: before.files[name] for name in before.files if on_disk[name]}
            for name, path in made.items():
                files[name] = Written(file_digest(path), stamp(path), on_disk.get(name))
            entry = replace(entry, files=files, version=before.version + 1)
            self.journal.add(entry)
            for name, path in made.items():
                path.replace(self.outputs.folder / name)
                if name.endswith(".tif") and files[name].digest != on_disk.get(name):
                    # A GIS would go on showing the pyramids that it built from the old labels.
                    (self.outputs.folder / f"{name}.ovr").unlink(missing_ok=True)
        finally:
            for path in drafts.values():
                path.unlink(missing_ok=True)
        return entry

    def _attempt(
        self, before: Entry, source: list[int] | None, draft: Draft, corrected: set[str]
    ) -> Entry:
        """A new entry, with its rows filled in. Someone's correction outranks the model."""
        image, is_mosaic = before.image, before.image in self.outputs.mosaics
        edited = {kind: name for kind, name in self.outputs.of(image).items() if name in corrected}
        layers = [edited[x.name] for x in self.outputs.product.layers if x.name in edited]
        if is_mosaic and layers and source != before.source:  # the edit may be only pyramids
            cause = f"{image} has changed since {layers[0]} was edited; move that file away"
            return Entry(image, before.source, {"images": [failed_row(image, cause)]})
        try:
            make = self.mosaics.make if is_mosaic else self._make
            entry = make(Entry(image, source, {}), draft, bool(layers))
        except (BadFileError, MemoryError) as error:
            cause = (
                str(error) if isinstance(error, BadFileError) else f"{image} does not fit in memory"
            )
            return Entry(image, source, {"images": [failed_row(image, cause)]})
        for kind in edited.keys() & self.outputs.maps:
            log.warning(
                "%s was edited, so it is kept, out of date; delete it to renew it.", edited[kind]
            )
        entry.summary["corrected"] = bool(edited.keys() - self.outputs.maps)
        return entry

    def _follow_name(self, entry: Entry) -> Entry:
        """`1.jpg`'s mask changes its name when `1.tif` comes or goes, and may be corrected."""
        image, folder = entry.image, self.outputs.folder
        other = without_extension(image) if self.outputs.stems[image] == image else image
        names = zip(
            self.outputs.of(image, other).values(), self.outputs.of(image).values(), strict=True
        )
        for old, new in names:
            if old in entry.files and (folder / old).exists() and not (folder / new).exists():
                entry = replace(
                    entry, files=entry.files | {new: entry.files[old]}, version=entry.version + 1
                )
                self.journal.add(entry)
                (folder / old).rename(folder / new)
        return entry

    def saved_result(self, image: str, size: Size) -> Any:
        """What the image's files hold now, corrections included."""
        names = self.outputs.of(image)
        files = {layer: self.outputs.folder / n for layer, n in names.items() if layer != CUTOUT}
        return self.engine.read(Sample(image, self.root / image, files), size, AS_WRITTEN)

    def _make(self, entry: Entry, draft: Draft, by_hand: bool) -> Entry:
        image, path, product = entry.image, self.root / entry.image, self.outputs.product
        picture = self.segmenter().read(path)
        if by_hand:
            result = self.saved_result(image, picture.size)
        else:
            result = self.segmenter().segment(picture)

        arrays = self.engine.render(result) if product.layers else {}
        if self.outputs.cutouts:
            arrays[CUTOUT] = _on_white(read_image(path).pixels, self.engine.plant_pixels(result))
        for kind, array in arrays.items():
            if file := draft(kind):
                file.write_bytes(encode_png(array))
        tables = product.measure(result)
        tables["images"][0] |= ok_row(image, picture.size)
        entry = replace(entry, tables=tables, dpi=list(picture.dpi) if picture.dpi else None)
        self.thumbnails.offer(entry, lambda: self.engine.draw(result, thumbnail(picture.pixels)))
        return entry

    def _on_disk(self, entry: Entry, name: str) -> str | None:
        return entry.files[name].on_disk(self.outputs.folder / name)


def _on_white(pixels: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """(H, W, 3) and (H, W) -> (H, W, 3), white wherever `plant` is zero."""
    return cv2.copyTo(pixels, (plant != 0).view(np.uint8), np.full_like(pixels, 255))
