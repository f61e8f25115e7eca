"""Choose how much to enlarge or reduce a photograph, from the size of its plants."""

import cv2
import numpy as np

from plantseg.io.images.read import Size

# A plant's size is the side of a square with its area, in pixels.
LARGE = 260
# For an image of at most so many pixels, the sizes under which it is enlarged 2 and 1.5 times.
# A small image is enlarged more readily, as that costs little.
ENLARGED_UNDER = {500_000: (40, 65), 3_000_000: (18, 35)}


def choose_zoom(areas: np.ndarray, is_crop: np.ndarray, size: Size) -> float:
    """From the plants (N,) in an image of `size`: by its crops, or by its weeds if it has none.

    The typical plant is the median by area, so that scraps do not outvote whole plants.
    """
    areas = np.sort(areas[is_crop] if areas[is_crop].any() else areas)
    if not areas.any():
        return 1.0
    typical = np.sqrt(areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)])
    limits = (sizes for most, sizes in ENLARGED_UNDER.items() if size[0] * size[1] <= most)
    tiny, small = next(limits, (0, 0))
    return float(np.select([typical < tiny, typical < small, typical > LARGE], [2, 1.5, 0.5], 1))


def zoomed(pixels: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
