"""Where to spray: the cells of a weed map that are over a threshold, and a buffer round them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.features import shapes

from plantseg.errors import BadFileError, UsageError
from plantseg.geo.ground import WGS84, to_map
from plantseg.geo.plots import Plots
from plantseg.geo.reprojection import reproject
from plantseg.geo.sources import as_bad_file, crs_of, open_raster

SMALLEST = 1e-4  # of a cell; less is left only by rounding, where a boundary follows a cell's edge


@dataclass(frozen=True)
class SprayZones:
    """N polygons that fill the mapped part of the field, the sprayed ones first."""

    outlines: geopandas.GeoSeries  # in longitude and latitude, as sprayers' terminals want them
    drawn: np.ndarray  # (N,) the same, in shares of the mosaic's width and height
    sprayed: np.ndarray  # (N,) bool
    areas: np.ndarray  # (N,) in square metres
    unmapped: float  # the square metres within the boundary for which the weed map has no value
    doubts: list[str]  # about the conversions of coordinates


def check_placed(mosaic: Path, boundary: Plots | None) -> None:
    """Refuse a mosaic or a boundary that cannot be put in longitude and latitude."""
    try:
        with open_raster(mosaic) as file:
            crs = crs_of(mosaic, file)
    except BadFileError:
        return  # it gets a failed row
    if not _is_on_earth(crs):
        raise UsageError(
            f"{mosaic} has {'only a local' if crs else 'no'} CRS, so its spray zones cannot be put "
            "in WGS 84. Assign it the true CRS in a GIS.\nFor a weed map alone, pass "
            f"--no-spray-threshold{'' if crs else ' and give --mm-per-pixel'}."
        )
    if boundary and not _is_on_earth(boundary.outlines.crs):
        raise UsageError(f"{boundary.path} has no CRS that places it; is its .prj missing?")


def spray_zones(
    weed_map: Path,
    mosaic: Path,
    mm_per_pixel: float,
    threshold: float,
    buffer: float,
    boundary: Plots | None,
) -> SprayZones:
    """`buffer` is in metres, and has square corners. Without a boundary, all cells are field."""
    with open_raster(weed_map) as file, open_raster(mosaic) as source, as_bad_file(weed_map):
        cover, transform, crs = file.read(1), file.transform, crs_of(mosaic, source)
        pixels_in_cell = abs(transform.determinant / source.transform.determinant)
        far_corner = to_map(~transform, to_map(source.transform, np.array([source.shape[::-1]])))[0]
    side = mm_per_pixel / 1000 * pixels_in_cell**0.5  # of a cell, in metres

    weedy, field, doubt = cover > np.float32(threshold), None, None
    if boundary:
        placed, doubt = reproject(boundary.outlines, crs)
        outlines = placed[np.isfinite(placed.bounds).all(axis=1)].make_valid().to_numpy()
        field = shapely.transform(shapely.union_all(outlines), partial(to_map, ~transform))
        # A weedy verge is not to reach into the field by its buffer.
        rows, columns = np.nonzero(weedy)
        left, top, inner = columns + SMALLEST, rows + SMALLEST, 1 - 2 * SMALLEST
        shapely.prepare(field)
        cells = shapely.box(left, top, left + inner, top + inner)
        weedy[rows, columns] = shapely.intersects(field, cells)

    zones, sprayed = _zones(weedy, ~np.isnan(cover), buffer / side, far_corner)
    if field is not None:
        zones, sprayed = _clipped(zones, sprayed, field)
    on_map = geopandas.GeoSeries(shapely.transform(zones, partial(to_map, transform)), crs=crs)
    outlines, last_doubt = reproject(on_map, WGS84)
    areas = shapely.area(zones) * side**2
    unmapped = 0.0 if field is None else max(field.area * side**2 - float(areas.sum()), 0.0)
    drawn = shapely.transform(zones, lambda points: points / far_corner)
    doubts = list(filter(None, [doubt, last_doubt]))
    return SprayZones(outlines, drawn, sprayed, areas, unmapped, doubts)


def _is_on_earth(crs: CRS | None) -> bool:
    if crs is None or crs.is_engineering:
        return False
    try:
        reproject(geopandas.GeoSeries(crs=crs), WGS84)
    except ProjError:
        return False
    return True


def _zones(
    weedy: np.ndarray, mapped: np.ndarray, reach: float, far_corner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons (N,) in cells, and whether each is sprayed. The mosaic ends at `far_corner`."""
    # Cells are cut wherever a buffer may end, so the zones are exact and no shapes need merging.
    sprayed, edges = weedy, []
    for axis, end in enumerate(far_corner[::-1]):
        sprayed, cells, cuts = _widened(sprayed, axis, reach, end)
        mapped = mapped.take(cells, axis)
        edges.append(cuts)

    def in_cells(points: np.ndarray) -> np.ndarray:
        x, y = points.astype(int).T
        return np.column_stack([edges[1][x], edges[0][y]])

    found = sorted(shapes(sprayed.view(np.uint8), mapped), key=lambda zone: -zone[1])
    zones = np.array([shapely.geometry.shape(zone) for zone, _ in found], object)
    return shapely.transform(zones, in_cells), np.array([value for _, value in found], bool)


def _clipped(
    zones: np.ndarray, sprayed: np.ndarray, field: shapely.Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """A zone that the boundary parts becomes several, as a terminal may take no multipolygon."""
    cut = ~shapely.contains(field, zones)
    zones[cut] = shapely.intersection(zones[cut], field)
    parts, owners = shapely.get_parts(zones, return_index=True)
    kept = shapely.area(parts) > SMALLEST
    return parts[kept], sprayed[owners[kept]]


def _widened(
    marked: np.ndarray, axis: int, reach: float, end: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread the marks by `reach` cells along one axis, of which the mosaic covers up to `end`.

    Returns the marks of the M pieces into which that cuts the axis, each piece's cell (M,), and
    their edges (M + 1,) in cells.
    """
    count = marked.shape[axis]
    end, reach, whole = min(end, count), min(round(reach, 4), count), np.arange(count + 1)
    cuts = np.unique(np.r_[whole, whole - reach, whole + reach].clip(0, end).round(6))
    middles = (cuts[1:] + cuts[:-1]) / 2
    first, last = ((middles + x).clip(0, count - 1).astype(int) for x in (-reach, reach))
    so_far = marked.cumsum(axis, np.min_scalar_type(count))
    reached = marked.take(first, axis) | (so_far.take(last, axis) > so_far.take(first, axis))
    return np.ascontiguousarray(reached), middles.astype(int), cuts
