"""The level of the ground under the plants, from the bare soil between them.

It is a local linear regression, so a slope is followed exactly, even past the last of the soil.
"""

import math

import cv2
import numpy as np

from plantseg.imaging.tiling import Window, window_size
from plantseg.io.images.read import Size

CELL, MOST_CELLS = 0.25, 1_000_000  # metres; a very large field has wider cells
LEAST_BARE = 0.2  # of a cell, for it to show the ground
NEAR, FAR, FAR_WEIGHT = 0.4, 1.5, 0.02  # the kernel is the sum of two Gaussians, of these metres
FURTHEST = 3  # metres from any soil, beyond which the ground is unknown
RIDGE = 0.01  # square cells, added to the variance of the soil's places
MOST_DEVIATIONS = 6  # from those places; one strip of soil shows no slope across it
# Stitching bridges narrow gaps, so some soil lies high among the leaves. It is left out by stages.
ABOVE, BELOW, STAGES = 0.03, 0.15, (8, 4, 2, 1, 1, 1)  # metres from the fit, and multiples of them


class BareGround:
    def __init__(self, size: Size, metres: float) -> None:
        """For a grid of this size, whose samples are so many `metres` apart."""
        self._side = math.ceil(max(CELL / metres, math.sqrt(size[0] * size[1] / MOST_CELLS)))
        self._cell = self._side * metres
        # By cell: the number of its samples of soil, and the sums of their x, y and elevation.
        self._sums = np.zeros((4, *(-(-side // self._side) for side in size)))
        self._level = np.zeros(0, np.float32)

    def add(self, window: Window, elevations: np.ndarray, is_soil: np.ndarray) -> None:
        """Both are (h, w)."""
        corner = np.array([[side.start] for side in window])
        y, x = (np.nonzero(is_soil) + corner + 0.5) / self._side
        (top, bottom), (left, right) = (
            (side.start // self._side, -(-side.stop // self._side)) for side in window
        )
        cells = (y.astype(int) - top) * (right - left) + x.astype(int) - left
        own = self._sums[:, top:bottom, left:right]
        for sums, values in zip(own, (None, x, y, elevations[is_soil]), strict=True):
            sums += np.bincount(cells, values, sums.size).reshape(sums.shape)

    def fit(self) -> float | None:
        """Once all the soil is added. Returns the median level of the ground, if any was seen."""
        counts, *sums = self._sums
        x, y, z = np.divide(sums, np.maximum(counts, 1))
        kept = seen = counts >= LEAST_BARE * self._side**2
        for stage in STAGES:
            over = z - _Planes(x, y, z, kept, self._cell).level(x, y)
            kept = seen & (over < stage * ABOVE) & (over > -stage * BELOW)
        planes, middles = _Planes(x, y, z, kept, self._cell), np.indices(z.shape)[::-1] + 0.5
        away = cv2.distanceTransform((~kept).view(np.uint8), cv2.DIST_L2, 5) * self._cell
        is_known = (away <= FURTHEST) & (planes.deviations(*middles) <= MOST_DEVIATIONS)
        level = np.where(is_known, planes.level(*middles), np.nan).astype(np.float32)
        self._level = np.pad(level, 1, "reflect", reflect_type="odd")  # the slope goes on
        return float(np.median(z[kept])) if kept.any() else None

    def level(self, window: Window) -> np.ndarray:
        """(h, w), once it is fitted. It is NaN where the ground is unknown."""
        top, left = ((side.start + 0.5) / self._side + 0.5 for side in window)
        matrix = np.array([[1 / self._side, 0, left], [0, 1 / self._side, top]])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, window_size(window)[::-1]
        return cv2.warpAffine(self._level, matrix, size, None, flags, cv2.BORDER_REPLICATE)


class _Planes:
    """For each cell of a grid, the plane through the points around it. All arrays are (h, w)."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, kept: np.ndarray, cell: float
    ) -> None:
        """Each cell that is `kept` has one point. `cell` is in metres, and x and y in cells."""

        def summed(values: np.ndarray | float) -> np.ndarray:
            near, far = (
                cv2.GaussianBlur(values * kept, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
                for sigma in np.maximum([NEAR / cell, FAR / cell], 1)
            )
            return near + FAR_WEIGHT * far

        weight = summed(1.0) + np.finfo(float).tiny
        self._x, self._y, self._z = (summed(own) / weight for own in (x, y, z))
        self._xx = summed(x * x) / weight - self._x**2 + RIDGE
        self._yy = summed(y * y) / weight - self._y**2 + RIDGE
        self._xy = summed(x * y) / weight - self._x * self._y
        self._xz = summed(x * z) / weight - self._x * self._z
        self._yz = summed(y * z) / weight - self._y * self._z

    def level(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._z + self._product(x, y, self._xz, self._yz)

    def deviations(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance from the points that each plane rests on."""
        return np.sqrt(abs(self._product(x, y, x - self._x, y - self._y)))

    def _product(self, x: np.ndarray, y: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The offset from the points' mean, times their inverse covariance, times `u` and `v`."""
        xx, yy, xy = self._xx, self._yy, self._xy
        total = (x - self._x) * (u * yy - v * xy) + (y - self._y) * (v * xx - u * xy)
        return np.asarray(total / (xx * yy - xy**2))
