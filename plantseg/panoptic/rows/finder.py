"""Find the crop rows among plants, from their places, sizes and classes alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantseg.panoptic.rows.alleys import alleys
from plantseg.panoptic.rows.curves import Curves
from plantseg.panoptic.rows.groups import means, order_within, renumbered
from plantseg.panoptic.rows.lines import Lines, find_lines
from plantseg.panoptic.rows.members import crop_odds, sown_plants
from plantseg.panoptic.rows.neighbours import as_places
from plantseg.panoptic.rows.spacing import Sowing, missing_plants, sown_spacing

LIKELY = 0.3  # the probability of crop from which a plant helps to find the lines
REACH = 6  # steps of a curve, past its end, in which more of its plants are sought


@dataclass(frozen=True)
class Rows:
    """The M plants that stand in rows, by row and then along it. Rows count from 0."""

    plant: np.ndarray  # (M,): its index among the plants that were given
    row: np.ndarray  # (M,)
    place: np.ndarray  # (M,) complex: the point of the row's line that it stands beside
    interval: np.ndarray  # (M,): the way to the next plant; NaN for a row's last
    missing: np.ndarray  # (M,): the plants that are missing between it and the next
    offsets: np.ndarray  # (N,): every plant's distance from the nearest row; inf with no rows
    pitch: float  # the usual way from a row to the next; inf where none has a neighbour
    scatter: float  # the standard deviation of the rows' plants about their lines

    @classmethod
    def none(cls, plants: int) -> Self:
        whole, real = np.zeros(0, int), np.zeros(0)
        return cls(whole, whole, real + 0j, real, whole, np.full(plants, np.inf), np.inf, 0)

    def __len__(self) -> int:
        return int(self.row[-1]) + 1 if len(self.row) else 0

    @property
    def row_of_plant(self) -> np.ndarray:
        """(N,), with -1 for a plant in no row."""
        rows = np.full(len(self.offsets), -1)
        rows[self.plant] = self.row
        return rows


def find_rows(
    points: np.ndarray, diameters: np.ndarray, probabilities: np.ndarray, area: float | None = None
) -> Rows:
    """From plants' centres (N, 2) and diameters (N,), in any one unit, on ground of this `area`.

    `probabilities` (N,) are of being a crop. Exactly 0 or 1 is certain, as a person's label is.
    """
    places, usable = as_places(points), probabilities > 0
    for likely in (probabilities > LIKELY, usable):  # a model may call a whole crop weeds
        if likely.any():
            diameter = float(np.median(diameters[likely]))
            area = area or (float(np.ptp(points, axis=0).max()) + diameter) ** 2
            weights = probabilities[likely].clip(LIKELY)
            if lines := find_lines(places[likely], weights, diameter, area):
                return _rows(lines, likely, places, diameters, probabilities)
        if (likely == usable).all():
            break
    return Rows.none(len(places))


def _rows(
    lines: Lines,
    likely: np.ndarray,
    places: np.ndarray,
    diameters: np.ndarray,
    probabilities: np.ndarray,
) -> Rows:
    curves, scatter, sown = lines.curves, lines.scatter, np.zeros(len(places), bool)
    sown[likely] = lines.row >= 0
    band = max(4 * scatter, min(0.8 * float(np.median(diameters[sown])), lines.pitch.narrow / 5))
    at = curves.locate(places, band, REACH * curves.step)
    beyond, offsets = curves.beyond(at), np.abs(at.across)
    near = (offsets < band) & (beyond < REACH * curves.step) & (probabilities > 0)
    on = np.flatnonzero(near)
    on = on[order_within(at.row[on], at.along[on])]
    row, along = at.row[on], at.along[on]
    place, centres = (
        curves.point(row, along),
        curves.point(np.arange(len(curves)), curves.length / 2),
    )

    # Student's t with 4 degrees of freedom, against a weed's even chance anywhere between rows.
    width = min((lines.pitch.narrow + lines.pitch.wide) / 2, 40 * scatter)
    lined_up = np.log(0.375 * width / scatter) - 2.5 * np.log1p((offsets[on] / scatter) ** 2 / 4)
    chosen = sown[on]
    for _ in range(2):
        own, intervals = row[chosen], _intervals(row[chosen], place[chosen])
        inner = np.isfinite(intervals)
        if not inner.any():
            return Rows.none(len(places))
        spacing = sown_spacing(own[inner], intervals[inner], centres)
        sowing = Sowing.fit((intervals / spacing[own])[inner])
        odds = crop_odds(probabilities, diameters, sown, offsets >= band)[on]
        way = np.nan_to_num(np.r_[0, _intervals(row, place)[:-1]] / spacing[row]).cumsum()
        gains = np.where(probabilities[on] == 1, 20, odds + lined_up)
        chosen = sown_plants(row, way, gains, sowing)
        sown[:], sown[on] = False, chosen

    on, row, along, place = on[chosen], row[chosen], along[chosen], place[chosen]
    missing = missing_plants(np.nan_to_num(_intervals(row, place) / spacing[row]))
    ends = alleys(curves, row, along, missing, lines.pitch.wide) | (np.diff(row, append=-1) != 0)
    piece = renumbered(ends.cumsum() - ends, 2)
    order = _reading_order(curves, row, along)
    if not len(order := order[piece[order] >= 0]):
        return Rows.none(len(places))
    on, place = on[order], place[order]
    row = np.r_[0, (np.diff(piece[order]) != 0).cumsum()]
    intervals = _intervals(row, place)
    inner = np.isfinite(intervals)
    spacing = sown_spacing(row[inner], intervals[inner], means(row, place))
    missing = missing_plants(np.nan_to_num(intervals / spacing[row]))
    return Rows(
        on, row, place, intervals, missing, np.hypot(offsets, beyond), lines.pitch.wide, scatter
    )


def _intervals(row: np.ndarray, place: np.ndarray) -> np.ndarray:
    return np.where(np.diff(row, append=-1) == 0, np.abs(np.diff(place, append=0)), np.nan)


def _reading_order(curves: Curves, line: np.ndarray, along: np.ndarray) -> np.ndarray:
    """The order of plants with the lines side by side, and all run through the same way."""
    main = np.exp(0.5j * np.angle(curves.length @ curves.axis**2))
    across = _forward(1j * main)
    rank = np.argsort(np.argsort((curves.centres * across.conj()).real))
    turn = curves.axis * _forward(main).conj()
    forward = np.where(np.abs(turn.real) > 0.5, turn.real, (curves.axis * across.conj()).real)
    return order_within(rank[line], along * np.sign(forward)[line])


def _forward(direction: np.complex128) -> np.complex128:
    """It or its reverse, whichever points more to the right or down."""
    return direction * np.sign(max(direction.real, direction.imag, key=abs))
