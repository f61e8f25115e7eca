"""Find the black or white border round a mosaic whose file does not mark it as nodata."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.imaging.tiling import Grid, Window
from plantseg.io.images.read import Size

OVERVIEW = 2048  # pixels on the long side of the copy that the border is traced in
PIECE = 64  # pixels of that copy that are read at a time, across and down
LEAST_EDGE = 0.01  # of the perimeter; a shadow or a glint on the edge touches less of it
SIDE_PROBES = 16  # a striped file is decoded whole to read a column, so the sides are sampled
# JPEG leaves a flat border within a few levels, but rings for a block's width at its edge.
JPEG_FLAT, JPEG_RINGING, JPEG_BLOCK = 4, 32, 16

# Reads a window of the mosaic as scaled to a size: pixels (h, w, 3) and validity (h, w).
Reader = Callable[[Window, Size], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class NodataBorder:
    """Pixels of one of the `levels` that are connected to the edge. Black shadows are not."""

    levels: dict[int, np.ndarray]  # for 0 or 255: where, in an overview, such pixels are border
    tolerance: int

    def mask(self, pixels: np.ndarray, window: Window, size: Size) -> np.ndarray:
        """(h, w), true on the border. `pixels` are that window of the mosaic scaled to `size`."""
        border = np.zeros(pixels.shape[:2], bool)
        for level, region in self.levels.items():
            rows, columns = (
                (2 * np.arange(part.start, part.stop) + 1) * cells // (2 * length)
                for part, cells, length in zip(window, region.shape, size, strict=True)
            )
            near = region.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
            if near.any():
                border |= near & _is_flat(pixels, level, self.tolerance)
        return border


def find_nodata_border(read: Reader, size: Size, lossy: bool, tiled: bool) -> NodataBorder | None:
    """Only a mosaic with black or white on its edge is read any further."""
    flat = JPEG_FLAT if lossy else 0
    height, width = size
    rows = np.unique(np.linspace(0, height - 1, SIDE_PROBES).astype(int)).tolist()
    sides = [np.s_[y : y + 1, x : x + 1] for y in rows for x in (0, width - 1)]
    top, *probes, bottom = (
        read(window, size)
        for window in [np.s_[0:1, 0:width], *sides, np.s_[height - 1 : height, 0:width]]
    )
    edges = [top, bottom, tuple(map(np.hstack, zip(*probes, strict=True)))]
    levels = [
        level
        for level in (0, 255)
        if any((_is_flat(x, level, flat) & valid).mean() > LEAST_EDGE for x, valid in edges)
    ]
    if not levels:
        return None

    step = math.ceil(max(size) / OVERVIEW)
    small = math.ceil(height / step), math.ceil(width / step)
    pieces = Grid.blocks(small, PIECE if tiled and step > 1 else OVERVIEW)
    reach = 2 if step > 1 else 0
    if lossy:
        reach = math.ceil(JPEG_BLOCK / step)
    regions = {}
    for level, region in _traced(read, pieces, levels, flat).items():
        if step > 1:  # the overview misses a border that is thinner than its pixels
            region[[0, -1]] = region[:, [0, -1]] = True
        regions[level] = cv2.dilate(region.view(np.uint8), np.ones((2 * reach + 1,) * 2)).view(bool)
    return NodataBorder(regions, JPEG_RINGING if lossy else 0)


def _traced(read: Reader, pieces: Grid, levels: list[int], tolerance: int) -> dict[int, np.ndarray]:
    """Follow each level inwards from the edge, so that the ground within is never decoded."""
    flats, unread = {level: np.zeros(pieces.size, bool) for level in levels}, set(pieces.tiles)
    reached: np.ndarray = np.ones(pieces.size, np.uint8)
    reached[1:-1, 1:-1] = 0
    regions = flats
    while due := sorted(tile for tile in unread if reached[pieces.core(tile)].any()):
        for window in map(pieces.core, due):
            pixels, valid = read(window, pieces.size)
            for level, flat in flats.items():
                flat[window] = _is_flat(pixels, level, tolerance) & valid
        unread.difference_update(due)
        regions = {level: _touching_edge(flat) for level, flat in flats.items()}
        reached = cv2.dilate(np.any([*regions.values()], 0).astype(np.uint8), np.ones((3, 3)))
    return regions


def _is_flat(pixels: np.ndarray, level: int, tolerance: int) -> np.ndarray:
    low, high = (np.full(3, level + sign * tolerance, float) for sign in (-1, 1))
    return cv2.inRange(pixels, low, high) > 0


def _touching_edge(mask: np.ndarray) -> np.ndarray:
    """The connected components of `mask` that hold enough of its edge."""
    count, components = cv2.connectedComponents(mask.view(np.uint8))
    edge = np.concatenate([*components[[0, -1]], *components[:, [0, -1]].T])
    kept = np.bincount(edge, minlength=count) > LEAST_EDGE * len(edge)
    kept[0] = False
    return kept[np.asarray(components, np.int32)]
