"""The fraction of each pixel that is plant, where most plant pixels hold soil too.

This is linear unmixing with two endmembers. A pixel's excess green, 2G − R − B, is taken to lie
between the soil's and the foliage's in proportion to its cover. Both are estimated for each cell of
the image, so they follow the soil and the light across a mosaic.
"""

from collections.abc import Callable

import cv2
import numpy as np

from plantseg.imaging.tiling import Grid, Window, grown, window_size, within
from plantseg.io.images.read import Size

METHOD = "linear-unmixing"  # the tables give this in place of a model's name
CELL, MARGIN = 256, 32  # pixels: a cell's side, and the ground around it that it is judged by

# Levels are of excess green in 8-bit pixels. They were chosen on the field model's training images.
SOIL_BELOW, BROWN_FROM = 10, 10  # soil is under this level, or this much redder than it is green
LEAST_SOIL = 0.02  # of the pixels; with less, the canopy is closed
CLIP_DEVIATIONS = 3
LEAST_CONTRAST = 18  # over the soil, for a pixel to be taken for plant
NOISE_DEVIATIONS = 5  # the same, in noisy imagery
NOISE_LAG = 3  # pixels; nearer ones share their noise in a JPEG
PALEST_FOLIAGE, FOLIAGE_GAIN = 48, 0.75  # foliage varies, so full cover is under its usual level

Read = Callable[[Window], tuple[np.ndarray, np.ndarray]]  # pixels, and which were imaged


def cover_fractions(pixels: np.ndarray, imaged: np.ndarray | None = None) -> np.ndarray:
    """RGB (H, W, 3) uint8 -> (H, W) float32 from 0 to 1, and 0 where `imaged` (H, W) is false."""
    size = len(pixels), pixels.shape[1]
    valid = np.ones(size, bool) if imaged is None else imaged
    whole = np.s_[0 : size[0], 0 : size[1]]
    return cover_fractions_in(whole, size, lambda window: (pixels[window], valid[window]))


def cover_fractions_in(block: Window, size: Size, read: Read) -> np.ndarray:
    """The fractions (h, w) that a block has in the whole image, of which little more is read."""
    grid = Grid.blocks(size, CELL)
    cells = [grid.core(tile) for tile in grid.under(block)]
    rows, columns = (slice(a.start, b.stop) for a, b in zip(cells[0], cells[-1], strict=True))
    window = grown((rows, columns), MARGIN, size)
    pixels, imaged = read(window)
    fractions = np.empty(window_size(window), np.float32)
    for cell in cells:
        around = grown(cell, MARGIN, size)
        part = within(window, around)
        fractions[within(window, cell)] = _unmix(pixels[part], imaged[part])[within(around, cell)]
    return fractions[within(window, block)]


def _unmix(pixels: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """RGB (h, w, 3) -> fractions (h, w), with one pair of endmembers."""
    red, green, blue = np.moveaxis(pixels, -1, 0).astype(np.int16)
    excess = 2 * green - red - blue
    is_soil = (excess < SOIL_BELOW) | (red - green >= BROWN_FROM)
    soil, spread = _soil_level(excess[imaged], is_soil[imaged])
    # Either overstates the noise where there are plants: one if they are sparse, one if dense.
    noise = min(spread, _roughness(excess, imaged))
    contrast = (np.maximum(excess - soil, 0) * imaged).astype(np.float32)
    surely_plant = contrast > max(LEAST_CONTRAST, NOISE_DEVIATIONS * noise)
    if not surely_plant.any():
        return np.zeros_like(contrast)
    # A plant's rim is fainter than that, and still counts.
    is_plant = cv2.dilate(surely_plant.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return np.minimum(contrast / _foliage_contrast(contrast, is_plant), 1) * is_plant


def _soil_level(excess: np.ndarray, is_soil: np.ndarray) -> tuple[int, int]:
    """The soil's median excess green and its standard deviation, from pixels (N,)."""
    if is_soil.sum() <= LEAST_SOIL * len(excess):
        return 0, 0
    level, deviation = _median_and_deviation(excess[is_soil])
    # Noise carries soil past any fixed level, so one round of sigma clipping takes that soil in.
    return _median_and_deviation(excess[excess <= level + CLIP_DEVIATIONS * deviation])


def _median_and_deviation(values: np.ndarray) -> tuple[int, int]:
    """The deviation is measured below the median, where no plant adds to it."""
    low, median = np.quantile(values, [0.16, 0.5], method="lower").tolist()
    return median, median - low


def _roughness(excess: np.ndarray, imaged: np.ndarray) -> float:
    """The standard deviation of the noise in a map (h, w), from the steps along its rows."""
    left, right = np.s_[:, :-NOISE_LAG], np.s_[:, NOISE_LAG:]
    steps = np.abs(excess[left] - excess[right])[imaged[left] & imaged[right]]
    return 1.2 * float(np.median(steps)) if len(steps) else 0.0  # 1.05 would suit white noise


def _foliage_contrast(contrast: np.ndarray, is_plant: np.ndarray) -> float:
    """The excess green over the soil's at which a pixel is wholly plant. Both maps are (h, w)."""
    own = contrast[is_plant]
    usual = np.average(own, weights=own**2)  # the greener pixels are the purer ones
    # Where plants are so small that their pixels stand out from their neighbours, none is pure.
    around = cv2.blur(contrast, (3, 3), borderType=cv2.BORDER_CONSTANT)[is_plant]
    purity = (around * own).sum() / (own**2).sum()
    return max(float(FOLIAGE_GAIN * usual / purity), PALEST_FOLIAGE)
