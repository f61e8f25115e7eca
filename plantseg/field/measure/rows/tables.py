"""The lines of rows.csv and gaps.csv, from those of plants.csv."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from plantseg.field.measure.quality import DOUBTFUL_CLASSES, SUPPRESSED_BY
from plantseg.field.measure.rows.finder import Rows, find_rows
from plantseg.field.measure.rows.groups import means, quantiles, sums
from plantseg.imaging.places import as_points
from plantseg.io.images.read import Size
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS

ROWS, GAPS, ROW_ID = "rows", "gaps", "row_id"
NO_ROWS, SQUARE_GRID = "no_rows", "square_grid"
REASONS = {
    NO_ROWS: "The plants do not line up in rows, or too few of them do.",
    SQUARE_GRID: "The plants are as far apart as the rows, which may have been read crosswise.",
}
SQUARE = 0.9  # of the way between rows: plants that far apart are in rows across them too
BEND = 4  # plants from one corner of a row's drawn line to the next
DOUBT = 1e-4  # the least that a model has, since only a person's label is certain
ENDS = ("start_x", "start_y", "end_x", "end_y")


class RowTables:
    def __init__(self, rows: Rows, to_ground: np.ndarray, cm: float | None) -> None:
        """`to_ground` (2, 2) made the pixels square for `rows`, and each is `cm` long."""
        self.rows, self.cm = rows, cm
        self.points = as_points(rows.place) @ np.linalg.inv(to_ground).T  # (M, 2), in pixels
        self.first = np.flatnonzero(np.diff(rows.row, prepend=-1))  # (R,) indices of `points`
        self.last = np.flatnonzero(np.isnan(rows.interval))
        self.inner = np.flatnonzero(np.isfinite(rows.interval))  # those with a next in the row
        self.gaps = np.flatnonzero(rows.missing)  # those before a gap

    @classmethod
    def of(
        cls,
        size: Size,
        summary: Row,
        plants: Sequence[Row] | Columns,
        pixel: np.ndarray | None = None,
    ) -> Self | None:
        """None where plants could not be told apart. `pixel` (2, 2) is a mosaic's, in metres.

        Doubtful classes are no hindrance, as the rows help to settle them.
        """
        flags = {flag for flag in summary.get(FLAGS, ()) if "crops" in SUPPRESSED_BY.get(flag, ())}
        if "crops" not in summary and flags != {DOUBTFUL_CLASSES}:
            return None

        def column(name: str) -> np.ndarray:
            if isinstance(plants, Columns):
                return np.ma.filled(plants.column(name).astype(float), np.nan)
            return np.array([plant.get(name) for plant in plants], float)

        classes = (
            plants.column("class").data
            if isinstance(plants, Columns)
            else [p["class"] for p in plants]
        )
        probabilities = column("crop_probability").clip(DOUBT, 1 - DOUBT)
        probabilities = np.where(
            np.isnan(probabilities), np.asarray(classes, str) == "crop", probabilities
        )
        metres = None if pixel is None else abs(float(np.linalg.det(pixel))) ** 0.5
        to_ground = np.eye(2) if pixel is None else np.linalg.cholesky(pixel.T @ pixel).T / metres
        points = np.column_stack([column("x"), column("y")]) @ to_ground.T
        rows = find_rows(points, column("diameter_px"), probabilities, size[0] * size[1])
        return cls(rows, to_ground, metres and 100 * metres)

    @property
    def row_ids(self) -> np.ma.MaskedArray:
        """(N,), by plant."""
        return np.ma.masked_equal(self.rows.row_of_plant + 1, 0)

    def summary(self) -> Row:
        """The image's own figures, with a list of flags."""
        rows = self.rows
        if not len(rows):
            return {ROWS: 0, FLAGS: [NO_ROWS]}
        spacing = float(np.median(rows.interval[self.inner]))
        row: Row = {
            ROWS: len(rows),
            GAPS: len(self.gaps),
            "missing_plants": int(rows.missing.sum()),
        }
        for name, length in (("spacing", spacing), ("row_spacing", rows.pitch)):
            if np.isfinite(length):
                row[f"{name}_px"] = round(length, 2)
                if self.cm:
                    row[f"{name}_cm"] = length * self.cm
        row[FLAGS] = []
        if spacing > SQUARE * rows.pitch:
            row[FLAGS].append(SQUARE_GRID)
        return row

    def figures(self, groups: np.ndarray, after: np.ndarray, count: int) -> dict[str, np.ndarray]:
        """Sums (count,) of the intervals `after` these points, which belong to these `groups`."""
        intervals, missing = self.rows.interval[after], self.rows.missing[after]
        number, mean = np.bincount(groups, minlength=count), means(groups, intervals, count)
        variance = sums(groups, (intervals - mean[groups]) ** 2, count) / (number - 1).clip(1)
        variation = np.sqrt(variance) / mean.clip(1e-9)
        return {
            "length": sums(groups, intervals, count),
            "spacing": np.ma.masked_invalid(quantiles(groups, intervals, 0.5, count)),
            "spacing_cv": np.ma.masked_where(number < 2, variation.round(4)),
            GAPS: np.bincount(groups[missing > 0], minlength=count),
            "missing_plants": sums(groups, missing, count).astype(int),
        }

    @cached_property
    def row_table(self) -> Columns:
        count = len(self.rows)
        figures = self.figures(self.rows.row[self.inner], self.inner, count)
        length, spacing = figures.pop("length"), figures.pop("spacing")
        table = Columns(count, {ROW_ID: np.arange(count) + 1, **figures})
        table.set("stand_count", self.last - self.first + 1)
        table.set("spacing_px", spacing.round(2))
        if self.cm:
            table.set("spacing_cm", spacing * self.cm)
        return self._with_extent(table, "row_length_px", length, self.first, self.last)

    @cached_property
    def gap_table(self) -> Columns:
        rows, gaps = self.rows, self.gaps
        table = Columns(len(gaps), {"gap_id": np.arange(len(gaps)) + 1, ROW_ID: rows.row[gaps] + 1})
        table.set("missing_plants", rows.missing[gaps])
        return self._with_extent(table, "gap_length_px", rows.interval[gaps], gaps, gaps + 1)

    def row_lines(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners (K, 2) of the rows' lines, in pixels, and the row (K,) of each."""
        row = self.rows.row
        corner = (np.arange(len(row)) - self.first[row]) % BEND == 0
        corner[self.last] = True
        return self.points[corner], row[corner]

    def gap_lines(self) -> np.ndarray:
        """(G, 2, 2): from the plant before each gap to the one after it."""
        return self.points[self.gaps[:, None] + (0, 1)]

    def strokes(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The rows and the gaps, each as points (n, 2)."""
        corners, row = self.row_lines()
        lines = np.split(corners, np.flatnonzero(np.diff(row)) + 1)
        return lines[: len(self.rows)], list(self.gap_lines())

    def _with_extent(
        self, table: Columns, name: str, length: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> Columns:
        table.set(name, length.round(2))
        if self.cm:
            table.set("length_m", length * self.cm / 100)
        for column, values in zip(ENDS, (*self.points[start].T, *self.points[end].T), strict=True):
            table.set(column, values.round(1))
        return table
