"""Bring shapes to another CRS, and say when that is good only to metres.

pyproj comes without the grids that tie national datums to WGS 84, and falls back without a word.
"""

from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from plantseg.errors import PlantsegError, UsageError

EXACT_ENOUGH = 1  # metres; PROJ rates even ETRS89 to WGS 84, which moves nothing, at that


class Reprojected(NamedTuple):
    shapes: geopandas.GeoSeries
    doubt: str | None = None  # a sentence that the caller must pass on to the user


def reproject(shapes: geopandas.GeoSeries, crs: Any) -> Reprojected:
    """Raises `ProjError` where no conversion is known. A point beyond its reach is not finite."""
    source, target = shapes.crs, CRS(crs)
    # An engineering CRS cannot be transformed, and loses its datum's name in a TIFF.
    if source == target or (source.is_engineering and target.is_engineering):
        return Reprojected(shapes)
    transformer = Transformer.from_crs(source, target, always_xy=True)
    moved = shapely.transform(shapes.to_numpy(), transformer.transform, interleaved=False)
    result = geopandas.GeoSeries(moved, shapes.index, target)

    points = shapely.get_coordinates(shapes.to_numpy())
    points = points[np.isfinite(shapely.get_coordinates(moved)).all(1)]
    # Within one datum it is exact, though PROJ 9.8 gives it no accuracy.
    datum = source.geodetic_crs
    if not len(points) or (datum and datum.equals(target.geodetic_crs, ignore_axis_order=True)):
        return Reprojected(result)
    if transformer.name != "noop":  # PROJ chooses its operation by the place
        transformer.transform(*points[0])
        transformer = transformer.get_last_used_operation()
    if 0 <= (accuracy := transformer.accuracy) <= EXACT_ENOUGH:  # it is -1 where unknown
        return Reprojected(result)
    error = f"{accuracy:g} m" if accuracy > 0 else "many metres"
    doubt = f"The conversion from {source.name} to {target.name} may be off by {error} here."
    return Reprojected(result, doubt)


def onto_mosaic(
    shapes: geopandas.GeoSeries,
    path: Path,
    crs: CRS | None,
    mosaic: Path,
    failure: type[PlantsegError] = UsageError,
) -> Reprojected:
    """Bring the shapes from the file at `path` to a mosaic's `crs`, if it has one.

    `failure` is raised where no conversion is known.
    """
    if not crs:
        return Reprojected(shapes)
    if not shapes.crs:
        raise UsageError(f"{path} has no CRS; is its .prj missing?")
    try:
        return reproject(shapes, crs)
    except ProjError as error:
        raise failure(f"cannot bring {path} to the CRS of {mosaic}") from error
