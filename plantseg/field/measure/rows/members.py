"""Decide which of the plants along each line were sown there, and which lines are rows after all.

A weed may stand in a row, and a model may mistake either kind for the other. So each plant's class
is weighed with its size, its distance from the line, and how it fits between its neighbours.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantseg.field.measure.rows.curves import Located
from plantseg.field.measure.rows.groups import order_within, renumbered, sums
from plantseg.field.measure.rows.lines import Lines
from plantseg.field.measure.rows.odds import AFTER_GAP, crop_odds, sown_plants
from plantseg.field.measure.rows.pitch import to_next_rows
from plantseg.field.measure.rows.spacing import Sowing, intervals, sown_spacing

REACH = 6  # steps of a curve, past its end, in which more of its plants are sought
CERTAIN = 20.0  # the log odds of a plant that a person has labelled as a crop
IN_PLACE, OUT_OF_PLACE = 8.0, 16.0  # a line's, where the others leave room for a row and elsewhere


class Plants(NamedTuple):
    """Each array is (N,)."""

    places: np.ndarray
    diameters: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class Members:
    """Each array is (N,), by plant."""

    row: np.ndarray  # from 0, or -1 for a plant that was not sown
    direction: np.ndarray  # of the nearest line
    offset: np.ndarray  # from that line, or from where it would run on
    odds: np.ndarray  # the log odds of crop, from class and size alone


def find_members(lines: Lines, plants: Plants) -> Members:
    curves, scatter, pitch, sown = lines.curves, lines.scatter, lines.pitch, lines.row >= 0
    band = max(4 * scatter, min(0.8 * float(np.median(plants.diameters[sown])), pitch.narrow / 5))
    at = curves.relocate(plants.places, lines.row, 1.5 * scatter, band, REACH * curves.step)
    offset = np.abs(at.across)
    between = (offset >= band) & (offset < lines.room)  # farther off, a row may yet be found
    odds = crop_odds(plants.probabilities, plants.diameters, sown, between)
    near = (offset < band) & (curves.beyond(at) < REACH * curves.step) & (plants.probabilities > 0)
    on = np.flatnonzero(near)
    on = on[order_within(at.row[on], at.along[on])]

    # Student's t with 4 degrees of freedom, against a weed's even chance anywhere between rows.
    width = min((pitch.narrow + pitch.wide) / 2, 60 * scatter)
    lined_up = np.log(0.375 * width / scatter) - 2.5 * np.log1p((offset[on] / scatter) ** 2 / 4)
    gains = odds[on] + lined_up
    certain = plants.probabilities[on] == 1
    chosen, scores = _choose(lines, Located(*(x[on] for x in at)), sown[on], gains, certain)

    row, on = np.full(len(sown), -1), on[chosen]
    row[on] = np.where(_are_rows(lines, scores)[at.row[on]], at.row[on], -1)
    odds[plants.probabilities == 0] = -np.inf
    return Members(renumbered(row, 2), curves.tangent(at.row, at.along), offset, odds)


def _choose(
    lines: Lines, at: Located, sown: np.ndarray, gains: np.ndarray, certain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the plants (M,) on the lines were sown, and the log odds (R,) of each line.

    The plants are in order, and those that seem `sown` so far give the spacing.
    """
    place, row = lines.curves.point(at.row, at.along), at.row
    spacing = sown_spacing(row[sown], intervals(row[sown], place[sown]), lines.curves.centres)

    def spacings(among: np.ndarray) -> np.ndarray:
        return intervals(row[among], place[among]) / spacing[row[among]]

    sowing, steps = Sowing.fit(spacings(sown)), np.nan_to_num(spacings(np.ones(len(row), bool)))
    chosen = sown_plants(row, steps.cumsum() - steps, np.where(certain, CERTAIN, gains), sowing)
    fits = np.fmax(np.log(sowing.density(spacings(chosen)) + 1e-9), AFTER_GAP)
    return chosen, sums(row[chosen], gains[chosen] + fits, len(spacing))


def _are_rows(lines: Lines, scores: np.ndarray) -> np.ndarray:
    """(R,) bool, from the lines' log odds. The more lines there are, the more chance can do."""
    curves, pitch, luck = lines.curves, lines.pitch, np.log(len(scores))
    sure = scores >= min(OUT_OF_PLACE + luck, 0.6 * scores.max(), scores.max())
    doubtful = np.flatnonzero(~sure & (scores > IN_PLACE + luck / 2))
    away = to_next_rows(curves, sure, doubtful, curves.length[doubtful] / 2, lines.scatter).min(1)
    sure[doubtful] = (away > 0.75 * pitch.narrow) & (away < 1.25 * pitch.wide)
    return sure
