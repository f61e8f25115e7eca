"""Follow leaves, each of which is sought where its growth should have taken it.

A young leaf grows fast, moves out from the crown, and passes over older ones that stay as they
are. Matched by place alone, it would take their identity. The clock is the logarithm of the plant's
area, so nothing depends on the species' pace, or on whether the images have times.
"""

from collections.abc import Iterator

import numpy as np

from plantseg.series.tracks import Tracks, candidates, cheapest_first, mean_by
from plantseg.trials.alignment.motion import Motion

# A new leaf grows so many times as fast as its plant, and slows by 1/e in each unit of the clock.
VIGOUR = 6.5
FIRST_AGE = 1.6  # of the leaves that a plant has when it is first seen
GROWN_SHARE = 0.3  # of that plant's area; a smaller leaf is younger in proportion
# The spread about what is expected: of a grown leaf, and what each unit of growth adds to it.
PLACE_SPREAD, PLACE_SPREAD_GROWING = 0.07, 0.33  # in leaf lengths
AREA_SPREAD, AREA_SPREAD_GROWING = 0.32, 0.35
# Costs: of a leaf that changes plants, of moving a plant, and the most that a match may have.
OTHER_PLANT, MOVED, LIMIT = 3.0, 4.0, 9.0


class LeafTracks(Tracks):
    """`born` and `clock` are its plant's `peak` when the leaf was first seen, and last."""

    def __init__(self, ids: Iterator[int]) -> None:
        super().__init__(ids, [("born", float), ("clock", float)])

    def move(self, motion: Motion) -> None:
        super().move(motion)
        for name in ("born", "clock"):
            self.rows[name] += 2 * np.log(abs(motion.factor))

    def follow(self, found: np.ndarray, plants: np.ndarray) -> np.ndarray:
        """Sightings (N,) -> their tracks' ids. It updates the crowns of the `plants`' tracks."""
        self._end_lost_tracks()
        self.rows = self.rows[np.isin(self.rows["group"], plants["id"], kind="sort")]
        is_known = len(self.rows) and len(found)
        links = self._match(found, plants) if is_known else np.full(len(found), -1)
        own, owners = self._extend(found, links), plants["id"].searchsorted(found["group"])
        rows, clock = self.rows, plants["peak"][owners]
        rows["clock"][own] = clock
        shares = np.exp(found["area"] - plants["area"][owners])
        ages = FIRST_AGE * np.minimum(shares / GROWN_SHARE, 1) * (plants["seen"][owners] == 1)
        rows["born"][own[links < 0]] = (clock - ages)[links < 0]
        # The smallest leaves are nearest to the crown.
        crowns = mean_by(owners, found["place"], np.exp(-found["area"]), len(plants))
        plants["crown"][owners] = crowns[owners]
        return rows["id"][own]

    def _match(self, found: np.ndarray, plants: np.ndarray) -> np.ndarray:
        rows = self.rows
        owners = plants["id"].searchsorted(rows["group"])
        then, now = (np.exp(rows["born"] - x) for x in (rows["clock"], plants["peak"][owners]))
        growth = VIGOUR * (np.minimum(then, 1) - now).clip(0)
        crowns = plants["crown"][owners]
        expected = crowns + (rows["place"] - crowns) * np.exp(growth / 2)
        forecast = _Forecast(rows, found, growth, self._doubts())
        shifts = forecast.shifts(expected, plants, owners)[owners]
        rows["place"] += shifts
        return cheapest_first(*forecast.costs(expected + shifts), LIMIT)


class _Forecast:
    """Compares N sightings with T tracks, whose areas should have risen by `growth` (T,)."""

    def __init__(
        self, rows: np.ndarray, found: np.ndarray, growth: np.ndarray, doubts: np.ndarray
    ) -> None:
        self._rows, self._found, self._areas = rows, found, rows["area"] + growth
        self._area_spreads = AREA_SPREAD + AREA_SPREAD_GROWING * growth
        self._place_spreads = PLACE_SPREAD + PLACE_SPREAD_GROWING * growth
        self._doubts = doubts + np.log(self._area_spreads / AREA_SPREAD)

    def costs(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the tracks at these places (T,): each sighting's candidates (N, K), and their costs.

        Student's distribution suits errors that are small until leaves overlap or are merged.
        """
        rows, found = self._rows, self._found[:, None]
        near = candidates(expected, self._found["place"])
        lengths = (found["size"] + rows["size"][near]) / 2
        places = abs(found["place"] - expected[near]) / lengths / self._place_spreads[near]
        areas = (found["area"] - self._areas[near]) / self._area_spreads[near]
        costs = 2 * np.log1p(places**2 / 2) + 1.5 * np.log1p(areas**2 / 2) + self._doubts[near]
        return near, costs + OTHER_PLANT * (found["group"] != rows["group"][near])

    def shifts(self, expected: np.ndarray, plants: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """(P,): how far each plant has been moved within its scene, which is 0 unless it is clear.

        The step of its centre is a first guess, as growth moves that too. Its leaves refine it.
        """
        count, groups = len(plants), plants["id"].searchsorted(self._found["group"])

        def misfits(costs: np.ndarray) -> np.ndarray:
            return np.bincount(groups, np.minimum(costs.min(1), LIMIT), count)

        near, costs = self.costs(expected + plants["step"][owners])
        old = near[np.arange(len(near)), costs.argmin(1)]
        weights = (costs.min(1) < LIMIT) / (self._place_spreads * self._rows["size"])[old] ** 2
        shifts = mean_by(groups, self._found["place"] - expected[old], weights, count)
        still, moved = (misfits(self.costs(expected + x)[1]) for x in (0, shifts[owners]))
        return shifts * (still - moved > MOVED)
