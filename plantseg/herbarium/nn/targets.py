"""From a sheet's labels to what the losses compare the network with."""

from typing import NamedTuple

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import BARELY_TOUCHING, contacts
from plantseg.herbarium.organs.masks import UNKNOWN

WHOLE = 245  # the least visibility of a whole blade, out of 255
MUCH_TOUCHING = 0.4  # of a blade's outline


class LeafExample(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    targets: np.ndarray  # (4, H, W) uint8: the maps of `LeafTargets`


class Example(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    target: np.ndarray  # (H, W) uint8: the share of each pixel that is plant, out of 255
    unknown: np.ndarray | None = None  # (H, W) bool: where the target is not known


def leaf_targets(labels: SheetMask) -> np.ndarray:
    """Labels never tell the kind of foliage, so that stays unknown.

    Where only leaves are labelled, and no starting model gave a mask, they stand for the plant.
    """
    targets = plant, ids, whole, _ = np.full((4, *labels.plant.shape), UNKNOWN, np.uint8)
    plant[:] = labels.plant > 127
    if labels.unknown is not None and not labels.only_leaves:
        plant[labels.unknown] = UNKNOWN
    if (leaves := labels.leaves) is None:
        ids[plant == 0] = 0
        return targets
    ids[:] = np.searchsorted(np.union1d(leaves.ids, 0), leaves.ids).clip(max=UNKNOWN)
    if leaves.visibility is not None:
        whole[:] = leaves.visibility >= WHOLE
    else:  # only the plain cases can be told from the outlines
        by_id = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
        for leaf, share in contacts(ids).items():
            if not BARELY_TOUCHING < share < MUCH_TOUCHING:
                by_id[leaf] = share <= BARELY_TOUCHING
        whole[:] = by_id[ids]
    if leaves.unknown is not None:
        ids[leaves.unknown & (ids == 0)] = UNKNOWN
    return targets
