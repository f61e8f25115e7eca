"""From a result's labels to what the loss compares the queries with."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.field.result import CROP, UNKNOWN, WHOLE_CLASS, PanopticResult, distinct_plants
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import instances

NO_TARGET = -1


@dataclass(frozen=True)
class Targets:
    """N masks that do not overlap, and so fit in one map however many they are."""

    index: np.ndarray  # (H, W) int32: which mask each pixel is in, or NO_TARGET
    classes: np.ndarray  # (N,)
    boxes: np.ndarray  # (N, 4): top, bottom, left, right
    centres: np.ndarray  # (N, 3): x, y and half-width; zeros for a background
    unlabelled: np.ndarray  # (H, W) uint8: the semantics where the instances are unknown, else 0


class TargetCounts(NamedTuple):
    """How many images there are, how many of them have each layer, and how many masks."""

    images: int
    semantics: int
    plants: int
    leaves: int
    plant_masks: int
    leaf_masks: int


@dataclass(frozen=True)
class Example:
    image: np.ndarray  # (H, W, 3) uint8
    semantics: np.ndarray | None  # (H, W): soil, crop, weed, NOT_CROP or UNKNOWN
    plants: Targets | None
    leaves: Targets | None

    @property
    def target_counts(self) -> TargetCounts:
        known = [int(x is not None) for x in (self.semantics, self.plants, self.leaves)]
        masks = [0 if x is None else len(x.classes) for x in (self.plants, self.leaves)]
        return TargetCounts(1, *known, *masks)


def make_example(image: np.ndarray, result: PanopticResult, background: bool) -> Example:
    """With `background`, soil and all that is not leaf are each a target of class 0.

    Partly visible plants and their leaves are ordinary targets. Weeds have no leaves.
    """
    semantics = None if result.semantics is None else WHOLE_CLASS[result.semantics]
    if semantics is not None and semantics.min() == UNKNOWN:
        return Example(image, None, None, None)
    plants = leaves = None
    if result.plants is not None and semantics is not None:
        ids = distinct_plants(result.plants, semantics)
        plants = _targets(ids, semantics, semantics * (ids == 0), background)
    if result.leaves is not None:
        bare = result.leaves == 0
        known = np.zeros_like(bare, np.uint8) if semantics is None else semantics
        unlabelled = known * (bare & ((known == CROP) | (known == UNKNOWN)))
        leaves = _targets(result.leaves, (~bare).view(np.uint8), unlabelled, background)
    return Example(image, semantics, plants, leaves)


def _targets(
    ids: np.ndarray, classes: np.ndarray, unlabelled: np.ndarray, background: bool
) -> Targets:
    table = ContingencyTable.of(ids, classes)
    kinds = table.majority(*table.columns)
    numbers = np.full(max(kinds, default=0) + 1, NO_TARGET, np.int32)
    numbers[list(kinds)] = np.arange(len(kinds))
    index, listed = numbers[ids], list(kinds.values())
    if background and (bare := (classes == 0) & (unlabelled != UNKNOWN)).any():
        index[bare] = len(listed)
        listed.append(0)
    boxes, centres = [], []
    for number, box, mask in instances(index + 1):
        boxes.append(box)
        centres.append(_centre(mask, box) if listed[number - 1] else (0, 0, 0))
    return Targets(
        index,
        np.array(listed, np.int64),
        np.array([(y.start, y.stop, x.start, x.stop) for y, x in boxes], np.int64).reshape(-1, 4),
        np.array(centres, np.float32).reshape(-1, 3),
        unlabelled,
    )


def _centre(mask: np.ndarray, box: tuple[slice, slice]) -> tuple[float, float, float]:
    """Weighted by depth, so that a leaf's centre is in its blade however long its stalk."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    weights = depth.astype(np.float64) ** 2
    y, x = (np.average(np.arange(mask.shape[a]), weights=weights.sum(1 - a)) for a in (0, 1))
    return box[1].start + x + 0.5, box[0].start + y + 0.5, float(depth.max())
