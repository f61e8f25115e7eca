"""How far a sheet's mask can be trusted, from 0 to 1."""

import cv2
import numpy as np

GRID = (256, 256)
SMOOTH_ON_A_SHEET = 0.6  # real sheets have 0.7 or more of smooth ground; soil has under 0.2


def confidence(probability: np.ndarray, pixels: np.ndarray, level: int = 127) -> float:
    """For the probabilities (H, W), out of 255, that the network gave the image (H, W, 3).

    The mask is all that is above `level`.
    A network can be quite sure of a plant in a field, so it also counts whether this is a sheet.
    """
    return _expected_iou(probability, level + 1) * min(
        1.0, _smooth_ground(probability, pixels) / SMOOTH_ON_A_SHEET
    )


def _expected_iou(probability: np.ndarray, lowest: int) -> float:
    """The IoU that the mask would have if the probabilities were right."""
    pixels = cv2.calcHist([probability], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    mass = pixels * np.arange(256) / 255
    return float(mass[lowest:].sum() / max(pixels[lowest:].sum() + mass[:lowest].sum(), 1))


def _smooth_ground(probability: np.ndarray, pixels: np.ndarray) -> float:
    """The share of what is not plant that is as even as paper."""
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), GRID, interpolation=cv2.INTER_AREA)
    ground = cv2.resize(probability, GRID, interpolation=cv2.INTER_NEAREST) < 128
    smooth = cv2.absdiff(grey, cv2.medianBlur(grey, 5)) <= 2
    return float(smooth[ground].mean()) if ground.any() else 0.0
