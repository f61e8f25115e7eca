"""Rasters that line up with a mosaic: tiled, compressed and georeferenced."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window as GdalWindow
from tifffile import TiffFile

from plantseg.errors import BadFileError
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.sources import as_bad_file, open_raster
from plantseg.imaging.tiling import Window
from plantseg.io.images.label_tiles import BLOCK, deflate, filling_block, written_tiles
from plantseg.io.images.read import Size

LAYOUT = {
    "driver": "GTiff",
    "count": 1,
    "tiled": True,
    "blockxsize": BLOCK,
    "blockysize": BLOCK,
    "compress": "deflate",
    "bigtiff": "if_safer",
}
ONE_FILE = {"GDAL_TIFF_INTERNAL_MASK": True, "GDAL_PAM_ENABLED": False}


class Compressed(NamedTuple):
    kind: str  # of the samples
    blocks: list[tuple[int, bytes, bytes]]  # each one's number in the file, its labels and its mask


class LabelWriter:
    """Labels are 0 where nothing was imaged, and the file's mask says that too.

    GDAL writes the header, with the georeference. The blocks are compressed here, since zlib-ng
    does that several times as fast on labels, and on any thread.
    """

    def __init__(self, path: Path, mosaic: Mosaic) -> None:
        self._path, self._mosaic = path, mosaic
        self._file: BinaryIO | None = None
        rows, self._columns = (math.ceil(side / BLOCK) for side in mosaic.size)
        # For the labels and for the mask: each block's offset, and its length.
        self._places = np.zeros((2, 2, rows * self._columns), np.int64)

    def __enter__(self) -> Self:
        return self

    def compress(self, window: Window, labels: np.ndarray, valid: np.ndarray) -> Compressed:
        """The window's corners are those of the file's blocks. Any thread may call this."""
        kind, blocks = "uint8" if labels.dtype == np.uint8 else "uint32", []
        for top, left in product(*(range(0, side, BLOCK) for side in labels.shape)):
            part = np.s_[top : top + BLOCK, left : left + BLOCK]
            row, column = (window[0].start + top) // BLOCK, (window[1].start + left) // BLOCK
            mask = np.packbits(filling_block(valid[part], "bool"), 1)
            contents = deflate(filling_block(labels[part], kind)), deflate(mask)
            blocks.append((row * self._columns + column, *contents))
        return Compressed(kind, blocks)

    def write(self, compressed: Compressed) -> None:
        self._file = self._file or self._start(compressed.kind)
        for number, *contents in compressed.blocks:
            for places, content in zip(self._places, contents, strict=True):
                places[:, number] = self._file.tell(), len(content)
                self._file.write(content)

    def __exit__(self, failure: object, *_: object) -> None:
        if self._file is not None:
            self._file.close()
            if failure is None:
                self._list_blocks()

    def _start(self, kind: str) -> BinaryIO:
        path, size = self._path, self._mosaic.size
        with (
            rasterio.Env(**ONE_FILE),
            _create(path, self._mosaic, size, kind, (1, 1), sparse_ok=True) as file,
        ):
            file.write_mask(np.zeros((1, 1), bool), window=GdalWindow(0, 0, 1, 1))
        return path.open("ab")

    def _list_blocks(self) -> None:
        with TiffFile(self._path, mode="r+") as file:
            pages: list[Any] = list(file.pages)
            if len(pages) != len(self._places):
                raise _disk_full(self._path)
            for page, (offsets, lengths) in zip(pages, self._places.tolist(), strict=True):
                page.tags["TileOffsets"].overwrite(offsets, dtype="Q" if file.is_bigtiff else "I")
                page.tags["TileByteCounts"].overwrite(lengths, dtype="I")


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
    lock = threading.Lock()

    def read(window: Window) -> np.ndarray:
        with lock, as_bad_file(path):
            labels = file.read(1, window=GdalWindow.from_slices(*window), masked=True)
        return np.asarray(labels.filled(0))

    with open_raster(path) as file:
        if file.shape != size or np.dtype(file.dtypes[0]).kind not in "ui":
            raise BadFileError(f"{path} must hold whole numbers, {size[1]}×{size[0]} as its mosaic")
        yield read


def stored_blocks(path: Path) -> Iterator[Compressed]:
    """Those of a raster that `LabelWriter` wrote, one by one and without decoding them."""
    with TiffFile(path) as container, path.open("rb") as file:
        pages: list[Any] = list(container.pages)
        places = [zip(page.dataoffsets, page.databytecounts, strict=True) for page in pages]

        def read(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        kind = pages[0].dtype.name
        for number, (labels, mask) in enumerate(zip(*places, strict=True)):
            yield Compressed(kind, [(number, read(*labels), read(*mask))])


def has_own_layout(path: Path, tiles: str | None) -> bool:
    """Whether `LabelWriter` wrote a raster with these `written_tiles`, and a GIS added nothing."""
    with TiffFile(path) as container:
        return len(container.pages) == 2 and written_tiles(path)[1] == tiles


def _create(
    path: Path, mosaic: Mosaic, size: Size, kind: str, cell: tuple[float, float], **options: Any
) -> Any:
    path.unlink(missing_ok=True)  # GDAL would try to read what a kill left
    a, b, c, d, e, f = mosaic.transform[:6]
    transform = Affine(a * cell[0], b * cell[1], c, d * cell[0], e * cell[1], f)
    place = {"crs": mosaic.crs, "transform": transform} if mosaic.georeferenced else {}
    shape = {"height": size[0], "width": size[1], "dtype": kind}
    return rasterio.open(path.absolute(), "w", **shape, **place, **LAYOUT, **options)


def _check_whole(path: Path) -> None:
    """GDAL writes its last blocks on closing, and only logs it if the disk is full by then."""
    with rasterio.open(path.absolute(), driver="GTiff") as file:
        length = path.stat().st_size
        for (row, column), _ in file.block_windows(1):
            tags = (f"BLOCK_{item}_{column}_{row}" for item in ("OFFSET", "SIZE"))
            offset, size = (int(file.get_tag_item(tag, "TIFF", 1) or 0) for tag in tags)
            if not size or offset + size > length:
                raise _disk_full(path)


def _disk_full(path: Path) -> OSError:
    return OSError(f"{path.parent} could not take a whole raster; is the disk full?")
