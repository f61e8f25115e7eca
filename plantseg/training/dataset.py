"""Training batches. Each depends only on the seed and its number, so resuming repeats nothing."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from plantseg.io.images import read_image
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.world import World
from plantseg.settings import Settings
from plantseg.task import AS_WRITTEN, Processor, Sample, Task

ORDER, AUGMENTATION, NETWORK = range(3)  # independent random streams from the one seed


@dataclass(frozen=True)
class Batches:
    task: Task[Any]
    settings: Settings
    processor: Processor[Any]
    samples: Sequence[Sample]
    world: World

    @property
    def size(self) -> int:
        return max(min(self.settings.batch_size, self._epoch_size), self.world.size)

    @property
    def per_epoch(self) -> int:
        return math.ceil(self._epoch_size / self.size)

    @property
    def _epoch_size(self) -> int:
        return self.settings.epoch_size or len(self.samples)

    def between(self, first_step: int, end_step: int) -> Generator[list[Any], None, None]:
        """This rank's part of each. All are full, as one shuffle runs on into the next."""
        places = range(self.world.rank, self.size, self.world.size)
        draws = (
            step * self.size + place for step in range(first_step, end_step) for place in places
        )
        with closing(prefetch_map(self._draw, draws, ahead=2 * len(places))) as examples:
            while batch := list(islice(examples, len(places))):
                yield batch

    def load(self, sample: Sample, rng: np.random.Generator | None = None) -> Any:
        image = read_image(sample.image, self.processor.input.box)
        return self.processor.make_example(
            image, self.task.labels.read(sample, image.size, AS_WRITTEN), rng
        )

    def _draw(self, number: int) -> Any:
        seed = self.settings.seed
        lap, place = divmod(number, len(self.samples))
        sample = self.samples[_shuffle(seed, lap, len(self.samples))[place]]
        return self.load(sample, np.random.default_rng([seed, AUGMENTATION, number]))


def network_seed(seed: int, step: int, rank: int) -> int:
    """For dropout and the like within one step."""
    return int(np.random.default_rng([seed, NETWORK, step, rank]).integers(2**63))


@lru_cache(maxsize=4)
def _shuffle(seed: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, lap]).permutation(count)
