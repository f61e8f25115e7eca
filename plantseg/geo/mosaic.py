"""A raster of any size, read in windows as 8-bit RGB."""

import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.enums import Resampling as Kernel
from rasterio.env import set_gdal_config
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning
from rasterio.windows import Window as GdalWindow

from plantseg.errors import BadFileError
from plantseg.geo.bands import Bands, patch_windows
from plantseg.geo.ground import pixel_on_ground
from plantseg.geo.nodata_border import find_nodata_border
from plantseg.geo.sources import as_bad_file, crs_of, inspect, open_raster, open_source
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import DISAGREEMENT
from plantseg.imaging.tiling import Window, window_size
from plantseg.io.images.geotiff import MAX_MOSAIC_PIXELS
from plantseg.io.images.read import Size

CACHE = 128 * 2**20  # bytes; GDAL's default is a share of the machine's memory
ROWS_IN_USE = 2048
PATCHES = 8  # each way, in a sample; each may take a whole block to be decoded
LOSSY = re.compile("JPEG|WEBP|JXL")


class Mosaic:
    def __init__(
        self, path: Path, file: rasterio.DatasetReader, bands: Bands, mm_per_pixel: float | None
    ) -> None:
        """The user's `mm_per_pixel` outranks the georeference."""
        self.path, self._file, self.bands = path, file, bands
        self._lock = threading.Lock()  # GDAL reads a file from one thread at a time
        self.size: Size = file.shape
        self.transform = file.transform
        self.georeferenced = not file.transform.is_identity and not file.transform.is_degenerate
        self.crs = crs_of(path, file) if self.georeferenced else None
        self.pixel: np.ndarray | None = None  # (2, 2): metres for a step in x, and for one in y
        self.scale_source, self.scales_disagree = "", False
        on_ground = pixel_on_ground(self.crs, self.transform, self.size) if self.crs else None
        if mm_per_pixel:
            self.pixel = np.eye(2) * mm_per_pixel / 1000
            own = _millimetres(on_ground) or ()
            self.scales_disagree = any(abs(mm_per_pixel / mm - 1) > DISAGREEMENT for mm in own)
        elif self.crs:
            if on_ground is None:
                raise BadFileError(f"the coordinates of {path} are impossible in {self.crs.name}")
            self.pixel, self.scale_source = on_ground, "georeference"
        flags = file.mask_flag_enums[bands.colours[0] - 1]
        self._masked = not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags)
        lossy = LOSSY.search(file.driver + file.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", ""))
        tiled, read = (
            file.block_shapes[0][1] < file.width,
            partial(self._read, kernel=Kernel.nearest),
        )
        # It is sought on first use, as that decodes the whole edge, and saved tiles know it.
        self._border = cache(partial(find_nodata_border, read, self.size, bool(lossy), tiled))
        self._border_lock = threading.Lock()

    @property
    def millimetres(self) -> tuple[float, float] | None:
        """Of a pixel, across and down."""
        return _millimetres(self.pixel)

    @property
    def pixel_m2(self) -> float | None:
        return None if self.pixel is None else abs(float(np.linalg.det(self.pixel)))

    def read(
        self, window: Window, resampled_to: Size | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (h, w, 3), which are black where nothing was imaged, and (h, w) true elsewhere.

        With `resampled_to`, the window is one of the whole mosaic scaled to that size.
        """
        size = resampled_to or self.size
        enlarged = size[0] > self.size[0] and size[1] > self.size[1]
        pixels, valid = self._read(window, size, Kernel.cubic if enlarged else Kernel.bilinear)
        with self._border_lock:
            border = self._border()
        if border:
            valid &= ~border.mask(pixels, window, size)
            pixels *= valid[..., None]
        return pixels, valid

    def read_values(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Red, green, blue and any infrared (h, w, 3 or 4), in the units that the file states.

        The mask (h, w) is false where the infrared is missing.
        """
        bands, known = self.bands, np.ones(window_size(window), bool)
        if bands.palette is not None:
            return self.read(window)[0], known
        numbers = list(bands.colours)
        if bands.infrared:
            numbers.append(bands.infrared)
        with self._lock, as_bad_file(self.path):
            values = self._file.read(numbers, window=GdalWindow.from_slices(*window))
        if bands.infrared:
            known = np.isfinite(values[3]) & (values[3] != self._file.nodatavals[numbers[3] - 1])
        values = bands.calibrated(values, numbers)
        values = values if values.dtype == np.uint8 else values.astype(np.float32)
        return cv2.merge(list(values)), known

    def sample(self) -> np.ndarray:
        """Imaged pixels (N, 3) from all over the mosaic."""
        windows = patch_windows(self.size, PATCHES)
        return np.concatenate([pixels[valid] for pixels, valid in map(self.read, windows)])

    def view(self, window: Window, size: Size) -> np.ndarray:
        """A window of the mosaic's own pixels, shrunk to `size` for a person to look at."""
        place = GdalWindow.from_slices(*window)
        pixels, _ = self._read_place(place, size, Kernel.average)
        return pixels

    def _read(self, window: Window, size: Size, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
        """As `read`, with only the file's own word on what was imaged."""
        down, across = np.divide(self.size, size)
        (rows, columns), shape = window, window_size(window)
        place = GdalWindow(
            columns.start * across, rows.start * down, shape[1] * across, shape[0] * down
        )
        return self._read_place(place, shape, kernel)

    def _read_place(
        self, place: GdalWindow, shape: Size, kernel: Kernel
    ) -> tuple[np.ndarray, np.ndarray]:
        file, colours = self._file, self.bands.colours
        valid, palette = np.ones(shape, bool), self.bands.palette
        kernel = kernel if palette is None else Kernel.nearest
        with self._lock, as_bad_file(self.path):
            values = file.read(colours, window=place, out_shape=(3, *shape), resampling=kernel)
            if self._masked:
                masks = file.read_masks(colours, window=place, out_shape=(3, *shape))
                # One band at a nodata value of 0 or 255 is only a dark or a bright pixel.
                valid &= masks.all(0) if (file.nodata or 0) < 0 else masks.any(0)
            if self.bands.alpha:
                valid &= file.read(self.bands.alpha, window=place, out_shape=shape) > 0
        if palette is not None:
            valid &= palette[values[0], 3] > 0
            values = palette.T[:3, values[0]]
        else:
            if values.dtype.kind == "f":
                valid &= np.isfinite(values).all(0)
            values = self.bands.to_8_bits(values)
        return cv2.merge(list(values if valid.all() else values * valid)), valid


@contextmanager
def open_mosaic(path: Path, bands: str | None, resampling: Resampling) -> Iterator[Mosaic]:
    with warnings.catch_warnings():
        for harmless in (NotGeoreferencedWarning, NodataShadowWarning):
            warnings.simplefilter("ignore", harmless)
        source = inspect(path)
        with open_source(path, source) as file:
            if file.width * file.height > MAX_MOSAIC_PIXELS:
                limit = f"{MAX_MOSAIC_PIXELS // 10**9} gigapixels"
                raise BadFileError(f"{path} is over the limit of {limit}")
            with rasterio.Env(GDAL_CACHEMAX=CACHE), as_bad_file(path):
                chosen = Bands.of(file, bands, source.bits)
                mosaic = Mosaic(path, file, chosen, resampling.scale.mm_per_pixel)
            # A file in strips is decoded across its whole width, so a row of tiles must be cached.
            finer = (resampling.finest or resampling.wanted or 0) / (
                mosaic.millimetres or (0, math.inf)
            )[1]
            rows = min(ROWS_IN_USE * max(finer, 1), file.height)
            across = file.width if source.striped else file.block_shapes[0][1]
            row = across * file.count * np.dtype(file.dtypes[0]).itemsize
            with rasterio.Env(GDAL_CACHEMAX=CACHE + int(rows * row)):
                yield mosaic


def load_mosaic(path: Path, bands: str | None, mm_per_pixel: float | None = None) -> Mosaic:
    """For a caller whose threads take turns, and so cannot share a `with` block."""
    set_gdal_config("GDAL_CACHEMAX", 2 * CACHE)
    file = open_source(path, source := inspect(path))
    with as_bad_file(path):
        return Mosaic(path, file, Bands.of(file, bands, source.bits), mm_per_pixel)


def millimetres_of(path: Path) -> tuple[float, float] | None:
    """A pixel's size by the georeference, without reading any pixel. A bad file has none."""
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(BadFileError),
        open_raster(path) as file,
    ):
        if not file.transform.is_identity and (crs := crs_of(path, file)):
            return _millimetres(pixel_on_ground(crs, file.transform, file.shape))
    return None


def _millimetres(pixel: np.ndarray | None) -> tuple[float, float] | None:
    if pixel is None:
        return None
    across, down = np.linalg.norm(pixel, axis=0) * 1000
    return float(across), float(down)
