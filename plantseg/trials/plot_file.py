"""Read plot polygons and their attributes from a GeoPackage, GeoJSON or Shapefile."""

import posixpath
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyogrio
import shapely

from plantseg.errors import UsageError
from plantseg.geo.plots import Plots
from plantseg.io.archives import member_names, open_zip
from plantseg.io.text import read_bytes
from plantseg.trials.geojson import read_geojson

GEOJSON = (".geojson", ".json")
# GDAL picks a driver by content, and some of its formats name other files, or servers.
SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".zip": b"PK"}

Features = tuple[geopandas.GeoSeries, list[dict[str, Any]]]  # outlines, and each one's attributes


def read_plots(path: Path, layer: str | None) -> Plots:
    outlines, attributes = read_features(path, layer, "--plots")
    _check(outlines, path)
    columns = [{name: _text(value) for name, value in own.items()} for own in attributes]
    return Plots(path, outlines.reset_index(drop=True), columns)


def read_features(path: Path, layer: str | None, option: str) -> Features:
    """`option` is the one that named the file, for messages."""
    if not path.is_file():
        raise UsageError(f"{option} {path} is not a file")
    with warnings.catch_warnings(action="ignore"):
        is_geojson = path.suffix.lower() in GEOJSON
        return read_geojson(path) if is_geojson else _read_with_gdal(path, layer, option)


def _check(outlines: geopandas.GeoSeries, path: Path) -> None:
    if not len(outlines):
        raise UsageError(f"{path} holds no plots")
    if other := set(outlines.geom_type.dropna()) - {"Polygon", "MultiPolygon"}:
        raise UsageError(f"{path} holds a {min(other)}, but plots must be polygons")
    if (empty := outlines.isna() | outlines.is_empty).any():
        raise UsageError(f"plot {empty.argmax() + 1} of {path} has no outline; draw or delete it")
    points, owners = shapely.get_coordinates(outlines.to_numpy(), return_index=True)
    if len(broken := owners[~(np.abs(points) < 1e12).all(1)]):
        raise UsageError(f"plot {broken[0] + 1} of {path} has an impossible coordinate")
    if outlines.crs and outlines.crs.is_geographic and abs(points).max() > 400:
        raise UsageError(f"{path} is said to be in degrees, but is not; save it with its own CRS")


def _read_with_gdal(path: Path, layer: str | None, option: str) -> Features:
    signature = SIGNATURES.get(path.suffix.lower())
    if not signature or read_bytes(path, len(signature)) != signature:
        raise UsageError(f"{option} {path} must be a GeoPackage, GeoJSON or Shapefile")
    if "!" in str(path):  # GDAL would read what follows it as a file inside an archive
        raise UsageError(f"{option} {path} has a `!` in its path; rename or move it")
    try:
        layers = _layers(path)
        chosen = _choose_layer({name: own[2] for name, own in layers.items()}, layer, path, option)
        return _read(*layers[chosen][:2])
    except UnicodeError as error:
        raise UsageError(f"the text in {path} is not UTF-8; save it so, or with a .cpg") from error
    except UsageError:
        raise
    except Exception as error:  # pyogrio trips over a damaged file in many ways
        advice = ""
        if path.suffix.lower() != ".gpkg":
            advice = "; a Shapefile needs its .shx, .dbf and .prj"
        raise UsageError(f"cannot read {path}{advice}: {error}") from error


def _layers(path: Path) -> dict[str, tuple[str, str, str]]:
    """The source, name and geometry type of each layer. In a zip, folders are part of its key."""
    sources = {"": str(path if "!" in str(path.absolute()) else path.absolute())}
    nested = False
    if path.suffix.lower() == ".zip":
        with open_zip(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} is damaged")
            names = [name for name in member_names(archive) if name.lower().endswith(".shp")]
            names = [name for name in names if archive.read(name).startswith(SIGNATURES[".shp"])]
        sources = {name: f"/vsizip/{path.absolute()}/{name}" for name in names}
        nested = len({posixpath.dirname(name) for name in names}) > 1
    return {
        member[:-4] if nested else name: (source, name, kind)
        for member, source in sources.items()
        for name, kind in pyogrio.list_layers(source)
        if kind
    }


def _read(source: str, layer: str) -> Features:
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
    return table.geometry, [{name: own[name].get(fid) for name in own} for fid in table.index]


def _choose_layer(layers: dict[str, str], named: str | None, path: Path, option: str) -> str:
    """`layers` are geometry types by name. A layer of mixed types may hold polygons too."""
    polygons = [name for name, kind in layers.items() if "Polygon" in kind or kind == "Unknown"]
    polygons = polygons or list(layers)
    if named in layers or (named is None and len(polygons) == 1):
        return str(named or polygons[0])
    if not layers:
        raise UsageError(f"{path} holds no plots")
    raise UsageError(f"{path} has the layers {', '.join(layers)}; name one with {option}-layer")


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)
