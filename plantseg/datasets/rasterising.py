"""Turn a shape's outlines into pixels, and check that they fit its image."""

import math
import warnings
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as rle

from plantseg.datasets.annotations import Kind, Misfit, NoArea, Part
from plantseg.instances.regions import UNKNOWN_CLASS, Mark, Region
from plantseg.io.images.read import Size

OVERSHOOT = 0.1  # of the image's side; people click beyond the edge to be sure of reaching it
LINE_WIDTH = 0.01  # of the image's longer side; the band around a line is unknown
FLAGGED_HOLE = 0.9  # the share of a flagged polygon that must lie inside its object
MAX_STEPS = 10_000_000  # pixels along one outline, each of which is visited
MARKS = (Kind.BOX, Kind.RECTANGLE)

# pycocotools 2.0 calls NumPy in a way that NumPy 2 still honours but complains of.
warnings.filterwarnings("ignore", "__array__ implementation", module="pycocotools")


class Drawn(NamedTuple):
    objects: list[Region | Mark]
    band: Region | None  # around its lines, which have no width of their own


def rasterise(category: str, parts: Sequence[Part], size: Size) -> Drawn:
    """An object with an outline gives one region. Otherwise each box or point is a mark."""
    for part in parts:
        _check_fit(part, size)
    outlines = [p for p in parts if p.kind in (Kind.POLYGON, Kind.CIRCLE, Kind.MASK)]
    outlines = [p for p in outlines if p.kind is not Kind.POLYGON or len(p.points) > 2]
    lines = [p for p in parts if p.kind is Kind.LINE and len(p.points) > 1]
    width = max(3, round(LINE_WIDTH * max(size)))
    band = _fill(UNKNOWN_CLASS, lines, size, width) if lines else None
    if outlines:
        # A rectangle around the outline is only its bounding box.
        if pieces := [p for p in parts if p.kind is Kind.RECTANGLE]:
            middle = np.concatenate(list(map(_reach, outlines))).mean(0)
            pieces = [p for p in pieces if not _encloses(p, middle)]
        return Drawn([_fill(category, [*outlines, *pieces, *lines], size)], band)
    marked = [p for p in parts if p.kind in MARKS] or [p for p in parts if p.kind is Kind.POINT]
    if not marked and not band:
        raise NoArea("it has fewer than three corners")
    return Drawn([_mark(category, part, size) for part in marked], band)


def cropped(category: str, top: int, left: int, mask: np.ndarray) -> Region:
    """The region of a mask (h, w) that begins at `top` and `left`, in its smallest box."""
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    if not len(rows):
        raise NoArea("it covers no pixel")
    inner = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    top, left = int(top + rows[0]), int(left + columns[0])
    return Region(category, np.s_[top : top + inner.shape[0], left : left + inner.shape[1]], inner)


def _reach(part: Part) -> np.ndarray:
    """Points (N, 2) that no pixel of the part lies beyond."""
    if part.kind is Kind.CIRCLE:
        return part.points[0] + math.dist(*part.points) * np.array([[-1], [1]])
    if part.mask is not None:
        return part.points[0] + np.array([(0, 0), part.mask.shape[::-1]])
    return part.points


def _check_fit(part: Part, size: Size) -> None:
    if not len(part.points):
        return
    if not np.isfinite(part.points).all():
        raise ValueError("its coordinates are not all numbers")
    reach = _reach(part)
    low, high = reach.min(0).tolist(), reach.max(0).tolist()
    # A round or upright frame around a plant at the edge may well stick far out.
    share = 1 if part.kind in (Kind.CIRCLE, *MARKS) else OVERSHOOT
    if not all(map(_fits, low, high, size[::-1], repeat(share))):
        raise Misfit(
            f"it lies outside the image, at x {low[0]:g} to {high[0]:g} and y {low[1]:g} to "
            f"{high[1]:g} on {size[1]}×{size[0]} pixels"
        )
    if min(low) >= 0 and max(high) <= 1 and (reach % 1).all() and min(size) > 8:
        raise Misfit("its coordinates are fractions of the image, where pixels are expected")
    if np.abs(reach[1:] - reach[:-1]).sum() > MAX_STEPS:
        raise ValueError("its outline is too long to draw")


def _fits(low: float, high: float, side: int, overshoot: float) -> bool:
    margin = max(overshoot * side, 2)
    return low >= -margin and high <= side + margin and -1 <= low / 2 + high / 2 <= side + 1


def _encloses(part: Part, point: np.ndarray) -> bool:
    return bool((part.points.min(0) <= point).all() and (point <= part.points.max(0)).all())


def _mark(category: str, part: Part, size: Size) -> Mark:
    sides = np.array(size[::-1])
    if part.kind is Kind.POINT:
        return Mark(category, *np.clip(part.points[0], 0, sides - 0.01).tolist())
    low, high = np.clip([part.points.min(0), part.points.max(0) + part.inclusive], 0, sides)
    if (high - low).min() < 0.01:
        raise NoArea("it covers no pixel")
    (x, y), (width, height) = ((low + high) / 2).tolist(), (high - low).tolist()
    return Mark(category, x, y, width, height, is_rectangle=part.kind is Kind.RECTANGLE)


def _fill(category: str, parts: Sequence[Part], size: Size, line_width: int = 1) -> Region:
    """Only the pixels around the parts are drawn, or a thousand leaves would take minutes."""
    points, sides = np.concatenate(list(map(_reach, parts))), np.array(size[::-1])
    if len(parts) == 1 and parts[0].mask is not None and ((points >= 0) & (points <= sides)).all():
        return cropped(category, points[0, 1], points[0, 0], parts[0].mask)
    start = np.clip(np.floor(points.min(0)) - 1 - line_width, 0, sides - 1).astype(int)
    stop = np.clip(np.ceil(points.max(0)) + 1 + line_width, start + 1, sides).astype(int)
    width, height = (stop - start).tolist()
    first, *others = sorted(parts, key=_extent, reverse=True) if len(parts) > 1 else parts
    mask = _draw(first, start, (height, width), line_width)
    for part in others:
        drawn = _draw(part, start, (height, width), line_width)
        # A polygon that lies wholly inside the object would add nothing: it can only mean a hole.
        area, inside = np.count_nonzero(drawn), np.count_nonzero(mask & drawn)
        is_hole = part.kind is Kind.POLYGON and area < np.count_nonzero(mask)
        mask[drawn] = not (is_hole and inside >= area * (FLAGGED_HOLE if part.may_be_hole else 1))
    return cropped(category, start[1], start[0], mask)


def _extent(part: Part) -> float:
    """Orders an object's parts so that each comes before any hole in it."""
    if part.kind is not Kind.POLYGON:
        return 0 if part.kind is Kind.LINE else math.inf
    x, y = part.points.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)))


def _draw(part: Part, origin: np.ndarray, size: Size, line_width: int) -> np.ndarray:
    points = part.points - origin
    if part.kind is Kind.POLYGON and not part.inclusive:
        return rle.decode(rle.frPyObjects([points.ravel().tolist()], *size))[..., 0].view(bool)
    canvas = Image.new("1", size[::-1])
    pen, flat = ImageDraw.Draw(canvas), points.ravel().tolist()
    if part.mask is not None:
        canvas.paste(1, (int(flat[0]), int(flat[1])), Image.fromarray(part.mask))
    elif part.kind is Kind.CIRCLE:
        pen.circle(flat[:2], math.dist(*points), fill=1)
    elif part.kind is Kind.LINE:
        pen.line(flat, fill=1, width=line_width)
    elif len(points) == 2:
        pen.rectangle([*points.min(0), *points.max(0)], fill=1)
    else:
        pen.polygon(flat, fill=1)
    return np.asarray(canvas) != 0
