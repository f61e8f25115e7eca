"""The traits of each blade, from the labels alone, so that corrected leaves measure alike.

Points are complex numbers, x + iy, in the image's pixels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.organs.lobes import is_parted, leaflet_tips, lobe_tips
from plantseg.herbarium.organs.loose import lie_loose
from plantseg.imaging.tiling import Window
from plantseg.instances.hulls import convex_hull
from plantseg.instances.outlines import (
    as_pixels,
    as_points,
    evenly,
    filled,
    path_length,
    round_from,
    runs_round,
    smooth_outlines,
)
from plantseg.instances.regionprops import Shape
from plantseg.instances.regions import instances

RIM = 0.01  # of a blade's size; the mask may reach this far beyond it without being a stalk
LEADS = 0.12  # of that size; a stalk on a mounted plant leads at least this far
# On a sheet, a stem may touch a blade anywhere. From the true base, the blade is this symmetric,
# and is at least this long against its longest line.
SYMMETRIC, LONG = 0.85, 0.7
STALK_POINTS = 9  # along its middle; more would follow the steps of its pixels
NECK = 0.1  # of the blade's size; what touches it farther from one point is a rim of mask
BRANCHED = 0.3  # of its length; a stalk's sides are never so much farther apart than is usual


@dataclass(frozen=True)
class Blade:
    leaf: int
    is_whole: bool
    corner: complex  # of its box, from which `shape` is measured
    shape: Shape
    holes: int | None  # pixels; the gaps of a compound leaf are not holes
    base: complex
    tip: complex
    has_base: bool  # or else those two are the ends of its longest line, the blunter first
    width: float
    stalk: np.ndarray | None  # (N,) its middle from the base, which is empty if there is none
    lobes: np.ndarray | None  # (N,) their tips, or those of its leaflets
    is_compound: bool

    @property
    def length(self) -> float:
        return abs(self.tip - self.base)

    @property
    def outline(self) -> np.ndarray:
        """(N,): anticlockwise from the base and back to it."""
        return round_from(self.shape.outline + self.corner, self.base)


def blades(leaves: Leaves, plant: np.ndarray) -> Iterator[Blade]:
    """The mask `plant` (H, W) holds their stalks."""
    ids = leaves.ids
    rest = None
    if lie_loose(ids, plant):
        rest = cv2.connectedComponentsWithStats(((plant > 0) & (ids == 0)).view(np.uint8))
    is_whole = leaves.wholeness()
    for leaf, box, mask in instances(ids):
        corner, shape = _corner(box), Shape.of(mask)
        hull = as_points(convex_hull(mask) - 0.5) + corner
        outline, centre = shape.outline + corner, shape.centre + corner
        ends = _longest_line(hull, centre)
        size = abs(ends[1] - ends[0])
        stalk = _stalk(ids, leaf, box, size, rest) if rest else None
        joints = _joints(ids, plant, leaf, outline, size) if stalk is None else stalk[:1].tolist()
        axes = [(joint, _tip(outline, hull, joint, centre)) for joint in joints]
        if stalk is None:
            axes = [axis for axis in axes if _is_midrib(outline, *axis, size)]
        base, tip = max(axes, key=lambda axis: abs(axis[1] - axis[0]), default=ends)
        has_base = bool(axes) and all(abs(own - base) < abs(own - tip) / 2 for own, _ in axes)
        base, tip = (base, tip) if has_base else ends
        is_compound, lobes = leaf in leaves.compound or is_parted(mask), None
        if is_compound:
            lobes = leaflet_tips([own + corner for own in smooth_outlines(mask)], base, size)
        elif is_whole[leaf] or rest:  # what lies over a mounted leaf would make lobes of the rest
            lobes = lobe_tips(round_from(outline, base), tip)
        yield Blade(
            leaf,
            is_whole[leaf],
            corner,
            shape,
            holes=None if is_compound else _holes(mask, ids[box]),
            base=base,
            tip=tip,
            has_base=has_base,
            width=float(np.ptp((hull * np.sign(tip - base).conjugate()).imag)),
            stalk=stalk,
            lobes=lobes,
            is_compound=is_compound,
        )


def _holes(mask: np.ndarray, ids: np.ndarray) -> int:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    inside = cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, [1], cv2.FILLED)
    return int(np.count_nonzero(inside.view(bool) & (ids == 0)))


def _longest_line(hull: np.ndarray, centre: complex) -> tuple[complex, complex]:
    """Its ends, with the one that is nearer to `centre` first."""
    one, other = hull[[*divmod(int(np.abs(hull[:, None] - hull).argmax()), len(hull))]].tolist()
    return (one, other) if abs(one - centre) <= abs(other - centre) else (other, one)


def _tip(outline: np.ndarray, hull: np.ndarray, base: complex, centre: complex) -> complex:
    """The point that lies farthest ahead, on looking from the base through the centre."""
    ray = outline[(outline * (centre - base).conjugate()).real.argmax()] - base
    ahead = np.sign(ray)
    # Smoothing has blunted the outline, but not the hull.
    edge = min(((hull - base) * ahead.conjugate()).real.max(), abs(ray) + 2)
    return complex(base + edge * ahead)


def _joints(
    ids: np.ndarray, plant: np.ndarray, leaf: int, outline: np.ndarray, size: float
) -> Iterator[complex]:
    """Yield the points of a leaf's outline at which plant that is no blade leads away from it."""

    def places(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = as_pixels(points).T
        return y.clip(0, len(ids) - 1), x.clip(0, ids.shape[1] - 1)

    ring = evenly(round_from(outline, outline[0]), 401)[:-1]
    outwards = 1j * np.sign(np.roll(ring, -3) - np.roll(ring, 3)) * (1.5 + RIM * size)
    near = places(np.r_[ring + outwards, ring + 2 * outwards])
    for run in runs_round(((plant[near] > 0) & (ids[near] == 0)).reshape(2, -1).all(0)):
        joint = complex(ring[run[len(run) // 2]])
        # The mask also goes on beyond a tip that the blade has cut short, but not far.
        far = places(joint + LEADS * size * np.exp(2j * np.pi * np.arange(100) / 100))
        if ((plant[far] > 0) & (ids[far] != leaf)).any():
            yield joint


def _is_midrib(outline: np.ndarray, base: complex, tip: complex, size: float) -> bool:
    if abs(tip - base) < LONG * size:
        return False
    level = (outline - (base + tip) / 2) * np.sign(tip - base).conjugate() * 48 / size
    blade = filled(level + 47.5 * (1 + 1j), (96, 96))
    return bool(np.sum(blade & blade[::-1]) >= SYMMETRIC * blade.sum())


def _stalk(
    ids: np.ndarray, leaf: int, box: Window, size: float, rest: Sequence[Any]
) -> np.ndarray | None:
    """The middle of a loose leaf's stalk. None if it is branched, or runs into another leaf.

    `rest` is what OpenCV gives for the connected pieces of the plant that are no blade.
    """
    _, pieces, stats, _ = rest
    box = _widened(box)
    if not len(touching := np.setdiff1d(pieces[box][_beside(ids[box] == leaf)], 0)):
        return np.zeros(0, complex)
    piece = touching[stats[touching, cv2.CC_STAT_AREA].argmax()]
    x, y, width, height, area = stats[piece].tolist()
    box = _widened(np.s_[y : y + height, x : x + width])
    stalk = pieces[box] == piece
    neck = as_points(np.argwhere(stalk & _beside(ids[box] == leaf))[:, ::-1])
    if np.setdiff1d(ids[box][_beside(stalk)], [0, leaf]).size:
        return None
    if np.abs(neck - neck.mean()).max() > NECK * size:
        return None
    sides = evenly(round_from(smooth_outlines(stalk)[0], neck.mean()), 2 * STALK_POINTS - 1)
    middle = (sides + sides[::-1])[:STALK_POINTS] / 2
    if (length := path_length(middle)) < 1.5 + RIM * size:
        return np.zeros(0, complex)
    if np.abs(sides - sides[::-1]).max() > 2 * area / length + BRANCHED * length:
        return None
    return middle + _corner(box)


def _beside(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def _widened(box: Window) -> Window:
    rows, columns = (slice(max(span.start - 1, 0), span.stop + 1) for span in box)
    return rows, columns


def _corner(box: Window) -> complex:
    return complex(box[1].start, box[0].start)
