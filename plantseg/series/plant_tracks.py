"""Follow plants, which stay where they are unless their tray or their pot is moved."""

from collections.abc import Iterator
from statistics import correlation

import numpy as np

from plantseg.series.motion import NEAR
from plantseg.series.tracks import Tracks, candidates, cheapest_first
from plantseg.trials.alignment.motion import Motion

LIMIT = 10  # of the cost, which a plant reaches when it has moved by about its own diameter
SAME_PLOT = 4  # the most that distance costs within one pot
# So many plants keep their order of size, if their middle half spans so much in log area.
FEWEST_RANKED, UNEVEN, LEAST_CORRELATION = 10, 0.15, 0.4


def are_other_plants(before: np.ndarray, now: np.ndarray) -> bool:
    """From the areas (N,) of matched plants. On another tray, only their places would fit."""
    if len(now) < FEWEST_RANKED:
        return False
    areas = np.array([before, now])
    low, high = np.sort(areas)[:, [len(now) // 4, -1 - len(now) // 4]].T
    ranks = areas.argsort().argsort().tolist()
    return bool((high - low).min() > UNEVEN and correlation(*ranks) < LEAST_CORRELATION)


class PlantTracks(Tracks):
    """Beside a track's usual fields, these serve its leaves.

    `peak` is the largest area so far, `crown` is where the leaves come from, and `step` is how
    far the plant's centre has just moved within its scene.
    """

    def __init__(self, ids: Iterator[int]) -> None:
        super().__init__(ids, [("peak", float), ("crown", complex), ("step", complex)])

    def move(self, motion: Motion) -> None:
        super().move(motion)
        self.rows["crown"] = motion.of(self.rows["crown"])
        self.rows["peak"] += 2 * np.log(abs(motion.factor))

    def follow(self, found: np.ndarray) -> np.ndarray:
        """Sightings (N,) -> the ids of their tracks."""
        self._end_lost_tracks()
        links = self._match(found) if len(self.rows) else np.full(len(found), -1)
        known, steps = links >= 0, np.zeros(len(found), complex)
        steps[known] = found["place"][known] - self.rows["place"][links[known]]
        own = self._extend(found, links)
        rows = self.rows
        rows["step"][own] = steps
        rows["crown"][own[~known]] = found["place"][~known]
        rows["peak"][own] = np.maximum(rows["peak"][own], found["area"])
        return rows["id"][own]

    def _match(self, found: np.ndarray) -> np.ndarray:
        near = candidates(self.rows["place"], found["place"])
        old, new = self.rows[near], found[:, None]
        costs = (2 * abs(new["place"] - old["place"]) / (new["size"] + old["size"]) / NEAR) ** 2
        same_plot = (new["group"] == old["group"]) & (new["group"] > 0)
        costs = np.where(same_plot, SAME_PLOT * np.tanh(costs / SAME_PLOT), costs)
        costs += 2 * np.log1p((new["area"] - old["area"]) ** 2) + self._doubts()[near]
        return cheapest_first(near, costs, LIMIT)
