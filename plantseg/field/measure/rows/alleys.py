"""Tell an alley, which ends the rows, from a gap or a bare patch, which is missing plants."""

import numpy as np

from plantseg.field.measure.rows.curves import Curves
from plantseg.field.measure.rows.groups import quantiles, sums
from plantseg.instances.components import components

SIDEWAYS = np.array([-1, 1, -2, 2, -3, 3])  # rows to the side
OWN_SHARE, SHARE = 0.6, 0.85  # of the looks from one gap, and from all of an alley, that are open
NARROWEST = 0.7  # of the way between rows
SHORTEST = 4  # plants, in the usual piece of row between alleys
SURPRISE = 6.5  # minus the log of the chance that gaps line up so, from which they are an alley


def alleys(
    curves: Curves, row: np.ndarray, along: np.ndarray, missing: np.ndarray, pitch: float
) -> np.ndarray:
    """(N,) bool: whether an alley follows each plant.

    The plants are in order, and so many are `missing` (N,) after each. An alley is a set of gaps
    side by side, from which hardly any look across the rows meets a plant.
    """
    gaps, found = np.flatnonzero(missing), np.zeros(len(row), bool)
    if not len(gaps) or np.isinf(pitch):
        return found
    middle = (along[gaps] + along[gaps + 1]) / 2
    aside = 1j * pitch * curves.tangent(row[gaps], middle)[:, None] * SIDEWAYS
    spots = curves.point(row[gaps], middle)[:, None] + aside
    at = curves.locate(spots.ravel(), pitch / 2, 2 * curves.step)
    source = np.repeat(np.arange(len(gaps)), len(SIDEWAYS))
    seen = (np.abs(at.across) < pitch / 2) & (curves.beyond(at) < 2 * curves.step)
    seen &= at.row != row[gaps][source]

    span = 4 * (np.abs(along).max() + pitch + curves.step)
    before = (np.searchsorted(row * span + along, at.row * span + at.along) - 1).clip(0)
    within = (row[before] == at.row) & (np.r_[row, -1][before + 1] == at.row)
    in_gap = seen & within & (missing[before] > 0)
    is_open = in_gap | (seen & ~within)
    target = np.searchsorted(gaps, before).clip(max=len(gaps) - 1)

    opened, looked = sums(source, is_open), sums(source, seen)
    likely = opened > OWN_SHARE * looked
    linked = in_gap & likely[source] & likely[target]
    group = components(len(gaps), source[linked], target[linked])
    is_alley = sums(group, opened) >= SHARE * sums(group, looked)
    # The stretch that a gap shares with each row in which it sees an opening.
    half = (along[gaps + 1] - middle)[source]
    behind, ahead = at.along - along[before], np.r_[along, 0][before + 1] - at.along
    shared = np.where(within, np.minimum(half, behind) + np.minimum(half, ahead), 2 * half)
    width = quantiles(group[source[is_open]], shared[is_open], 0.4, len(is_alley))
    others = np.maximum(np.bincount(group) - 1, quantiles(group, opened, 1))
    usual = quantiles(group, missing[gaps], 0.25)
    surprise = others * _surprise(usual, missing[gaps][~is_alley[group]], len(row))
    is_alley &= (width > NARROWEST * pitch) & (surprise > SURPRISE)
    # In a very thin stand, gaps lie side by side everywhere.
    is_alley &= quantiles(group, _longer_side(row, gaps, is_alley[group]), 0.5) >= SHORTEST
    found[gaps[is_alley[group]]] = True
    # A row that also lacks its last plants has a longer gap, whose middle may be off the alley.
    found[before[in_gap & is_alley[group][source]]] = True
    return found


def _longer_side(row: np.ndarray, gaps: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """(G,): the plants in the longer piece of row beside each gap, if the rows are `cut` (G,)."""
    starts = np.diff(row, prepend=-1) != 0
    starts[gaps[cut] + 1] = True
    sizes = np.bincount(piece := starts.cumsum())
    return np.maximum(sizes[piece[gaps]], sizes[piece[gaps + 1]])


def _surprise(missing: np.ndarray, ordinary: np.ndarray, plants: int) -> np.ndarray:
    """(G,): minus the log of the share of row that is in `ordinary` gaps of so many `missing`."""
    count, lost = len(ordinary) + 1, ordinary.clip(max=8).sum() + 1.3
    return -np.log((count + lost) / (plants + lost)) - (missing - 1) * np.log(1 - count / lost)
