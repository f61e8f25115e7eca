"""plots.csv: a row for each plot in each mosaic that shows it, or one if none does."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.user_table import find_column
from plantseg.io.tables.write import Row
from plantseg.store.verdicts import REJECTED
from plantseg.task.measure import FLAGS, PLOT_INDEX
from plantseg.trials.field_book import PLOT_NAME, TREATMENT, named_like
from plantseg.trials.flights import FLIGHT_DATE
from plantseg.trials.levels import levels_of

log = logging.getLogger(__name__)

TREATMENTS, LAYER = "treatments", "plots.gpkg"  # a table, and the ending of each mosaic's layer
PLOT_COLUMN = "plot"  # of plants.csv
NO_FIGURES = ("imaged_", FLAGS)  # they say how far a plot's figures can be trusted


class PlotTable:
    def __init__(
        self,
        path: Path,
        layer: str | None,
        treatment: str | None,
        mosaics: Mapping[str, Path],
        measured: Sequence[str],
    ) -> None:
        """`mosaics` are by name, and `measured` are the columns that the task gives each plot."""
        from plantseg.trials.plot_file import read_plots  # needs the geo extra

        self.plots = read_plots(path, layer)
        self._mosaics = mosaics
        self.factors = self._factors(treatment)  # the columns that make a treatment
        self._ours = [PLOT_INDEX, "image", "status", *measured, FLIGHT_DATE]
        self.figures = [name for name in measured if not name.startswith(NO_FIGURES)]

    def check(self) -> None:
        """Before any mosaic is predicted."""
        self.plots.check_against(self._mosaics[name] for name in sorted(self._mosaics))

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """The file's own columns."""
        rows = self.plots.columns
        return {name: [row[name] for row in rows] for name in rows[0]}

    @cached_property
    def names(self) -> list[str]:
        """What the plots are called: by a column named so, or by one in which they all differ."""
        rows, cells = self.plots.columns, self.cells
        named = [name for name in named_like(cells, *PLOT_NAME) if any(cells[name])]
        if PLOT_COLUMN in named:  # as `plantseg plots` writes it
            return cells[PLOT_COLUMN]
        distinct = [name for name, own in cells.items() if len(set(own) - {""}) == len(rows)]
        distinct = [name for name in distinct if not any("." in cell for cell in cells[name])]
        chosen = next(iter([name for name in named if name in distinct] or named or distinct), None)
        return cells[chosen] if chosen else [str(index + 1) for index in range(len(rows))]

    def treatments(self) -> dict[int, tuple[str, ...]]:
        """By plot, for those that have one."""
        found = zip(*(levels_of(name, self.cells[name]) for name in self.factors), strict=True)
        return {index: own for index, own in enumerate(found, 1) if any(own)}

    @cached_property
    def own_names(self) -> dict[str, str]:
        """The name in plots.csv of each of the file's columns."""
        own = {name: name for name in self.plots.columns[0]}
        for name in own:
            while own[name].casefold() in self._ours or (own[name] != name and own[name] in own):
                own[name] = f"plot_{own[name]}"
        return own

    def name_plants(self, plants: Iterable[Row] | Columns) -> None:
        """Give each plant the name of its plot."""
        names = np.array([None, *self.names], object)
        if isinstance(plants, Columns):
            plants.set(PLOT_COLUMN, names[plants.column(PLOT_INDEX).filled(0)])
        else:
            for plant in plants:
                plant[PLOT_COLUMN] = names[plant.get(PLOT_INDEX) or 0]

    def rows(
        self,
        measured: list[Row],
        dates: Mapping[str, str | None],
        metadata: Metadata,
        rejected: Collection[str],
    ) -> list[Row]:
        """`dates` has the finished mosaics. While another is not, any plot might yet be in it.

        A plot that was rejected, or whose mosaic is among the `rejected`, loses its figures, so
        that no analysis takes them in.
        """
        dropped = {"status": REJECTED, **dict.fromkeys(self.figures)}
        place = {image: index for index, image in enumerate(dates)}
        rows: list[Row] = [
            row
            | {"status": "ok", FLIGHT_DATE: dates[row["image"]]}
            | (dropped if row["image"] in rejected or row.get("status") == REJECTED else {})
            for row in sorted(measured, key=lambda row: place[row["image"]])
        ]
        seen = {row[PLOT_INDEX] for row in rows}
        missing = [index for index in range(1, len(self.plots.columns) + 1) if index not in seen]
        if set(self._mosaics) - set(dates):
            rows += [{PLOT_INDEX: index, "status": "unknown"} for index in missing]
        elif missing:
            log.warning(
                "%d of %d plots are not imaged; plots.csv leaves their figures empty.",
                len(missing),
                len(self.plots.columns),
            )
            rows += [{PLOT_INDEX: i, "status": "not_imaged", "imaged_fraction": 0} for i in missing]

        ours, own = self._ours, self.own_names
        joined = metadata.names_beside([*ours, *map(str.casefold, self.plots.columns[0])])
        return [
            {own[name]: value for name, value in self.plots.columns[row[PLOT_INDEX] - 1].items()}
            | {name: row.get(name) for name in ours}
            | {name: metadata.of(row.get("image", "")).get(key) for key, name in joined.items()}
            for row in sorted(rows, key=lambda row: row[PLOT_INDEX])
        ]

    def _factors(self, named: str | None) -> list[str]:
        rows = self.plots.columns
        if not named:
            return [x for x in named_like(rows[0], TREATMENT) if any(row[x] for row in rows)]
        names = [named] if named in rows[0] else [name.strip() for name in named.split(",")]
        return list(dict.fromkeys(find_column(rows, name, self.plots.path) for name in names))
