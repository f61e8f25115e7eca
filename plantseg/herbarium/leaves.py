"""Estimating the number of leaves in a plant mask, from thickness alone."""

import cv2
import numpy as np

WORKING_SIDE = 1024  # the lengths below are pixels at this size
THINNEST_BLADE = 4.5  # half-width; stems and roots are thinner
SMALLEST_BLADE = 0.15  # of the typical blade's half-width
NECK = 0.8  # two blades are apart if the way between them narrows to this share of the thinner
LEVEL_STEP = 0.97


def estimate_leaves(plant: np.ndarray) -> int:
    """Count the blades in a mask (H, W).

    The distance to the mask's edge peaks once in each blade. Stems peak too low to count, and two
    blades that touch keep their own peaks as long as there is a neck between them.
    """
    if not plant.any():
        return 0
    scale = WORKING_SIDE / max(plant.shape)
    size = [max(1, round(side * scale)) for side in plant.shape[::-1]]
    kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    mask = np.pad(cv2.resize(plant, size, interpolation=kind) > 127, 1).astype(np.uint8)
    depth = cv2.distanceTransform(_without_holes(mask), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    peaks = _distinct_peaks(depth)
    if not len(peaks):
        return 0
    # Weighted by area, so that many scraps cannot drag it down.
    typical = np.average(peaks, weights=peaks**2)
    return int(np.count_nonzero(peaks >= SMALLEST_BLADE * typical))


def _without_holes(mask: np.ndarray) -> np.ndarray:
    """Insect holes would each split a blade's peak."""
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(1 - mask, connectivity=4)
    small = stats[:, cv2.CC_STAT_AREA] < THINNEST_BLADE**2 * np.pi
    return mask | small[gaps]


def _distinct_peaks(depth: np.ndarray) -> np.ndarray:
    """The heights of the peaks that a neck separates from every higher one.

    The level falls step by step, and the islands above it grow and merge. A peak counts if it is
    still the top of its own island when the level has fallen to NECK times its height.
    """
    peaks: list[float] = []
    level = float(depth.max()) * NECK
    ceiling = np.inf
    while ceiling > THINNEST_BLADE:
        above = depth > level
        count, islands = cv2.connectedComponents(above.view(np.uint8))
        tops = np.zeros(count, np.float32)
        np.maximum.at(tops, islands[above].astype(np.intp), depth[above])
        floor = max(level / NECK * LEVEL_STEP, THINNEST_BLADE)
        peaks += tops[(tops > floor) & (tops <= ceiling)].tolist()
        ceiling, level = floor, level * LEVEL_STEP
    return np.array(peaks)
