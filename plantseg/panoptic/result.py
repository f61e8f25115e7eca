"""One image's plants and leaves."""

from dataclasses import dataclass, field

import numpy as np

SOIL, CROP, WEED = 0, 1, 2
CLASS_NAMES = ("soil", "crop", "weed")
# PhenoBench gives crops and weeds that are mostly out of view the values 3 and 4.
WHOLE_CLASS = np.array([SOIL, CROP, WEED, CROP, WEED], np.uint8)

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
    visible_pixels: int | None = None  # None where none of the image is transparent

    @property
    def size(self) -> tuple[int, int]:
        known = next(x for x in (self.semantics, self.plants, self.leaves) if x is not None)
        return known.shape[0], known.shape[1]

    @property
    def plant_pixels(self) -> np.ndarray:
        """Nonzero on any plant, by the best layer that is known."""
        return next(x for x in (self.semantics, self.leaves) if x is not None)


def distinct_plants(plants: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Ids (H, W) in the same order, where crop 1 and weed 1 are two plants and soil is none."""
    return (2 * plants.astype(np.int32) + (classes == WEED)) * ((plants > 0) & (classes != SOIL))
