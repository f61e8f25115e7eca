"""Find the crop rows among plants, from their places, sizes and classes alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.field.measure.rows.alleys import alleys
from plantseg.field.measure.rows.curves import Curves
from plantseg.field.measure.rows.faint import with_faint_lines
from plantseg.field.measure.rows.groups import means, median_by_size, order_within, renumbered
from plantseg.field.measure.rows.lines import Lines, find_lines
from plantseg.field.measure.rows.members import Plants, find_members
from plantseg.field.measure.rows.spacing import intervals, missing_plants, sown_spacing
from plantseg.imaging.places import as_places, as_points

LIKELY = 0.3  # the probability of crop from which a plant helps to find the lines
LARGE = 0.5  # of the typical diameter: from this a plant helps too, whatever its looks
FEWEST = 7  # plants in all the rows together; fewer line up by chance in a patch of weeds
PASSES = 3  # over the plants; each starts from the rows that the last one found


@dataclass(frozen=True)
class Rows:
    """The M plants that stand in rows, by row and then along it. Rows count from 0."""

    given: int  # N, the number of plants in rows or out of them
    plant: np.ndarray  # (M,): its index among the plants that were given
    row: np.ndarray  # (M,)
    place: np.ndarray  # (M,) complex: the point of the row's line that it stands beside
    interval: np.ndarray  # (M,): the way to the next plant; NaN for a row's last
    missing: np.ndarray  # (M,): the plants that are missing between it and the next
    pitch: float  # the usual way from a row to the next; inf where none has a neighbour
    scatter: float  # the standard deviation of the rows' plants about their lines

    @classmethod
    def none(cls, plants: int) -> Self:
        whole, real = np.zeros(0, int), np.zeros(0)
        return cls(plants, whole, whole, real + 0j, real, whole, np.inf, 0)

    def __len__(self) -> int:
        return int(self.row[-1]) + 1 if len(self.row) else 0

    @property
    def row_of_plant(self) -> np.ndarray:
        """(N,), with -1 for a plant in no row."""
        rows = np.full(self.given, -1)
        rows[self.plant] = self.row
        return rows


def find_rows(
    points: np.ndarray, diameters: np.ndarray, probabilities: np.ndarray, area: float | None = None
) -> Rows:
    """From plants' centres (N, 2) and diameters (N,), in any one unit, on ground of this `area`.

    `probabilities` (N,) are of being a crop. Exactly 0 or 1 is certain, as a person's label is.
    """
    plants = Plants(as_places(points), diameters, probabilities)
    if not (lines := _first_lines(plants, area)):
        return Rows.none(len(points))
    for passes_left in range(PASSES, 0, -1):
        members = find_members(lines, plants)
        if np.count_nonzero(members.row >= 0) < FEWEST:
            return Rows.none(len(points))
        if passes_left > 1:
            lines = with_faint_lines(lines, members, plants.places)
    step, row, direction = lines.curves.step, members.row, members.direction
    return _cut_at_alleys(
        Lines.through(plants.places, row, direction, step, lines.diameter), plants.places
    )


def _first_lines(plants: Plants, area: float | None) -> Lines | None:
    """A model may call half a crop weeds, or all of it, so rows are sought by size as well."""
    likely, possible = plants.probabilities > LIKELY, plants.probabilities > 0
    typical = np.sqrt(median_by_size(plants.diameters[possible] ** 2))
    large = possible & (plants.diameters > LARGE * typical)
    choices = [likely, large] if _adds_plants(large, likely) else [likely]
    found = [lines for among in choices if (lines := _lines_among(plants, among, area))]
    tried = likely
    for among in (plants.probabilities > LIKELY / 10, possible):  # and failing those, ever more
        if not found and _adds_plants(among, tried):
            found, tried = list(filter(None, [_lines_among(plants, among, area)])), among
    return max(found, key=lambda lines: lines.evidence, default=None)


def _adds_plants(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether enough to repay another search."""
    return bool(np.count_nonzero(these & ~those) > 0.2 * np.count_nonzero(those))


def _lines_among(plants: Plants, among: np.ndarray, area: float | None) -> Lines | None:
    if not among.any():
        return None
    diameter = float(np.median(plants.diameters[among]))
    area = area or (float(np.ptp(as_points(plants.places), axis=0).max()) + diameter) ** 2
    weights = plants.probabilities[among].clip(LIKELY)
    if not (lines := find_lines(plants.places[among], weights, diameter, area)):
        return None
    row = np.full(len(among), -1)
    row[among] = lines.row
    return replace(lines, row=row)


def _cut_at_alleys(lines: Lines, places: np.ndarray) -> Rows:
    curves, plant = lines.curves, np.flatnonzero(lines.row >= 0)
    line, along, _ = curves.beside(lines.row[plant], places[plant])
    order = order_within(line, along)
    plant, line, along = plant[order], line[order], along[order]
    place = curves.point(line, along)
    steps, missing = _gaps(line, place)
    ends = alleys(curves, line, along, missing, lines.pitch.wide) | np.isnan(steps)
    piece = renumbered(ends.cumsum() - ends, 2)
    order = _reading_order(curves, line, along)
    if not len(order := order[piece[order] >= 0]):
        return Rows.none(len(places))
    row, place = np.r_[0, (np.diff(piece[order]) != 0).cumsum()], place[order]
    return Rows(
        len(places), plant[order], row, place, *_gaps(row, place), lines.pitch.wide, lines.scatter
    )


def _gaps(row: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The interval after each plant, and the plants that are missing from it."""
    steps = intervals(row, place)
    return steps, missing_plants(steps / sown_spacing(row, steps, means(row, place))[row])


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
