"""A surface or terrain model, read on a mosaic's own grid."""

from contextlib import ExitStack, suppress
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS
from rasterio.enums import ColorInterp, Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window as GdalWindow

from plantseg.errors import BadFileError
from plantseg.geo.ground import pixel_on_ground
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.reprojection import onto_mosaic
from plantseg.geo.sources import as_bad_file, crs_of, open_raster, outline_of
from plantseg.imaging.tiling import Window

METRES = {
    **dict.fromkeys(["m", "metre", "meter", "metres", "meters"], 1.0),
    **dict.fromkeys(["ft", "foot", "feet", "us survey foot", "us-ft", "ftus"], 0.3048),
    "cm": 0.01,
    "mm": 0.001,
}
ON_EARTH = -500, 9000  # metres; anything else is a nodata value that the file does not declare
ANY_CRS = "EPSG:3857"  # between two rasters that share their coordinates


class Elevations(ExitStack):
    """Only one thread may read it. A file that holds no elevations raises `BadFileError`."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        with ExitStack() as held:
            self._file = file = held.enter_context(open_raster(path))
            crs = crs_of(path, file)
            pixel = pixel_on_ground(crs, file.transform, file.shape) if crs else None
            if crs is None or pixel is None or file.transform.is_identity:
                raise BadFileError(f"{path} has no map grid with a CRS; export it as a GeoTIFF")
            bands = file.count - (ColorInterp.alpha in file.colorinterp)
            if bands != 1 or file.dtypes[0] == "uint8":
                raise BadFileError(f"{path} is a picture; export the elevations, as one band")
            self.cell = float(np.sqrt(abs(np.linalg.det(pixel))))  # metres
            self._crs, self._unit = crs.to_2d(), _metres_per_unit(path, file, crs)
            self.push(held.pop_all())

    def misses(self, mosaic: Path) -> bool:
        """Whether it lies elsewhere. A mosaic that cannot be placed gets a failed row instead."""
        with suppress(BadFileError), open_raster(mosaic) as file:
            outline = geopandas.GeoSeries([outline_of(self._file)], crs=self._crs)
            if crs := crs_of(mosaic, file):
                there = onto_mosaic(outline, self.path, crs, mosaic).shapes
                return not there.intersects(outline_of(file)).any()
        return False

    def lay_on(self, mosaic: Mosaic, stride: int, kernel: Resampling) -> None:
        """From now on it is read on a grid whose cells are `stride` of the mosaic's pixels."""
        assert mosaic.crs
        own, other = self._crs, mosaic.crs.to_2d()
        is_shared = own == other or (own.is_engineering and other.is_engineering)
        height, width = (-(-side // stride) for side in mosaic.size)
        a, b, c, d, e, f = mosaic.transform[:6]
        with as_bad_file(self.path):
            warped = WarpedVRT(
                self._file,
                src_crs=ANY_CRS if is_shared else own,
                crs=ANY_CRS if is_shared else other,
                transform=Affine(a * stride, b * stride, c, d * stride, e * stride, f),
                width=width,
                height=height,
                resampling=kernel,
                dtype="float32",
                nodata=np.nan,
            )
        self._warped = self.enter_context(warped)

    def read(self, window: Window) -> np.ndarray:
        """(h, w) metres, and NaN where they are unknown."""
        with as_bad_file(self.path):
            values = self._warped.read(1, window=GdalWindow.from_slices(*window))
        metres = (values * self._file.scales[0] + self._file.offsets[0]) * self._unit
        return np.where((metres > ON_EARTH[0]) & (metres < ON_EARTH[1]), metres, np.nan)


def _metres_per_unit(path: Path, file: rasterio.DatasetReader, crs: CRS) -> float:
    """On a map in feet, programs give elevations in feet as often as in metres."""
    if stated := METRES.get((file.units[0] or "").casefold()):
        return stated
    across, *_, last = crs.axis_info
    if last.direction == "up":
        return float(last.unit_conversion_factor)
    if crs.is_geographic or across.unit_conversion_factor == 1:
        return 1
    raise BadFileError(
        f"{path} does not say whether its elevations are in feet or in metres; "
        "state it, as with `gdal_edit -units ft`"
    )
