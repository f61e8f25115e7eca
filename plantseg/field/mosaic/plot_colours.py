"""What plots gain from the mosaic's own pixels: colour indices, and cover from mixed pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from plantseg.field.measure.cover import set_cover
from plantseg.field.result import PanopticResult
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Window
from plantseg.io.tables.write import Row
from plantseg.task.measure import PLOT_INDEX

Sums = dict[int, np.ndarray]  # by plot; those of any blocks add up
ByBlock = dict[tuple[int, int], Sums]  # by the top and left of a block


def colour_indices(red: float, green: float, blue: float, infrared: float | None = None) -> Row:
    """Each is None where its denominator is not above 0, or a band that it needs is NaN."""
    ratios = {
        "exg": (2 * green - red - blue, red + green + blue),
        "gli": (2 * green - red - blue, 2 * green + red + blue),
        "ngrdi": (green - red, green + red),
        "vari": (green - red, green + red - blue),
    }
    if infrared is not None:
        ratios["ndvi"] = infrared - red, infrared + red
    return {name: above / below if below > 0 else None for name, (above, below) in ratios.items()}


class PlotColours:
    """The indices are those of the plant pixels' mean colour, which no dark pixel can upset."""

    def __init__(self, plots: PlacedPlots, mosaic: Mosaic) -> None:
        self._plots, self._mosaic = plots, mosaic
        self._bands: ByBlock = {}  # over the plant pixels
        self._cover: ByBlock = {}  # the sum of the cover fractions, and the imaged pixels

    def add(self, window: Window, result: PanopticResult, valid: np.ndarray) -> None:
        """Any thread may call this, in any order."""
        if not (placed := list(self._plots.in_block(window))):
            return
        corner = window[0].start, window[1].start
        if result.cover_fraction is not None:
            cover = self._cover[corner] = {}
            for plot, box, inside in placed:
                seen = inside & valid[box]
                cover[plot] = np.array(
                    [result.cover_fraction[box][seen].sum(dtype=float), seen.sum()]
                )
        if (plant := (result.plant_pixels > 0) & valid).any():
            values, known = self._mosaic.read_values(window)
            self._bands[corner] = band_sums(placed, values, plant & known)

    def add_to(self, rows: Sequence[Row]) -> None:
        cover, bands = _totals(self._cover), _totals(self._bands)
        for row in rows:
            if (plot := row[PLOT_INDEX]) in cover:
                set_cover(row, float(np.divide(*cover[plot])))
            if plot in bands:
                bands[plot][:3] = np.where(self._mosaic.bands.measured, bands[plot][:3], np.nan)
                row |= colour_indices(*bands[plot].tolist())


def _totals(blocks: ByBlock) -> Sums:
    """Always added in one order, so that they round alike."""
    totals: Sums = {}
    for corner in sorted(blocks):
        for plot, sums in blocks[corner].items():
            totals[plot] = totals.get(plot, 0) + sums
    return totals


def band_sums(
    placed: Sequence[tuple[int, Window, np.ndarray]], values: np.ndarray, plant: np.ndarray
) -> Sums:
    """Each band of `values` (h, w, bands), summed over the `plant` (h, w) pixels of each plot."""
    sums = {}
    for plot, box, inside in placed:
        if count := np.count_nonzero(own := inside & plant[box]):
            means = cv2.mean(values[box], own.view(np.uint8))[: values.shape[2]]
            sums[plot] = np.multiply(means, count)
    return sums
