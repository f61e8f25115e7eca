"""Instances one at a time, each as a box and a mask, so that hundreds fit in memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

# Classes that every task has, beside its own.
BACKGROUND, UNKNOWN_CLASS = "background", "unknown"
SURE = 1.0  # stands for the score of an object that has none, such as one that a person drew


@dataclass(frozen=True)
class Region:
    category: str
    box: tuple[slice, slice]
    mask: np.ndarray  # bool, of the box's size
    z_order: int = 0  # a higher one lies on top, where a labelling tool says so
    id: int | None = None  # in its map of instances, if it is from one
    score: float | None = None  # a model's


@dataclass(frozen=True)
class Mark:
    """An object without an outline: a box about its centre, or a point, which has no width."""

    category: str
    x: float  # in pixels from the image's top left corner
    y: float
    width: float = math.nan
    height: float = math.nan
    is_rectangle: bool = False  # from a tool in which a box may also be meant as an area
    id: int | None = None  # this and the score are as a Region's
    score: float | None = None

    @property
    def is_point(self) -> bool:
        return math.isnan(self.width) and math.isnan(self.height)

    @property
    def box(self) -> tuple[slice, slice]:
        """The pixels that it touches."""
        across, down = (0, 0) if self.is_point else (self.width / 2, self.height / 2)
        top, left = max(0, math.floor(self.y - down)), max(0, math.floor(self.x - across))
        bottom, right = math.ceil(self.y + down - 1e-6), math.ceil(self.x + across - 1e-6)
        return np.s_[top : max(bottom, top + 1), left : max(right, left + 1)]

    def filled(self) -> Region:
        rows, columns = self.box
        shape = rows.stop - rows.start, columns.stop - columns.start
        return Region(self.category, self.box, np.ones(shape, bool))

    def check(self, size: tuple[int, int]) -> None:
        """Raise ValueError unless it can be on an image of this size."""
        if not (0 <= self.x <= size[1] and 0 <= self.y <= size[0]):
            raise ValueError(f"x {self.x:g}, y {self.y:g} is outside {size[1]}×{size[0]} pixels")
        if not (
            self.is_point or (0 < self.width <= 2 * size[1] and 0 < self.height <= 2 * size[0])
        ):
            raise ValueError(f"a box cannot be {self.width:g}×{self.height:g} pixels")


def uncovered(
    regions: Sequence[Region], covers: Sequence[Region], size: tuple[int, int]
) -> list[Region]:
    """Each region, less what lies under those `covers` that have a higher `z_order`."""
    orders = {region.z_order for region in (*regions, *covers)}
    if len(orders) < 2:
        return list(regions)
    top = np.full(size, min(orders), np.int32)
    for cover in sorted(covers, key=lambda region: region.z_order):
        top[cover.box][cover.mask] = cover.z_order
    return [replace(x, mask=x.mask & (top[x.box] <= x.z_order)) for x in regions]


def instances(ids: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice], np.ndarray]]:
    """Yield each id of a map (H, W) with its box, and its mask within the box."""
    from scipy.ndimage import find_objects  # slow to import, and `eval` can do without

    for number, box in enumerate(find_objects(ids), 1):
        if box is not None:
            yield number, box, ids[box] == number
