"""The rows in each plot: their sums, and whether the plot's edge cuts one."""

import numpy as np
import shapely

from plantseg.field.measure.rows.groups import means
from plantseg.field.measure.rows.tables import ROWS, RowTables
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.places import as_places, as_points
from plantseg.io.tables.columns import Columns

SHIFTED = 0.2  # of a row's plants lie outside a plot that it ends well inside
CLEAR = 2  # spacings from a row's end to the plot's edge, for it to end well inside
ON_EDGE = 2  # times the scatter: nearer to the edge than this, a row has plants on both sides


class PlotRows:
    """A piece is the part of one row that lies in one plot."""

    def __init__(self, found: RowTables, plots: PlacedPlots) -> None:
        self._found, self._plots, self._points = found, plots, found.points + 0.5
        point, plot = plots.holding(self._points).T
        pieces, first, piece, self._plants = np.unique(
            plot * max(len(found.rows), 1) + found.rows.row[point],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self._plot, self._row = np.divmod(pieces, max(len(found.rows), 1))
        self._first, self._last = point[first], point[first]
        np.maximum.at(self._last, piece, point)

    def plot_of_rows(self) -> np.ma.MaskedArray:
        """(R,): the plot that holds most of each row's plants, or the first that holds as many."""
        plots, order = np.zeros(len(self._found.rows), int), np.lexsort((-self._plot, self._plants))
        plots[self._row[order]] = self._plot[order]
        return np.ma.masked_equal(plots, 0)

    def sums(self) -> Columns:
        """By plot number. An interval between two plants counts where its middle is."""
        found, count = self._found, len(self._plots.shapes) + 1
        middles = (self._points[found.inner] + self._points[found.inner + 1]) / 2
        interval, plot = self._plots.holding(middles).T
        figures = found.figures(plot, found.inner[interval], count)
        length, spacing = figures.pop("length"), figures.pop("spacing")
        rows = np.bincount(self._plot[self._plants > 1], minlength=count)
        table = Columns(count, {ROWS: rows, **figures})
        if found.cm:
            table.set("row_length_m", length * found.cm / 100)
            table.set("spacing_cm", spacing * found.cm)
        return table

    def cut(self) -> set[int]:
        """The plots with an edge along a row or aslant it, or that have slipped along the rows.

        A plot may trim both ends of its rows, as one with a buffer does.
        """
        found, places = self._found, as_places(self._points)
        start, end = found.first[self._row], found.last[self._row]
        step = (places[end] - places[start]) / (end - start)
        slipped = self._inside(places[start] - CLEAR * step) & (self._first == start)
        slipped |= self._inside(places[end] + CLEAR * step) & (self._last == end)
        slipped &= self._plants < (1 - SHIFTED) * (end - start + 1)
        # One row that stops short of the others has only lost its last plants.
        plots = np.flatnonzero(means(self._plot, slipped) > 0.5)

        # Past an edge that is square to a row, there is no plot to either side of it.
        slanted = np.zeros(len(step), bool)
        for last, tip, way in ((self._first, start, -step), (self._last, end, step)):
            left, right = (self._inside(places[last] + way * (2 + side)) for side in (2.5j, -2.5j))
            slanted |= (left | right) & (last != tip)

        # A row is on the edge if two of its plants in turn have the plot on one side of them only.
        inner = found.inner
        heading = np.exp(1j * np.angle(places[inner + 1] - places[inner]))
        aside = 1j * heading * ON_EDGE * found.rows.scatter
        left, right = (
            self._plots.holding(as_points(places[inner] + way)) for way in (aside, -aside)
        )
        keys = [plot * (len(places) + 1) + inner[point] for point, plot in (left.T, right.T)]
        astride = np.setxor1d(*keys)
        along = astride[1:][np.diff(astride) == 1] // (len(places) + 1)
        return {*plots.tolist(), *self._plot[slanted].tolist(), *along.tolist()}

    def _inside(self, places: np.ndarray) -> np.ndarray:
        """Whether each piece's plot holds a place of its own."""
        return shapely.contains_xy(self._plots.shapes[self._plot - 1], places.real, places.imag)
