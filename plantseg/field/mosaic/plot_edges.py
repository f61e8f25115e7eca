"""Which plots have an edge along a row, in imagery too coarse to show single plants.

Such an edge is far greener than its plot. One across the rows, or in a closed canopy, is not.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from plantseg.field.measure.quality import EDGE_CUTS_ROW
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Window
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX

SAMPLES = 100  # along each side, of which half must be imaged
SHORTEST = 0.15  # of the outline; one weed could cover much of a shorter side
GREENER = (0.1, 0.25)  # a side's cover exceeds its plot's by as much again, within these bounds


class PlotEdges:
    def __init__(self, plots: PlacedPlots) -> None:
        self._plots = plots
        # A GIS may draw a straight side with many vertices.
        self._sides = PlacedPlots(shapely.simplify(plots.shapes, 1)).edges
        self._sums: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((2, 1)))

    def add(self, window: Window, cover_fraction: np.ndarray, valid: np.ndarray) -> None:
        """Add up, for each long side, its cover fractions and its imaged samples."""
        along = (np.arange(SAMPLES)[:, None, None] + 0.5) / SAMPLES
        for index in self._plots.meeting(window):
            start, end = self._sides[index].swapaxes(0, 1)
            lengths = np.linalg.norm(end - start, axis=1)
            points = (start + along * (end - start))[:, lengths >= SHORTEST * lengths.sum()]
            places = np.floor(points[..., ::-1]).astype(int) - [side.start for side in window]
            within = ((places >= 0) & (places < valid.shape)).all(-1)
            y, x = np.moveaxis(places * within[..., None], -1, 0)
            seen = within & valid[y, x]
            sums = np.stack([cover_fraction[y, x] * seen, seen]).sum(1)
            self._sums[index + 1] = self._sums[index + 1] + sums

    def flag(self, rows: Sequence[Row]) -> None:
        for row in rows:
            cover, (green, seen) = row["plant_cover"], self._sums[row[PLOT_INDEX]]
            cut = (green > seen * (cover + np.clip(cover, *GREENER))) & (seen >= SAMPLES / 2)
            if cut.any():
                row[FLAGS].append(EDGE_CUTS_ROW)
