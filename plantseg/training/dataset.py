"""Training examples. Each depends only on the seed and its number, so resuming repeats nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from plantseg.errors import PlantsegError
from plantseg.io.images import read_image
from plantseg.task import AS_WRITTEN, Processor, Sample, Task

ORDER, AUGMENTATION, NETWORK = range(3)  # independent random streams from the one seed


@dataclass(frozen=True)
class ExampleDataset(Dataset[Any]):
    """Maps a draw's number to an augmented example. Draws run on from one shuffle to the next."""

    task: Task[Any]
    processor: Processor[Any]
    samples: Sequence[Sample]
    seed: int

    def __getitem__(self, draw: int) -> Any:
        """A bad file's error is returned, as DataLoader would add a traceback to its message."""
        lap, place = divmod(draw, len(self.samples))
        sample = self.samples[_shuffle(self.seed, lap, len(self.samples))[place]]
        try:
            return self.load(sample, np.random.default_rng([self.seed, AUGMENTATION, draw]))
        except (PlantsegError, OSError) as error:
            return error

    def load(self, sample: Sample, rng: np.random.Generator | None = None) -> Any:
        image = read_image(sample.image, self.processor.input.box)
        labels = self.task.labels.read(sample, image.size, AS_WRITTEN)
        return self.processor.make_example(image, labels, rng)


def network_seed(seed: int, step: int, rank: int) -> int:
    """The seed of one step's dropout and point sampling."""
    return int(np.random.default_rng([seed, NETWORK, step, rank]).integers(2**63))


@lru_cache(maxsize=4)
def _shuffle(seed: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, lap]).permutation(count)
