"""The extent of a plant, without the stray specks of its mask."""

import cv2
import numpy as np

from plantseg.instances.hulls import hull_of, outlines_of

SPECK = 0.002  # of the mask's area
GRID = 400  # cells along the sheet's longer side, about a millimetre each


def hull_without_specks(plant: np.ndarray) -> np.ndarray:
    """The corners (N, 2) of the hull of a mask (H, W), less the pieces that are small and apart.

    Pieces within about 3 mm of each other count as one, since a thin stem's mask may be broken.
    """
    outlines = outlines_of(plant)
    if len(outlines) < 2:
        return hull_of(outlines)
    coarse = [outline * GRID // max(plant.shape) for outline in outlines]
    grid = cv2.polylines(np.zeros((GRID, GRID), np.uint8), coarse, isClosed=True, color=1)
    _, groups = cv2.connectedComponents(cv2.dilate(grid, np.ones((3, 3), np.uint8)))
    group = np.array([groups[outline[0, 0, 1], outline[0, 0, 0]] for outline in coarse])
    # An outline joins the middles of pixels, so half of each pixel on it lies outside.
    areas = [cv2.contourArea(o) + cv2.arcLength(o, closed=True) / 2 + 1 for o in outlines]
    sums = np.bincount(group, areas)
    kept = sums[group] >= min(SPECK * sums.sum(), sums.max())
    return hull_of([outline for outline, keep in zip(outlines, kept, strict=True) if keep])
