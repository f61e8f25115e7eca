"""Pictures of what the network is fed, and of what it predicts on the validation split."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plantseg.evaluation.scoring import Compared
from plantseg.io.images.read import read_image
from plantseg.reports.overlays import THUMBNAIL_SIDE, contact_sheet, encode_jpeg, thumbnail
from plantseg.task.labels import LabelCodec, Sample
from plantseg.training.dataset import ExampleDataset

BATCH_IMAGES, VALIDATION_IMAGES = 6, 4


def draw_batch(dataset: ExampleDataset) -> bytes:
    """The run's first examples, above the same with their labels."""
    views = [dataset.view(draw) for draw in range(BATCH_IMAGES)]
    plain = [thumbnail(pixels) for pixels, _ in views]
    labelled = map(dataset.task.labels.draw, (labels for _, labels in views), plain)
    return encode_jpeg(contact_sheet([*plain, *labelled], BATCH_IMAGES))


class ValidationPreview:
    """Draws a few of the predictions that validation makes anyway."""

    def __init__(self, labels: LabelCodec[Any], samples: Sequence[Sample]) -> None:
        spread = samples[:: max(1, len(samples) // VALIDATION_IMAGES)][:VALIDATION_IMAGES]
        self._draw, self._names = labels.draw, [sample.name for sample in spread]
        self._pictures: dict[str, np.ndarray] = {}
        self._true: dict[str, np.ndarray] = {}
        self._predicted: dict[str, np.ndarray] = {}

    def inspect(self, item: Compared, predicted: Any, true: Any) -> None:
        if (name := item.sample.name) not in self._names:
            return
        if name not in self._pictures:
            self._pictures[name] = read_image(item.sample.image, fit=(THUMBNAIL_SIDE,) * 2).pixels
            self._true[name] = self._draw(true, self._pictures[name])
        self._predicted[name] = self._draw(predicted, self._pictures[name])

    def clear(self) -> None:
        self._predicted = {}

    def picture(self) -> bytes | None:
        """The labels above the latest predictions, or None if there are none."""
        names = [name for name in self._names if name in self._predicted]
        panels = [row[name] for row in (self._true, self._predicted) for name in names]
        return encode_jpeg(contact_sheet(panels, len(names))) if names else None
