"""The spacing at which rows were sown, and the plants that are missing from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantseg.field.measure.rows.groups import quantiles
from plantseg.field.measure.rows.neighbours import Neighbours

NEARBY = 7  # rows, which settle the spacing of one that has too few plants to show it
ENOUGH = 6  # intervals


def intervals(row: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(M,): the way from each plant to the next, which is NaN for the last of a row."""
    return np.where(np.diff(row, append=-1) == 0, np.abs(np.diff(place, append=0)), np.nan)


def sown_spacing(row: np.ndarray, steps: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(R,), from the `intervals` (M,) of the plants of each `row`, and the rows' places (R,).

    It is a row's own median, as plots may be sown at different rates. A row that is short, or so
    gappy that its median is itself a gap, takes that of the rows around it.
    """
    count, inner = len(centres), np.isfinite(steps)
    row, steps = row[inner], steps[inner]
    own, enough = quantiles(row, steps, 0.5, count), np.bincount(row, minlength=count) >= ENOUGH
    if not enough.any():
        return np.full(count, np.median(steps) if len(steps) else 1).clip(1e-9)
    nearby = np.median(own[enough][Neighbours(centres[enough]).of(centres, NEARBY)[1]], 1)
    gappy = (own > 1.2 * nearby) & (quantiles(row, steps, 0.2, count) < 1.2 * nearby)
    return np.where(enough & ~gappy, own, nearby).clip(1e-9)


def missing_plants(spacings: np.ndarray) -> np.ndarray:
    """The plants that would fit into intervals of so many spacings. Over 1.5 is a gap."""
    return (np.ceil(np.nan_to_num(spacings) - 1.5)).clip(0).astype(int)


@dataclass(frozen=True)
class Sowing:
    """How likely each interval is, in spacings: a whole number of them, or else any length."""

    error: float  # the standard deviation about a whole number
    irregular: float  # the share of intervals that are of any length
    missed: float  # the chance that a seed gave no plant

    @classmethod
    def fit(cls, spacings: np.ndarray) -> Self:
        sample = spacings[np.isfinite(spacings)][:: len(spacings) // 2000 + 1]
        missing = missing_plants(sample[sample < 4.5]).sum()
        missed = min((missing + 1) / (missing + len(sample) + 10), 0.5)
        options = [
            cls(error, irregular, missed)
            for error in (0.06, 0.09, 0.13, 0.18, 0.25)
            for irregular in (0.02, 0.06, 0.15, 0.4, 0.9)
        ]
        return max(options, key=lambda sowing: np.log(sowing.density(sample) + 1e-3).sum())

    def density(self, spacings: np.ndarray) -> np.ndarray:
        whole = np.rint(spacings).clip(1)
        error = self.error * whole**0.25
        sown = np.exp(-0.5 * ((spacings - whole) / error) ** 2) / (2.507 * error)
        sown *= (1 - self.missed) * self.missed ** (whole - 1)
        return (1 - self.irregular) * sown + self.irregular * np.exp(-spacings / 1.3) / 1.3
