"""Morphology of binary masks."""

import cv2
import numpy as np


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """(H, W) bool: the mask, dilated by a disc."""
    return cv2.dilate(np.asarray(mask, bool).view(np.uint8), disc(radius)).view(bool)


def closed(mask: np.ndarray, radius: int) -> np.ndarray:
    """(H, W) bool: the mask, with the gaps filled that are too narrow for a disc."""
    return ~grown(~grown(mask, radius), radius)


def filled_hull(mask: np.ndarray) -> np.ndarray:
    """(H, W) bool: the convex hull of a mask that is not empty."""
    corners = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, [1]) > 0
