"""Plot polygons and attributes, and their projection into a mosaic's pixels."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import geopandas
import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import ProjError

from plantseg.errors import BadFileError, UsageError
from plantseg.geo.ground import WGS84, pixel_on_ground, to_map
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.reprojection import onto_mosaic
from plantseg.geo.sources import crs_of, open_raster
from plantseg.imaging.polygons import centres_inside
from plantseg.imaging.tiling import Window
from plantseg.io.images.read import Size
from plantseg.runtime.files import digest

log = logging.getLogger(__name__)

# In pixels. It takes a point off the edge that two plots share, so that it counts in just one.
NUDGE = (-1e-4, -1e-4 / math.pi)
POINTS_AT_ONCE = 50_000
FAR = 1000  # metres; a flight does not miss all its plots by more


class PlacedPlots:
    """Outlines in a mosaic's pixels. Plots are numbered from 1, in their file's order."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes = shapes
        shapely.prepare(shapes)
        self._tree = shapely.STRtree(shapes)
        self._bounds, self.edges = shapely.bounds(shapes).tolist(), _edges(shapes)

    @property
    def rings(self) -> list[tuple[int, np.ndarray]]:
        return _rings(self.shapes)

    def meeting(self, window: Window) -> list[int]:
        """The indices of the shapes that intersect a window."""
        rows, columns = window
        block = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
        return list(self._tree.query(block, "intersects").tolist())

    def in_block(self, window: Window) -> Iterator[tuple[int, Window, np.ndarray]]:
        """Each plot that intersects the window: its number, and its bounding box and mask there."""
        rows, columns = window
        for index in self.meeting(window):
            x0, y0, x1, y1 = self._bounds[index]
            left, right = max(math.floor(x0), columns.start), min(math.ceil(x1), columns.stop)
            top, bottom = max(math.floor(y0), rows.start), min(math.ceil(y1), rows.stop)
            if left < right and top < bottom:
                shape = bottom - top, right - left
                inside = centres_inside(self.edges[index] - (left, top), shape)
                top, left = top - rows.start, left - columns.start
                yield index + 1, np.s_[top : top + shape[0], left : left + shape[1]], inside

    def holding(self, points: np.ndarray) -> np.ndarray:
        """Points (N, 2) -> (M, 2): each point's index with each plot that it is in, in order."""
        found = [np.zeros((0, 2), int)]
        for first in range(0, len(points), POINTS_AT_ONCE):
            part = points[first : first + POINTS_AT_ONCE] + NUDGE
            which, index = self._tree.query(shapely.points(part))
            inside = shapely.contains_xy(self.shapes[index], part[which])
            found.append(np.column_stack([which + first, index + 1])[inside])
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T[::-1])]


@dataclass(frozen=True)
class Plots:
    path: Path
    outlines: geopandas.GeoSeries
    columns: list[dict[str, str]]  # each plot's attributes

    @cached_property
    def digest(self) -> str:
        shapes = b"|".join(self.outlines.to_wkb())
        return digest(shapes + str(self.outlines.crs).encode())

    def rings_in_metres(self) -> list[tuple[int, np.ndarray]]:
        """Each outer ring (N, 2) with its plot's number, east and north, true enough to draw."""
        outlines, crs = self.outlines, self.outlines.crs
        if crs and not crs.is_engineering:
            with suppress(ProjError):
                first = outlines[:1].to_crs(WGS84).get_coordinates().iloc[0]
                outlines = outlines.to_crs(f"+proj=aeqd +lon_0={first.x} +lat_0={first.y}")
        return _rings(_placeable(outlines))

    def in_pixels_of(self, mosaic: Mosaic) -> PlacedPlots:
        """Where neither has a CRS, they are taken to share their coordinates."""
        if (self.outlines.crs is None) != (mosaic.crs is None):
            lacking = self.path if self.outlines.crs is None else mosaic.path
            raise BadFileError(f"cannot lay the plots on {mosaic.path}, as {lacking} has no CRS")
        outlines, _ = onto_mosaic(self.outlines, self.path, mosaic.crs, mosaic.path, BadFileError)
        shapes = shapely.transform(_placeable(outlines), partial(to_map, ~mosaic.transform))
        return PlacedPlots(shapely.make_valid(shapes, method="structure", keep_collapsed=False))

    def check_against(self, mosaics: Iterable[Path]) -> None:
        """Refuse plots that cannot be this trial's, and warn if they can be placed only roughly."""
        distances, doubts = {}, set()
        for path in mosaics:
            with suppress(BadFileError), open_raster(path) as file:  # or it gets a failed row
                if not (crs := crs_of(path, file)):
                    continue
                outlines, doubt = onto_mosaic(self.outlines, self.path, crs, path, BadFileError)
                doubts.add(doubt)
                distances[path] = _metres_away(outlines, crs, file.transform, file.shape)
        nearest = min(distances, key=distances.__getitem__, default=None)
        if nearest and (metres := distances[nearest]) > FAR:
            how_far = f"{metres / 1000:,.1f} km" if metres < math.inf else "very far"
            raise UsageError(
                f"the plots of {self.path} lie {how_far} from {nearest}; either their CRS, "
                f"{self.outlines.crs.name}, is wrong (as with another UTM zone, or with longitude "
                "and latitude swapped), or they are another site's"
            )
        for doubt in sorted(filter(None, doubts)):
            log.warning("%s Check the plots in the report, or draw them on the mosaic.", doubt)


def _metres_away(outlines: geopandas.GeoSeries, crs: CRS, transform: Affine, size: Size) -> float:
    """From a mosaic to the nearest plot, by the scale at the mosaic's centre."""
    pixel = pixel_on_ground(crs, transform, size)
    if pixel is None:
        return 0
    shapes = shapely.transform(_placeable(outlines), lambda x: to_map(~transform, x) @ pixel.T)
    mosaic = shapely.transform(shapely.box(0, 0, *size[::-1]), lambda x: x @ pixel.T)
    return float(np.fmin.reduce(shapely.distance(shapes, mosaic), initial=math.inf))


def _placeable(outlines: geopandas.GeoSeries) -> np.ndarray:
    """The shapes, with None for each that their CRS cannot hold."""
    shapes: np.ndarray = outlines.to_numpy().copy()
    shapes[~np.isfinite(shapely.bounds(shapes)).all(1)] = None
    return shapes


def _rings(shapes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    parts, owners = shapely.get_parts(shapes, return_index=True)
    rings = map(shapely.get_coordinates, shapely.get_exterior_ring(parts))
    return [(int(i) + 1, ring) for i, ring in zip(owners, rings, strict=True) if len(ring)]


def _edges(shapes: np.ndarray) -> list[np.ndarray]:
    """For each shape, (E, 2, 2): both ends of every edge of its rings."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    points, ring_of = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_of[1:] == ring_of[:-1])
    cuts = owners[part_of[ring_of[starts]]].searchsorted(np.arange(1, len(shapes)))
    return np.split(points[starts[:, None] + (0, 1)], cuts)
