"""Green plants, told from soil by colour alone."""

import cv2
import numpy as np


def foliage_by_colour(pixels: np.ndarray) -> np.ndarray:
    """(H, W, 3) -> (H, W) bool, by excess green and Otsu's threshold (Woebbecke et al. 1995)."""
    green = cv2.transform(cv2.GaussianBlur(pixels, (3, 3), 0), np.array([[-1.0, 2, -1]]))
    return green > max(cv2.threshold(green, 0, 1, cv2.THRESH_OTSU)[0], 15)
