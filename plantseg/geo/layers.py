"""Rows of a table, each with a shape, as a layer for a GIS."""

import shutil
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import pyogrio
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row

# With a fixed date the same rows give the same bytes, so the store keeps a layer that was styled.
DATE_OPTION, DATE = "OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z"
POINTS_AT_ONCE = 50_000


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
    Points are coordinates (N, 2), which take a tenth of the memory.
    `types` names the columns to write, each with its pandas type: Int64, float64, bool or string.
    """
    columns: dict[str, np.ma.MaskedArray] = {}
    for name, as_ in types.items():
        columns[_unused(name, columns)] = _column(rows, name, as_)
    key, geometry = (_unused(name, columns) for name in ("fid", "geom"))
    # GDAL objects to a temporary file's name, and pyogrio warns where there is no CRS.
    with TemporaryDirectory() as folder, _undated(), warnings.catch_warnings(action="ignore"):
        try:
            pyogrio.raw.write(
                file := str(Path(folder, "layer.gpkg")),
                _points_as_wkb(np.asarray(shapes)) if kind == "Point" else shapely.to_wkb(shapes),
                [column.data for column in columns.values()],
                list(columns),
                [np.ma.getmaskarray(column) for column in columns.values()],
                layer,
                geometry_type=kind,
                crs=_crs_text(CRS(crs)) if crs else None,
                promote_to_multi=kind.startswith("Multi"),
                dataset_options={"VERSION": "1.2"},
                layer_options={"FID": key, "GEOMETRY_NAME": geometry},
            )
        except (DataSourceError, DataLayerError) as error:
            raise OSError(f"cannot write the layer {layer!r} in {folder}: {error}") from error
        shutil.copyfile(file, path)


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


def _points_as_wkb(places: np.ndarray) -> np.ndarray:
    parts = np.array_split(places, len(places) // POINTS_AT_ONCE + 1)
    return np.concatenate([shapely.to_wkb(shapely.points(part)) for part in parts])


def _crs_text(crs: CRS) -> str:
    """No layer has heights, and GDAL's usual form of WKT cannot hold a projection with them."""
    flat = crs if crs.to_epsg() else crs.to_2d()
    return f"EPSG:{code}" if (code := flat.to_epsg()) else flat.to_wkt("WKT1_GDAL")


def _column(rows: Sequence[Row] | Columns, name: str, as_: str) -> np.ma.MaskedArray:
    if isinstance(rows, Columns):
        column = rows.column(name)
    else:
        cells = [row.get(name) for row in rows]
        known = np.array([0 if cell is None else cell for cell in cells], object)
        column = np.ma.masked_array(known, [cell is None for cell in cells])
    values = np.ascontiguousarray(column.data, object if as_ == "string" else as_.lower())
    return np.ma.masked_array(values, column.mask)


def _unused(name: str, columns: Collection[str]) -> str:
    """A user's column may differ from another only in case, or be named as GeoPackage's own."""
    while name.casefold() in map(str.casefold, columns):
        name += "_"
    return name
