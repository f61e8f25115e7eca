"""A landmark that stays on the same ground when an image is moved or cropped."""

import cv2
import numpy as np

SPOT = 9  # pixels a side


def greenest_spot(pixels: np.ndarray) -> tuple[int, int]:
    """The row and column of the most excess green in `pixels` (H, W, 3), over a SPOT."""
    # Only a square matrix is vectorised, so two channels are made in vain.
    green = cv2.extractChannel(cv2.transform(pixels, np.array([[-1.0, 2, -1]] * 3)), 0)
    x, y = cv2.minMaxLoc(cv2.boxFilter(green, cv2.CV_16U, (SPOT, SPOT), normalize=False))[3]
    return y, x
