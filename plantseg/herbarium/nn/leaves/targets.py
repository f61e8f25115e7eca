"""From a sheet's labels to the maps that the leaf network's loss reads."""

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import BARELY_TOUCHING, FOLIAGE, contacts
from plantseg.herbarium.organs.masks import UNKNOWN

# Out of 255, the visibility from which a blade is whole. One that is nearly so teaches neither.
NEARLY_WHOLE, WHOLE = 235, 245
MUCH_TOUCHING = 0.4  # of a blade's outline


def leaf_targets(labels: SheetMask) -> np.ndarray:
    """Return the maps of `LeafTargets`, as (4, H, W) uint8.

    Where only leaves are labelled, and no starting model gave a mask, they stand for the plant.
    """
    targets = plant, ids, whole, foliage = np.full((4, *labels.plant.shape), UNKNOWN, np.uint8)
    plant[:] = labels.plant > 127
    if labels.unknown is not None and not labels.only_leaves:
        plant[labels.unknown] = UNKNOWN
    if labels.foliage:  # it holds for all that may be plant
        foliage[plant != 0] = FOLIAGE.index(labels.foliage)
    if (leaves := labels.leaves) is None:
        ids[plant == 0] = 0
        return targets
    ids[:] = np.searchsorted(np.union1d(leaves.ids, 0), leaves.ids).clip(max=UNKNOWN)
    if leaves.unknown is not None:
        ids[leaves.unknown & (ids == 0)] = UNKNOWN
    if leaves.visibility is None:
        whole[:] = _whole_by_outlines(ids)
    else:
        whole[leaves.visibility < NEARLY_WHOLE] = 0
        whole[leaves.visibility >= WHOLE] = 1
    return targets


def _whole_by_outlines(ids: np.ndarray) -> np.ndarray:
    """Judge only the plain cases in `ids` (H, W). What is unknown may or may not cover a blade."""
    least, most = contacts(ids * (ids != UNKNOWN)), contacts(ids)
    by_id = np.full(UNKNOWN + 1, UNKNOWN, np.uint8)
    for leaf in least:
        if most[leaf] <= BARELY_TOUCHING:
            by_id[leaf] = 1
        elif least[leaf] >= MUCH_TOUCHING:
            by_id[leaf] = 0
    return by_id[ids]
