"""Building a dataset out of sight, and then putting it in place of the old one."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from plantseg.datasets.dataset import PREPARED, SWAPPING
from plantseg.datasets.formats.coco import COCO_NAME, open_coco
from plantseg.datasets.sources import Source
from plantseg.errors import BadFileError
from plantseg.io.discovery import output_stems
from plantseg.io.tables import Row, failed_row, ok_row
from plantseg.runtime.files import BOOKKEEPING, file_hash
from plantseg.task import AS_WRITTEN, IMAGES, SPLITS, Sample, Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staged:
    index: int
    sample: Sample
    row: Row
    content: str = ""  # the image's hash
    layers: Sequence[str] = ()
    overlay: np.ndarray | None = None  # only for those on the contact sheet

    @property
    def labelled(self) -> bool:
        return bool(self.layers)


class Staging:
    """Files wait here under their index, since splits are made only from the usable images."""

    def __init__(self, out: Path, task: Task[Any]) -> None:
        self.out = out
        self.task = task
        self.layers = {layer.name: layer for layer in task.labels.layers}
        self.folder = out / BOOKKEEPING / "staging"

    def __enter__(self) -> Self:
        self.__exit__()
        self.folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def add(self, index: int, sample: Sample, source: Source, draw: bool) -> Staged:
        image = self._place(index, IMAGES)
        try:
            fetched = source.fetch(index, sample, image)
            labels = fetched.labels
            arrays = {} if labels is None else self.task.labels.encode(labels)
        except BadFileError as error:
            return Staged(index, sample, failed_row(sample.name, error) | {"problem": str(error)})
        for layer, array in arrays.items():
            self._place(index, layer).write_bytes(self.layers[layer].to_bytes(array))
        for remark in fetched.remarks:
            log.warning("%s: %s", sample.name, remark)
        remarks = [*fetched.remarks, self.task.labels.remark(labels) if arrays else "no labels"]
        row = ok_row(sample.name, fetched.picture.size) | {
            "problem": "; ".join(filter(None, remarks))
        }
        overlay = self.task.labels.draw(labels, fetched.picture.pixels) if draw and arrays else None
        return Staged(index, sample, row, file_hash(image), tuple(arrays), overlay)

    @contextmanager
    def replacing_dataset(
        self, items: Sequence[Staged], splits: Sequence[str], coco: bool
    ) -> Iterator[None]:
        """Swap the splits in. Until the block ends, the folder is marked as not to be used."""
        for split in set(splits):
            members = [item for item, name in zip(items, splits, strict=True) if name == split]
            if coco:
                self._write_coco(self.folder / split / COCO_NAME, members)
            stems = output_stems([item.sample.name for item in members])
            for item in members:
                names = {k: stems[item.sample.name] + self.layers[k].suffix for k in item.layers}
                for kind, name in (names | {IMAGES: item.sample.name}).items():
                    target = self.folder / split / kind / name
                    target.parent.mkdir(parents=True, exist_ok=True)
                    self._place(item.index, kind).rename(target)
        (self.out / SWAPPING).touch()
        for split in SPLITS:
            if (self.out / split).exists():
                (self.out / split).rename(self.folder / f"old-{split}")
            if split in splits:
                (self.folder / split).rename(self.out / split)
        yield
        (self.out / SWAPPING).replace(self.out / PREPARED)

    def _write_coco(self, path: Path, items: Sequence[Staged]) -> None:
        path.parent.mkdir(exist_ok=True)
        with open_coco(path, self.task.labels.classes) as add:
            for item in items:
                if item.labelled:
                    files = {layer: self._place(item.index, layer) for layer in item.layers}
                    size = item.row["height"], item.row["width"]
                    labels = self.task.labels.read(
                        replace(item.sample, labels=files), size, AS_WRITTEN
                    )
                    add(item.sample.name, size, self.task.labels.to_regions(labels))

    def _place(self, index: int, kind: str) -> Path:
        return self.folder / f"{index}.{kind}"
