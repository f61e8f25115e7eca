"""Tell rows from plants that line up by chance.

A line's evidence is a log likelihood ratio: a row laid over plants that are scattered at random,
against the scattered plants alone.
"""

from typing import NamedTuple

import numpy as np

from plantseg.panoptic.rows.curves import CHUNK, Curves, Located
from plantseg.panoptic.rows.groups import means, order_within, quantiles, spread, sums
from plantseg.panoptic.rows.joining import PARALLEL
from plantseg.panoptic.rows.neighbours import Neighbours

COST, TOGETHER = 1.5, 7.0  # the evidence that each of some neighbouring lines, and all, must have
IN_PLACE, OUT_OF_PLACE = 3.0, 12.0  # that a line must have where a row is expected, and elsewhere
GROUP = 12  # lines


class Pitch(NamedTuple):
    """The usual distances from a row to the next. They differ for twin rows."""

    narrow: float
    wide: float


def pitch_of(curves: Curves, strong: np.ndarray, scatter: float) -> Pitch:
    """Among the `strong` (R,) curves. It is infinite where none has a neighbour."""
    row, along = _knots(curves, strong)
    every = len(row) // 2000 + 1
    sides = _to_next_rows(curves, strong, row[::every], along[::every], scatter)
    both, either = np.isfinite(sides).all(1), np.isfinite(sides).any(1)
    if both.sum() > 0.25 * either.sum():
        return Pitch(*np.median(np.sort(sides[both]), 0).tolist())
    return Pitch(*[float(np.median(sides[either].min(1))) if either.any() else np.inf] * 2)


def strong_lines(evidence: np.ndarray) -> np.ndarray:
    """(R,) bool: those whose evidence is not far below that of the lines which hold most of it."""
    ordered = np.sort(evidence.clip(0))
    return evidence >= min(0.25 * ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)], 30)


def line_evidence(curves: Curves, on: Located, density: np.ndarray, scatter: float) -> np.ndarray:
    """(R,), from the plants `on` the curves and the `density` (N,) of chance plants around them."""
    order = order_within(on.row, on.along)
    row, along, across = (values[order] for values in on)
    # A clump is as one plant.
    steps = np.where(np.diff(row, prepend=-1) == 0, np.diff(along, prepend=0), np.inf)
    shares = np.minimum(steps / (2 * scatter), 1)
    counts = sums(row, shares, len(curves))
    per_length = (counts - 1).clip(0) / (curves.length + scatter)
    on_line = per_length[row] * np.exp(-0.5 * (across / scatter) ** 2) / (2.507 * scatter)
    gains = sums(row, shares * np.log1p(on_line / density[order]), len(curves)) - counts
    return gains * (1 - 2 / counts.clip(2))  # any two plants are in line


def real_rows(
    curves: Curves,
    on: Located,
    evidence: np.ndarray,
    others: np.ndarray,
    scatter: float,
    area: float,
) -> np.ndarray:
    """(R,) bool. `evidence` is against all plants, and `others` are the places that are on no line.

    Neighbouring lines must show together that there are rows. Each is then weighed against the
    plants between the rows, and needs little if it lies where the others leave room for a row.
    """
    rows, middle = np.arange(len(curves)), curves.length / 2
    centres = curves.point(rows, middle)
    group = Neighbours(centres).of(centres, GROUP)[1]
    parallel = np.abs((curves.axis[group] * curves.axis[:, None].conj()).real) > PARALLEL
    together = ((evidence + _evenness(curves, on))[group] - COST).clip(-COST) * parallel
    among_rows = together.sum(1) > TOGETHER + np.log(len(curves))
    strong = among_rows & strong_lines(evidence)
    if not strong.any():
        return strong

    density = np.full(len(curves), (len(others) + 1) / area)
    if len(others) >= 8:
        spots = curves.point(rows[:, None], curves.length[:, None] * (0.2, 0.5, 0.8))
        reach = Neighbours(others).of(spots.ravel(), 8)[0][:, -1].reshape(-1, 3)
        density = 1.3 * (8 / (np.pi * (reach + scatter) ** 2)).mean(1)
    alone = line_evidence(curves, on, density[on.row], scatter)

    pitch = pitch_of(curves, strong, scatter)
    next_row = _to_next_rows(curves, strong, rows, middle, scatter).min(1)
    in_place = (next_row > 0.75 * pitch.narrow) & (next_row < 1.25 * pitch.wide)
    per_length = np.bincount(on.row, minlength=len(curves)) / (curves.length + curves.step / 3)
    crowded = (next_row < 0.75 * pitch.narrow) & (per_length < 0.6 * np.median(per_length[strong]))
    needed = np.where(in_place, IN_PLACE, OUT_OF_PLACE + np.log(len(curves)))
    return (
        among_rows
        & ~crowded
        & (
            (alone > needed)
            | (strong & (next_row > 0.75 * pitch.narrow))
            | (strong & np.isinf(pitch.narrow))
        )
    )


def _evenness(curves: Curves, on: Located) -> np.ndarray:
    """(R,): the evidence that a line's plants were sown at one spacing, rather than at random."""
    order = order_within(on.row, on.along)
    follows = np.diff(on.row[order]) == 0
    row, steps = on.row[order][1:][follows], np.diff(on.along[order])[follows]
    usual, mean = quantiles(row, steps, 0.5)[row] + 1e-9, means(row, steps)[row] + 1e-9
    sown = np.exp(-0.5 * ((steps / usual - 1) / 0.15) ** 2) / (2.507 * 0.15 * usual)
    ratios = 0.25 + 0.75 * sown * mean * np.exp(np.minimum(steps / mean, 3))
    return (sums(row, np.log(ratios), len(curves)) - 2).clip(0)


def _knots(curves: Curves, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the way along it of places that are a step apart on the `chosen` (R,) curves."""
    row, place = spread(np.diff(curves.first) * chosen)
    return row, np.minimum(place * curves.step, curves.length[row])


def _to_next_rows(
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
        for side, across in enumerate(
            (other.across * np.sign(turn), -other.across * np.sign(turn))
        ):
            sides[part, side] = np.where(level & (across > 3 * scatter), across, np.inf).min(1)
    return sides
