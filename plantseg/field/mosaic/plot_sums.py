"""Zonal statistics for plots: cover from pixels, and counts from plants' centroids."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from statistics import fmean, median

import numpy as np
import shapely

from plantseg.field.measure.quality import BY_PLOT, EDGE_CUTS_PLANTS, TOO_COARSE, Doubt, withheld
from plantseg.field.result import CROP, SOIL, WEED
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.scale import SCALE_MISMATCH
from plantseg.imaging.tiling import Window
from plantseg.instances.contingency import ContingencyTable
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX, overruled

LEAST_CUT = 0.1  # of a crop's area, on each side of the edge; a leaf tip across it is no doubt
JUDGED_BY = ("x", "y", "area_px", "score", "crop_probability")  # columns of the model's plants


class PlotSums:
    def __init__(self, plots: PlacedPlots, mosaic: Mosaic) -> None:
        self._placed, self._mosaic = plots, mosaic
        # By plot: its pixels within the mosaic's bounds, and of them the imaged, crop and weed.
        self._pixels: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(4, np.int64))
        self._pieces = [np.zeros((3, 0), np.int64)]  # each a plot, a plant, and its pixels in it
        self.withheld: dict[int, set[str]] = {}  # by plot, as `rows` finds them

    def add(
        self,
        window: Window,
        classes: np.ndarray | None,
        plants: np.ndarray | None,
        valid: np.ndarray,
    ) -> None:
        for plot, box, inside in self._placed.in_block(window):
            kinds = SOIL if classes is None else classes[box]
            parts = (inside & part for part in (True, valid[box], kinds == CROP, kinds == WEED))
            self._pixels[plot] += [np.count_nonzero(part) for part in parts]
            if plants is not None:
                ids, areas = np.unique(plants[box][inside & (plants[box] > 0)], return_counts=True)
                self._pieces.append(np.stack([np.full(len(ids), plot), ids, areas]))

    def rows(
        self,
        plants: Columns,
        summary: Row,
        predicted: Columns | None,
        said: Mapping[int, Mapping[str, bool]],
    ) -> list[Row]:
        """A row for each plot with an imaged pixel. Also sets the first plot of each of `plants`.

        Figures that the mosaic's `summary` lacks were not predicted, and are left out. Edited
        labels are judged by the `predicted` plants, so that no edit lifts a plot's flag. What a
        person `said` of that flag does.
        """
        imaged = {plot: sums.tolist() for plot, sums in sorted(self._pixels.items()) if sums[1]}
        members, first_plot = self._members(plants, imaged), np.zeros(len(plants), int)
        for plot, own in reversed(members.items()):
            first_plot[own] = plot
        plants.set(PLOT_INDEX, np.ma.masked_equal(first_plot, 0))
        cutting, parted = self._cutting_and_parted(plants)

        common, doubts = summary.get(FLAGS, ()), dict[int, list[str]]()
        judged = plants if predicted is None else predicted
        others = [flag for flag in common if flag not in BY_PLOT]
        if "crop_probability" in judged.names and "crops" not in withheld(others):
            own_members = members if predicted is None else self._members(predicted, imaged)
            common, doubts = others, _judge(judged, own_members, imaged, parted)

        classes = plants.column("class").data
        leaves = np.ma.filled(plants.column("leaf_count").astype(float), np.nan)
        bounds, pixel_m2 = shapely.box(0, 0, *self._mosaic.size[::-1]), self._mosaic.pixel_m2
        beyond = shapely.area(shapely.difference(self._placed.shapes, bounds)).tolist()
        rows = []
        for plot, (within, seen, crop, weed) in imaged.items():
            area, flags = seen * pixel_m2 if pixel_m2 else None, doubts.get(plot, [])
            if TOO_COARSE in common:  # no empty cell would show it
                flags.append(TOO_COARSE)
            if self._mosaic.scales_disagree:
                flags.append(SCALE_MISMATCH)
            if plot in cutting:
                flags.append(EDGE_CUTS_PLANTS)
            flags = overruled(flags, said.get(plot, {}))
            self.withheld[plot] = withheld([*common, *flags])
            known = summary.keys() - self.withheld[plot]
            row: Row = {PLOT_INDEX: plot, "imaged_m2": area, FLAGS: flags}
            row["imaged_fraction"] = round(seen / (within + beyond[plot - 1]), 6)
            if "plant_cover" in known:
                row["plant_cover"] = (crop + weed) / seen
            if "crop_cover" in known:
                row |= {"crop_cover": crop / seen, "weed_cover": weed / seen}
            if "crops" in known:
                own = members[plot]
                row |= _stand(classes[own], leaves[own] if "leaves" in known else None, area)
            rows.append(row)
        return rows

    def _members(self, plants: Columns, plots: Collection[int]) -> dict[int, np.ndarray]:
        """The indices of the plants in each of these plots, which are in rising order."""
        index, plot_of = self._placed.holding(centres_of(plants)).T
        order = np.argsort(plot_of, kind="stable")
        starts, ends = (plot_of[order].searchsorted(list(plots), x) for x in ("left", "right"))
        return {p: index[order[a:b]] for p, a, b in zip(plots, starts, ends, strict=True)}

    def _cutting_and_parted(self, plants: Columns) -> tuple[set[int], np.ndarray]:
        """The plots whose edge cuts a crop, and by plot (P + 1, 2) its crops' and weeds' pixels."""
        *columns, pixels = np.concatenate(self._pieces, axis=1)
        parted = np.zeros((len(self._placed.shapes) + 1, 2), np.int64)
        if not len(pixels):
            return set(), parted
        table = ContingencyTable(columns, pixels).grouped(*columns)
        plots, ids = table.columns
        index = plants.column("plant_id").data.searchsorted(ids)
        is_crop = (plants.column("class").data == "crop")[index]
        np.add.at(parted, (plots, np.where(is_crop, 0, 1)), table.pixels)
        shares = table.pixels / plants.column("area_px").data[index]
        cut = (shares >= LEAST_CUT) & (shares <= 1 - LEAST_CUT)
        return set(plots[cut & is_crop].tolist()), parted


def centres_of(plants: Columns) -> np.ndarray:
    """(N, 2), from the corner of the first pixel. x and y count from its centre."""
    return np.column_stack([plants.column(name).data for name in "xy"]) + 0.5


def _judge(
    plants: Columns,
    members: dict[int, np.ndarray],
    pixels: dict[int, list[int]],
    parted: np.ndarray,
) -> dict[int, list[str]]:
    """Each plot's flags, as if it were an image. No flag of `BY_PLOT` goes by the leaves."""
    columns, flags = [plants.column(name).data for name in JUDGED_BY[2:]], {}
    for plot, own in members.items():
        areas, scores, probabilities = (column[own] for column in columns)
        doubt = Doubt(areas, scores, probabilities, areas[:0], scores[:0])
        # Leaves that only reach in from next door are no crop that the model has failed to part.
        _, seen, crop, weed = pixels[plot]
        crop -= max(parted[plot, 0] - areas[probabilities > 0.5].sum(), 0)
        weed -= max(parted[plot, 1] - areas[probabilities <= 0.5].sum(), 0)
        raised = doubt.flags(crop / seen, (crop + weed) / seen, seen)
        flags[plot] = [flag for flag in raised if flag in BY_PLOT]
    return flags


def _stand(classes: np.ndarray, leaves: np.ndarray | None, area: float | None) -> Row:
    """From the class of each plant in a plot, and its count of leaves, which may be NaN."""
    is_crop = classes == "crop"
    crops = int(is_crop.sum())
    counts = [] if leaves is None else leaves[is_crop & ~np.isnan(leaves)].tolist()
    return {
        "stand_count": crops,
        "plants_per_m2": crops / area if area else None,
        "weeds": int((classes == "weed").sum()),
        "mean_leaves_per_plant": fmean(counts) if counts else None,
        "median_leaves_per_plant": median(counts) if counts else None,
    }
