"""The size and shape of instances.

`RegionProps` takes all those of a map of ids, which may come block by block. `Shape` adds what
needs an instance's whole outline.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import cv2
import numpy as np

from plantseg.instances.hulls import lengths_and_widths
from plantseg.instances.outlines import as_pairs, smooth_outlines

CHORDS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Shape:
    """One instance, in pixels. Solidity and circularity are ImageJ's, with the holes filled."""

    area: int  # without its holes
    centre: complex
    perimeter: float  # of the outer edges of its pieces
    solidity: float  # its share of its convex hull
    circularity: float  # 4π × area ÷ perimeter², which is 1 for a disc
    outline: np.ndarray  # (N,): the points round its largest piece

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        """`mask` (H, W) bool is not empty."""
        moments, outlines = cv2.moments(mask.view(np.uint8), True), smooth_outlines(mask)
        pieces = [as_pairs(outline) for outline in outlines]
        area, perimeter = map(sum, zip(*map(_area_and_perimeter, pieces), strict=True))
        hull_area, _ = _area_and_perimeter(cv2.convexHull(np.concatenate(pieces)))
        return cls(
            area=round(moments["m00"]),
            centre=complex(moments["m10"], moments["m01"]) / moments["m00"],
            perimeter=perimeter,
            solidity=min(area / hull_area, 1),
            circularity=4 * np.pi * area / perimeter**2,
            outline=outlines[0],
        )


def _area_and_perimeter(polygon: np.ndarray) -> tuple[float, float]:
    """Of a polygon (N, 2) through the middles of pixels, once it is grown by half a pixel."""
    length = cv2.arcLength(polygon, closed=True)
    return cv2.contourArea(polygon) + length / 2 + np.pi / 4, length + np.pi


@dataclass(frozen=True)
class RegionTable:
    """N instances. Their hulls lie in one array, as there may be millions."""

    ids: np.ndarray  # (N,)
    sums: np.ndarray  # (N, 3): of 1, x and y over each one's pixels
    corners: np.ndarray  # (M, 2) int32: x, y, a pixel being a unit square
    firsts: np.ndarray  # (N,): where each one's corners start
    counts: np.ndarray  # (N,): how many it has

    @property
    def areas(self) -> np.ndarray:
        return self.sums[:, 0]

    @property
    def centres(self) -> np.ndarray:
        """(N, 2): x, y."""
        return self.sums[:, 1:] / self.sums[:, :1]

    def hulls(self) -> Iterator[np.ndarray]:
        """Each one's corners (K, 2)."""
        for first, count in zip(self.firsts.tolist(), self.counts.tolist(), strict=True):
            yield self.corners[first : first + count]

    def reach_edge(self, size: tuple[int, int]) -> np.ndarray:
        """(N,): whether each touches the border of a map of this height and width."""
        x, y = self.corners.T
        on_edge = np.flatnonzero((x == 0) | (y == 0) | (x == size[1]) | (y == size[0]))
        return on_edge.searchsorted(self.firsts + self.counts) > on_edge.searchsorted(self.firsts)

    def lengths_and_widths(self, pixel: np.ndarray | None = None) -> np.ndarray:
        """(2, N), in pixels, or in the units into which `pixel` (2, 2) turns steps in x and y."""
        sizes = np.zeros((2, len(self.ids)))
        for count in np.unique(self.counts).tolist():
            alike = np.flatnonzero(self.counts == count)
            for part in np.array_split(alike, 1 + (len(alike) - 1) * count**2 // CHORDS_AT_ONCE):
                hulls = self.corners[self.firsts[part, None] + np.arange(count)]
                hulls = (hulls - hulls[:, :1]).astype(float)
                sizes[:, part] = lengths_and_widths(hulls if pixel is None else hulls @ pixel.T)
        return sizes


class RegionProps:
    def __init__(self) -> None:
        # For each block: its instances' ids, sums, corners, and counts of corners.
        none = np.zeros(0, np.int64)
        self._blocks = [(none, none.reshape(0, 3), np.zeros((0, 2), np.int32), none)]

    def add(self, ids: np.ndarray, top: int = 0, left: int = 0) -> None:
        """Take in a block (h, w). Only the ends of the runs along its rows are looked at."""
        flat, width = ids.ravel(), ids.shape[1]
        changes = np.empty(len(flat), bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:])
        changes[::width] = True
        starts = np.flatnonzero(changes)
        lengths, owners = np.diff(starts, append=len(flat)), flat[starts]
        runs = np.flatnonzero(owners)
        if not len(runs):
            return
        runs = runs[np.argsort(owners[runs], kind="stable")]
        length, y, x = lengths[runs], starts[runs] // width + top, starts[runs] % width + left
        numbers, firsts = np.unique(owners[runs], return_index=True)
        moments = np.column_stack([length, length * (2 * x + length - 1) // 2, length * y])
        corners = np.column_stack([x, y, x, y + 1, x + length, y, x + length, y + 1])
        hulls = _hulls(corners.astype(np.int32).reshape(-1, 2), 4 * firsts)
        self._blocks.append((numbers.astype(np.int64), np.add.reduceat(moments, firsts), *hulls))

    def regions(self) -> RegionTable:
        """In order of id, with the pieces that an instance has in several blocks joined."""
        ids, sums, corners, counts = map(np.concatenate, zip(*self._blocks, strict=True))
        self._blocks = [(ids, sums, corners, counts)]
        order = np.argsort(ids, kind="stable")
        firsts, sums, counts = (counts.cumsum() - counts)[order], sums[order], counts[order]
        ids, heads, pieces = np.unique(ids[order], return_index=True, return_counts=True)
        if not (split := pieces > 1).any():
            return RegionTable(ids, sums, corners, firsts, counts)

        of_split = np.repeat(split, pieces)
        points = corners[_ranges(firsts[of_split], counts[of_split])]
        totals = np.add.reduceat(counts, heads)[split]
        joined, joined_counts = _hulls(points, totals.cumsum() - totals)
        firsts, counts = firsts[heads], counts[heads]
        firsts[split] = len(corners) + joined_counts.cumsum() - joined_counts
        counts[split] = joined_counts
        sums = np.add.reduceat(sums, heads)
        return RegionTable(ids, sums, np.concatenate([corners, joined]), firsts, counts)


def _hulls(points: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups of points (P, 2) that start at `firsts` -> their hulls' corners, and their counts."""
    cuts = [*firsts.tolist(), len(points)]
    hulls = [cv2.convexHull(points[a:b]) for a, b in pairwise(cuts)]
    return np.concatenate(hulls).reshape(-1, 2), np.array(list(map(len, hulls)))


def _ranges(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The indices of several slices, one after another."""
    return np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
