"""plots.csv: a row for each plot in each mosaic that shows it, or one if none does."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.metadata import Metadata
from plantseg.io.tables.write import Row
from plantseg.store.verdicts import REJECTED
from plantseg.task.measure import FLAGS, PLOT_INDEX
from plantseg.trials.alignment.shifts import SHIFT_COLUMNS
from plantseg.trials.flights import FLIGHT_DATE
from plantseg.trials.named_book import NamedBook
from plantseg.trials.options import TrialOptions
from plantseg.trials.plot_attributes import PLOT_COLUMN, PlotAttributes, plot_names

log = logging.getLogger(__name__)

TREATMENTS, LAYER = "treatments", "plots.gpkg"  # a table, and the ending of each mosaic's layer
NO_FIGURES = ("imaged_", FLAGS)  # they say how far a plot's figures can be trusted


class PlotTable(PlotAttributes):
    def __init__(
        self, options: TrialOptions, mosaics: Mapping[str, Path], measured: Sequence[str]
    ) -> None:
        """`mosaics` are by name, and `measured` are the columns that the task gives each plot."""
        from plantseg.trials.plot_file import read_plots  # needs the geo extra

        assert options.plots
        self.plots, self._mosaics = read_plots(options.plots, options.plots_layer), mosaics
        self._ours = [PLOT_INDEX, "image", "status", *measured, FLIGHT_DATE, *SHIFT_COLUMNS]
        self.figures = [name for name in measured if not name.startswith(NO_FIGURES)]
        names, rows, self._book = plot_names(self.plots.columns), self.plots.columns, None
        if options.field_book:
            self._book = NamedBook(options.field_book, options.field_book_key, names)
            rows = self._book.joined_to(rows)
        source = options.field_book or options.plots
        super().__init__(names, rows, self._ours, options.treatment, source)

    def check(self) -> None:
        """Before any mosaic is predicted."""
        self.plots.check_against(self._mosaics[name] for name in sorted(self._mosaics))
        if self._book:
            self._book.warn_of_unmatched()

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
        joined = metadata.names_beside([*ours, *map(str.casefold, own)])
        return [
            {own[name]: value for name, value in self.attributes[row[PLOT_INDEX] - 1].items()}
            | {name: row.get(name) for name in ours}
            | {name: metadata.of(row.get("image", "")).get(key) for key, name in joined.items()}
            for row in sorted(rows, key=lambda row: row[PLOT_INDEX])
        ]
