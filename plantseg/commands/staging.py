"""Building a dataset out of sight, and then putting it in place of the old one."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from plantseg.commands.datasets import SWAPPING
from plantseg.data.dataset import IMAGES, SPLITS, LabelOptions, Sample
from plantseg.data.discovery import BOOKKEEPING, output_stems
from plantseg.data.images import encode_png, read_image
from plantseg.engine import Engine
from plantseg.errors import BadFileError
from plantseg.reports.tables import Row, failed_row, ok_row
from plantseg.runtime.files import file_hash


@dataclass(frozen=True)
class Staged:
    index: int
    sample: Sample
    row: Row
    content: str = ""  # the image's hash
    layers: Sequence[str] = ()

    @property
    def labelled(self) -> bool:
        return bool(self.layers)


class Staging:
    """Files wait here under their index, since splits are made only from the usable images."""

    def __init__(self, out: Path, engine: Engine[Any]) -> None:
        self.out = out
        self.engine = engine
        self.folder = out / BOOKKEEPING / "staging"

    def __enter__(self) -> Self:
        self.__exit__()
        self.folder.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_sample(self, index: int, sample: Sample, options: LabelOptions) -> Staged:
        try:
            if sample.problem:
                raise BadFileError(sample.problem)
            size = read_image(
                sample.image, fit=(64, 64)
            ).size  # to its end, in case it is cut short
            labels = self.engine.read(sample, size, options) if sample.labels else None
        except BadFileError as error:
            return Staged(index, sample, failed_row(sample.name, error) | {"problem": str(error)})
        shutil.copyfile(sample.image, self._place(index, IMAGES))
        return self._add_labels(index, sample, size, labels)

    def add_generated(self, index: int, sample: Sample, seed: int, height: int) -> Staged:
        pixels, labels = self.engine.generate(np.random.default_rng([seed, index]), height)
        Image.fromarray(pixels).save(self._place(index, IMAGES), "JPEG", quality=95)
        return self._add_labels(index, sample, pixels.shape[:2], labels)

    @contextmanager
    def replacing_dataset(self, items: Sequence[Staged], splits: Sequence[str]) -> Iterator[None]:
        """Swap the splits in. Until the block ends, the folder is marked as not to be used."""
        for split in set(splits):
            members = [item for item, name in zip(items, splits, strict=True) if name == split]
            stems = output_stems([item.sample.name for item in members])
            for item in members:
                names = dict.fromkeys(item.layers, f"{stems[item.sample.name]}.png")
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
        (self.out / SWAPPING).unlink()

    def _add_labels(self, index: int, sample: Sample, size: Sequence[int], labels: Any) -> Staged:
        arrays = {} if labels is None else self.engine.render(labels)
        for layer, array in arrays.items():
            self._place(index, layer).write_bytes(encode_png(array))
        problem = "no labels" if labels is None else self.engine.remark(labels)
        row = ok_row(sample.name, size) | {"problem": problem}
        return Staged(index, sample, row, file_hash(self._place(index, IMAGES)), tuple(arrays))

    def _place(self, index: int, kind: str) -> Path:
        return self.folder / f"{index}.{kind}"
