"""Tell loose leaves from a mounted plant."""

import cv2
import numpy as np

BLADES = 0.75  # of the plant, at least; the rest is their stalks
APART = 0.5  # of the blades' area, at least, touches no other blade
GRID = 500  # pixels along a side are enough to compare areas


def is_mostly_blade(blades: np.ndarray, plant: np.ndarray) -> bool:
    """A quick test on two maps (H, W), which most mounted plants fail."""
    return bool(np.count_nonzero(blades) > BLADES * np.count_nonzero(plant))


def lie_loose(ids: np.ndarray, plant: np.ndarray) -> bool:
    """Whether the plant (H, W) is little but the blades `ids` (H, W), and most lie apart."""
    if not is_mostly_blade(ids, plant):
        return False
    pieces = cv2.connectedComponents(((plant > 0) | (ids > 0)).view(np.uint8))[1]
    step = 1 + max(ids.shape) // GRID
    pieces, ids = pieces[::step, ::step], ids[::step, ::step]
    pairs, areas = np.unique((np.int64(pieces) << 16 | ids)[ids > 0], return_counts=True)
    is_alone = np.bincount(pairs >> 16)[pairs >> 16] == 1
    return bool(areas[is_alone].sum() > APART * areas.sum())
