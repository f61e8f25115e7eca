"""Morphology of binary masks, with discs."""

import cv2
import numpy as np


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """(H, W) bool: the mask, dilated by a disc."""
    return cv2.dilate(np.asarray(mask, bool).view(np.uint8), disc(radius)).view(bool)
