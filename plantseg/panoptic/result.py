"""One image's plants and leaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

SOIL, CROP, WEED = 0, 1, 2
CLASS_NAMES = ("soil", "crop", "weed")
# PhenoBench gives crops and weeds that are mostly out of view the values 3 and 4.
WHOLE_CLASS = np.array([SOIL, CROP, WEED, CROP, WEED], np.uint8)

# The result's fields, by the name of their layer in files and in `Arrays`.
LAYER_FIELDS = {"semantics": "semantics", "plant_instances": "plants", "leaf_instances": "leaves"}
SCORE_FIELDS = ("plant_scores", "leaf_scores")

Instances = tuple[np.ndarray, dict[int, float]]  # a map of ids (H, W), and each id's score


@dataclass(frozen=True)
class PanopticResult:
    """Every array is (H, W). None means unknown, never empty. In a map of ids, 0 is no instance."""

    semantics: np.ndarray | None = None
    plants: np.ndarray | None = None
    leaves: np.ndarray | None = None
    plant_visibility: np.ndarray | None = None  # out of 255; None is fully visible
    leaf_visibility: np.ndarray | None = None
    plant_scores: dict[int, float] = field(default_factory=dict)  # by id, from a model
    leaf_scores: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len({array.shape for array in self.layers.values()}) != 1:
            raise ValueError("a result needs at least one layer, and all of one shape")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        semantics, plants, leaves = map(arrays.get, LAYER_FIELDS)
        plant_scores, leaf_scores = (
            {i: score for i, score in enumerate(np.asarray(arrays.get(n, ())).tolist(), 1) if score}
            for n in SCORE_FIELDS
        )
        return cls(semantics, plants, leaves, plant_scores=plant_scores, leaf_scores=leaf_scores)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The layers, and the scores as (N,) for the ids from 1 to N, with 0 for an unused id."""
        arrays = self.layers
        for name in SCORE_FIELDS:
            scores = getattr(self, name)
            arrays[name] = np.array([scores.get(i + 1, 0.0) for i in range(max(scores, default=0))])
        return arrays

    @property
    def layers(self) -> dict[str, np.ndarray]:
        """The known ones of semantics, plants and leaves, by layer name."""
        arrays = {layer: getattr(self, name) for layer, name in LAYER_FIELDS.items()}
        return {layer: array for layer, array in arrays.items() if array is not None}

    @property
    def size(self) -> tuple[int, int]:
        known = next(iter(self.layers.values()))
        return known.shape[0], known.shape[1]

    @property
    def plant_pixels(self) -> np.ndarray:
        """Nonzero on any plant, by the best layer that is known."""
        return next(x for x in (self.semantics, self.leaves) if x is not None)


def distinct_plants(plants: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Ids (H, W) in the same order, where crop 1 and weed 1 are two plants and soil is none."""
    return (2 * plants.astype(np.int32) + (classes == WEED)) * ((plants > 0) & (classes != SOIL))
