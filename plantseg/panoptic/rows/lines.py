"""Grow chains of likely crops into whole lines, and keep those that are rows."""

from dataclasses import dataclass

import numpy as np

from plantseg.panoptic.rows.chains import LEAST_SCATTER, find_chains
from plantseg.panoptic.rows.curves import Curves, Located
from plantseg.panoptic.rows.evidence import Pitch, line_evidence, pitch_of, real_rows, strong_lines
from plantseg.panoptic.rows.groups import renumbered
from plantseg.panoptic.rows.joining import joined

LEAST_PLANTS = 3  # on a line
BAND = 2.8  # times the scatter: how far from a line its plants are gathered
ROUNDS = 3  # of joining and gathering


@dataclass(frozen=True)
class Lines:
    """Rows that still run through their alleys."""

    curves: Curves
    row: np.ndarray  # (N,): the curve that each plant was fitted to, or -1
    scatter: float
    pitch: Pitch


def find_lines(
    places: np.ndarray, weights: np.ndarray, diameter: float, area: float
) -> Lines | None:
    """From likely crops (N,), on ground of this `area`. None where there are no rows."""
    if len(places) <= LEAST_PLANTS:
        return None
    chains = find_chains(places, weights, diameter)
    scatter, density = chains.scatter, np.maximum(chains.density, len(places) / area)
    step = max(3 * chains.spacing, 12 * scatter)
    row, direction = renumbered(chains.chain, LEAST_PLANTS), chains.direction

    def fitted(row: np.ndarray) -> Curves:
        return Curves.fit(places[row >= 0], row[row >= 0], direction[row >= 0], step)

    def weighed(curves: Curves, row: np.ndarray) -> tuple[Located, np.ndarray]:
        on = curves.beside(row[row >= 0], places[row >= 0])
        return on, line_evidence(curves, on, density[row >= 0], scatter)

    for _ in range(ROUNDS):
        if row.max() < 0:
            return None
        curves = fitted(row)
        pitch = pitch_of(curves, strong_lines(weighed(curves, row)[1]), scatter)
        row = np.r_[joined(curves, scatter, pitch.narrow), -1][row]
        curves = fitted(row)
        row, direction, scatter = _gathered(curves, places, row, scatter, diameter)
    if row.max() < 0:
        return None
    curves = fitted(row)
    real = real_rows(curves, *weighed(curves, row), places[row < 0], scatter, area)
    if not real.any():
        return None
    row = renumbered(np.where(real[row], row, -1), LEAST_PLANTS)
    curves = fitted(row)
    return Lines(curves, row, scatter, pitch_of(curves, np.ones(len(curves), bool), scatter))


def _gathered(
    curves: Curves, places: np.ndarray, row: np.ndarray, scatter: float, diameter: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each plant's line and its direction, and the scatter about the lines.

    A plant that stands well inside a line's band stays there, which saves most of the search.
    """
    at = curves.beside(row.clip(0), places)
    loose = np.flatnonzero((row < 0) | (np.abs(at.across) > 1.5 * scatter))
    reach = 1.5 * curves.step
    for values, new in zip(at, curves.locate(places[loose], BAND * scatter, reach), strict=True):
        values[loose] = new
    near = (np.abs(at.across) < BAND * scatter) & (curves.beyond(at) < reach)
    row = renumbered(np.where(near, at.row, -1), LEAST_PLANTS)
    if on := np.count_nonzero(row >= 0):
        freedom = on / max(0.92 * on - 1.5 * (row.max() + 1), 1)  # the curves follow their plants
        measured = 1.483 * np.median(np.abs(at.across[row >= 0])) * np.sqrt(freedom)
        scatter = max(float(measured), LEAST_SCATTER * diameter)
    return row, curves.tangent(at.row, at.along), scatter
