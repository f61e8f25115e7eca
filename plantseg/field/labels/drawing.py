"""A result over its image, for people to look at."""

import cv2
import numpy as np

from plantseg.field.labels.boxes import to_marks
from plantseg.field.result import CROP, UNKNOWN, WEED, WHOLE_CLASS, PanopticResult
from plantseg.reports.overlays import UNKNOWN_COLOUR, outline, shrunk_like, tint

# Blue and orange stand out on leaves and soil, and stay apart in every common colour blindness.
LEGEND = {
    "crop": (40, 110, 255),
    "crop outline": (130, 235, 255),
    "weed": (255, 140, 0),
    "weed outline": (255, 245, 0),
    "leaf edge": (20, 20, 60),
}


def draw_result(result: PanopticResult, picture: np.ndarray) -> np.ndarray:
    """`picture` (h, w, 3) may be a smaller copy of the image."""
    classes = np.full(picture.shape[:2], CROP)
    if result.semantics is not None:
        classes = WHOLE_CLASS[shrunk_like(result.semantics, picture)]
        index = np.select([classes == value for value in (CROP, WEED, UNKNOWN)], [1, 2, 3])
        picture = tint(picture, index, [LEGEND["crop"], LEGEND["weed"], UNKNOWN_COLOUR])
    if result.leaves is not None:
        picture = outline(picture, shrunk_like(result.leaves, picture), LEGEND["leaf edge"])
    # A small plant is all outline, so the outline has to show its class.
    for value, meaning in ((WEED, "weed outline"), (CROP, "crop outline")):
        if result.plants is not None:
            own = shrunk_like(result.plants, picture) * (classes == value)
            picture = outline(picture, own, LEGEND[meaning])
    return picture if result.boxes is None else _draw_boxes(result.boxes, result.size, picture)


def _draw_boxes(boxes: np.ndarray, size: tuple[int, int], picture: np.ndarray) -> np.ndarray:
    picture, (down, across) = picture.copy(), np.divide(picture.shape[:2], size)
    for mark in to_marks(boxes):
        (rows, columns), colour = mark.box, LEGEND[mark.category]
        first = int(columns.start * across), int(rows.start * down)
        last = int(columns.stop * across), int(rows.stop * down)
        if mark.is_point:
            cv2.circle(picture, first, 3, colour, cv2.FILLED)
        else:
            cv2.rectangle(picture, first, last, colour)
    return picture
