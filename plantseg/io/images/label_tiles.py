"""The tiles of a mosaic's label raster, by whose bytes plantseg knows its own pixels again."""

import hashlib
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.io.images.tiff import open_tiff

BLOCK = 512  # pixels on a side


def filling_block(values: np.ndarray, kind: str) -> np.ndarray:
    """A block at the raster's edge is stored whole too."""
    block = np.zeros((BLOCK, BLOCK), kind)
    block[: values.shape[0], : values.shape[1]] = values
    return block


def deflate(block: np.ndarray) -> bytes:
    from imagecodecs import zlibng_encode  # only mosaics need it

    # Level 1 is no faster, and gives thrice the bytes.
    return bytes(zlibng_encode(block.tobytes(), level=2))


def written_tiles(path: Path) -> tuple[str, str]:
    """The dtype of a raster that plantseg has just written, and a digest of its tiles."""
    with path.open("rb") as file, open_tiff(file) as container:
        page: Any = container.pages.first
        state = hashlib.sha256(repr(page.shape).encode())
        for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            file.seek(offset)
            state.update(file.read(length))
    return page.dtype.name, state.hexdigest()[:32]


def tiles_digest(path: Path, dtype: str) -> str | None:
    """The digest that `written_tiles` would give for the pixels of a raster in any layout."""
    import rasterio  # a folder that has label rasters was written with the geo extra

    try:
        with rasterio.open(path.absolute(), driver="GTiff") as file:
            state = hashlib.sha256(repr(file.shape).encode())
            for top, left in product(*(range(0, side, BLOCK) for side in file.shape)):
                window = (top, top + BLOCK), (left, left + BLOCK)
                values = file.read(1, window=window, masked=True).filled(0)
                if not np.array_equal(values, values.astype(dtype)):
                    return None
                state.update(deflate(filling_block(values, dtype)))
    except rasterio.errors.RasterioError:
        return None
    return state.hexdigest()[:32]
