"""plots.csv: a row for each plot in each mosaic that shows it, or one if none does."""

import logging
from contextlib import suppress
from pathlib import Path

from plantseg.errors import BadFileError, UsageError
from plantseg.io.metadata import Metadata
from plantseg.io.tables import Row
from plantseg.jobs.outputs import Outputs
from plantseg.jobs.request import Request
from plantseg.task import PLOT_INDEX, PLOTS

log = logging.getLogger(__name__)


class PlotTable:
    def __init__(self, request: Request, root: Path, outputs: Outputs) -> None:
        from plantseg.geo.mosaic import crs_of, open_raster  # these need the geo extra
        from plantseg.geo.plot_file import read_plots

        self.plots = read_plots(Path(str(request.plots)), request.plots_layer)
        self._outputs = outputs
        if self.plots.outlines.crs is None:
            with suppress(BadFileError), open_raster(first := root / min(outputs.mosaics)) as file:
                if crs_of(first, file):
                    raise UsageError(f"{request.plots} has no CRS; is its .prj missing?")

    def rows(self, measured: list[Row], mosaics: list[str], metadata: Metadata) -> list[Row]:
        """While a mosaic is failed or unfinished, any plot might yet be in it."""
        rows: list[Row] = [row | {"status": "ok"} for row in measured]
        seen = {row[PLOT_INDEX] for row in rows}
        missing = [index for index in range(1, len(self.plots.columns) + 1) if index not in seen]
        if set(self._outputs.mosaics) - set(mosaics):
            rows += [{PLOT_INDEX: index, "status": "unknown"} for index in missing]
        elif missing:
            log.warning(
                "%d of %d plots are not imaged; plots.csv leaves their figures empty.",
                len(missing),
                len(self.plots.columns),
            )
            rows += [{PLOT_INDEX: i, "status": "not_imaged", "imaged_fraction": 0} for i in missing]

        ours = [PLOT_INDEX, "image", "status", *self._outputs.for_mosaics.columns[PLOTS]]
        joined = metadata.names_beside([*ours, *map(str.casefold, self.plots.columns[0])])
        own = {name: name for name in self.plots.columns[0]}
        for name in own:
            while own[name].casefold() in ours or (own[name] != name and own[name] in own):
                own[name] = f"plot_{own[name]}"
        return [
            {own[name]: value for name, value in self.plots.columns[row[PLOT_INDEX] - 1].items()}
            | {name: row.get(name) for name in ours}
            | {name: metadata.of(row.get("image", "")).get(key) for key, name in joined.items()}
            for row in sorted(rows, key=lambda row: row[PLOT_INDEX])
        ]
