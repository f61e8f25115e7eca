"""Read plot polygons and their attributes from a GeoPackage, GeoJSON or Shapefile."""

import posixpath
import warnings
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import geopandas
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from shapely.errors import GEOSException

from plantseg.errors import UsageError
from plantseg.geo.plots import Plots

ENDINGS = (".gpkg", ".geojson", ".json", ".shp", ".zip")


def read_plots(path: Path, layer: str | None) -> Plots:
    if not path.is_file():
        raise UsageError(f"--plots {path} is not a file")
    if path.suffix.lower() not in ENDINGS:
        raise UsageError(f"--plots {path} must be a GeoPackage, GeoJSON or Shapefile")
    if "!" in str(path):  # GDAL would read what follows it as a file inside an archive
        raise UsageError(f"--plots {path} has a `!` in its path; rename or move it")
    try:
        with warnings.catch_warnings(action="ignore"):
            table, columns = _read(_source(path), layer)
    except (DataSourceError, DataLayerError, ProjError, GEOSException, BadZipFile) as error:
        advice = "; a Shapefile needs its .shx, .dbf and .prj" * (path.suffix.lower() == ".shp")
        raise UsageError(f"cannot read {path}{advice}: {error}") from error
    except UnicodeError as error:
        raise UsageError(f"the text in {path} is not UTF-8; save it so, or with a .cpg") from error
    if not len(table):
        raise UsageError(f"{path} holds no plots")
    outlines = table.geometry
    if other := set(outlines.geom_type.dropna()) - {"Polygon", "MultiPolygon"}:
        raise UsageError(f"{path} holds a {min(other)}, but plots must be polygons")
    if (empty := outlines.isna() | outlines.is_empty).any():
        raise UsageError(f"plot {empty.argmax() + 1} of {path} has no outline; draw or delete it")
    if outlines.crs and outlines.crs.is_geographic and abs(outlines.total_bounds).max() > 400:
        raise UsageError(f"{path} is said to be in degrees, but is not; save it with its own CRS")
    return Plots(path, outlines.reset_index(drop=True), columns)


def _source(path: Path) -> str:
    if path.suffix.lower() != ".zip":
        return str(path if "!" in str(path.absolute()) else path.absolute())
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if "__MACOSX" not in name]
    folder = next((posixpath.dirname(name) for name in names if name.lower().endswith(".shp")), "")
    return f"/vsizip/{path.absolute()}/{folder}"


def _read(source: str, named: str | None) -> tuple[geopandas.GeoDataFrame, list[dict[str, str]]]:
    """The layer, and each feature's attributes as text."""
    layer = _choose_layer(source, named)
    info = pyogrio.read_info(source, layer)
    options = {"fid_as_index": True, "datetime_as_string": True, "force_2d": True}
    read = partial(pyogrio.read_dataframe, source, layer, **options)
    if info["encoding"].upper() != "UTF-8":  # the file does not say, and pyogrio assumes Latin-1
        read = partial(read, encoding="UTF-8")
    table, own = read(), {}
    if info["fid_column"] not in ("", "fid", *info["fields"]):  # one of the user's, made the key
        own[info["fid_column"]] = {fid: fid for fid in table.index}
    for name, kind in zip(info["fields"], info["dtypes"], strict=True):
        values = table[name]
        if values.dtype.kind == "f" and "float" not in kind:  # gaps turned it into lossy floats
            values = read(columns=[name], where=f'"{name}" IS NOT NULL')[name]
        own[name] = values.dropna().to_dict()
    return table, [{name: _text(own[name].get(fid, "")) for name in own} for fid in table.index]


def _choose_layer(path: str, named: str | None) -> str:
    layers = {name: kind for name, kind in pyogrio.list_layers(path) if kind}
    polygons = [name for name, kind in layers.items() if "Polygon" in kind] or list(layers)
    if named in layers or (named is None and len(polygons) == 1):
        return str(named or polygons[0])
    if not layers:
        raise UsageError(f"{path} holds no plots")
    raise UsageError(f"{path} has the layers {', '.join(layers)}; name one with --plots-layer")


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)
