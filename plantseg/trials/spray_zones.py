"""Where to spray: the cells of a weed map that are over a threshold, and a buffer round them."""

from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely
from rasterio.features import shapes

from plantseg.geo.ground import WGS84, to_map
from plantseg.geo.mosaic import as_bad_file, crs_of, open_raster


@dataclass(frozen=True)
class SprayZones:
    outlines: geopandas.GeoSeries  # in longitude and latitude, as sprayers' terminals want them
    areas: np.ndarray  # (N,) in square metres
    field_area: float  # of the cells that were imaged


def spray_zones(
    weed_map: Path, mosaic: Path, mm_per_pixel: float, threshold: float, buffer: float
) -> SprayZones:
    """`buffer` is in metres, and has square corners. No zone reaches beyond the imaged cells."""
    with open_raster(weed_map) as file, open_raster(mosaic) as source, as_bad_file(weed_map):
        cover, transform, crs = file.read(1), file.transform, crs_of(weed_map, file)
        pixels_in_cell = abs(transform.determinant / source.transform.determinant)
        far_corner = to_map(~transform, to_map(source.transform, np.array([source.shape[::-1]])))
    side = mm_per_pixel / 1000 * pixels_in_cell**0.5  # of a cell, in metres

    # Cells are cut wherever a buffer may end, so the zones are exact and no shapes need merging.
    sprayed, imaged, edges = cover > np.float32(threshold), ~np.isnan(cover), []
    for axis, end in enumerate(far_corner[0, ::-1]):
        sprayed, cells, cuts = _widened(sprayed, axis, buffer / side, end)
        imaged = imaged.take(cells, axis)
        edges.append(cuts)
    sprayed &= imaged

    def in_cells(points: np.ndarray) -> np.ndarray:
        x, y = points.astype(int).T
        return np.column_stack([edges[1][x], edges[0][y]])

    found = shapes(sprayed.view(np.uint8), sprayed)
    zones = np.array([shapely.geometry.shape(zone) for zone, _ in found], object)
    zones = shapely.transform(zones, in_cells)
    outlines = geopandas.GeoSeries(
        shapely.transform(zones, lambda x: to_map(transform, x)), crs=crs
    )
    if crs and not crs.is_engineering:
        outlines = outlines.to_crs(WGS84)
    heights, widths = map(np.diff, edges)
    field = np.einsum("y,yx,x->", heights, imaged, widths)
    return SprayZones(outlines, shapely.area(zones) * side**2, float(field * side**2))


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
