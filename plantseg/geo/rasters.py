"""Rasters that line up with a mosaic: tiled, compressed and georeferenced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window as GdalWindow

from plantseg.errors import BadFileError
from plantseg.geo.mosaic import Mosaic, as_bad_file, open_raster
from plantseg.imaging.tiling import Window
from plantseg.io.images import Size

LAYOUT = {
    "driver": "GTiff",
    "count": 1,
    "tiled": True,
    "blockxsize": 512,
    "blockysize": 512,
    "compress": "deflate",
    "bigtiff": "if_safer",
}
ONE_FILE = {"GDAL_TIFF_INTERNAL_MASK": True, "GDAL_PAM_ENABLED": False}


class LabelWriter:
    """Labels are 0 where nothing was imaged, and the file's mask says that too."""

    def __init__(self, path: Path, mosaic: Mosaic) -> None:
        self._path, self._mosaic = path, mosaic
        self._file: Any = None

    def __enter__(self) -> Self:
        return self

    def write(self, window: Window, labels: np.ndarray, valid: np.ndarray) -> None:
        place = GdalWindow.from_slices(*window)
        with rasterio.Env(**ONE_FILE):
            if self._file is None:
                kind = "uint8" if labels.dtype == np.uint8 else "uint32"
                self._file = _create(self._path, self._mosaic, self._mosaic.size, kind, (1, 1))
            self._file.write(labels.astype(self._file.dtypes[0]), 1, window=place)
            self._file.write_mask(valid, window=place)

    def __exit__(self, failure: object, *_: object) -> None:
        if self._file is not None:
            with rasterio.Env(**ONE_FILE):
                self._file.close()
            if failure is None:
                _check_whole(self._path)


def write_grid(path: Path, mosaic: Mosaic, values: np.ndarray, cell: tuple[float, float]) -> None:
    """`values` (h, w) are NaN where unknown. `cell` is in the mosaic's pixels, across and down."""
    size = values.shape[0], values.shape[1]
    with rasterio.Env(**ONE_FILE), _create(path, mosaic, size, "float32", cell) as file:
        file.nodata = np.nan
        file.write(values.astype(np.float32), 1)
    _check_whole(path)


@contextmanager
def open_labels(path: Path, size: Size) -> Iterator[Callable[[Window], np.ndarray]]:
    """Yield a function that reads a window of a label raster, which someone may have edited."""

    def read(window: Window) -> np.ndarray:
        with as_bad_file(path):
            labels = file.read(1, window=GdalWindow.from_slices(*window), masked=True)
        return np.asarray(labels.filled(0))

    with open_raster(path) as file:
        if file.shape != size or np.dtype(file.dtypes[0]).kind not in "ui":
            raise BadFileError(f"{path} must hold whole numbers, {size[1]}×{size[0]} as its mosaic")
        yield read


def view_labels(path: Path, window: Window, size: Size) -> np.ndarray:
    """A window of a label raster, picked at `size` pixels."""
    with open_raster(path) as file, as_bad_file(path):
        return file.read(1, window=GdalWindow.from_slices(*window), out_shape=size)


def _create(path: Path, mosaic: Mosaic, size: Size, kind: str, cell: tuple[float, float]) -> Any:
    path.unlink(missing_ok=True)  # GDAL would try to read what a kill left
    a, b, c, d, e, f = mosaic.transform[:6]
    transform = Affine(a * cell[0], b * cell[1], c, d * cell[0], e * cell[1], f)
    place = {"crs": mosaic.crs, "transform": transform} if mosaic.georeferenced else {}
    return rasterio.open(
        path.absolute(), "w", height=size[0], width=size[1], dtype=kind, **place, **LAYOUT
    )


def _check_whole(path: Path) -> None:
    """GDAL writes its last blocks on closing, and only logs it if the disk is full by then."""
    with rasterio.open(path.absolute(), driver="GTiff") as file:
        length = path.stat().st_size
        for (row, column), _ in file.block_windows(1):
            tags = (f"BLOCK_{item}_{column}_{row}" for item in ("OFFSET", "SIZE"))
            offset, size = (int(file.get_tag_item(tag, "TIFF", 1) or 0) for tag in tags)
            if not size or offset + size > length:
                raise OSError(f"{path.parent} could not take a whole raster; is the disk full?")
