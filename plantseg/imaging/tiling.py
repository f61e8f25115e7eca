"""A large image as overlapping tiles. Each pixel is in the core of exactly one."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from plantseg.io.images.read import Size

MARGIN = 128  # pixels of context that a tile has beyond its core
LARGEST_TILE = 1280  # a larger one would cost more in memory than its overlap saves in time
PHASE = 32  # tiles start at multiples of the coarsest stride, so that they agree where they overlap

Tile = tuple[int, int]  # row, column
Window = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True)
class Grid:
    cuts: tuple[list[int], list[int]]  # the edges of the cores, down and across
    margin: int

    @classmethod
    def covering(cls, size: Size, longest: int) -> "Grid":
        """The fewest tiles, of about one size, with no side over `longest`."""
        margin = min(MARGIN, longest // 4)

        def cuts(side: int) -> list[int]:
            if side <= longest:
                return [0, side]
            inner, most = side - 2 * margin, (longest - 2 * margin) // PHASE * PHASE
            step = math.ceil(inner / math.ceil(inner / most) / PHASE) * PHASE
            return [0, *range(margin + step, side - margin, step), side]

        return cls((cuts(size[0]), cuts(size[1])), margin)

    @classmethod
    def for_network(cls, size: Size, whole: int) -> "Grid":
        """One tile if no side is over `whole`, and otherwise tiles of a size that is economical."""
        return cls.covering(size, whole if max(size) <= whole else min(whole, LARGEST_TILE))

    @classmethod
    def halving(cls, size: Size) -> "Grid":
        height, width = size
        margin = min(MARGIN, max(size) // 8)
        if height >= width:
            return cls(([0, height // 2, height], [0, width]), margin)
        return cls(([0, height], [0, width // 2, width]), margin)

    @classmethod
    def blocks(cls, size: Size, side: int) -> "Grid":
        """Squares that do not overlap."""
        return cls(([*range(0, size[0], side), size[0]], [*range(0, size[1], side), size[1]]), 0)

    @property
    def size(self) -> Size:
        return self.cuts[0][-1], self.cuts[1][-1]

    @property
    def tiles(self) -> list[Tile]:
        """Row after row."""
        return list(product(range(len(self.cuts[0]) - 1), range(len(self.cuts[1]) - 1)))

    def under(self, window: Window) -> list[Tile]:
        """The tiles whose cores hold any of a window."""
        rows, columns = (
            range(bisect_right(cuts, side.start) - 1, bisect_left(cuts, side.stop))
            for cuts, side in zip(self.cuts, window, strict=True)
        )
        return list(product(rows, columns))

    def core(self, tile: Tile) -> Window:
        cuts = zip(self.cuts, tile, strict=True)
        rows, columns = (slice(*side[index : index + 2]) for side, index in cuts)
        return rows, columns

    def window(self, tile: Tile) -> Window:
        return grown(self.core(tile), self.margin, self.size)


def grown(window: Window, by: int, size: Size) -> Window:
    """With a margin, as far as an image of `size` goes."""
    rows, columns = (
        slice(max(side.start - by, 0), min(side.stop + by, length))
        for side, length in zip(window, size, strict=True)
    )
    return rows, columns


def within(window: Window, other: Window) -> Window:
    """The part of `window` that `other` covers too, counted from the corner of `window`."""
    rows, columns = (
        slice(max(b.start, a.start) - a.start, min(b.stop, a.stop) - a.start)
        for a, b in zip(window, other, strict=True)
    )
    return rows, columns


def enclosing(windows: Collection[Window]) -> Window:
    rows, columns = (
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*windows, strict=True)
    )
    return rows, columns


def box_window(box: Sequence[int]) -> Window:
    """From left, top, width and height."""
    left, top, width, height = box
    return slice(top, top + height), slice(left, left + width)


def overlaps(window: Window, other: Window) -> bool:
    return min(window_size(within(window, other))) > 0


def window_size(window: Window) -> Size:
    return window[0].stop - window[0].start, window[1].stop - window[1].start
