"""Square patches of a trial's ground, and how green each flight shows them.

Their number is bounded, and so is the time and memory that a trial of any size takes.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas
import numpy as np
import shapely
from pyproj.exceptions import ProjError

from plantseg.geo.ground import to_map
from plantseg.geo.mosaic import Mosaic, open_mosaic
from plantseg.geo.reprojection import reproject
from plantseg.geo.sources import crs_of, open_raster, outline_of
from plantseg.imaging.resampling import Resampling
from plantseg.imaging.scale import Scale
from plantseg.imaging.tiling import Grid, Tile, Window, grown, window_size, within
from plantseg.trials.alignment.site import Site

CELL = 0.04  # metres; fine enough for the rows of a cereal
REACH = 75  # cells: how far around a patch its match is sought
SIDES = 12, 50  # cells: the least and the most for a patch
FEW, MANY = 48, 256  # patches: a small trial is cut into so many, and a large one sampled
LEAST_AREA = 2  # square metres of plots; less shows too little to go by
MOST_CANDIDATES = 200  # along a side of the lattice from which the patches are chosen
BLOCK = 64  # cells that are read at once, each way
DARK = 30  # levels; it keeps the noise of a deep shadow from looking green


@dataclass(frozen=True)
class Patches:
    corners: np.ndarray  # (P,) complex: the south-west corner of each, in whole cells
    side: int  # cells

    @classmethod
    def over(cls, shapes: np.ndarray, flights: Sequence["Flight"]) -> "Patches | None":
        """On the plots that all these flights show. None if those are too few."""
        shown = shapely.intersection_all([flight.footprint for flight in flights])
        parts = shapely.intersection(shapes, shown)
        if (area := shapely.area(parts).sum()) < LEAST_AREA:
            return None
        side = int(np.clip(math.sqrt(area / FEW) / CELL, *SIDES))
        low, high = shapely.total_bounds(parts).reshape(2, 2) / CELL
        counts = np.ceil((high - low) / side).astype(int)
        steps = (np.unique(np.linspace(0, n - 1, MOST_CANDIDATES).round()) for n in counts)
        first = np.round((low + high - counts * side) / 2)
        x, y = (np.stack(np.meshgrid(*steps), -1).reshape(-1, 2) * side + first).T
        boxes = shapely.box(*np.multiply([x, y, x + side, y + side], CELL))
        met = np.unique(shapely.STRtree(parts).query(boxes, "intersects")[0])
        chosen = np.sort(np.random.default_rng(0).permutation(met)[:MANY])
        return cls((x + 1j * y)[chosen], side) if len(chosen) else None

    def __len__(self) -> int:
        return len(self.corners)

    @property
    def centres(self) -> np.ndarray:
        """(P,) complex, in metres."""
        return np.asarray(self.corners + (1 + 1j) * self.side / 2) * CELL

    @property
    def middle(self) -> Window:
        """A patch's own cells, within its surroundings."""
        return np.s_[REACH : REACH + self.side, REACH : REACH + self.side]


class Flight:
    """It keeps what it has read, for the next comparison. A bad file raises `BadFileError`."""

    def __init__(self, path: Path, bands: str | None, site: Site) -> None:
        self._path, self._bands, self._site = path, bands, site
        self._blocks: dict[Tile, np.ndarray] = {}
        self.footprint = shapely.Polygon()  # on the ground
        with open_raster(path) as file:
            crs, ring = crs_of(path, file), shapely.get_coordinates(outline_of(file))
            if not crs or file.transform.is_identity or file.transform.is_degenerate:
                return

        with suppress(ProjError):  # measuring it will say so
            ring = site.to_ground(_converted(ring, crs, site.plots.outlines.crs))
            if np.isfinite(ring).all():
                self.footprint = shapely.MultiPoint(ring).convex_hull

    def greenness(self, patches: Patches) -> np.ndarray:
        """(P, S, S): the excess green of each patch with `REACH` cells around it.

        Its rows run from south to north. It is NaN where nothing was imaged.
        """
        side = patches.side + 2 * REACH
        steps = np.array([0, side, 1j * side]) + (1 + 1j) * (0.5 - REACH)
        corners = self._site.to_coordinates((patches.corners[:, None] + steps).ravel() * CELL)
        with open_mosaic(self._path, self._bands, Resampling(None, Scale())) as mosaic:
            assert mosaic.millimetres
            scales = np.minimum(np.divide(mosaic.millimetres, 1000 * CELL), 1)
            width, height = (scales * mosaic.size[::-1]).round().clip(1).astype(int).tolist()
            corners = _converted(corners, self._site.plots.outlines.crs, mosaic.crs)
            pixels = to_map(~mosaic.transform, corners) * (width, height) / mosaic.size[::-1] - 0.5
            frames = pixels.reshape(-1, 3, 2)
            grid = Grid.blocks((height, width), BLOCK)
            windows = [_around(frame, grid) for frame in frames]
            # In the file's order, as one that is stored in strips is decoded across its width.
            for tile in sorted({tile for window in windows for tile in grid.under(window)}):
                if tile not in self._blocks:
                    self._blocks[tile] = _excess_green(mosaic, grid, tile)
        regions = np.empty((len(patches), side, side), np.float32)
        for region, (origin, *ends), window in zip(regions, frames, windows, strict=True):
            start = origin - (window[1].start, window[0].start)
            matrix = np.column_stack([*((end - origin) / side for end in ends), start])
            region[:] = cv2.warpAffine(
                self._joined(grid, window),
                matrix,
                (side, side),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderValue=(math.nan,),
            )
        return regions

    def _joined(self, grid: Grid, window: Window) -> np.ndarray:
        joined = np.empty(window_size(window), np.float32)
        for tile in grid.under(window):
            core = grid.core(tile)
            joined[within(window, core)] = self._blocks[tile][within(core, window)]
        return joined


def _around(frame: np.ndarray, grid: Grid) -> Window:
    """The pixels under a parallelogram, given (3, 2) a corner and its two neighbours."""
    corners, last = np.vstack([frame, frame[1] + frame[2] - frame[0]]), np.subtract(grid.size, 1)
    low, high = (end[::-1].clip(0, last).astype(int) for end in (corners.min(0), corners.max(0)))
    return grown((slice(low[0], high[0]), slice(low[1], high[1])), 2, grid.size)


def _excess_green(mosaic: Mosaic, grid: Grid, tile: Tile) -> np.ndarray:
    pixels, valid = mosaic.read(grid.core(tile), resampled_to=grid.size)
    red, green, blue = np.moveaxis(pixels, -1, 0).astype(np.float32)
    excess = (2 * green - red - blue) / (red + green + blue + DARK)
    return np.where(valid, excess, np.nan).astype(np.float16)


def _converted(points: np.ndarray, crs: object, to: object) -> np.ndarray:
    shapes = geopandas.GeoSeries(shapely.points(points), crs=crs)
    return np.asarray(shapely.get_coordinates(reproject(shapes, to).shapes.to_numpy()))
