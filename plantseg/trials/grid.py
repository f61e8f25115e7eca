"""A grid of plots between four corners. A range is a line of plots, which the columns cross."""

from dataclasses import dataclass

import numpy as np

from plantseg.errors import UsageError
from plantseg.trials.corners import compass_point, side_lengths


@dataclass(frozen=True)
class PlotGrid:
    """Plots are in order of range, and then of column. Lengths are in metres."""

    corners: np.ndarray  # (4, 2) in a mosaic's pixels, as `in_order` gives them
    pixel: np.ndarray  # (2, 2): metres east and north for a step in x, and for one in y
    ranges: int
    columns: int
    alley: float = 0  # between ranges
    column_alley: float = 0
    buffer: float = 0  # taken off each side of each plot

    def __post_init__(self) -> None:
        if min(self.plot_size) <= 0:
            length, width = self._extent
            raise UsageError(
                f"the alleys and the buffer leave no room for {self.ranges} ranges in "
                f"{length:.3g} m and {self.columns} columns in {width:.3g} m; they are in metres"
            )

    @property
    def plot_size(self) -> tuple[float, float]:
        """Along a column, and along a range."""
        along, across = (np.diff(self._spans(axis)[0])[0] * self._extent[axis] for axis in (0, 1))
        return float(along), float(across)

    @property
    def sides(self) -> tuple[str, str]:
        """The points of the compass at which range 1 and column 1 lie."""
        ground = (self.corners - self.corners.mean(0)) @ self.pixel.T
        return compass_point(ground[0] + ground[1]), compass_point(ground[0] + ground[3])

    def outlines(self) -> np.ndarray:
        """(ranges × columns, 4, 2): each plot's corners, in pixels."""
        along, across = self._spans(0)[:, None, [0, 0, 1, 1]], self._spans(1)[:, [0, 1, 1, 0]]
        return self._place(along, across).reshape(-1, 4, 2)

    def dividers(self, samples: int = 200) -> list[np.ndarray]:
        """Points (N, 2) on the lines midway between ranges, and on those between columns."""
        line = np.linspace(0, 1, samples)[:, None]
        ranges, columns = ((x[1:, 0] + x[:-1, 1]) / 2 for x in map(self._spans, (0, 1)))
        return [self._place(*pair).reshape(-1, 2) for pair in ((ranges, line), (line, columns))]

    @property
    def _extent(self) -> tuple[float, float]:
        sides = side_lengths(self.corners @ self.pixel.T)
        return float(sides[1::2].mean()), float(sides[::2].mean())

    def _spans(self, axis: int) -> np.ndarray:
        """(n, 2): where each range (axis 0) or column starts and ends, from 0 to 1."""
        count, alley = ((self.ranges, self.alley), (self.columns, self.column_alley))[axis]
        pitch = (self._extent[axis] + alley) / count
        ends = np.arange(count)[:, None] * pitch + (self.buffer, pitch - alley - self.buffer)
        return ends / self._extent[axis]

    def _place(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Bilinear, so the grid meets all four corners though they make no true rectangle."""
        along, across = along[..., None], across[..., None]
        first, second, third, fourth = self.corners
        near, far = first + across * (second - first), fourth + across * (third - fourth)
        return np.asarray(near + along * (far - near))
