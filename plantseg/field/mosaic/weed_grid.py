"""The share of the imaged ground that is weed, in square cells, for spot spraying."""

from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from plantseg.errors import BadFileError
from plantseg.field.result import WEED
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.rasters import write_grid
from plantseg.imaging.tiling import Window

MAX_CELLS = 25_000_000


class WeedGrid:
    """It starts at the mosaic's first pixel. A pixel counts for the cell that holds its centre."""

    def __init__(self, mosaic: Mosaic, metres: float) -> None:
        assert mosaic.millimetres
        across, down = (max(metres * 1000 / mm, 1) for mm in mosaic.millimetres)
        self._mosaic, self._cell = mosaic, (across, down)
        shape = [
            int((n - 0.5) / cell) + 1 for n, cell in zip(mosaic.size, (down, across), strict=True)
        ]
        if shape[0] * shape[1] > MAX_CELLS:
            raise BadFileError(
                f"{mosaic.path} would have over {MAX_CELLS:,} weed cells; raise --weed-cell"
            )
        self._weed, self._imaged = np.zeros((2, *shape))

    def add(self, window: Window, classes: np.ndarray, valid: np.ndarray) -> None:
        (rows, tops), (columns, lefts) = (
            np.unique(cells, return_index=True) for cells in self._cells(window)
        )
        for sums, pixels in ((self._weed, classes == WEED), (self._imaged, valid)):
            along_rows = np.add.reduceat(pixels, lefts, axis=1, dtype=np.int32)
            sums[np.ix_(rows, columns)] += np.add.reduceat(along_rows, tops, axis=0)

    def write(self, path: Path, only: np.ndarray | None, but: np.ndarray) -> None:
        """These are outlines in the mosaic's pixels. A cell that meets one goes with it."""
        known = (self._imaged > 0) & ~self._meeting(but)
        if only is not None:
            known &= self._meeting(only)
        cover = self._weed / np.where(known, self._imaged, np.nan)
        write_grid(path, self._mosaic, cover, self._cell)

    def _meeting(self, outlines: np.ndarray) -> np.ndarray:
        """The cells that have more of any outline than its very edge."""
        inner = shapely.buffer(outlines, -0.5)
        if not len(inner := inner[~shapely.is_empty(inner)]):
            return np.zeros(self._weed.shape, bool)
        cells = Affine.scale(*self._cell)
        return geometry_mask(inner, self._weed.shape, cells, all_touched=True, invert=True)

    def _cells(self, window: Window) -> list[np.ndarray]:
        """The cell of each of its rows, and of each of its columns."""
        return [
            ((np.arange(side.start, side.stop) + 0.5) / cell).astype(int)
            for side, cell in zip(window, self._cell[::-1], strict=True)
        ]
