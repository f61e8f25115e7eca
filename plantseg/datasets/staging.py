"""Check and convert each sample out of sight, and then lay the usable ones out in their splits."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.datasets.dataset import SAMPLE
from plantseg.datasets.formats.coco import COCO_NAME, open_coco
from plantseg.datasets.grouping import texture_of
from plantseg.datasets.replacing import Replacement
from plantseg.datasets.sources import Source
from plantseg.errors import BadFileError
from plantseg.io.tables.write import Row, failed_row, ok_row
from plantseg.runtime.files import file_hash
from plantseg.store.discovery import output_stems
from plantseg.store.journal import Unit
from plantseg.task.base import Task
from plantseg.task.labels import AS_WRITTEN, IMAGES, Sample

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staged:
    index: int
    sample: Sample
    row: Row
    error: BadFileError | None = None
    content: str = ""  # the image's hash
    layers: Sequence[str] = ()
    overlay: np.ndarray | None = None  # only for those on the contact sheet
    texture: np.ndarray = field(default_factory=lambda: np.zeros(0))  # to find its near copies by


class Staging:
    """Files wait under their index, since splits are made only from the usable images."""

    def __init__(self, replacement: Replacement, task: Task[Any]) -> None:
        self._folder, self._store = replacement.scratch, replacement.store
        self._labels = task.labels
        self._layers = {layer.name: layer for layer in task.labels.layers}

    def add(self, index: int, sample: Sample, source: Source, draw: bool) -> Staged:
        image = self._place(index, IMAGES)
        try:
            if sample.problem:
                raise BadFileError(sample.problem)
            fetched = source.fetch(sample, image)
            labels = fetched.labels
            arrays = {} if labels is None else self._labels.encode(labels)
        except BadFileError as error:
            row = failed_row(sample.name, error) | {"problem": str(error)}
            return Staged(index, sample, row, type(error)(str(error)))  # without its frames' arrays
        for layer, array in arrays.items():
            self._place(index, layer).write_bytes(self._layers[layer].to_bytes(array))
        for remark in fetched.remarks:
            log.warning("%s: %s", sample.name, remark)
        remarks = [*fetched.remarks, self._labels.remark(labels) if arrays else "no labels"]
        row = ok_row(sample.name, fetched.picture.size)
        row["problem"] = "; ".join(filter(None, remarks))
        overlay = self._labels.draw(labels, fetched.picture.pixels) if draw and arrays else None
        texture = texture_of(fetched.picture.pixels)
        return Staged(index, sample, row, None, file_hash(image), tuple(arrays), overlay, texture)

    def lay_out(self, split: str, items: Sequence[Staged], coco: bool, polygons: bool) -> None:
        if coco:
            with self._store.replacing(f"{split}/{COCO_NAME}") as path:
                self._write_coco(path, items, polygons)
        stems = output_stems([item.sample.name for item in items])
        for item in items:
            name = item.sample.name
            files = {layer: stems[name] + self._layers[layer].suffix for layer in item.layers}
            with self._store.write(Unit(SAMPLE, f"{split}/{IMAGES}/{name}")) as draft:
                for kind, file in (files | {IMAGES: name}).items():
                    self._place(item.index, kind).rename(draft.path(f"{split}/{kind}/{file}"))

    def _write_coco(self, path: Path, items: Sequence[Staged], polygons: bool) -> None:
        classes = [*self._labels.classes, *self._labels.partial_classes]
        with open_coco(path, classes, polygons) as add:
            for item in items:
                if files := {layer: self._place(item.index, layer) for layer in item.layers}:
                    size = item.row["height"], item.row["width"]
                    labels = self._labels.read(
                        Sample(item.sample.name, item.sample.image, files), size, AS_WRITTEN
                    )
                    add(item.sample.name, size, self._labels.to_regions(labels))

    def _place(self, index: int, kind: str) -> Path:
        return self._folder / f"{index}.{kind}"
