"""A smooth line through the plants of each row, all fitted at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plantseg.field.measure.rows.groups import means, spread, sums
from plantseg.field.measure.rows.neighbours import Neighbours

# Penalties on the differences between knots, against a weight of 1 for each plant. They let a row
# bend steadily, and keep a short one to the direction of the rows around it.
STIFFNESS = (((-1, 1), 0.05), ((1, -2, 1), 0.5), ((-1, 3, -3, 1), 60.0))
PARALLEL = 0.95  # the least cosine of the angle between lines that run the same way
SAMPLES = 3  # to a step, among which the nearest curve is looked up
CHUNK = 65536  # places at a time, to bound the memory


class Located(NamedTuple):
    """Where places lie beside their nearest curves. Each array is (N,)."""

    row: np.ndarray
    along: np.ndarray
    across: np.ndarray


@dataclass(frozen=True)
class Curves:
    """R lines. Each is a height above its own straight axis, at knots that are `step` apart."""

    origin: np.ndarray  # (R,): where its axis starts, level with its first plant
    axis: np.ndarray  # (R,) unit vectors
    length: np.ndarray  # (R,): along the axis, to its last plant
    first: np.ndarray  # (R + 1,): where its knots start in `heights`
    heights: np.ndarray
    step: float

    @classmethod
    def fit(cls, places: np.ndarray, row: np.ndarray, direction: np.ndarray, step: float) -> Self:
        """Each array is (N,), by plant, whose `row` may be -1. Every row must have a plant."""
        from scipy.linalg import solveh_banded  # slow to import

        places, direction, row = places[row >= 0], direction[row >= 0], row[row >= 0]
        origin, axis = means(row, places), np.exp(0.5j * np.angle(sums(row, direction**2)))
        local = (places - origin[row]) * axis.conj()[row]
        start, length = np.zeros((2, len(origin)))
        np.minimum.at(start, row, local.real)
        along = local.real - start[row]
        np.maximum.at(length, row, along)
        knots = (length // step).astype(int) + 2
        first = np.append(0, knots.cumsum())

        total, knot = first[-1], first[row] + (along // step).astype(int)
        share = along % step / step  # of a plant that goes to the knot after it
        bands = np.zeros((4, total))  # of the normal equations, the diagonal first
        bands[0] = sums(knot, (1 - share) ** 2, total) + sums(knot + 1, share**2, total)
        bands[1] = sums(knot, share * (1 - share), total)
        owner, place = spread(knots)
        for stencil, weight in STIFFNESS:
            fits = np.flatnonzero(place + len(stencil) <= knots[owner])
            for i, own in enumerate(stencil):
                bands[: len(stencil) - i, fits + i] += weight * own * np.array(stencil[i:])[:, None]
        pull = sums(knot, (1 - share) * local.imag, total)
        pull += sums(knot + 1, share * local.imag, total)
        heights = solveh_banded(bands[:total], pull, lower=True, check_finite=False)
        return cls(origin + start * axis, axis, length, first, heights, step)

    def __len__(self) -> int:
        return len(self.origin)

    @cached_property
    def centres(self) -> np.ndarray:
        return self.point(np.arange(len(self)), self.length / 2)

    def point(self, row: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Places on the curves, which run straight on past their ends."""
        return self.origin[row] + self.axis[row] * (along + 1j * self._height(row, along)[0])

    def tangent(self, row: np.ndarray, along: np.ndarray) -> np.ndarray:
        slope = self._height(row, along)[1]
        return self.axis[row] * (1 + 1j * slope) / np.hypot(1, slope)

    def beside(self, row: np.ndarray, places: np.ndarray) -> Located:
        """Drop each place square onto the curve of its `row`."""
        local = (places - self.origin[row]) * self.axis[row].conj()
        height, slope = self._height(row, local.real)
        above = (local.imag - height) / (1 + slope**2)
        return Located(row, local.real + above * slope, above * np.sqrt(1 + slope**2))

    def beyond(self, at: Located) -> np.ndarray:
        """How far each place is past an end of its row, or 0."""
        return np.maximum(np.maximum(-at.along, at.along - self.length[at.row]), 0)

    def locate(self, places: np.ndarray, band: float, reach: float) -> Located:
        """Each place's nearest curve.

        One that is within `band` of none may take a curve that is drawn out by `reach`.
        """
        found = self._nearest(places, *self.samples)
        off = np.flatnonzero((np.abs(found.across) > band) | (self.beyond(found) > 0))
        count = int(reach / self.step * SAMPLES) + 1
        row, place = spread(np.full(len(self), count))
        past = place * self.step / SAMPLES
        tips = np.append(self.point(row, -past), self.point(row, self.length[row] + past))
        other = self._nearest(places[off], Neighbours(tips), np.append(row, row))
        own = Located(*(values[off] for values in found))
        better = self._distance(other) < self._distance(own)
        for values, new in zip(found, other, strict=True):
            values[off[better]] = new[better]
        return found

    def relocate(
        self, places: np.ndarray, row: np.ndarray, settled: float, band: float, reach: float
    ) -> Located:
        """As `locate`, but a place within `settled` of its own `row` needs no search."""
        at = self.beside(row.clip(0), places)
        loose = np.flatnonzero((row < 0) | (np.abs(at.across) > settled))
        for values, new in zip(at, self.locate(places[loose], band, reach), strict=True):
            values[loose] = new
        return at

    @cached_property
    def samples(self) -> tuple[Neighbours, np.ndarray]:
        """Places all along the curves, and the row of each."""
        row, place = spread((self.length / self.step * SAMPLES).astype(int) + 2)
        along = np.minimum(place * self.step / SAMPLES, self.length[row])
        return Neighbours(self.point(row, along)), row

    def _nearest(self, places: np.ndarray, samples: Neighbours, rows: np.ndarray) -> Located:
        found = Located(np.empty(len(places), int), *np.empty((2, len(places))))
        for start in range(0, len(places), CHUNK):
            part = np.s_[start : start + CHUNK]
            options = self.beside(rows[samples.of(places[part], 2)[1]], places[part, None])
            best = self._distance(options).argmin(1)
            for values, new in zip(found, options, strict=True):
                values[part] = new[np.arange(len(best)), best]
        return found

    def _distance(self, at: Located) -> np.ndarray:
        """A row is likelier to go on than a plant is to stand beside it."""
        return np.abs(at.across) + 0.1 * self.beyond(at)

    def _height(self, row: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A curve's height above its axis, and its slope."""
        first, steps = self.first[row], along / self.step
        knot = np.minimum(np.maximum(steps.astype(int), 0), self.first[row + 1] - first - 2)
        low = self.heights[first + knot]
        rise = self.heights[first + knot + 1] - low
        return low + rise * (steps - knot), rise / self.step
