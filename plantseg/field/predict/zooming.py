"""Choose how much to enlarge or reduce a photograph, from the size of its plants."""

from typing import cast

import cv2
import numpy as np

from plantseg.field.measure.rows.groups import median_by_size
from plantseg.io.images.read import Size

# A plant's size is the side of a square with its area, in pixels.
LARGE = 260
# For an image of at most so many pixels, the sizes under which it is enlarged 2 and 1.5 times.
# A small image is enlarged more readily, as that costs little.
ENLARGED_UNDER = {500_000: (40, 65), 3_000_000: (18, 35)}


def choose_zoom(areas: np.ndarray, is_crop: np.ndarray, size: Size) -> float:
    """From the plants (N,) in an image of `size`: by its crops, or by its weeds if it has none."""
    # `export --labels` traces this, so no `if` may depend on the plants.
    typical = np.sqrt(median_by_size(areas * (is_crop | ~areas[is_crop].any())))
    zoom = np.where(typical > LARGE, 0.5, 1)
    for most, (tiny, small) in ENLARGED_UNDER.items():
        is_enlarged = (size[0] * size[1] <= most) & (typical > 0) & (typical < small)
        zoom = np.where(is_enlarged, np.maximum(zoom, np.where(typical < tiny, 2, 1.5)), zoom)
    return cast(float, zoom[()])


def zoomed(pixels: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA)
