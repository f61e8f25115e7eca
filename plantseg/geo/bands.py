"""Choose a mosaic's RGB bands, any alpha and infrared bands, and its white level."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from rasterio import DatasetReader
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from plantseg.io.images.bands import (
    COLOURS,
    BandError,
    band_kinds,
    find_alpha,
    find_colours,
    parse_bands,
)
from plantseg.io.images.bit_depth import to_8_bits, white_level
from plantseg.io.images.spectra import balance, find_colours_by_spectra, find_infrared

log = logging.getLogger(__name__)

PATCHES, PATCH = 16, 32  # statistics come from a 16 × 16 grid of 32-pixel patches
GAMMA = 1 / 2.2


@dataclass(frozen=True)
class Bands:
    colours: list[int]  # numbered from 1, as GDAL does
    alpha: int | None
    white: float
    palette: np.ndarray | None = None  # (N, 4) RGBA, where the one band holds indices
    infrared: int | None = None
    # These make a multispectral raster look like a photograph. Indices go without them.
    gains: Sequence[float] = (1, 1, 1)
    linear: bool = False  # it holds reflectances, which a camera would have coded with a gamma

    @classmethod
    def of(cls, file: DatasetReader, named: str | None, stated_bits: int | None) -> "Bands":
        if file.dtypes[0].startswith("complex"):
            raise BandError("has complex samples; save it as 8 or 16-bit")
        if file.colorinterp[0] == ColorInterp.palette and file.dtypes[0] == "uint8":
            entries = file.colormap(1)
            palette = np.array([entries.get(index, (0, 0, 0, 0)) for index in range(256)], np.uint8)
            return cls([1, 1, 1], None, 255, palette)
        # Three colours of 8 bits leave nothing to find out, and a sample decodes many blocks.
        is_plain = file.dtypes == ("uint8",) * 3 and ColorInterp.alpha not in file.colorinterp
        sample = np.ones((3, 1), np.uint8) if is_plain else _sample(file)
        descriptions = [description or "" for description in file.descriptions]
        tags = list(file.colorinterp)
        tagged = tags.index(ColorInterp.alpha) if ColorInterp.alpha in tags else None
        alpha = find_alpha(descriptions, tagged, sample)
        kinds, spectra = band_kinds(descriptions), _imaged(sample, alpha, file.nodata)
        unknown = [band for band, kind in enumerate(kinds) if not kind and band != alpha]
        if named:
            chosen = parse_bands(descriptions, named)
        elif unknown[:5] == [0, 1, 2, 3, 4] and (
            found := find_colours_by_spectra(spectra, unknown[3:])
        ):
            chosen = found
        else:
            chosen = _detect_rgb(descriptions, tags, {alpha, tagged})
        colours, others = chosen[:3], [band for band in unknown if band not in chosen]
        infrared = next(iter(chosen[3:]), None)
        if infrared is None and "infrared" in kinds:
            # Where --bands makes it one of the colours, the red band is not known.
            infrared = None if (band := kinds.index("infrared")) in colours else band
        elif infrared is None and others:
            infrared = find_infrared(spectra, colours[0], colours[1], others)
            if infrared is not None:
                log.info(
                    "%s: taking bands %d, %d, %d and %d as red, green, blue and infrared; "
                    "--bands would name others.",
                    Path(file.name).name,
                    *(band + 1 for band in (*colours, infrared)),
                )
        alpha = None if alpha in chosen else alpha
        values = sample[colours][:, sample[alpha] > 0] if alpha is not None else sample[colours]
        white = 255 if values.dtype == np.uint8 else _white(values, file.nodata, stated_bits)
        bands = cls([band + 1 for band in colours], None if alpha is None else alpha + 1, white)
        if infrared is None:
            return bands
        gains = bands.gains if values.dtype == np.uint8 else balance(spectra, colours, infrared)
        return replace(bands, infrared=infrared + 1, gains=gains, linear=white < 1)

    def to_8_bits(self, values: np.ndarray) -> np.ndarray:
        """The colours (3, h, w), as the models take them."""
        whites = [self.white / gain for gain in self.gains]
        if self.linear:
            values, whites = values.clip(0) ** GAMMA, [white**GAMMA for white in whites]
        return np.stack(list(map(to_8_bits, values, whites)))


def _imaged(sample: np.ndarray, alpha: int | None, nodata: float | None) -> np.ndarray:
    """The pixels of a sample (bands, N) that have a value in every band, as floats."""
    known = (np.isfinite(sample) & (sample != nodata)).all(0) & (sample[:3] > 0).all(0)
    return sample[:, known if alpha is None else known & (sample[alpha] > 0)].astype(float)


def _sample(file: DatasetReader) -> np.ndarray:
    """Pixel values (bands, N) from patches spread over the raster."""
    rows, columns = (
        np.unique(np.linspace(0, max(side - PATCH, 0), PATCHES).astype(int)) for side in file.shape
    )
    height, width = (min(PATCH, side) for side in file.shape)
    patches = [file.read(window=Window(x, y, width, height)) for y, x in product(rows, columns)]
    return np.stack(patches, 1).reshape(file.count, -1)


def _detect_rgb(names: list[str], tags: list[ColorInterp], alphas: set[int | None]) -> list[int]:
    """Colour tags count only where there is no other band: GDAL tags any first three as RGB."""
    others = [band for band, kind in enumerate(band_kinds(names)) if kind or band not in alphas]
    tagged = {tags[band].name: band for band in others}
    if len(others) == 3 and set(tagged) == set(COLOURS):
        others = [tagged[colour] for colour in COLOURS]
    return find_colours(names, others)


def _white(values: np.ndarray, nodata: float | None, stated_bits: int | None) -> float:
    """The white level of values (3, N), leaving out nodata, any untagged collar, and glints."""
    values = values[:, np.isfinite(values).all(0)]
    if values.size:
        values = values[:, (values != values.max()).any(0) & (values > 0).any(0)]
    values = values[values != nodata]
    if values.size and values.dtype.kind != "f":
        values = values[values <= np.percentile(values, 99.9)]
    return white_level(values, stated_bits)
