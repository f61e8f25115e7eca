"""Join the pieces of a row, across gaps and alleys alike."""

import numpy as np

from plantseg.field.measure.rows.curves import PARALLEL, Curves
from plantseg.field.measure.rows.neighbours import Neighbours
from plantseg.instances.components import components

DRIFT = 0.04  # how far a row may stray sideways in a gap, as a share of the gap's length
ENDS = 24  # that are tried for each end


def joined(curves: Curves, scatter: float, between: float) -> np.ndarray:
    """The line (R,) that each curve is part of. `between` is the usual way to the next row."""
    row = np.tile(np.arange(len(curves)), 2)
    along = np.append(np.zeros(len(curves)), curves.length)
    ends = curves.point(row, along)
    outward = curves.tangent(row, along) * np.repeat([-1, 1], len(curves))

    # An end that lies on another curve.
    samples, owners = curves.samples
    other = curves.beside(owners[samples.of(ends, 4)[1]], ends[:, None])
    on = (np.abs(other.across) < 2.5 * scatter) & (curves.beyond(other) == 0)
    on &= np.abs((curves.tangent(other.row, other.along) * outward[:, None].conj()).real) > PARALLEL
    on &= other.row != row[:, None]

    # Two ends that face each other. On a steady bend, the chord has their mean direction.
    nearest = Neighbours(ends).of(ends, ENDS)[1]
    heading = outward[:, None] - outward[nearest]
    chord = (ends[nearest] - ends[:, None]) * heading.conj() / (np.abs(heading) + 1e-9)
    gap, aside = chord.real, np.abs(chord.imag)
    allowed = np.minimum(3 * scatter + DRIFT * gap, max(0.3 * between, 3 * scatter))
    fits = (gap > -scatter) & (aside < allowed) & (row[nearest] != row[:, None])
    fits &= -(outward[:, None] * outward[nearest].conj()).real > PARALLEL
    fits &= gap < 3 * (curves.length[row, None] + curves.length[row[nearest]])
    best = np.where(fits, gap + 10 * aside, np.inf).argmin(1)
    each = np.arange(len(ends))
    partner = np.where(fits[each, best], nearest[each, best], -1)
    mutual = (partner >= 0) & (partner[partner] == each)

    first = np.append(row[on.nonzero()[0]], row[mutual])
    return components(len(curves), first, np.append(other.row[on], row[partner[mutual]]))
