"""Choose a mosaic's RGB bands, any alpha and infrared bands, and its white level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from rasterio import DatasetReader
from rasterio.enums import ColorInterp
from rasterio.windows import Window as GdalWindow

from plantseg.imaging.tiling import Window
from plantseg.io.images.bands import (
    COLOURS,
    BandError,
    band_kinds,
    find_alpha,
    find_colours,
    parse_bands,
    stated_calibration,
)
from plantseg.io.images.bit_depth import STRETCHED_TO, to_8_bits, white_level
from plantseg.io.images.read import Size

PATCHES, PATCH = 16, 32  # statistics come from a 16 × 16 grid of 32-pixel patches
GAMMA = 1 / 2.2
BAREST_NDVI = 0.35  # of soil
LEAST_SOIL, FEWEST_SOIL_PIXELS = 0.05, 10  # of the sample, to balance the colours by
GREENEST_SOIL = 1.1  # green over red; no soil is greener, so the bands are out of balance
USUAL_SOIL = np.array([1.0, 0.88, 0.74])


@dataclass(frozen=True)
class Bands:
    colours: list[int]  # numbered from 1, as GDAL does; without a blue band, green stands twice
    alpha: int | None
    white: float
    palette: np.ndarray | None = None  # (N, 4) RGBA, where the one band holds indices
    infrared: int | None = None
    calibration: np.ndarray | None = None  # (2, bands): the scales and offsets that the file states
    is_stated: bool = False  # whether the file or the user says which bands the colours are
    # Which of red, green and blue there are, for the indices. --bands may show others as these.
    measured: Sequence[bool] = (True, True, True)
    # These make a multispectral raster look like a photograph. Indices go without them.
    gains: Sequence[float] = (1, 1, 1)
    linear: bool = False  # it holds reflectances, which a camera would have coded with a gamma

    @classmethod
    def of(cls, file: DatasetReader, named: str | None, stated_bits: int | None) -> "Bands":
        if file.dtypes[0].startswith("complex"):
            raise BandError("has complex samples; save it as 8 or 16-bit")
        if len(set(file.dtypes)) > 1:
            raise BandError("has bands of several types; save it as a GeoTIFF")
        if file.colorinterp[0] == ColorInterp.palette and file.dtypes[0] == "uint8":
            entries = file.colormap(1)
            palette = np.array([entries.get(index, (0, 0, 0, 0)) for index in range(256)], np.uint8)
            return cls([1, 1, 1], None, 255, palette)
        calibration = stated_calibration(file.scales, file.offsets)
        # Three colours of 8 bits leave nothing to find out, and a sample decodes many blocks.
        is_plain = file.dtypes == ("uint8",) * 3 and ColorInterp.alpha not in file.colorinterp
        is_plain = is_plain and calibration is None
        sample = np.ones((3, 1), np.uint8) if is_plain else _sample(file)
        descriptions = [description or "" for description in file.descriptions]
        tags = list(file.colorinterp)
        tagged = tags.index(ColorInterp.alpha) if ColorInterp.alpha in tags else None
        alpha = find_alpha(descriptions, tagged, sample)
        if named:
            chosen = parse_bands(descriptions, named)
        else:
            chosen = _detect_rgb(descriptions, tags, {alpha, tagged})
        colours, infrared = chosen[:3], next(iter(chosen[3:]), None)
        kinds = band_kinds(descriptions)
        if infrared is None and kinds.count("infrared") == 1:
            infrared = kinds.index("infrared")
        alpha = None if alpha in chosen else alpha
        imaged = _imaged(sample, colours, alpha, file.nodatavals[colours[0]])
        values = imaged if calibration is None else _calibrated(imaged, calibration)
        white = 255 if values.dtype == np.uint8 else _white(values[colours], stated_bits)
        if calibration is not None and white == 1 and values.size:  # reflectances, of pale soil
            white = min(float(np.percentile(values[colours], 99.9)) / STRETCHED_TO, 1) or 1
        measured = [
            kinds[band] in (None, colour) and band not in colours[:index]
            for index, (band, colour) in enumerate(zip(colours, COLOURS, strict=True))
        ]
        bands = cls(
            [band + 1 for band in colours],
            None if alpha is None else alpha + 1,
            white,
            infrared=None if infrared is None else infrared + 1,
            calibration=calibration,
            is_stated=bool(named) or kinds[colours[0]] is not None,
            measured=measured,
            # Only a multispectral camera's values are reflectances.
            linear=white < 1 and (infrared is not None or file.count - (alpha is not None) > 3),
        )
        if infrared is not None and measured[0] and values.dtype != np.uint8:
            known = np.isfinite(imaged[infrared]) & (imaged[infrared] != file.nodatavals[infrared])
            spectra = values[:, known].astype(float)
            bands = replace(bands, gains=_balance(spectra, colours, infrared))
        return bands

    def calibrated(self, values: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
        """The values (N, ...) of these bands, in the units that the file states."""
        if self.calibration is None:
            return values
        return _calibrated(values, self.calibration[:, np.subtract(numbers, 1)])

    def to_8_bits(self, values: np.ndarray) -> np.ndarray:
        """The colours (3, h, w), as the models take them."""
        values = self.calibrated(values, self.colours)
        if values.dtype == np.uint8:
            return values
        whites = [self.white / gain for gain in self.gains]
        if self.linear:
            values, whites = values.clip(0) ** GAMMA, [white**GAMMA for white in whites]
        return np.stack(list(map(to_8_bits, values, whites)))


def _calibrated(values: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    return (values.T * calibration[0] + calibration[1]).T


def _balance(sample: np.ndarray, colours: list[int], infrared: int) -> list[float]:
    """The gains of red, green and blue: 1, unless what infrared shows to be soil is green.

    Such a camera has a lens for each band, and calibrates each by itself. `sample` is (bands, N).
    """
    red = sample[colours[0]]
    is_soil = sample[infrared] - red < BAREST_NDVI * (sample[infrared] + red)
    if is_soil.sum() < max(LEAST_SOIL * len(red), FEWEST_SOIL_PIXELS):
        return [1, 1, 1]
    soil = np.median(sample[colours][:, is_soil], axis=1)
    if soil.min() <= 0 or soil[1] < GREENEST_SOIL * soil[0]:
        return [1, 1, 1]
    return (USUAL_SOIL * soil[0] / soil).tolist()


def _imaged(
    sample: np.ndarray, colours: list[int], alpha: int | None, nodata: float | None
) -> np.ndarray:
    """The pixels of a sample (bands, N), less nodata and any untagged border of black or white."""
    own = sample[colours]
    known = (np.isfinite(own) & (own != nodata)).all(0)
    if alpha is not None:
        known &= sample[alpha] > 0
    if known.any():
        known &= (own != own[:, known].max()).any(0) & (own > 0).any(0)
    return sample[:, known]


def patch_windows(size: Size, number: int) -> list[Window]:
    """A grid of small windows, so many each way, spread over a raster."""
    rows, columns = (
        np.unique(np.linspace(0, max(side - PATCH, 0), number).astype(int)).tolist()
        for side in size
    )
    height, width = (min(PATCH, side) for side in size)
    return [np.s_[y : y + height, x : x + width] for y, x in product(rows, columns)]


def _sample(file: DatasetReader) -> np.ndarray:
    """Pixel values (bands, N) from all over the raster."""
    windows = (GdalWindow.from_slices(*own) for own in patch_windows(file.shape, PATCHES))
    return np.stack([file.read(window=own) for own in windows], 1).reshape(file.count, -1)


def _detect_rgb(names: list[str], tags: list[ColorInterp], alphas: set[int | None]) -> list[int]:
    """Colour tags count only where there is no other band: GDAL tags any first three as RGB."""
    kinds = enumerate(band_kinds(names))
    others = [band for band, kind in kinds if kind != "alpha" and (kind or band not in alphas)]
    tagged = {tags[band].name: band for band in others}
    if len(others) == 3 and set(tagged) == set(COLOURS):
        others = [tagged[colour] for colour in COLOURS]
    return find_colours(names, others)


def _white(values: np.ndarray, stated_bits: int | None) -> float:
    """The white level of values (3, N), leaving out glints."""
    values = values.ravel()
    if values.size and values.dtype.kind != "f":
        values = values[values <= np.percentile(values, 99.9)]
    return white_level(values, stated_bits)
