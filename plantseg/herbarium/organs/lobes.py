"""The lobes of a simple leaf, and the leaflets of a compound one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from plantseg.instances.outlines import as_pairs, evenly, filled, smooth_outlines

POINTS = 600  # round the blade
LOBED = 0.25  # of the way to the midrib, as Ellis et al. (2009) tell a lobe from a tooth
DEEP = 0.05  # of the blade's size; or else a notch by its base or tip would pass for that
SHALLOWEST = 0.015  # of the blade's size, for a sinus
OPENEST = 0.1  # of its own mouth; a shallower bay is the curve of a margin
SIDE = 224  # pixels of a blade, as its leaflets are counted
NECKS = (0.3, 0.45, 0.6, 0.75)  # of the widest leaflet's width, for the necks between leaflets
SMALLEST_LEAFLET = 0.08  # of the largest one's area


def lobe_tips(outline: np.ndarray, tip: complex) -> np.ndarray:
    """The tips (N,) of the lobes, the end one among them. `outline` goes round from the base."""
    ring = evenly(outline, POINTS)
    ring, base = (ring - ring[0]) * (turn := np.sign(tip - ring[0]).conjugate()), ring[0]
    size = max(np.ptp(ring.real), np.ptp(ring.imag))
    least = max(SHALLOWEST * size, 1.5)
    depths = dict(_sinuses(ring, 0, POINTS - 1, least))
    deep = [
        ring[at].imag
        for at, d in depths.items()
        if d > max(DEEP * size, LOBED * (d + abs(ring[at].imag)))
    ]
    # A bite is on one side, whereas sinuses are on both, or at the midrib.
    if not deep or min(deep) > DEEP * size or max(deep) < -DEEP * size:
        return np.zeros(0, complex)
    tips = []
    for first, last in pairwise([0, *sorted(depths), POINTS - 1]):
        lobe = ring[first : last + 1]
        # A wide sinus is found more than once, with nothing standing out in between.
        if _depths(lobe).min() < -least:
            tips.append(lobe[np.argmax(np.abs(lobe - lobe[0]) + np.abs(lobe - lobe[-1]))])
    return np.array(tips if len(tips) > 1 else [], complex) / turn + base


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
    small = _small(blade)
    # Holes may eat a simple leaf down to its veins, but leave its outline.
    solid = filled(smooth_outlines(small)[0], small.shape)
    return _parts(solid, NECKS[:1]) >= 3


def leaflet_count(blade: np.ndarray) -> int | None:
    """Of a compound leaf (H, W) bool. None if its leaflets overlap too much to be told apart."""
    return count if (count := _parts(_small(blade), NECKS)) > 1 else None


def _small(blade: np.ndarray) -> np.ndarray:
    zoom = min(SIDE / max(blade.shape), 1)
    size = [max(round(side * zoom), 1) for side in blade.shape[::-1]]
    small = cv2.resize(blade.view(np.uint8), size)
    return np.pad(small if small.any() else blade, 1) > 0


def _parts(mask: np.ndarray, necks: Sequence[float]) -> int:
    """The most parts that a mask falls into, as it is worn away to each of these depths."""
    depth, counts = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), []
    for neck in necks:
        cores = (depth > neck * depth.max()).view(np.uint8)
        areas = cv2.connectedComponentsWithStats(cores)[2][1:, cv2.CC_STAT_AREA]
        counts.append(int(np.sum(areas > SMALLEST_LEAFLET * areas.max())))
    return max(counts)
