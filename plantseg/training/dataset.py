"""Training examples. Each depends only on the seed and its number, so resuming repeats nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from plantseg.errors import PlantsegError, UsageError
from plantseg.io.images.read import read_image
from plantseg.task.base import Task
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.predict import Finish, Processor
from plantseg.training.hooks import Transform

ORDER, AUGMENTATION, NETWORK, TRANSFORM = range(4)  # independent random streams from the one seed


@dataclass(frozen=True)
class ExampleDataset(Dataset[Any]):
    """Maps a draw's number to an augmented example. Draws run on from one shuffle to the next."""

    task: Task[Any]
    processor: Processor[Any]
    samples: Sequence[Sample]
    seed: int
    transform: Transform | None = None

    def __getitem__(self, draw: int) -> Any:
        """A bad file's error is returned, as DataLoader would add a traceback to its message."""
        try:
            return self._draw(draw)[0]
        except (PlantsegError, OSError) as error:
            return error

    def view(self, draw: int) -> tuple[np.ndarray, Any]:
        """The augmented image and labels from which that draw's example is made."""
        return self._draw(draw)[1]

    def load(
        self,
        sample: Sample,
        rng: np.random.Generator | None = None,
        finish: Finish[Any] | None = None,
    ) -> Any:
        image = read_image(sample.image, self.processor.input.box)
        labels = self.task.labels.read(sample, image.size, AS_WRITTEN)
        return self.processor.make_example(image, labels, rng, finish)

    def _draw(self, draw: int) -> tuple[Any, tuple[np.ndarray, Any]]:
        lap, place = divmod(draw, len(self.samples))
        sample = self.samples[_shuffle(self.seed, lap, len(self.samples))[place]]
        views = []

        def finish(pixels: np.ndarray, labels: Any) -> tuple[np.ndarray, Any]:
            views.append(self._transformed(pixels, labels, draw))
            return views[0]

        rng = np.random.default_rng([self.seed, AUGMENTATION, draw])
        return self.load(sample, rng, finish), views[0]

    def _transformed(self, pixels: np.ndarray, labels: Any, draw: int) -> tuple[np.ndarray, Any]:
        if not self.transform:
            return pixels, labels
        made = self.transform(pixels, labels, np.random.default_rng([self.seed, TRANSFORM, draw]))
        image, own = made if isinstance(made, tuple) and len(made) == 2 else (made, labels)
        if not (
            isinstance(image, np.ndarray)
            and (image.shape, image.dtype) == (pixels.shape, pixels.dtype)
            and isinstance(own, type(labels))
            and self.task.labels.foreground(own).shape == pixels.shape[:2]
        ):
            raise UsageError(
                f"transform must return a uint8 array of the shape it was given, {pixels.shape}, "
                f"or that and a {type(labels).__name__} of the same size"
            )
        return np.ascontiguousarray(image), own


def network_seed(seed: int, step: int, rank: int) -> int:
    """The seed of one step's dropout and point sampling."""
    return int(np.random.default_rng([seed, NETWORK, step, rank]).integers(2**63))


@lru_cache(maxsize=4)
def _shuffle(seed: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, lap]).permutation(count)
