"""Look again for rows too short or too doubtful to show alone, now that the others are known."""

import numpy as np

from plantseg.field.measure.rows.curves import Curves
from plantseg.field.measure.rows.groups import renumbered
from plantseg.field.measure.rows.joining import joined
from plantseg.field.measure.rows.lines import Lines
from plantseg.field.measure.rows.members import Members
from plantseg.field.measure.rows.neighbours import Neighbours
from plantseg.instances.components import components

LEAST_ODDS = -3.0  # log odds of crop, for a plant to start a line
FARTHEST = 1.7  # steps of a curve, or about five spacings, from one plant of a line to the next
NEIGHBOURS = 12


def with_faint_lines(lines: Lines, members: Members, places: np.ndarray) -> Lines:
    """The lines of the `members`, and any that run beside them through the plants left over."""
    scatter, step, row = lines.scatter, lines.curves.step, members.row.copy()
    left = np.flatnonzero((row < 0) & (members.odds > LEAST_ODDS) & (members.offset > lines.room))
    if len(left) > 1:
        chain = _chains(places[left], members.direction[left], scatter, FARTHEST * step)
        row[left] = np.where(chain < 0, -1, chain + row.max() + 1)
    curves = Curves.fit(places, row, members.direction, step)
    row = np.r_[joined(curves, scatter, lines.pitch.narrow), -1][row]
    return Lines.through(places, row, members.direction, step, lines.diameter)


def _chains(places: np.ndarray, direction: np.ndarray, scatter: float, reach: float) -> np.ndarray:
    """(N,): each plant's chain, or -1. Two plants link if each is the other's best on that side."""
    plants = np.arange(len(places))
    nearest = Neighbours(places).of(places, NEIGHBOURS + 1)[1][:, 1:]
    offsets = (places[nearest] - places[:, None]) * direction[:, None].conj()
    along, across = np.abs(offsets.real), np.abs(offsets.imag)
    fits = (across < 3 * scatter + 0.05 * along) & (along < reach)
    ahead = []
    for side in (fits & (offsets.real > 0), fits & (offsets.real < 0)):
        best = np.where(side, along + 6 * across, np.inf).argmin(1)
        ahead.append(np.where(side.any(1), nearest[plants, best], plants))
    first, second = np.tile(plants, 2), np.concatenate(ahead)
    mutual = (ahead[0][second] == first) | (ahead[1][second] == first)
    return renumbered(components(len(places), first[mutual], second[mutual]), 2)
