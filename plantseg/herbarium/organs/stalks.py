"""Part a loose leaf's blade from its stalk, by their outline.

A stalk is a thin strip with parallel sides. A pointed tip is thin too, but it widens all the way.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantseg.instances.outlines import (
    as_pairs,
    as_pixels,
    evenly,
    filled,
    path_length,
    runs_round,
    smooth_outlines,
)

POINTS = 1200  # round the leaf
ENDS = 4  # the sharpest ends of the outline, which are tried
END_REACH = 16  # points to either side, over which an end's sharpness is judged
FLARE = 1.5  # the blade begins at this many times the stalk's median width
# Against the radius of the largest disc in the leaf, a stalk is thinner than the first and longer
# than the second.
THICKEST, STUB = 0.33, 0.15
SHORTEST = 1.5  # times its own width
BLUNT = 0.75  # of its neck times its length; a pointed tip fills about half


def without_stalk(leaf: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The blade of a leaf (H, W) bool, of which `rough` is the network's outline."""
    outline = smooth_outlines(leaf)[0]
    ring = evenly(np.r_[outline, outline[0]], POINTS + 1)[:-1]
    solid = np.pad(filled(outline, leaf.shape), 1).view(np.uint8)
    radius = float(cv2.distanceTransform(solid, cv2.DIST_L2, 3).max())

    def merit(strip: np.ndarray) -> float:
        x, y = as_pixels(strip).T
        return path_length(strip) * (1.1 - rough[y, x].mean())

    x, y = as_pixels(ring).T
    parallel = [_strip(np.roll(ring, -end), radius) for end in _ends(ring)]
    # A stalk that ends in a knob or a piece of twig is known only by being no part of the blade.
    outside = [ring[run] for run in runs_round(~rough[y, x])]
    outside = [strip for strip in outside if _is_blunt(strip)]
    strips = [(merit(strip), strip) for strip in parallel if _is_stalk(strip, radius)]
    strips += [(merit(strip) / 2, strip) for strip in outside if _is_stalk(strip, radius)]
    if not strips:
        return leaf
    _, stalk = max(strips, key=lambda pair: pair[0])
    taken = filled(stalk, leaf.shape).view(np.uint8)
    # Smoothing has left crumbs of the stalk outside its outline.
    cv2.polylines(taken, [as_pixels(stalk)], isClosed=False, color=[1], thickness=2)
    _, pieces = cv2.connectedComponents((leaf & (taken == 0)).view(np.uint8))
    return np.isin(pieces, pieces[rough & (pieces > 0)])


def _is_stalk(strip: np.ndarray, radius: float) -> bool:
    """`strip` is a part of the outline, from one side of a neck to the other."""
    neck = abs(strip[-1] - strip[0]) + 1
    length = (path_length(strip) - neck / FLARE) / 2
    if length <= max(SHORTEST * neck / FLARE, STUB * radius):
        return False
    # A lobe, or a part that is nearly eaten off, may hang by a thin neck too.
    width = max(neck / FLARE, cv2.contourArea(as_pairs(strip)) / length)
    return bool(width < THICKEST * radius)


def _is_blunt(strip: np.ndarray) -> bool:
    """Whether it is fuller than a tip that the network missed."""
    oblong = abs(strip[-1] - strip[0]) * np.abs(strip - strip[0]).max()
    return bool(BLUNT * oblong < cv2.contourArea(as_pairs(strip)))


def _ends(ring: np.ndarray) -> Iterator[int]:
    """Yield the places at which the outline turns back on itself most sharply."""
    arcs = sliding_window_view(np.pad(ring, END_REACH, "wrap"), 2 * END_REACH + 1) - ring[:, None]
    # The area that an arc sweeps has one sign round an end, and the other round a sinus.
    swept = (arcs.conj() * np.roll(arcs, 1, axis=1)).imag.sum(1)
    spans = np.where(swept > 0, np.abs(arcs[:, -1] - arcs[:, 0]), np.inf)
    for _ in range(ENDS):
        yield (end := int(spans.argmin()))
        spans[np.arange(end - 2 * END_REACH, end + 2 * END_REACH) % len(ring)] = np.inf


def _strip(ring: np.ndarray, radius: float) -> np.ndarray:
    """The part of the outline round its first point, as far as its two sides run parallel."""
    count = int(0.4 * len(ring))
    one, other = ring[1:count], ring[:-count:-1]
    # The sides of a bent stalk differ in length, so each point faces the nearest of several.
    gaps, steps = np.abs(one[:, None] - other), np.arange(len(one))
    gaps[(steps < 0.7 * steps[:, None]) | (steps[:, None] < 0.7 * steps)] = np.inf
    widths = np.maximum(gaps.min(0), gaps.min(1)) + 1
    # Go back from where the blade is beyond doubt.
    for base in range(int(np.argmax(widths > radius)), 1, -1):
        if widths[base] < FLARE * np.median(widths[:base]):
            start = min(gaps[base].argmin(), base)
            return np.r_[other[start::-1], ring[0], one[: gaps[:, start].argmin() + 1]]
    return ring[:1]
