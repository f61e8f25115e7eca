"""Tell rows from plants that line up by chance.

A line's evidence is a log likelihood ratio: a row laid over plants that are scattered at random,
against the scattered plants alone.
"""

import numpy as np

from plantseg.field.measure.rows.curves import PARALLEL, Curves, Located
from plantseg.field.measure.rows.groups import means, median_by_size, order_within, quantiles, sums
from plantseg.field.measure.rows.neighbours import Neighbours

COST, TOGETHER = 1.5, 7.0  # the evidence that each of some neighbouring lines, and all, must have
GROUP = 12  # lines


def strong_lines(evidence: np.ndarray) -> np.ndarray:
    """(R,) bool: those whose evidence is not far below that of the lines which hold most of it."""
    return evidence >= min(0.25 * median_by_size(evidence.clip(0)), 30)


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


def likely_rows(curves: Curves, on: Located, evidence: np.ndarray) -> np.ndarray:
    """(R,) bool: the lines that show together with their neighbours that there are rows."""
    group = Neighbours(curves.centres).of(curves.centres, GROUP)[1]
    parallel = np.abs((curves.axis[group] * curves.axis[:, None].conj()).real) > PARALLEL
    together = ((evidence + _evenness(curves, on))[group] - COST).clip(-COST) * parallel
    return together.sum(1) > TOGETHER + np.log(len(curves))


def _evenness(curves: Curves, on: Located) -> np.ndarray:
    """(R,): the evidence that a line's plants were sown at one spacing, rather than at random."""
    order = order_within(on.row, on.along)
    follows = np.diff(on.row[order]) == 0
    row, steps = on.row[order][1:][follows], np.diff(on.along[order])[follows]
    usual, mean = quantiles(row, steps, 0.5)[row] + 1e-9, means(row, steps)[row] + 1e-9
    sown = np.exp(-0.5 * ((steps / usual - 1) / 0.15) ** 2) / (2.507 * 0.15 * usual)
    ratios = 0.25 + 0.75 * sown * mean * np.exp(np.minimum(steps / mean, 3))
    return (sums(row, np.log(ratios), len(curves)) - 2).clip(0)
