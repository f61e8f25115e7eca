"""One image of a `predict` or `count-leaves` batch: whether it needs doing, and doing it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plantseg.commands.batch.thumbnails import Thumbnails
from plantseg.data.dataset import AS_WRITTEN, Sample
from plantseg.data.discovery import without_extension
from plantseg.data.images import Size, encode_png, read_image
from plantseg.engine import Engine, Product
from plantseg.errors import BadFileError
from plantseg.reports.overlays import thumbnail
from plantseg.reports.tables import failed_row, ok_row
from plantseg.runtime.files import digest, replacing, stamp
from plantseg.runtime.journal import Entry, Journal, Written
from plantseg.segmenter import Segmenter

CUTOUT = "cutout"  # stands beside the engine's layers among an image's outputs


@dataclass(frozen=True)
class Outputs:
    """Where each image's files go."""

    folder: Path
    product: Product[Any]
    stems: Mapping[str, str]
    cutouts: bool

    def of(self, image: str, stem: str | None = None) -> dict[str, str]:
        """Paths within the folder, by layer."""
        folders = {layer.name: layer.predicted_in or "" for layer in self.product.layers}
        if self.cutouts:
            folders[CUTOUT] = "cutouts"
        name = f"{stem or self.stems[image]}.png"
        return {layer: f"{folder}/{name}" if folder else name for layer, folder in folders.items()}

    @property
    def columns(self) -> dict[str, str]:
        """The column of images.csv that names each layer's file, for those that have one."""
        columns = {layer.name: layer.column for layer in self.product.layers if layer.column}
        return columns | ({CUTOUT: CUTOUT} if self.cutouts else {})


@dataclass(frozen=True)
class BatchJob:
    root: Path
    outputs: Outputs
    engine: Engine[Any]
    segmenter: Callable[[], Segmenter[Any]]  # loads the model, the first time
    journal: Journal
    thumbnails: Thumbnails

    def is_finished(self, image: str) -> bool:
        entry = self.journal.get(image)
        if entry is None or entry.source != stamp(self.root / image):
            return False
        return entry.summary["status"] == "ok" and all(
            name in entry.files and self._on_disk(entry, name) == entry.files[name].digest
            for name in self.outputs.of(image).values()
        )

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
        source = stamp(self.root / image)
        try:
            entry, contents = self._make(image, source, corrected)
        except (BadFileError, MemoryError) as error:
            cause = error if isinstance(error, BadFileError) else f"{image} does not fit in memory"
            entry, contents = Entry(image, None, {"images": [failed_row(image, cause)]}), {}

        # What was made from an earlier version of the image would now be a wrong answer.
        if source is not None and source != before.source:
            for name in before.files.keys() - corrected - contents.keys():
                (self.outputs.folder / name).unlink(missing_ok=True)
                on_disk[name] = None
        files = {name: before.files[name] for name in before.files if on_disk[name]}
        with ExitStack() as renames:
            for name, content in contents.items():
                partial = renames.enter_context(replacing(self.outputs.folder / name))
                partial.write_bytes(content)
                files[name] = Written(digest(content), stamp(partial), on_disk.get(name))
            entry = replace(entry, source=source, files=files, version=before.version + 1)
            self.journal.add(entry)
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

    def _make(
        self, image: str, source: list[int] | None, corrected: set[str]
    ) -> tuple[Entry, dict[str, bytes]]:
        names, path = self.outputs.of(image), self.root / image
        picture = self.segmenter().read(path)
        layers = [name for layer, name in names.items() if layer != CUTOUT]
        # Someone's correction outranks the model, so the rows are measured from it.
        if corrected.intersection(layers):
            result = self.saved_result(image, picture.size)
        else:
            result = self.segmenter().segment(picture)

        arrays = self.engine.render(result) if layers else {}
        if CUTOUT in names:
            arrays[CUTOUT] = _on_white(read_image(path).pixels, self.engine.plant_pixels(result))
        tables = self.outputs.product.measure(result)
        tables["images"][0] |= ok_row(image, picture.size) | {"corrected": bool(corrected)}
        entry = Entry(image, source, tables, list(picture.dpi) if picture.dpi else None)
        self.thumbnails.offer(entry, lambda: self.engine.draw(result, thumbnail(picture.pixels)))
        return entry, {
            name: encode_png(arrays[key]) for key, name in names.items() if name not in corrected
        }

    def _on_disk(self, entry: Entry, name: str) -> str | None:
        return entry.files[name].on_disk(self.outputs.folder / name)


def _on_white(pixels: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """(H, W, 3) and (H, W) -> (H, W, 3), white wherever `plant` is zero."""
    return cv2.copyTo(pixels, (plant != 0).view(np.uint8), np.full_like(pixels, 255))
