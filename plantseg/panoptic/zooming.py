"""Choose how much to enlarge or reduce an image of unknown scale, from the size of its plants."""

import cv2
import numpy as np

from plantseg.io.images import Size

SMALL, LARGE = 30, 330  # pixels: the side of a square with a typical plant's area
MAX_ENLARGED_PIXELS = 3_000_000  # a larger image is not worth four times the work


def choose_zoom(areas: np.ndarray, size: Size) -> float:
    """From the plants' areas (N,) in an image of `size`.

    The typical plant is the median by area, so that many small weeds do not outvote the crop.
    """
    if not areas.any():
        return 1.0
    areas = np.sort(areas)
    side = np.sqrt(areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)])
    if side < SMALL and size[0] * size[1] <= MAX_ENLARGED_PIXELS:
        return 2.0
    return 0.5 if side > LARGE else 1.0


def zoomed(pixels: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
