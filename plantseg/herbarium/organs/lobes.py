"""The lobes of a simple leaf, and the leaflets of a compound one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from plantseg.instances.outlines import as_pairs, evenly, filled, round_from, smooth_outlines

POINTS = 600  # round the blade
LOBED = 0.25  # of the way to the midrib, as Ellis et al. (2009) tell a lobe from a tooth
DEEP = 0.05  # of the blade's size; or else a notch by its base or tip would pass for that
SHALLOWEST = 0.015  # of the blade's size, for a sinus
OPENEST = 0.1  # of its own mouth; a shallower bay is the curve of a margin
LEAFLET = 0.04  # of the leaf's size, by which a leaflet stands out, as its teeth do not
THINNEST = 0.4  # of the least that a lobe or leaflet stands out, for its mean width
SIDE = 160  # pixels of a blade, as its necks are looked for
NECK = 0.3  # of the widest leaflet's width; leaflets are joined by less than this
SMALLEST_PART = 0.08  # of the largest one's area


def lobe_tips(outline: np.ndarray, tip: complex) -> np.ndarray:
    """The tips (N,) of the lobes, the end one among them. `outline` goes round from the base."""
    ring = evenly(outline, POINTS)
    upright = (ring - ring[0]) * np.sign(tip - ring[0]).conjugate()
    size, aside = max(np.ptp(upright.real), np.ptp(upright.imag)), upright.imag
    least = max(SHALLOWEST * size, 1.5)
    depths = dict(_sinuses(ring, 0, POINTS - 1, least))
    deep = [
        aside[at] for at, d in depths.items() if d > max(DEEP * size, LOBED * (d + abs(aside[at])))
    ]
    # A bite is on one side, whereas sinuses are on both, or at the midrib.
    is_lobed = bool(deep) and min(deep) <= DEEP * size and max(deep) >= -DEEP * size
    tips = _tips(ring, depths, least)
    return np.array(tips if is_lobed and len(tips) > 1 else [], complex)


def leaflet_tips(outlines: Sequence[np.ndarray], base: complex, size: float) -> np.ndarray:
    """The tips (N,) of a compound leaf's leaflets, from the outlines of its pieces."""
    tips, least = [], max(LEAFLET * size, 1.5)
    for outline in outlines:
        ring = evenly(round_from(outline, base), POINTS)
        if own := _tips(ring, dict(_sinuses(ring, 0, POINTS - 1, least)), least):
            tips += own
        elif cv2.contourArea(as_pairs(ring)) > 2 * least**2:  # the piece is one leaflet
            tips.append(ring[np.abs(ring - ring[0]).argmax()])
    return np.array(tips, complex)


def _tips(ring: np.ndarray, sinuses: Iterable[int], least: float) -> list[complex]:
    parts = (ring[a : b + 1] for a, b in pairwise([0, *sorted(sinuses), len(ring) - 1]))
    # A wide sinus is found more than once, with nothing standing out in between.
    return [
        part[np.argmax(np.abs(part - part[0]) + np.abs(part - part[-1]))]
        for part in parts
        if _stands_out(part, least)
    ]


def _stands_out(part: np.ndarray, least: float) -> bool:
    """A bare piece of the rachis or stalk does not count."""
    height = -_depths(part).min()
    return bool(height > least and cv2.contourArea(as_pairs(part)) > THINNEST * least * height)


def _depths(path: np.ndarray) -> np.ndarray:
    """How far each point of a part of the outline lies inside the line between its ends."""
    return -((path - path[0]) * np.sign(path[-1] - path[0]).conjugate()).imag


def _sinuses(ring: np.ndarray, first: int, last: int, least: float) -> Iterator[tuple[int, float]]:
    """Yield the place and depth of each sinus between two places.

    The deepest point of each bay in the convex hull is one, and the parts between those are
    searched in turn, as in Lien and Amato's (2006) approximate convex decomposition.
    """
    part = ring[first : last + 1]
    corners = np.union1d(cv2.convexHull(as_pairs(part), returnPoints=False), [0, len(part) - 1])
    found = []
    for start, stop in np.column_stack([corners[:-1], corners[1:]])[np.diff(corners) > 3].tolist():
        inwards, mouth = _depths(part[start : stop + 1]), part[stop] - part[start]
        if (depth := inwards.max()) > max(least, OPENEST * abs(mouth)):
            found.append(first + start + int(inwards.argmax()))
            yield found[-1], float(depth)
    for start, stop in pairwise([first, *found, last]) if found else ():
        yield from _sinuses(ring, start, stop, least)


def is_parted(blade: np.ndarray) -> bool:
    """Whether a blade (H, W) bool is plainly compound: three parts or more, on thin necks."""
    zoom = min(SIDE / max(blade.shape), 1)
    size = [max(round(side * zoom), 1) for side in blade.shape[::-1]]
    small = np.pad(cv2.resize(blade.view(np.uint8), size), 1) > 0
    if not small.any():
        return False
    # Holes may eat a simple leaf down to its veins, but leave its outline.
    solid = filled(smooth_outlines(small)[0], small.shape)
    depth = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, 5)
    cores = (depth > NECK * depth.max()).view(np.uint8)
    areas = cv2.connectedComponentsWithStats(cores)[2][1:, cv2.CC_STAT_AREA]
    return bool(np.sum(areas > SMALLEST_PART * areas.max()) >= 3)
