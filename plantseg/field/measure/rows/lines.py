"""Grow chains of likely crops into whole lines, and keep those that are rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.field.measure.rows.chains import LEAST_SCATTER, find_chains
from plantseg.field.measure.rows.curves import Curves
from plantseg.field.measure.rows.evidence import likely_rows, line_evidence, strong_lines
from plantseg.field.measure.rows.groups import renumbered
from plantseg.field.measure.rows.joining import joined
from plantseg.field.measure.rows.pitch import Pitch, pitch_of

LEAST_PLANTS = 3  # on a line
BAND = 2.8  # times the scatter: how far from a line its plants are gathered
ROUNDS = 2  # of joining and gathering


@dataclass(frozen=True)
class Lines:
    """Rows that still run through their alleys."""

    curves: Curves
    row: np.ndarray  # (N,): the curve that each plant was fitted to, or -1
    diameter: float  # of the usual crop
    scatter: float
    pitch: Pitch
    evidence: float = 0  # for all of them, against plants that line up by chance

    @property
    def room(self) -> float:
        """The least distance from a row at which another may run."""
        return 0.7 * self.pitch.narrow if np.isfinite(self.pitch.narrow) else self.curves.step / 3

    @classmethod
    def through(
        cls,
        places: np.ndarray,
        row: np.ndarray,
        direction: np.ndarray,
        step: float,
        diameter: float,
    ) -> Self:
        curves = Curves.fit(places, row, direction, step)
        on = curves.beside(row[row >= 0], places[row >= 0])
        scatter = _scatter(on.across, len(curves), diameter)
        strong = strong_lines(np.bincount(on.row))
        return cls(curves, row, diameter, scatter, pitch_of(curves, strong, scatter))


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
    del chains

    for rounds_left in range(ROUNDS, -1, -1):
        if row.max() < 0:
            return None
        curves = Curves.fit(places, row, direction, step)
        on = curves.beside(row[row >= 0], places[row >= 0])
        evidence = line_evidence(curves, on, density[row >= 0], scatter)
        if rounds_left:
            pitch = pitch_of(curves, strong_lines(evidence), scatter)
            line = joined(curves, scatter, pitch.narrow)
            if line.max() + 1 < len(curves):
                row = np.append(line, -1)[row]
                curves = Curves.fit(places, row, direction, step)
            row, direction, scatter = _gathered(curves, places, row, scatter, diameter)
    if not (likely := likely_rows(curves, on, evidence)).any():
        return None
    row = renumbered(np.where(likely[row], row, -1), LEAST_PLANTS)
    lines = Lines.through(places, row, direction, step, diameter)
    return replace(lines, evidence=float(evidence[likely].clip(0).sum()))


def _gathered(
    curves: Curves, places: np.ndarray, row: np.ndarray, scatter: float, diameter: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each plant's line and its direction, and the scatter about the lines."""
    reach = 1.5 * curves.step
    at = curves.relocate(places, row, 1.5 * scatter, BAND * scatter, reach)
    near = (np.abs(at.across) < BAND * scatter) & (curves.beyond(at) < reach)
    row = renumbered(np.where(near, at.row, -1), LEAST_PLANTS)
    if row.max() >= 0:
        scatter = _scatter(at.across[row >= 0], row.max() + 1, diameter)
    return row, curves.tangent(at.row, at.along), scatter


def _scatter(across: np.ndarray, lines: int, diameter: float) -> float:
    """A robust standard deviation, allowing for how closely the curves follow their own plants."""
    freedom = len(across) / max(0.92 * len(across) - 1.5 * lines, 1)
    return max(float(1.483 * np.median(np.abs(across)) * freedom**0.5), LEAST_SCATTER * diameter)
