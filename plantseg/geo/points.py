"""Rows of a table as a layer of points in a GeoPackage."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import geopandas
import numpy as np
from pyproj import CRS

from plantseg.io.tables import Row


def write_points(
    path: Path,
    layer: str,
    rows: Sequence[Row],
    types: dict[str, str],
    places: np.ndarray,
    crs: CRS | None,
) -> None:
    """`types` are pandas', by column, and `places` (N, 2) are x, y."""
    table = geopandas.GeoDataFrame(rows, columns=list(types)).astype(types)
    table = geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(*places.T), crs=crs)
    content = io.BytesIO()  # GDAL objects to a temporary file's name
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there is no CRS
        table.to_file(content, driver="GPKG", layer=layer, geometry_type="Point", VERSION="1.2")
    path.write_bytes(content.getvalue())
