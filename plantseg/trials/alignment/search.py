"""Find the shifts and turns on which a trial's patches agree.

Within one patch a slight turn is a mere shift, so each is correlated only once.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.trials.alignment.motion import Motion
from plantseg.trials.alignment.patches import CELL, REACH, Patches

MOST_TURN = math.radians(2)
STEP = 1.5  # cells by which the furthest patch moves from one turn to the next
APART = 5  # cells; peaks that are nearer are one
NEAR = 5  # cells around a peak within which it is refined


class Peak(NamedTuple):
    motion: Motion
    score: float


class Search:
    def __init__(
        self, patches: Patches, templates: np.ndarray, regions: Iterable[np.ndarray]
    ) -> None:
        """Each of the `templates` (P, s, s) is sought in its own of the `regions` (S, S)."""
        self._centres = patches.centres
        self.middle = complex(self._centres.mean())
        self._radius = max(float(abs(self._centres - self.middle).max()), patches.side * CELL)
        side = 2 * REACH + 1
        self._surfaces = np.empty((len(patches), side, side), np.float32)
        for surface, template, region in zip(self._surfaces, templates, regions, strict=True):
            surface[:] = cv2.matchTemplate(region, template, cv2.TM_CCORR)

    def peaks(self, most: int) -> list[Peak]:
        """The best first."""
        furthest = min(MOST_TURN * self._radius / CELL, REACH)
        count = int(furthest / STEP)
        turns = sorted(np.arange(-count, count + 1) * STEP * CELL / self._radius, key=abs)
        totals = np.stack([self._total(turn) for turn in turns])
        best = totals.max(0)
        rows, columns = np.nonzero(best == cv2.dilate(best, np.ones((2 * APART + 1,) * 2)))
        shifts = (columns - REACH + 1j * (rows - REACH)) * CELL
        peaks = []
        for index in np.lexsort((abs(shifts), -best[rows, columns]))[:most]:
            scores = totals[:, rows[index], columns[index]]
            factor = np.exp(1j * turns[scores.argmax()])
            peaks.append(Peak(Motion.about(self.middle, factor, shifts[index]), scores.max()))
        return peaks

    def scores(self, motion: Motion) -> np.ndarray:
        """(P,): what each patch adds to the score of a motion."""
        rows, columns = self.cells(motion) + REACH
        return np.asarray(self._surfaces[np.arange(len(rows)), rows, columns])

    def cells(self, motion: Motion) -> np.ndarray:
        """(2, P): how many cells north and east it takes each patch, within its reach."""
        return self._exact_cells(motion).round().clip(-REACH, REACH).astype(int)

    def refined(self, motion: Motion, with_scale: bool) -> Motion:
        """To a fraction of a cell."""
        from scipy import ndimage, optimize  # slow to import

        first, steps = self.cells(motion) - NEAR, np.arange(2 * NEAR + 1)
        rows, columns = (first[..., None] + steps + REACH).clip(0, 2 * REACH)
        patch = np.arange(len(rows))
        near = self._surfaces[patch[:, None, None], rows[:, :, None], columns[:, None]]
        splines = ndimage.spline_filter(near, mode="mirror")

        def changed(cells: np.ndarray) -> Motion:
            east, north, turn, scale = cells * CELL
            factor = 1 + complex(scale * with_scale, turn) / self._radius
            return motion.then(Motion.about(self.middle, factor, complex(east, north)))

        def loss(cells: np.ndarray) -> float:
            places = (self._exact_cells(changed(cells)) - first).clip(0, 2 * NEAR)
            found = ndimage.map_coordinates(splines, [patch, *places], None, 3, "mirror", 0, False)
            return -float(found.sum())

        start = np.zeros(4)
        options = {"initial_simplex": [start, *np.eye(4) / 2], "xatol": 0.02, "fatol": math.inf}
        bounds = [(1 - NEAR, NEAR - 1)] * 4
        best = optimize.minimize(loss, start, method="Nelder-Mead", bounds=bounds, options=options)
        return changed(best.x)

    def _exact_cells(self, motion: Motion) -> np.ndarray:
        shifts = motion.shifts(self._centres) / CELL
        return np.stack([shifts.imag, shifts.real])

    def _total(self, turn: float) -> np.ndarray:
        """The score of each shift with this turn. Beyond its reach, a patch gives its mean."""
        side, moves = 2 * REACH + 1, self.cells(Motion.about(self.middle, np.exp(1j * turn), 0))
        total = np.zeros((side, side), np.float32)
        for surface, mean, move in zip(self._surfaces, self._means, moves.T.tolist(), strict=True):
            into = tuple(slice(max(-step, 0), side - max(step, 0)) for step in move)
            out_of = tuple(slice(max(step, 0), side - max(-step, 0)) for step in move)
            total[into] += surface[out_of] - mean
        return total + self._means.sum()

    @cached_property
    def _means(self) -> np.ndarray:
        return np.asarray(self._surfaces.mean((1, 2)))


def consistency(gains: np.ndarray) -> float:
    """The z statistic of a randomisation test that the patches' `gains` (P,) are above 0."""
    return float(gains.sum() / (np.linalg.norm(gains) or 1))
