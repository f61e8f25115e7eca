"""From the network's maps of flowers and fruit to boxes, and the chance that there are any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from plantseg.herbarium.flowers import KINDS, UNSURE, Box, Organs
from plantseg.herbarium.organs.masks import POINT_STRIDE
from plantseg.io.images.read import Size
from plantseg.task.types import Arrays

LEAST_SCORE = 0.2
ALIKE = 0.4  # the IoU from which two boxes are of one organ
LEAST_PLANT = 0.05  # the share of a box that the mask must cover
# The evidence for a kind is the mean score of its best boxes, less a share of the other kind's, for
# which it is often mistaken. A logistic regression on the validation sheets makes it a probability.
BEST, OTHER = 3, 0.25
EVEN_ODDS, SLOPE = (0.3, 0.37), 9.0  # the first is by kind


def decode_organs(arrays: Arrays, shape: Size, plant: np.ndarray) -> Organs:
    """`shape` is that of the network's input before padding, and `plant` (H, W) the mask."""
    boxes = [
        box
        for box in _boxes(arrays["organs"], arrays["sides"], np.divide(plant.shape, shape))
        if np.count_nonzero(plant[box.window]) > LEAST_PLANT * box.area
    ]
    probabilities = _probabilities(boxes)
    # A sheet that is said to have none lists none.
    listed = [box for box in boxes if probabilities[box.kind] > UNSURE[0]]
    return replace(Organs.of(listed, plant.shape), probabilities=probabilities)


def _probabilities(boxes: Sequence[Box]) -> dict[str, float]:
    """The `boxes` are in falling order of score."""
    best = np.zeros((len(KINDS), BEST))
    for row, kind in zip(best, KINDS, strict=True):
        scores = [box.score for box in boxes if box.kind == kind][:BEST]
        row[: len(scores)] = scores
    own = best.clip(LEAST_SCORE).mean(1)
    chances = 1 / (1 + np.exp(SLOPE * (EVEN_ODDS - own + OTHER * own[::-1])))
    return dict(zip(KINDS, chances.round(3).tolist(), strict=True))


def _boxes(scores: np.ndarray, sides: np.ndarray, scale: np.ndarray) -> Iterator[Box]:
    """Take `scores` (2, h/8, w/8) and `sides` (4, h/8, w/8), and enlarge the boxes by `scale`."""
    rows, columns = np.nonzero(scores.max(0) > LEAST_SCORE)
    centres = (np.column_stack([columns, rows]) + 0.5) * POINT_STRIDE
    before, after = np.split(sides[:, rows, columns].T, 2, axis=1)
    low, high = (centres - before) * scale[::-1], (centres + after) * scale[::-1]
    kinds, best = scores[:, rows, columns].argmax(0), scores[:, rows, columns].max(0)
    areas, corners = (high - low).prod(1), np.hstack([low, high])
    listed = np.hstack([low, high - low]).tolist()
    for index in cv2.dnn.NMSBoxes(listed, best.tolist(), LEAST_SCORE, ALIKE):
        # Box voting (Gidaris and Komodakis 2015): the like boxes of other cells refine the best.
        shared = (np.minimum(high, high[index]) - np.maximum(low, low[index])).clip(0).prod(1)
        votes = best**2 * (shared > ALIKE * (areas + areas[index] - shared))
        x0, y0, x1, y1 = np.average(corners, 0, votes).round().astype(int).tolist()
        yield Box(KINDS[kinds[index]], x0, y0, x1, y1, round(float(best[index]), 3))
