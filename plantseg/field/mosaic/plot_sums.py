"""Zonal statistics for plots: cover from pixels, and counts from plants' centroids."""

from collections import defaultdict
from statistics import fmean, median

import numpy as np
import shapely

from plantseg.field.result import CROP, WEED
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Window
from plantseg.instances.contingency import ContingencyTable
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX

EDGE_CUTS_PLANTS = "edge_cuts_plants"
LEAST_CUT = 0.1  # of a crop's area, on each side of the edge; a leaf tip across it is no doubt


class PlotSums:
    def __init__(self, plots: PlacedPlots, mosaic: Mosaic) -> None:
        self._placed, self._mosaic = plots, mosaic
        # By plot: its pixels within the mosaic's bounds, and of them the imaged, crop and weed.
        self._pixels: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(4, np.int64))
        self._pieces = [np.zeros((3, 0), np.int64)]  # each a plot, a plant, and its pixels in it

    def add(
        self,
        window: Window,
        classes: np.ndarray | None,
        plants: np.ndarray | None,
        valid: np.ndarray,
    ) -> None:
        for plot, box, inside in self._placed.in_block(window):
            kinds = np.zeros(0) if classes is None else classes[box][inside]
            parts = (inside, inside & valid[box], kinds == CROP, kinds == WEED)
            self._pixels[plot] += [np.count_nonzero(part) for part in parts]
            if plants is not None:
                ids, areas = np.unique(plants[box][inside & (plants[box] > 0)], return_counts=True)
                self._pieces.append(np.stack([np.full(len(ids), plot), ids, areas]))

    def rows(self, plants: Columns, centres: np.ndarray, summary: Row) -> list[Row]:
        """A row for each plot with an imaged pixel. Also sets the first plot of each of `plants`.

        Figures that the mosaic's `summary` lacks were not predicted, and are left out.
        """
        imaged = {plot: sums.tolist() for plot, sums in sorted(self._pixels.items()) if sums[1]}
        pairs = self._placed.holding(centres)
        index, plot_of = pairs[np.isin(pairs[:, 1], list(imaged))].T
        held, firsts = np.unique(index, return_index=True)
        first_plot = np.zeros(len(plants), int)
        first_plot[held] = plot_of[firsts]
        plants.set(PLOT_INDEX, np.ma.masked_equal(first_plot, 0))
        order = np.argsort(plot_of, kind="stable")
        members = np.split(index[order], plot_of[order].searchsorted(list(imaged), "right"))
        classes, cutting = plants.column("class").data, self._cutting(plants)
        leaves = np.ma.filled(plants.column("leaf_count").astype(float), np.nan)

        (height, width), pixel_m2 = self._mosaic.size, self._mosaic.pixel_m2
        rows = []
        for (plot, (within, seen, crop, weed)), own in zip(imaged.items(), members, strict=False):
            beyond = self._placed.shapes[plot - 1].difference(shapely.box(0, 0, width, height)).area
            area = seen * pixel_m2 if pixel_m2 else None
            row: Row = {PLOT_INDEX: plot, "imaged_m2": area}
            row["imaged_fraction"] = round(seen / (within + beyond), 6)
            row[FLAGS] = []
            if plot in cutting:
                row[FLAGS].append(EDGE_CUTS_PLANTS)
            if "plant_cover" in summary:
                row["plant_cover"] = (crop + weed) / seen
            if "crop_cover" in summary:
                row |= {"crop_cover": crop / seen, "weed_cover": weed / seen}
            if "crops" in summary:
                row |= _stand(classes[own], leaves[own], area)
            rows.append(row)
        return rows

    def _cutting(self, plants: Columns) -> set[int]:
        """The plots whose edge cuts a crop."""
        *columns, pixels = np.concatenate(self._pieces, axis=1)
        if not len(pixels):
            return set()
        table = ContingencyTable(columns, pixels).grouped(*columns)
        plots, ids = table.columns
        index = plants.column("plant_id").data.searchsorted(ids)
        shares = table.pixels / plants.column("area_px").data[index]
        cut = (shares >= LEAST_CUT) & (shares <= 1 - LEAST_CUT)
        return set(plots[cut & (plants.column("class").data[index] == "crop")].tolist())


def _stand(classes: np.ndarray, leaves: np.ndarray, area: float | None) -> Row:
    """From the class of each plant in a plot, and its count of leaves, which may be NaN."""
    is_crop = classes == "crop"
    crops, counts = int(is_crop.sum()), leaves[is_crop & ~np.isnan(leaves)].tolist()
    return {
        "stand_count": crops,
        "plants_per_m2": crops / area if area else None,
        "weeds": int((classes == "weed").sum()),
        "mean_leaves_per_plant": fmean(counts) if counts else None,
        "median_leaves_per_plant": median(counts) if counts else None,
    }
