"""Tell loose leaves from a mounted plant."""

import cv2
import numpy as np

BLADES = 0.75  # of the plant, at least; the rest is their stalks
APART = 0.5  # of the blades' area, at least, touches no other blade
BORNE_OUT = 0.1  # of a leaf; the sheet's mask may miss the middle of a large one
GRID = 1100  # cells along a side, at most


def agreed_plant(seen: np.ndarray, blades: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The pieces of the leaf network's plant that the sheet's mask bears out.

    All three are (h, w) bool. Each network alone takes some coins, glare or marks of rulers for
    plant. A mask that has none of the leaves has failed on their ground, and is not asked.
    """
    count, pieces = cv2.connectedComponents(seen.view(np.uint8))
    areas, in_blades, in_mask = (
        np.bincount(pieces[seen & own], minlength=count) for own in (seen, blades, mask)
    )
    is_leaf = 2 * in_blades > areas
    is_kept = in_mask > np.where(is_leaf, BORNE_OUT, 0.5) * areas
    return (is_kept if (is_kept & is_leaf).any() else is_kept | is_leaf)[
        np.asarray(pieces, np.int32)
    ]


def is_mostly_blade(blades: np.ndarray, plant: np.ndarray) -> bool:
    """Of two maps (H, W). Most mounted plants are not."""
    return bool(np.count_nonzero(blades) > BLADES * np.count_nonzero(plant))


def lie_loose(ids: np.ndarray, plant: np.ndarray) -> bool:
    """Whether most of the blades `ids` (H, W) lie apart, with little of the `plant` on them."""
    step = 1 + max(ids.shape) // GRID
    height, width = (max(side // step, 1) for side in ids.shape)
    # A cell is plant if any of its pixels is, so that a thin stem still joins its leaves.
    whole_cells = (plant[: height * step, : width * step] > 0) * np.uint8(255)
    cells = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
    ids, plant = (own[::step, ::step][:height, :width] for own in (ids, plant))
    pieces = cv2.connectedComponents(((cells > 0) | (ids > 0)).view(np.uint8))[1]
    pairs, areas = np.unique(pieces[ids > 0].astype(int) << 16 | ids[ids > 0], return_counts=True)
    is_alone = np.bincount(pairs >> 16)[pairs >> 16] == 1
    on_them = np.isin(pieces, pairs >> 16) & (plant > 0)
    return is_mostly_blade(ids, on_them) and bool(areas[is_alone].sum() > APART * areas.sum())
