"""A labelled field image, in the form that the importers and the compositor share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plantseg.datasets.dataset import open_dataset
from plantseg.field.result import PanopticResult
from plantseg.field.task import TASK
from plantseg.io.images.read import read_image
from plantseg.task.labels import AS_WRITTEN
from recipes.data.writing import Example


@dataclass(frozen=True)
class Photo:
    """`field` names the images that were taken in one place."""

    field: str
    name: str
    split: str
    pixels: np.ndarray  # (H, W, 3) uint8
    labels: np.ndarray  # (H, W, 3) uint16: semantics, plant ids, leaf ids
    boxes: np.ndarray | None = None  # (N, 5), as in a `PanopticResult`
    file: Path | None = None  # that holds just these pixels
    mm_per_pixel: float | None = None

    def example(self) -> Example:
        facts = {"group": self.field, "mm_per_pixel": self.mm_per_pixel}
        return Example(self.name, self.split, self.pixels, self._result(), facts, self.file)

    def _result(self) -> PanopticResult:
        """For training, a plant without an id is of unknown instance, so empty maps are kept."""
        semantics, plants, leaves = cv2.split(self.labels)
        if self.split == "train":
            return PanopticResult(semantics.astype(np.uint8), plants, leaves)
        if self.boxes is not None:
            return PanopticResult(boxes=self.boxes, image_size=self.pixels.shape[:2])
        outlined, bladed = (ids if ids.any() else None for ids in (plants, leaves))
        return PanopticResult(semantics.astype(np.uint8), outlined, bladed)


def stack(*layers: np.ndarray) -> np.ndarray:
    """Semantics, and any maps of plants and leaves, as a photo's `labels`."""
    return np.dstack([*layers, *[np.zeros_like(layers[0])] * (3 - len(layers))]).astype(np.uint16)


def training_photos(dataset: Path, most: int) -> Iterator[Photo]:
    """An even sample of a dataset that a recipe wrote."""
    samples = open_dataset(dataset, TASK).split("train")
    for sample in samples[:: -(-len(samples) // most)]:
        image = read_image(sample.image)
        labels = TASK.labels.read(sample, image.size, AS_WRITTEN)
        layers = stack(*labels.layers.values())
        yield Photo(sample.group, sample.image.stem, "train", image.pixels, layers)
