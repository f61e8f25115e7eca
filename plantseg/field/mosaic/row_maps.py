"""A mosaic's rows and gaps: in its tables, in its plots, and as layers for a GIS."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from plantseg.field.measure.quality import CLOSED_CANOPY, EDGE_CUTS_ROW
from plantseg.field.measure.rows.measurement import GAP_MAP, ROW_MAP, STAND
from plantseg.field.measure.rows.tables import GAPS, ROW_ID, ROWS, RowTables
from plantseg.field.mosaic.plot_rows import PlotRows
from plantseg.geo.analysis import MosaicContext
from plantseg.geo.ground import to_map
from plantseg.geo.layers import write_layer
from plantseg.io.tables.columns import Columns
from plantseg.task.measure import FLAGS, PLOT_INDEX, PLOTS

ROW_TRAITS = {
    **dict.fromkeys([ROW_ID, PLOT_INDEX, "stand_count", GAPS, "missing_plants"], "Int64"),
    **dict.fromkeys(["length_m", "spacing_cm", "spacing_cv"], "float64"),
}
GAP_TRAITS = {
    **dict.fromkeys(["gap_id", ROW_ID, PLOT_INDEX, "missing_plants"], "Int64"),
    "length_m": "float64",
}


def add_rows(context: MosaicContext, tables: dict[str, Any]) -> RowTables | None:
    """Add the rows and gaps to `tables`, unless the plants could not be told apart."""
    summary, plants = tables["images"][0], tables["plants"]
    found = RowTables.of(context.mosaic.size, summary, plants, context.mosaic.pixel)
    if found:
        own = found.summary()
        summary |= own | {FLAGS: [*summary.get(FLAGS, ()), *own[FLAGS]]}
        plants.set(ROW_ID, found.row_ids)
        tables |= {ROWS: found.row_table, GAPS: found.gap_table}
    return found


def map_rows(
    context: MosaicContext,
    found: RowTables,
    tables: dict[str, Any],
    place_for: Callable[[str], Path | None],
) -> None:
    """Place what `add_rows` found on the map, and in the plots that `tables` has by now."""
    mosaic, rows, gaps = context.mosaic, found.row_table, found.gap_table
    ends = found.gap_lines() + 0.5
    middles = ends.mean(1)
    for name, values in zip(("map_x", "map_y"), to_map(mosaic.transform, middles).T, strict=True):
        gaps.set(name, values, tables["plants"].decimals[name])
    if context.plots:
        in_plots, plot_of_gaps = PlotRows(found, context.plots), np.zeros(len(gaps), int)
        gap, plot = context.plots.holding(middles)[::-1].T  # so that the first plot is set last
        plot_of_gaps[gap] = plot
        gaps.set(PLOT_INDEX, np.ma.masked_equal(plot_of_gaps, 0))
        rows.set(PLOT_INDEX, in_plots.plot_of_rows())
        sums, cut = in_plots.sums().rows(), in_plots.cut()
        closed = {row[PLOT_INDEX] for row in tables[PLOTS] if CLOSED_CANOPY in row[FLAGS]}
        for table in (rows, gaps):
            _withhold(table, np.isin(table.column(PLOT_INDEX).filled(0), list(closed)))
        for row in tables[PLOTS]:
            own = sums[row[PLOT_INDEX]]
            if row[PLOT_INDEX] not in closed:
                row |= own if own[ROWS] else {ROWS: 0}
            if row[PLOT_INDEX] in cut:
                row[FLAGS].append(EDGE_CUTS_ROW)
    if path := place_for(ROW_MAP):
        corners, owners = found.row_lines()
        places = to_map(mosaic.transform, corners + 0.5)
        lines = shapely.linestrings(places, indices=owners) if len(rows) else []
        write_layer(path, ROWS, "LineString", lines, mosaic.crs, rows, ROW_TRAITS)
    if path := place_for(GAP_MAP):
        lines = shapely.linestrings(to_map(mosaic.transform, ends))
        write_layer(path, GAPS, "LineString", lines, mosaic.crs, gaps, GAP_TRAITS)


def _withhold(table: Columns, uncounted: np.ndarray) -> None:
    """Empty the figures that need single plants, in the lines that are `uncounted` (N,)."""
    for name in ("stand_count", "spacing_px", "spacing_cm", *STAND):
        if name in table.names:
            table.set(name, np.ma.masked_where(uncounted, table.column(name)))
