"""A picture of an image's leaves with their traits drawn on them, for a person to check."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from plantseg.herbarium.organs.traits import Blade
from plantseg.instances.outlines import as_pairs, as_pixels, as_points
from plantseg.io.images.read import LoadedImage
from plantseg.reports.overlays import contact_sheet, draw_lines

KEY = "the base in magenta, the tip in blue, lobes and leaflets in red and the stalk in orange"
OUTLINE, BASE, TIP = (0, 220, 220), (230, 0, 200), (0, 90, 255)
LOBE, STALK, UNSURE = (255, 30, 30), (255, 150, 0), (150, 150, 150)
WIDTH, SMALLEST = 544, 150  # pixels of the whole picture, and of each leaf's at least
ROUGHLY = 0.004  # of a blade's length; how far its sketch may be from its outline


class Sketch(NamedTuple):
    """What is drawn of a leaf, as an image's record keeps it. A point is [x, y]."""

    leaf: int
    has_base: bool
    axis: list[Any]  # from the base to the tip
    outline: list[Any]
    lobes: list[Any]
    stalk: list[Any]

    @classmethod
    def of(cls, blade: Blade) -> Self:
        corners = cv2.approxPolyDP(as_pairs(blade.outline), ROUGHLY * blade.length, closed=True)
        parts = np.array([blade.base, blade.tip]), as_points(corners), blade.lobes, blade.stalk
        points: Iterator[list[Any]] = (
            [] if part is None else as_pixels(part).tolist() for part in parts
        )
        return cls(blade.leaf, blade.has_base, *points)


def draw_leaves(image: LoadedImage, sketches: Sequence[Sketch]) -> np.ndarray:
    """(h, w, 3): each leaf with its tip up, and with its id."""
    columns = math.ceil(math.sqrt(len(sketches)))
    side = max(WIDTH // columns, SMALLEST)
    return contact_sheet([_draw(image, sketch, side) for sketch in sketches], columns)


def _draw(image: LoadedImage, sketch: Sketch, side: int) -> np.ndarray:
    axis, outline, lobes, stalk = (as_points(np.array(part)) for part in sketch[2:])
    turn = np.exp(-1j * (np.angle(axis[1] - axis[0]) + np.pi / 2))
    upright = as_pairs(np.r_[outline, stalk] * turn)
    zoom = 0.9 * side / max(np.ptp(upright, axis=0).max(), 1)
    shift = side / 2 * (1 + 1j) - complex(*(upright.min(0) + upright.max(0))) / 2 * zoom

    def placed(points: np.ndarray) -> np.ndarray:
        return points * turn * zoom + shift

    step = max(image.size) / max(image.pixels.shape[:2])
    terms = np.array([*(step * turn * zoom * np.array([1, 1j])), placed((step - 1) / 2 * (1 + 1j))])
    matrix = np.array([terms.real, terms.imag])
    picture = cv2.warpAffine(image.pixels, matrix, (side, side), borderValue=UNSURE)
    ends = (BASE, TIP) if sketch.has_base else (UNSURE, UNSURE)
    for line, colour in ((np.r_[outline, outline[0]], OUTLINE), (stalk, STALK), (axis, ends[1])):
        draw_lines(picture, [as_pairs(placed(line))] if len(line) else [], np.ones(2), colour)
    dots = zip(as_pixels(placed(np.r_[lobes, axis])), [*[LOBE] * len(lobes), *ends], strict=True)
    for point, colour in dots:
        cv2.circle(picture, point.tolist(), 2 + side // 100, colour, cv2.FILLED, cv2.LINE_AA)
    cv2.rectangle(picture, (0, 0), (8 + 10 * len(str(sketch.leaf)), 20), (255, 255, 255), -1)
    cv2.putText(picture, str(sketch.leaf), (4, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))
    return picture
