"""Lay plots on the rows of one flight.

Plots fit where they hold the most foliage, and hold it clear of their edges. They are moved only
if they clearly do not fit as they were drawn, clearly fit in one other place, and leave no crop
behind.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import shapely

from plantseg.geo.plots import PlacedPlots
from plantseg.trials.alignment.motion import Motion, Placement
from plantseg.trials.alignment.patches import CELL, REACH, Patches
from plantseg.trials.alignment.search import Search, consistency
from plantseg.trials.alignment.site import moved

MOST_SHIFT = REACH * CELL / 2  # metres; any further, and its rivals would lie beyond the search
GREENEST_SOIL, FOLIAGE = 0.05, (0.03, 0.15)  # excess green; over the soil's, from none to all
SURROUNDINGS = 41  # cells over which the foliage is levelled
MARGIN = 0.15  # metres from a plot's edge, within which foliage counts for less
PEAKS = 12  # the best must beat all the others
ASIDE, LEAST_FALL = 0.5, 0.03  # metres from a peak, and the share of its score that is lost there
# As shares of the plots' cover:
BARE_EDGES, GREENER_EDGES, BARE, SOWN = 0.75, 0.15, 0.25, 0.5
LEAST_GROUND = 0.3  # square metres, to be called bare or sown
CLEAR_LOSS, CONSISTENT = 0.05, 3  # a share of the score, and its `consistency`
LEAST_KEPT = 0.25  # of its own ground, or a plot may have taken its neighbour's place
MOST_SAMPLES = 20_000


class Fit:
    def __init__(self, shapes: np.ndarray, patches: Patches, greenness: np.ndarray) -> None:
        """`shapes` are the plots on the ground, and `greenness` (P, S, S) is the patches'."""
        self._shapes, self._patches = shapes, patches
        depths = _depths(shapes, patches)
        # Each is (3, N): the patch, row and column of some cells of the plots.
        self._edges = np.stack(np.nonzero((depths > 0) & (depths <= CELL)))
        inside = np.argwhere(depths)
        self._samples = np.random.default_rng(0).permutation(inside)[:MOST_SAMPLES].T
        self._sample_m2 = CELL**2 * max(len(inside) / MOST_SAMPLES, 1)

        self._unlevelled = _foliage(greenness)
        usual = _mean(self._unlevelled[:, *patches.middle][depths > 0])
        self._foliage = np.stack([_levelled(region, usual) for region in self._unlevelled])
        # Ground that was not imaged must neither draw the plots nor repel them.
        usual = _mean(self._foliage[:, *patches.middle][depths > 0])
        filled = (np.nan_to_num(region, nan=usual) for region in self._foliage)
        self._search = Search(patches, 1 - np.exp(-depths / MARGIN), filled)
        self._best, *self._rivals = (peak.motion for peak in self._search.peaks(PEAKS))
        self._cover = _mean(self._under(self._samples, self._best))

    def placement(self, drawn: Sequence[Motion], is_in_doubt: bool) -> Placement:
        """One of the places where the plots may have been `drawn`, or else a better one.

        The first is the likeliest. If the flight's own place `is_in_doubt`, it is not enough that
        nothing speaks against them.
        """
        # Bare soil, a closed canopy and grass alleys show no plots.
        if not self._on_edges(self._best) < BARE_EDGES * self._cover:
            return Placement(is_unclear=is_in_doubt)
        near = (motion for motion in drawn if self._distance(motion) < REACH * CELL)
        if fitting := [x for x in near if not (self._misfits(x) or self._may_be_onto_grass(x))]:
            motion = max(fitting, key=lambda own: self._search.scores(own).sum())
            if drawn[0] in fitting and not self._is_better(motion, drawn[0]):
                motion = drawn[0]
            return Placement(motion, is_in_doubt and not self._is_unrivalled())
        _, kept, lost = self._exchanged(self._best)
        if lost <= SOWN * kept and self._is_unrivalled() and not self._may_be_next_door():
            return Placement(self._search.refined(self._best, with_scale=False))
        return Placement(is_unclear=True)

    def _misfits(self, motion: Motion) -> bool:
        """Plots that hold all their plants fit, even if those are not in their middle."""
        is_missing_plants = self._only_under(self._best, motion) > SOWN * self._cover
        is_cutting = self._cuts_plants(motion, self._best)
        return (is_missing_plants or is_cutting) and self._is_beaten(motion)

    def _is_better(self, motion: Motion, other: Motion) -> bool:
        """Few places compete where the plots were drawn on one of the flights, so less will do."""
        scores = self._search.scores(motion)
        gains = scores - self._search.scores(other)
        return gains.sum() > CLEAR_LOSS * scores.sum() and (
            consistency(gains) > CONSISTENT or self._cuts_plants(other, motion)
        )

    def _is_unrivalled(self) -> bool:
        """The best place may also be any spot on a ridge, as along rows that have no alleys."""
        aside = (self._best.then(Motion(1, ASIDE * 1j ** (n / 4))) for n in range(16))
        best, *around = (self._search.scores(motion).sum() for motion in (self._best, *aside))
        return (
            self._distance(self._best) <= MOST_SHIFT
            and max(around) < (1 - LEAST_FALL) * best
            and all(map(self._is_beaten, self._rivals))
        )

    def _is_beaten(self, motion: Motion) -> bool:
        best = self._search.scores(self._best)
        losses = best - self._search.scores(motion)
        if losses.sum() > CLEAR_LOSS * best.sum() and consistency(losses) > CONSISTENT:
            return True
        # Plots that are one row out lose little, and only at the side of the trial.
        return (
            self._only_under(motion, self._best) < BARE * self._cover
            and self._only_under(self._best, motion) > SOWN * self._cover
        )

    def _may_be_next_door(self) -> bool:
        """Right plots look one plot out if the outer ones failed, and guards grow opposite."""
        kept = shapely.area(
            shapely.intersection(self._shapes, moved(self._shapes, self._best))
        ).sum()
        is_far = kept < LEAST_KEPT * shapely.area(self._shapes).sum()
        return is_far and not self._cuts_plants(Motion(), self._best)

    def _may_be_onto_grass(self, motion: Motion) -> bool:
        """Whether it would trade ground like the rest of the plots for some that is far greener."""
        gained, kept, lost = self._exchanged(motion)
        return SOWN * gained > kept and lost > SOWN * kept

    def _exchanged(self, motion: Motion) -> list[float]:
        """The true cover of the ground that the plots would gain, keep and lose by a motion."""
        gains, losses = self._outside(motion, Motion()), self._outside(Motion(), motion)
        return [
            _mean(self._under(self._samples[:, own], by, self._unlevelled))
            for own, by in ((gains, motion), (~gains, motion), (losses, Motion()))
        ]

    def _cuts_plants(self, motion: Motion, other: Motion) -> bool:
        """Clearly more than the `other` does."""
        return self._on_edges(motion) > self._on_edges(other) + GREENER_EDGES * self._cover

    def _distance(self, motion: Motion) -> float:
        return float(abs(motion.shifts(np.array(self._search.middle))))

    def _on_edges(self, motion: Motion) -> float:
        return _mean(self._under(self._edges, motion))

    def _only_under(self, motion: Motion, other: Motion) -> float:
        """The cover of the ground that one motion puts in plots, and the other in none, or NaN."""
        foliage = self._under(self._samples[:, self._outside(motion, other)], motion)
        is_enough = np.isfinite(foliage).sum() * self._sample_m2 >= LEAST_GROUND
        return _mean(foliage) if is_enough else np.nan

    def _outside(self, motion: Motion, other: Motion) -> np.ndarray:
        """(N,): the samples that one motion takes to ground that the other puts in no plot."""
        patch, row, column = self._samples
        places = (self._patches.corners[patch] + column + 0.5 + 1j * (row + 0.5)) * CELL
        there = motion.then(other.inverse()).of(places)
        return np.asarray(~shapely.contains_xy(self._union, there.real, there.imag))

    def _under(self, cells: np.ndarray, motion: Motion, of: np.ndarray | None = None) -> np.ndarray:
        """(3, N) -> (N,): the foliage where a motion takes these cells."""
        rows, columns = cells[1:] + self._search.cells(motion)[:, cells[0]] + REACH
        return np.asarray((self._foliage if of is None else of)[cells[0], rows, columns])

    @cached_property
    def _union(self) -> shapely.Geometry:
        shapely.prepare(union := shapely.union_all(self._shapes))
        return union


def cover_of(greenness: np.ndarray) -> float:
    """Roughly, of patches (P, h, w)."""
    return _mean(_foliage(greenness))


def _depths(shapes: np.ndarray, patches: Patches) -> np.ndarray:
    """(P, s, s): how many metres each cell lies within its plot, or 0 outside the plots."""
    placed = PlacedPlots(shapely.transform(shapes, lambda points: points / CELL))
    rim, depths = round(4 * MARGIN / CELL), []
    side = patches.side + 2 * rim
    for corner in patches.corners:
        top, left = int(corner.imag) - rim, int(corner.real) - rim
        depth = np.zeros((side, side), np.float32)
        for _, box, inside in placed.in_block(np.s_[top : top + side, left : left + side]):
            own = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 5)
            depth[box] = np.maximum(depth[box], (own[1:-1, 1:-1] - 0.5) * CELL)
        depths.append(depth[rim:-rim, rim:-rim])
    return np.stack(depths)


def _foliage(greenness: np.ndarray) -> np.ndarray:
    """From 0 for soil to 1, and NaN where nothing was imaged."""
    sample = greenness[:, ::5, ::5]
    imaged = sample[np.isfinite(sample)]
    soil = min(float(np.median(imaged)), GREENEST_SOIL) if len(imaged) else 0
    foliage = (greenness - (soil + FOLIAGE[0])) / (FOLIAGE[1] - FOLIAGE[0])
    return np.clip(foliage, 0, 1, out=foliage)


def _levelled(foliage: np.ndarray, usual: float) -> np.ndarray:
    """Make a grass verge or a lush guard row weigh no more than a plot with the `usual` cover."""
    around = cv2.blur(np.nan_to_num(foliage, nan=usual), (SURROUNDINGS, SURROUNDINGS))
    return foliage / np.maximum(around, usual or 1)


def _mean(values: np.ndarray) -> float:
    """Of those that were imaged, or 0."""
    imaged = values[np.isfinite(values)]
    return float(imaged.mean()) if len(imaged) else 0.0
