"""Choose a raster's RGB bands, its alpha band and its white level."""

import logging
from dataclasses import dataclass
from itertools import product

import numpy as np
from rasterio import DatasetReader
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from plantseg.errors import BadFileError

log = logging.getLogger(__name__)

COLOURS = ("red", "green", "blue")
PATCHES, PATCH = 16, 32  # statistics come from a 16 × 16 grid of 32-pixel patches
FULL_SCALES = {"uint16": (255, 65535), "int16": (255,), "float32": (1, 255), "float64": (1, 255)}
OVERSHOOT = 1.1  # resampling leaves floats a little over their scale
DARKEST_PHOTOGRAPH = 0.2  # of full scale; below it are reflectances, or 12 bits kept in 16


@dataclass(frozen=True)
class Bands:
    colours: list[int]  # numbered from 1
    alpha: int | None
    white: float

    @classmethod
    def of(cls, file: DatasetReader, named: str | None) -> "Bands":
        sample = _sample(file)
        alpha = _alpha(file, sample)
        colours = _parse_bands(file, named) if named else _detect_rgb(file, alpha)
        alpha = None if alpha in colours else alpha
        values = sample[[band - 1 for band in colours]]
        usable = np.isfinite(values) & (values != file.nodata)
        usable &= sample[alpha - 1] > 0 if alpha else True
        return cls(colours, alpha, _white(file, values[usable]))


def _sample(file: DatasetReader) -> np.ndarray:
    """Pixel values (bands, N) from patches spread over the raster."""
    rows, columns = (
        np.unique(np.linspace(0, max(side - PATCH, 0), PATCHES).astype(int)) for side in file.shape
    )
    height, width = (min(PATCH, side) for side in file.shape)
    patches = [file.read(window=Window(x, y, width, height)) for y, x in product(rows, columns)]
    return np.stack(patches, 1).reshape(file.count, -1)


def _alpha(file: DatasetReader, sample: np.ndarray) -> int | None:
    """The alpha band. Some programs leave it untagged, as a last band of only 0 and full scale."""
    if ColorInterp.alpha in file.colorinterp:
        return int(file.colorinterp.index(ColorInterp.alpha)) + 1
    last, full = sample[-1], sample[-1].max()
    if file.count > 3 and full in (1, 255, 65535) and np.isin(last, (0, full)).mean() > 0.9:
        return int(file.count)
    return None


def _parse_bands(file: DatasetReader, named: str) -> list[int]:
    known = {str(band): band for band in file.indexes} | _descriptions(file)
    for word in (words := [word.strip().casefold() for word in named.split(",")]):
        if word not in known:
            raise BadFileError(f"{file.name} has no band {word!r}; it has {_listed(file)}")
    return [known[word] for word in words]


def _detect_rgb(file: DatasetReader, alpha: int | None) -> list[int]:
    """Colour tags count only where there is no other band: GDAL tags any first three as RGB."""
    described = _descriptions(file)
    if all(colour in described for colour in COLOURS):
        return [described[colour] for colour in COLOURS]
    others = [band for band in file.indexes if band != alpha]
    if len(others) < 3:
        raise BadFileError(f"{file.name} has {_listed(file)}; it needs red, green and blue")
    if len(others) > 3:
        raise BadFileError(
            f"{file.name} has {_listed(file)}; say which are red, green and blue, as --bands 3,2,1"
        )
    tagged = {file.colorinterp[band - 1].name: band for band in others}
    return [tagged[colour] for colour in COLOURS] if set(tagged) == set(COLOURS) else others


def _white(file: DatasetReader, values: np.ndarray) -> float:
    """The white level: the data type's full scale if the values fill it, else a linear stretch."""
    kind = file.dtypes[0]
    top = float(np.percentile(values, 99.9)) if len(values) else 0.0
    if kind == "uint8":
        return 255
    if kind.startswith("complex") or top <= 0:
        raise BadFileError(f"{file.name} shows nothing to set the brightness by; save it as 8-bit")
    for full in FULL_SCALES.get(kind, ()):
        if DARKEST_PHOTOGRAPH * full <= top <= full * (OVERSHOOT if "float" in kind else 1):
            return full
    white = top / 0.85
    log.info("%s is no photograph's range of %s; taking %.4g as white.", file.name, kind, white)
    return white


def _descriptions(file: DatasetReader) -> dict[str, int]:
    return {name.casefold(): band for band, name in enumerate(file.descriptions, 1) if name}


def _listed(file: DatasetReader) -> str:
    names = ", ".join(filter(None, file.descriptions))
    return f"{file.count} band{'s' * (file.count > 1)}" + (f" ({names})" if names else "")
