"""Cover in a coarse mosaic that a person has edited.

As in a photograph, it falls by the share of the plants' area that they removed. Each plot goes by
its own plants.
"""

from collections.abc import Sequence

import numpy as np

from plantseg.field.measure.cover import set_cover, share_kept
from plantseg.field.mosaic.plot_sums import centres_of
from plantseg.geo.plots import PlacedPlots
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.task.measure import PLOT_INDEX


def lower_cover(
    summary: Row,
    rows: Sequence[Row],
    plots: PlacedPlots | None,
    plants: Columns,
    predicted: Columns,
) -> None:
    """`rows` are the plots', and `predicted` has the model's own plants."""
    now, before = (_areas(own, plots) for own in (plants, predicted))
    for row in (row for row in (summary, *rows) if "plant_cover" in row):
        plot = row.get(PLOT_INDEX, 0)
        set_cover(row, row["plant_cover"] * share_kept(now[plot], before[plot]))


def _areas(plants: Columns, plots: PlacedPlots | None) -> list[float]:
    """Of all the plants, and then of those in each plot."""
    areas = plants.column("area_px").data.astype(float)
    if not plots:
        return [float(areas.sum())]
    plant, plot = plots.holding(centres_of(plants)).T
    by_plot = np.bincount(plot, areas[plant], len(plots.shapes) + 1)
    return [float(areas.sum()), *by_plot[1:].tolist()]
