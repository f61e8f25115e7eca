"""plots.csv: a row for each plot in each mosaic that shows it, or one if none does."""

import logging
from pathlib import Path

from plantseg.commands.batch.outputs import Outputs
from plantseg.commands.batch.request import Request
from plantseg.commands.batch.tables import Tally
from plantseg.engine import PLOT_INDEX, PLOTS
from plantseg.reports.tables import Row, write_table
from plantseg.runtime.files import BOOKKEEPING
from plantseg.runtime.output_folder import refuse_foreign

log = logging.getLogger(__name__)

WRITTEN = f"{BOOKKEEPING}/wrote-plots"  # --plots may come in a later run than the folder's first


class PlotTable:
    name = PLOTS

    def __init__(self, request: Request, outputs: Outputs, folder: Path) -> None:
        from plantseg.geo.plots import read_plots  # needs the geo extra

        self.plots = read_plots(Path(str(request.plots)), request.plots_layer)
        self._outputs, self._path = outputs, folder / f"{PLOTS}.csv"
        self._marker = outputs.folder / WRITTEN
        if self._path.exists() and not (request.overwrite or self._marker.exists()):
            refuse_foreign([self._path])

    def write(self, tally: Tally) -> list[Row]:
        """Return the rows. While a mosaic is failed or unfinished, any plot might yet be in it."""
        rows: list[Row] = [row | {"status": "ok"} for row in tally.plots]
        seen = {row[PLOT_INDEX] for row in rows}
        missing = [index for index in range(1, len(self.plots.columns) + 1) if index not in seen]
        if set(self._outputs.mosaics) - set(tally.mosaics):
            rows += [{PLOT_INDEX: index, "status": "unknown"} for index in missing]
        elif missing:
            log.warning(
                "%d of %d plots are not imaged; plots.csv leaves their figures empty.",
                len(missing),
                len(self.plots.columns),
            )
            rows += [{PLOT_INDEX: i, "status": "not_imaged", "imaged_fraction": 0} for i in missing]

        ours = [PLOT_INDEX, "image", "status", *self._outputs.map_columns[PLOTS]]
        own = {name: name for name in self.plots.columns[0]}
        for name in own:
            while own[name].casefold() in ours or (own[name] != name and own[name] in own):
                own[name] = f"plot_{own[name]}"
        table = [
            {own[name]: value for name, value in self.plots.columns[row[PLOT_INDEX] - 1].items()}
            | {name: row.get(name) for name in ours}
            for row in sorted(rows, key=lambda row: row[PLOT_INDEX])
        ]
        self._marker.touch()
        write_table(self._path, [*own.values(), *ours], table)
        return table
