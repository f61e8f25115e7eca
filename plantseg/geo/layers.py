"""Rows of a table, each with a shape, as a layer for a GIS."""

import io
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import pandas
import pyogrio
from pyproj import CRS

from plantseg.io.columns import Columns
from plantseg.io.tables import Row

# With a fixed date the same rows give the same bytes, so the store keeps a layer that was styled.
DATE_OPTION, DATE = "OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z"


def write_layer(
    path: Path,
    layer: str,
    kind: str,
    shapes: Sequence[object] | np.ndarray,
    crs: CRS | None,
    rows: Sequence[Row] | Columns,
    types: Mapping[str, str],
) -> None:
    """Write a GeoPackage of one layer, which may be empty.

    `kind` is Point, LineString, Polygon or MultiPolygon, and `shapes` are shapely's, in `crs`.
    `types` names the columns to write, each with its pandas type: Int64, float64, bool or string.
    """
    table = pandas.DataFrame()
    for name, as_ in types.items():
        table[_unused(name, table.columns)] = _column(rows, name, as_)
    key, geometry = (_unused(name, table.columns) for name in ("fid", "geom"))
    table[geometry] = geopandas.GeoSeries(shapes, crs=crs)
    content = io.BytesIO()  # GDAL objects to a temporary file's name
    # pyogrio warns where there is no CRS.
    with _undated(), warnings.catch_warnings(action="ignore", category=UserWarning):
        pyogrio.write_dataframe(
            geopandas.GeoDataFrame(table, geometry=geometry),
            content,
            layer,
            driver="GPKG",
            geometry_type=kind,
            promote_to_multi=kind.startswith("Multi"),
            dataset_options={"VERSION": "1.2"},
            layer_options={"FID": key, "GEOMETRY_NAME": geometry},
        )
    path.write_bytes(content.getbuffer())


def shapefile(polygons: geopandas.GeoSeries, columns: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    """The contents of a Shapefile's files, by suffix."""
    table = geopandas.GeoDataFrame(dict(columns), geometry=polygons)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        options = {"geometry_type": "Polygon", "DBF_DATE_LAST_UPDATE": DATE[:10]}
        pyogrio.write_dataframe(table, Path(folder, "layer.shp"), **options)
        return {path.suffix: path.read_bytes() for path in Path(folder).iterdir()}


@contextmanager
def _undated() -> Iterator[None]:
    before = pyogrio.get_gdal_config_option(DATE_OPTION)
    pyogrio.set_gdal_config_options({DATE_OPTION: DATE})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({DATE_OPTION: before})


def _column(rows: Sequence[Row] | Columns, name: str, as_: str) -> pandas.Series:
    if not isinstance(rows, Columns):
        return pandas.Series([row.get(name) for row in rows], dtype=as_)
    values = rows.column(name)
    column = pandas.Series(values.data).astype(as_)
    return column.mask(values.mask) if values.mask.any() else column


def _unused(name: str, columns: Collection[str]) -> str:
    """A user's column may differ from another only in case, or be named as GeoPackage's own."""
    while name.casefold() in map(str.casefold, columns):
        name += "_"
    return name
