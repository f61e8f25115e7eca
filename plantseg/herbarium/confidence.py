"""How far a sheet's mask can be trusted, from 0 to 1."""

import cv2
import numpy as np

GRID = (256, 256)
SMOOTH_ON_A_SHEET = 0.6  # real sheets have 0.7 or more of smooth ground; soil has under 0.2


def confidence(
    probability: np.ndarray, pixels: np.ndarray, level: int = 127, trust_edges: bool = False
) -> float:
    """For the probabilities (H, W), out of 255, that the network gave the image (H, W, 3).

    The mask is all that is above `level`.
    A network can be quite sure of a plant in a field, so it also counts whether this is a sheet.
    """
    like_a_sheet = min(1.0, _smooth_ground(probability, pixels) / SMOOTH_ON_A_SHEET)
    return _expected_iou(probability, level, trust_edges) * like_a_sheet


def _expected_iou(probability: np.ndarray, level: int, trust_edges: bool) -> float:
    """The IoU that the mask would have if the probabilities were right.

    Where they fall steeply from plant to paper, a pixel between the two is partly covered rather
    than in doubt. Without `trust_edges`, those mark down a slender plant however well it is drawn.
    """
    plant = cv2.threshold(probability, level, 255, cv2.THRESH_BINARY)[1]
    doubt = cv2.absdiff(probability, plant)
    if trust_edges:
        fall = cv2.morphologyEx(probability, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        doubt = cv2.multiply(doubt, cv2.bitwise_not(fall), scale=1 / 255)
    area, wrong, taken_in = (cv2.sumElems(x)[0] for x in (plant, doubt, cv2.min(doubt, plant)))
    return float((area - taken_in) / max(area + wrong - taken_in, 255))


def _smooth_ground(probability: np.ndarray, pixels: np.ndarray) -> float:
    """The share of what is not plant that is as even as paper."""
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), GRID, interpolation=cv2.INTER_AREA)
    ground = cv2.resize(probability, GRID, interpolation=cv2.INTER_NEAREST) < 128
    smooth = cv2.absdiff(grey, cv2.medianBlur(grey, 5)) <= 2
    return float(smooth[ground].mean()) if ground.any() else 0.0
