"""One image's plants and leaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from plantseg.task.measure import Predicted

SOIL, CROP, WEED = 0, 1, 2
CLASS_NAMES = ("soil", "crop", "weed")
PLANT_CLASSES = {"crop": CROP, "weed": WEED}
# PhenoBench gives crops and weeds that are mostly out of view values of their own.
PARTIAL_CROP, PARTIAL_WEED = 3, 4
# Labels may have these two, and predictions never do.
NOT_CROP = 254  # soil or weed, from a mask of the crops alone
UNKNOWN = 255  # left out of every loss and score

WHOLE_CLASS = np.full(256, UNKNOWN, np.uint8)  # by semantic value
WHOLE_CLASS[: PARTIAL_WEED + 1] = SOIL, CROP, WEED, CROP, WEED
WHOLE_CLASS[NOT_CROP] = NOT_CROP

# The result's fields, by the name of their layer in files and in `Arrays`.
LAYER_FIELDS = {"semantics": "semantics", "plant_instances": "plants", "leaf_instances": "leaves"}
SCORE_FIELDS = ("plant_scores", "leaf_scores")
# The columns of `plant_features`: pixels, x and y, the logit of crop against weed, and mean RGB.
# A fragment, which is foliage that was not parted into plants, has a row too, with no area.
FEATURES, COVER_FRACTION = "plant_features", "cover_fraction"
AREA, PLACE, CROP_LOGIT, COLOUR = 0, slice(1, 3), 3, slice(4, 7)
EMBEDDING = slice(COLOUR.stop, None)  # the rest, which is empty for a model without one

Instances = tuple[np.ndarray, dict[int, float]]  # a map of ids (H, W), and each id's score


@dataclass(frozen=True)
class PanopticResult:
    """Every map is (H, W). None means unknown, never empty.

    In a map of ids, 0 is no instance. On a crop or a weed, that is plant of unknown instance.
    `boxes` lists the plants that have no outline, so none of them is also in `plants`. People often
    mark only the crops, so boxes without a weed do not say that there is none.
    """

    semantics: np.ndarray | None = None
    plants: np.ndarray | None = None
    leaves: np.ndarray | None = None
    plant_visibility: np.ndarray | None = None  # out of 255; None is fully visible
    leaf_visibility: np.ndarray | None = None
    plant_scores: dict[int, float] = field(default_factory=dict)  # by id, from a model
    leaf_scores: dict[int, float] = field(default_factory=dict)
    boxes: np.ndarray | None = None  # (N, 5): class, centre x, y, width, height; NaN for a point
    image_size: tuple[int, int] | None = None  # (H, W); needed only where there is no map
    # From the field network, for the ids from 1 to N: what `classify` needs, and then its answer.
    plant_features: np.ndarray | None = None  # (N, 7 + E)
    crop_probabilities: np.ndarray | None = None  # (N,)
    plant_kinds: np.ndarray | None = None  # (N,) str: a weed's own name, or nothing
    prediction: Mapping[str, np.ndarray] | None = None  # as it was before it had classes
    cover_fraction: np.ndarray | None = None  # of each pixel that is plant; only in coarse imagery
    predicted: Predicted | None = None  # in place of the scores, for labels that come from files

    def __post_init__(self) -> None:
        if len({self.image_size, *(array.shape for array in self.layers.values())} - {None}) != 1:
            raise ValueError("a result needs a map or an image size, and all of one shape")
        if self.boxes is not None and self.boxes.shape[1:] != (5,):
            raise ValueError("boxes must be (N, 5)")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        semantics, plants, leaves = map(arrays.get, LAYER_FIELDS)
        plant_scores, leaf_scores = (
            {i: score for i, score in enumerate(np.asarray(arrays.get(n, ())).tolist(), 1) if score}
            for n in SCORE_FIELDS
        )
        return cls(
            semantics,
            plants,
            leaves,
            plant_scores=plant_scores,
            leaf_scores=leaf_scores,
            plant_features=arrays.get(FEATURES),
            cover_fraction=arrays.get(COVER_FRACTION),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The layers, and the scores as (N,) for the ids from 1 to N, with 0 for an unused id."""
        arrays = self.layers
        for name in SCORE_FIELDS:
            scores = getattr(self, name)
            arrays[name] = np.array([scores.get(i + 1, 0.0) for i in range(max(scores, default=0))])
        return arrays | ({} if self.plant_features is None else {FEATURES: self.plant_features})

    @property
    def layers(self) -> dict[str, np.ndarray]:
        """The known ones of semantics, plants and leaves, by layer name."""
        arrays = {layer: getattr(self, name) for layer, name in LAYER_FIELDS.items()}
        return {layer: array for layer, array in arrays.items() if array is not None}

    @property
    def size(self) -> tuple[int, int]:
        if self.image_size:
            return self.image_size
        known = next(iter(self.layers.values()))
        return known.shape[0], known.shape[1]

    @property
    def known_semantics(self) -> np.ndarray:
        """The semantics, or else as much of them as the leaves tell."""
        if self.semantics is not None:
            return self.semantics
        if self.leaves is None:
            return np.full(self.size, UNKNOWN, np.uint8)
        return np.where(self.leaves > 0, CROP, NOT_CROP).astype(np.uint8)

    @property
    def plant_pixels(self) -> np.ndarray:
        """Nonzero on any pixel that is known to be plant, by the best layer that there is."""
        if self.semantics is not None:
            return (self.semantics > SOIL) & (self.semantics <= PARTIAL_WEED)
        return np.zeros(self.size, bool) if self.leaves is None else self.leaves


def distinct_plants(plants: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Ids (H, W) in the same order, where crop 1 and weed 1 are two plants and the rest is none."""
    known = (plants > 0) & ((classes == CROP) | (classes == WEED))
    return (2 * plants.astype(np.int32) + (classes == WEED)) * known
