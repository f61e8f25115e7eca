"""The distances between neighbouring rows."""

from typing import NamedTuple

import numpy as np

from plantseg.field.measure.rows.curves import CHUNK, PARALLEL, Curves
from plantseg.field.measure.rows.groups import spread
from plantseg.field.measure.rows.neighbours import Neighbours


class Pitch(NamedTuple):
    """The usual distances from a row to the next. They differ for twin rows."""

    narrow: float
    wide: float


def pitch_of(curves: Curves, strong: np.ndarray, scatter: float) -> Pitch:
    """Among the `strong` (R,) curves. It is infinite where none has a neighbour."""
    row, along = _knots(curves, strong)
    every = len(row) // 2000 + 1
    sides = to_next_rows(curves, strong, row[::every], along[::every], scatter)
    both, either = np.isfinite(sides).all(1), np.isfinite(sides).any(1)
    if both.sum() > 0.25 * either.sum():
        return Pitch(*np.median(np.sort(sides[both]), 0).tolist())
    return Pitch(*[float(np.median(sides[either].min(1))) if either.any() else np.inf] * 2)


def to_next_rows(
    curves: Curves, chosen: np.ndarray, row: np.ndarray, along: np.ndarray, scatter: float
) -> np.ndarray:
    """(N, 2): from places on curves to the next `chosen` one on the left, and on the right."""
    owners, steps = _knots(curves, chosen)
    knots, sides = Neighbours(curves.point(owners, steps)), np.empty((len(row), 2))
    for start in range(0, len(row), CHUNK // 8):
        part = np.s_[start : start + CHUNK // 8]
        places = curves.point(row[part], along[part])
        other = curves.beside(owners[knots.of(places, 32)[1]], places[:, None])
        turn = (curves.axis[other.row] * curves.axis[row[part], None].conj()).real
        level = (curves.beyond(other) < 2 * curves.step) & (np.abs(turn) > PARALLEL)
        left = other.across * np.sign(turn)
        for side, across in enumerate((left, -left)):
            sides[part, side] = np.where(level & (across > 3 * scatter), across, np.inf).min(1)
    return sides


def _knots(curves: Curves, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the way along it of places that are a step apart on the `chosen` (R,) curves."""
    row, place = spread(np.diff(curves.first) * chosen)
    return row, np.minimum(place * curves.step, curves.length[row])
