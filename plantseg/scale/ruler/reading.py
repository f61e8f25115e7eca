"""The scale of an image, where a ruler gives it beyond doubt."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from plantseg.imaging.scale import is_square
from plantseg.io.images.read import LoadedImage
from plantseg.scale.ruler.marks import Marks, follow
from plantseg.scale.ruler.search import Candidate, find_candidates, resized
from plantseg.scale.ruler.units import (
    CM_PER_INCH,
    LONG_RUN,
    Design,
    Ruler,
    identify,
    lies_beside_inches,
)

SIDE = 1000  # pixels that a sheet needs on its longer side, for its marks to show
FINE_SIDE = 1400  # and for millimetre ticks to show clearly
MOST_TRIED = 16
AGREEMENT = 0.03
SMALLEST_STEP = 11  # pixels
LONGEST_SHEET = 52  # centimetres
# What the paper's length must be, in periods, for the marks to be centimetres and nothing else:
BARE = (LONGEST_SHEET / (CM_PER_INCH / 2), 58)  # fewer might be half inches, and more quarters
METRIC = (34, 68)  # beside inches, which leaves only two centimetres, and half of one
DECIMAL = (26, 68)  # in tenths, which leaves only inches, and half centimetres
# In a close-up, tenths of an inch are told from millimetres by the length of their ticks. Those
# would be over 5 mm long, and the lines of squared paper are longer still.
MILLIMETRE_TICKS = (0.2, 0.8)  # periods
CLOSER = (2.2, 4.8)  # how many times as large as on a sheet the marks of a close-up are sought
FAINT_EDGE = (6, 12)  # for Canny; white paper on a white table differs by a few levels
CLEAR_STEP = 70  # pixels; any more would only alias


class Span(NamedTuple):
    """So many centimetres of a ruler, between two points in the pixels of the whole image."""

    x0: float
    y0: float
    x1: float
    y1: float
    cm: int

    @property
    def px_per_cm(self) -> float:
        return math.hypot(self.x1 - self.x0, self.y1 - self.y0) / self.cm


def read_ruler(image: LoadedImage) -> Span | None:
    """The longest span of a metric ruler, or None if there is none or two disagree.

    The length of the paper only tells which unit the marks are. It is never the scale.
    """
    if max(image.size) < SMALLEST_STEP * DECIMAL[0]:
        return None  # a thumbnail, in which no marks show
    if image.dpi and not is_square(image.dpi):
        return None  # a ruler gives the scale in its own direction only
    grey, zoom = _grey(image, SIDE)
    paper = _paper_length(grey) * zoom
    rulers = _on_a_sheet(image, grey, zoom, paper) or _in_a_close_up(grey, zoom, paper)

    best = [ruler.marks for ruler in rulers if ruler.design is Design.TENTHS]
    best = best or [ruler.marks for ruler in rulers]
    steps = [abs(marks.step) for marks in best]
    if not best or max(steps) > (1 + AGREEMENT) * min(steps):
        return None
    marks = max(best, key=lambda marks: marks.number)
    first, last = complex(marks.first), complex(marks.last)
    return Span(first.real, first.imag, last.real, last.imag, marks.number - 1)


def _on_a_sheet(image: LoadedImage, grey: np.ndarray, zoom: float, paper: float) -> list[Ruler]:
    """`paper` and the rulers are in the image's pixels, of which `zoom` make one of `grey`."""
    runs = [marks.zoomed(zoom) for marks in _runs_of_marks(grey, paper / zoom)]
    runs = [marks for marks in runs if _within(DECIMAL, paper / abs(marks.step))]
    rulers = _in_centimetres(grey, zoom, paper, runs)
    sure = any(ruler.design in (Design.TENTHS, Design.BLOCKS) for ruler in rulers)
    long_runs = [marks for marks in runs if marks.number >= LONG_RUN]
    if long_runs and not sure and max(grey.shape) < min(FINE_SIDE, max(image.size)):
        return _in_centimetres(*_grey(image, FINE_SIDE), paper, long_runs)
    return rulers


def _in_a_close_up(grey: np.ndarray, zoom: float, paper: float) -> list[Ruler]:
    for closer in CLOSER:
        sheet = closer * paper  # the length that a sheet would have here
        reduction = max(1, sheet / DECIMAL[0] / CLEAR_STEP / zoom)
        if min(grey.shape) < reduction:
            break
        small, own = resized(grey, 1 / reduction) if reduction > 1 else grey, zoom * reduction
        runs = [marks.zoomed(own) for marks in _runs_of_marks(small, sheet / own)]
        if rulers := _in_centimetres(small, own, paper, runs):
            return rulers
    return []


def _in_centimetres(grey: np.ndarray, zoom: float, paper: float, runs: list[Marks]) -> list[Ruler]:
    found = filter(None, (identify(grey, marks.zoomed(1 / zoom)) for marks in runs))
    return [
        ruler._replace(marks=ruler.marks.zoomed(zoom))
        for ruler in found
        if _fits_no_other_unit(grey, ruler, paper / zoom / abs(ruler.marks.step))
    ]


def _fits_no_other_unit(grey: np.ndarray, ruler: Ruler, periods: float) -> bool:
    """`periods` is the paper's length."""
    marks, design, tick_length = ruler
    if design is Design.TENTHS:
        is_clear = periods > DECIMAL[0] or _within(MILLIMETRE_TICKS, tick_length)
        return is_clear or lies_beside_inches(grey, marks)
    if design is not Design.TICKS and _within(BARE, periods):
        # On a light table, the sheet itself may be short enough for these to be half inches.
        sheet = _outlined_length(grey)
        if sheet is None or sheet / abs(marks.step) > BARE[0]:
            return True
    return _within(METRIC, periods) and lies_beside_inches(grey, marks)


def _grey(image: LoadedImage, side: int) -> tuple[np.ndarray, float]:
    """The image (h, w) with no more pixels than help, and how many of its own make one of them."""
    grey = image.grey(side)
    if (factor := max(grey.shape) // FINE_SIDE) < 2 or min(grey.shape) < factor:
        return grey, max(image.size) / max(grey.shape)
    small = np.asarray(Image.fromarray(grey).reduce(factor))
    return small, factor * max(image.size) / max(grey.shape)


def _within(limits: tuple[float, float], value: float) -> bool:
    return limits[0] < value < limits[1]


def _runs_of_marks(grey: np.ndarray, paper: float) -> Iterator[Marks]:
    waiting = [c for c in find_candidates(grey, paper) if abs(c.step) >= SMALLEST_STEP]
    for _ in range(MOST_TRIED):
        if not waiting:
            return
        candidate = waiting.pop(0)
        if marks := follow(grey, candidate):
            yield marks
            apart = {other: _distance(other, marks) for other in waiting}
            # Those beside it go last, or the lines of one wide label would use up every try.
            waiting = sorted((c for c in waiting if apart[c] > 0.5), key=lambda c: apart[c] < 4)


def _distance(candidate: Candidate, marks: Marks) -> float:
    """How many periods to one side of the marks a candidate lies, if it has the same step."""
    place, ratio = (candidate.centre - marks.first) / marks.step, candidate.step / marks.step
    alike = -1 < place.real < marks.number and abs(ratio**2 - 1) < 0.2
    return abs(place.imag) if alike else math.inf


def _outlined_length(grey: np.ndarray) -> float | None:
    """The longer side of the largest rectangle that edges draw, if that is large, in pixels."""
    zoom = max(1, max(grey.shape) / 400)
    edges = cv2.Canny(cv2.GaussianBlur(resized(grey, 1 / zoom), (3, 3), 0), *FAINT_EDGE)
    closed = cv2.dilate(edges, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(closed, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True):
        if (area := cv2.contourArea(outline)) < edges.size / 4:
            break
        if area > 0.85 * np.prod(sides := cv2.minAreaRect(outline)[1]):
            return zoom * max(sides)
    return None


def _paper_length(grey: np.ndarray) -> float:
    """The longer side, in pixels, of the rectangle around all that is not dark surround."""
    stride = max(1, max(grey.shape) // 200)
    small = cv2.medianBlur(np.ascontiguousarray(grey[::stride, ::stride]), 5)
    light = (small >= 0.55 * np.percentile(small, 90)).astype(np.uint8)
    outlines, family = cv2.findContours(light, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [outline for i, outline in enumerate(outlines) if family[0, i, 3] < 0]
    parts = [outline for outline in outer if cv2.contourArea(outline) > 0.02 * light.size]
    for part in parts:  # a sheet with dark all round it excludes whatever is light beyond that
        inside = part.min() > 0 and (part.max((0, 1)) + 1 < light.shape[::-1]).all()
        box = np.prod(cv2.minAreaRect(part)[1])
        if inside and cv2.contourArea(part) > max(0.85 * box, light.size / 4):
            parts = [part]
            break
    return stride * max(cv2.minAreaRect(np.concatenate(parts))[1]) if parts else max(grey.shape)
