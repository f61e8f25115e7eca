"""A raster of any size, read in windows as 8-bit RGB."""

import logging
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio.enums import MaskFlags
from rasterio.enums import Resampling as Kernel
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window as GdalWindow

from plantseg.errors import BadFileError
from plantseg.geo.bands import Bands
from plantseg.geo.ground import pixel_on_ground
from plantseg.geo.nodata_border import find_nodata_border
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.tiling import Window, window_size
from plantseg.io.images import tiff
from plantseg.io.images.bands import BandError
from plantseg.io.images.formats import HEAD, sniff
from plantseg.io.images.geotiff import sidecars
from plantseg.io.images.read import Size

log = logging.getLogger(__name__)

MAX_PIXELS = 50 * 10**9  # five hectares at a millimetre
CACHE = 128 * 2**20  # bytes; GDAL's default is a share of the machine's memory
ROWS_IN_USE = 2048
# Only these are opened: other formats that GDAL reads can name more files, and servers.
DRIVERS = {"TIFF": "GTiff", "JPEG2000": "JP2OpenJPEG"} | {
    name: name for name in ("JPEG", "PNG", "WEBP", "BMP")
}
LOSSY = re.compile("JPEG|WEBP|JXL")


class Mosaic:
    def __init__(
        self, path: Path, file: rasterio.DatasetReader, bands: Bands, mm_per_pixel: float | None
    ) -> None:
        """The user's `mm_per_pixel` outranks the georeference."""
        self.path, self._file, self._bands = path, file, bands
        self._lock = threading.Lock()  # GDAL reads a file from one thread at a time
        self.size: Size = file.shape
        self.transform = file.transform
        self.georeferenced = not file.transform.is_identity and not file.transform.is_degenerate
        self.crs = crs_of(path, file) if self.georeferenced else None
        self.pixel: np.ndarray | None = None  # (2, 2): metres for a step in x, and for one in y
        self.scale_source = ""
        if mm_per_pixel:
            self.pixel = np.eye(2) * mm_per_pixel / 1000
        elif self.crs:
            self.pixel = pixel_on_ground(self.crs, self.transform, self.size)
            if self.pixel is None:
                raise BadFileError(f"the coordinates of {path} are impossible in {self.crs.name}")
            self.scale_source = "georeference"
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
        """Red, green, blue and any infrared (h, w, 3 or 4), in the file's own units.

        The mask (h, w) is false where the infrared is missing.
        """
        bands, known = self._bands, np.ones(window_size(window), bool)
        if bands.palette is not None:
            return self.read(window)[0], known
        numbers = list(bands.colours)
        if bands.infrared:
            numbers.append(bands.infrared)
        with self._lock, as_bad_file(self.path):
            values = self._file.read(numbers, window=GdalWindow.from_slices(*window))
        if bands.infrared:
            known = np.isfinite(values[3]) & (values[3] != self._file.nodata)
        values = values if values.dtype == np.uint8 else values.astype(np.float32)
        return cv2.merge(list(values)), known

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
        file, colours = self._file, self._bands.colours
        valid, palette = np.ones(shape, bool), self._bands.palette
        kernel = kernel if palette is None else Kernel.nearest
        with self._lock, as_bad_file(self.path):
            values = file.read(colours, window=place, out_shape=(3, *shape), resampling=kernel)
            if self._masked:  # one band at the nodata value is only a bright or a dark pixel
                valid &= file.read_masks(colours, window=place, out_shape=(3, *shape)).any(0)
            if self._bands.alpha:
                valid &= file.read(self._bands.alpha, window=place, out_shape=shape) > 0
        if palette is not None:
            valid &= palette[values[0], 3] > 0
            values = palette.T[:3, values[0]]
        elif values.dtype != np.uint8:
            valid &= np.isfinite(values).all(0)
            values = self._bands.to_8_bits(values)
        return cv2.merge(list(values if valid.all() else values * valid)), valid


@contextmanager
def open_mosaic(path: Path, bands: str | None, resampling: Resampling) -> Iterator[Mosaic]:
    with warnings.catch_warnings():
        for harmless in (NotGeoreferencedWarning, NodataShadowWarning):
            warnings.simplefilter("ignore", harmless)
        with open_raster(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise BadFileError(f"{path} is over the limit of {MAX_PIXELS // 10**9} gigapixels")
            with rasterio.Env(GDAL_CACHEMAX=CACHE), as_bad_file(path):
                chosen = Bands.of(file, bands, _inspect(path).bits)
                mosaic = Mosaic(path, file, chosen, resampling.scale.mm_per_pixel)
            if resampling.wanted and not mosaic.millimetres:
                log.warning("%s has no CRS, so its scale is unknown; give --mm-per-pixel.", path)
            # A file in strips is decoded across its whole width, so a row of tiles must be cached.
            finer = (resampling.finest or resampling.wanted or 0) / (
                mosaic.millimetres or (0, math.inf)
            )[1]
            rows = min(ROWS_IN_USE * max(finer, 1), file.height)
            row = file.block_shapes[0][1] * file.count * np.dtype(file.dtypes[0]).itemsize
            with rasterio.Env(GDAL_CACHEMAX=CACHE + int(rows * row)):
                yield mosaic


def load_mosaic(path: Path, bands: str | None) -> Mosaic:
    """For a caller whose threads take turns, and so cannot share a `with` block."""
    file = open_raster(path)
    with as_bad_file(path):
        return Mosaic(path, file, Bands.of(file, bands, _inspect(path).bits), None)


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


def crs_of(path: Path, file: rasterio.DatasetReader) -> CRS | None:
    """GDAL reads a world file, but not the .prj that comes with it."""
    beside = [other for other in sidecars(path) if other.suffix.lower() == ".prj"]
    try:
        if file.crs or not beside:
            return CRS.from_user_input(file.crs) if file.crs else None
        return CRS.from_wkt(beside[0].read_text(encoding="utf-8-sig", errors="replace"))
    except CRSError as error:
        raise BadFileError(f"cannot read the CRS of {path}; assign it again") from error


def open_raster(path: Path) -> rasterio.DatasetReader:
    source = _inspect(path)
    with as_bad_file(path):
        return rasterio.open(source.name, driver=source.driver)


class _Source(NamedTuple):
    name: str  # for GDAL
    driver: str
    bits: int | None = None  # the depth that the file states


def _inspect(path: Path) -> _Source:
    """GDAL takes a TIFF's first page, which may be a preview, unless given another's offset."""
    name = str(path.absolute())
    try:
        with path.open("rb") as stream:
            kind = sniff(stream.read(HEAD))
        if kind not in DRIVERS:
            raise ValueError("a mosaic must be a TIFF, JPEG, PNG, JPEG 2000, WebP or BMP file")
        if kind != "TIFF":
            return _Source(name, DRIVERS[kind])
        with tiff.open_tiff(path) as file:
            page = tiff.main_page(file)
            if page.offset != file.pages.first.offset:
                name = f"GTIFF_DIR:off:{page.offset}:{name}"
            return _Source(name, DRIVERS[kind], tiff.stated_bits(page))
    except Exception as error:  # a damaged header can raise anything
        cause = getattr(error, "strerror", None) or error
        raise BadFileError(f"cannot read {path}: {cause}") from error


@contextmanager
def as_bad_file(path: Path) -> Iterator[None]:
    try:
        yield
    except BandError as error:
        raise BadFileError(f"{path} {error}") from error
    except RasterioError as error:
        raise BadFileError(f"cannot read {path}: {error.__cause__ or error}") from error
