"""Zonal statistics for plots: cover from pixels, and counts from plants' centroids."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np
import shapely

from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Window
from plantseg.io.tables import Row
from plantseg.panoptic.result import CROP, WEED
from plantseg.task import FLAGS, PLOT_INDEX

EDGE_CUTS_PLANTS = "edge_cuts_plants"
LEAST_CUT = 0.1  # of a crop's area, on each side of the edge; a leaf tip across it is no doubt


class PlotSums:
    def __init__(self, plots: PlacedPlots, mosaic: Mosaic) -> None:
        self._placed, self._mosaic = plots, mosaic
        # By plot: its pixels within the mosaic's bounds, and of them the imaged, crop and weed.
        self._pixels: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(4, np.int64))
        self._plant_pixels: dict[int, Counter[int]] = defaultdict(Counter)  # by plot, then by id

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
                self._plant_pixels[plot].update(
                    dict(zip(ids.tolist(), areas.tolist(), strict=True))
                )

    def rows(self, plants: Sequence[Row], centres: np.ndarray, summary: Row) -> list[Row]:
        """A row for each plot with an imaged pixel. Also sets the first plot of each of `plants`.

        Figures that the mosaic's `summary` lacks were not predicted, and are left out.
        """
        imaged = {plot: sums.tolist() for plot, sums in sorted(self._pixels.items()) if sums[1]}
        members = defaultdict(list)
        for index, plot in self._placed.holding(centres):
            if plot in imaged:
                plants[index].setdefault(PLOT_INDEX, plot)
                members[plot].append(plants[index])
        crops = {p["plant_id"]: p["area_px"] for p in plants if p["class"] == "crop"}

        (height, width), pixel_m2 = self._mosaic.size, self._mosaic.pixel_m2
        rows = []
        for plot, (within, seen, crop, weed) in imaged.items():
            beyond = self._placed.shapes[plot - 1].difference(shapely.box(0, 0, width, height)).area
            area = seen * pixel_m2 if pixel_m2 else None
            row: Row = {PLOT_INDEX: plot, "imaged_m2": area}
            row["imaged_fraction"] = round(seen / (within + beyond), 6)
            shares = (n / crops[id_] for id_, n in self._plant_pixels[plot].items() if id_ in crops)
            cut = any(LEAST_CUT <= share <= 1 - LEAST_CUT for share in shares)
            row[FLAGS] = [EDGE_CUTS_PLANTS] * cut
            if "plant_cover" in summary:
                row["plant_cover"] = (crop + weed) / seen
            if "crop_cover" in summary:
                row |= {"crop_cover": crop / seen, "weed_cover": weed / seen}
            rows.append(row | (_stand(members[plot], area) if "crops" in summary else {}))
        return rows


def _stand(plants: Sequence[Row], area: float | None) -> Row:
    crops = [plant for plant in plants if plant["class"] == "crop"]
    leaves = [crop["leaf_count"] for crop in crops if crop["leaf_count"] is not None]
    return {
        "stand_count": len(crops),
        "plants_per_m2": len(crops) / area if area else None,
        "weeds": sum(plant["class"] == "weed" for plant in plants),
        "mean_leaves_per_plant": fmean(leaves) if leaves else None,
        "median_leaves_per_plant": median(leaves) if leaves else None,
    }
