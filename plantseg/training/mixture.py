"""The datasets of a run, and which image each draw takes from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Self

import numpy as np
from pydantic import ConfigDict, PositiveFloat, model_validator

from plantseg.settings import Section
from plantseg.task.labels import Sample

ORDER = 0  # the random stream of the shuffles; `training.dataset` has the others


class DataSource(Section):
    """One entry of a config's `data`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    path: str  # as the user typed it
    weight: PositiveFloat | None = None  # its share of the draws; None goes by its images
    zoom: tuple[PositiveFloat, PositiveFloat] | None = None  # in place of augment.zoom

    @model_validator(mode="after")
    def _zoom_is_a_range(self) -> Self:
        if self.zoom and self.zoom[0] > self.zoom[1]:
            raise ValueError("zoom is the least enlargement, then the greatest")
        return self


@dataclass(frozen=True)
class Part:
    source: DataSource
    samples: Sequence[Sample]


class Mixture:
    """Each lap has about one draw for every image, shared among the parts by their weights.

    A part goes on through its images from lap to lap, so none is left out however low its weight.
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = [part for part in parts if part.samples]
        self.samples = [sample for part in self.parts for sample in part.samples]
        weights = [part.source.weight or len(part.samples) for part in self.parts]
        self._draws = [max(1, round(len(self.samples) * w / sum(weights))) for w in weights]
        self._starts = [0, *accumulate(self._draws)]

    @classmethod
    def of(cls, samples: Sequence[Sample], sources: Sequence[DataSource] = ()) -> Self:
        """Each sample belongs to the source whose path it names. By default they are all one."""
        if len(sources) < 2:
            return cls([Part(sources[0] if sources else DataSource(path=""), samples)])
        return cls([Part(x, [s for s in samples if s.source == x.path]) for x in sources])

    def draw(self, seed: int, number: int) -> tuple[Part, Sample]:
        lap, place = divmod(number, self._starts[-1])
        slot = _shuffle(seed, lap, self._starts[-1])[place]
        index = int(np.searchsorted(self._starts, slot, "right")) - 1
        part, taken = self.parts[index], lap * self._draws[index] + slot - self._starts[index]
        return part, part.samples[taken % len(part.samples)]


@lru_cache(maxsize=4)
def _shuffle(seed: int, lap: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, ORDER, lap]).permutation(count)
