"""Read plot polygons and their attributes from a GeoPackage, GeoJSON or Shapefile."""

import posixpath
import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import pyogrio
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from plantseg.errors import UsageError
from plantseg.geo.ground import WGS84
from plantseg.geo.plots import Plots
from plantseg.io.archives import member_names, open_zip
from plantseg.io.documents import read_json
from plantseg.io.text import read_bytes
from plantseg.trials.geojson import GEOJSON, features_of
from plantseg.trials.plot_attributes import as_cells

# GDAL picks a driver by content, and some of its formats name other files, or servers.
SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".zip": b"PK"}
MAX_COORDINATE = 1e12
TANGLED = 0.01  # of a plot's area; a double click in a GIS leaves a far smaller loop
# What a .cpg may say: `1252`, `ANSI 1252` or `OEM 850`; `88592` or `ISO 8859-2`; or a plain name.
CODE_PAGE = re.compile(r"(?:ANSI|OEM|CP)? ?(\d{3,4})")
ISO_8859 = re.compile(r"(?:ISO)?[ _-]?8859[_-]?(\d\d?)")

Features = tuple[geopandas.GeoSeries, list[dict[str, Any]]]  # outlines, and each one's attributes


class _Layer(NamedTuple):
    source: str  # for GDAL
    name: str
    kind: str  # of its geometry
    member: str  # its Shapefile in a zip, if it has one


def read_plots(path: Path, layer: str | None, option: str = "--plots") -> Plots:
    outlines, attributes = read_features(path, layer, option, needs_columns=option == "--plots")
    _check(outlines, path)
    return Plots(path, outlines.reset_index(drop=True), as_cells(attributes))


def read_features(
    path: Path, layer: str | None, option: str, needs_columns: bool = True, kind: str = "Polygon"
) -> Features:
    """`option` is the one that named the file, for messages. A layer of that `kind` comes first."""
    if not path.is_file():
        raise UsageError(f"{option} {path} is not a file")
    with warnings.catch_warnings(action="ignore"):
        if path.suffix.lower() in GEOJSON:
            return _read_geojson(path)
        return _read_with_gdal(path, layer, option, needs_columns, kind)


def _check(outlines: geopandas.GeoSeries, path: Path) -> None:
    if not len(outlines):
        raise UsageError(f"{path} holds no plots")
    if other := set(outlines.geom_type.dropna()) - {"Polygon", "MultiPolygon"}:
        raise UsageError(f"{path} holds a {min(other)}, but plots must be polygons")
    if (empty := outlines.isna() | outlines.is_empty).any():
        raise UsageError(f"plot {empty.argmax() + 1} of {path} has no outline; draw or delete it")
    points, owners = shapely.get_coordinates(outlines.to_numpy(), return_index=True)
    if len(broken := owners[~(np.abs(points) < MAX_COORDINATE).all(1)]):
        raise UsageError(f"plot {broken[0] + 1} of {path} has an impossible coordinate")
    if outlines.crs and outlines.crs.is_geographic and abs(points).max() > 400:
        raise UsageError(f"{path} is said to be in degrees, but is not; save it with its own CRS")
    shapes = outlines.to_numpy()
    mended = shapely.area(shapely.make_valid(shapes, method="structure", keep_collapsed=False))
    if (tangled := abs(shapely.area(shapes) - mended) >= TANGLED * mended).any():
        raise UsageError(
            f"the outline of plot {tangled.argmax() + 1} of {path} crosses itself, or encloses "
            "nothing; list its corners in order round the plot"
        )


def _read_geojson(path: Path) -> Features:
    document = read_json(path)
    outlines, rows = features_of(
        document, path, lambda geometry: shapely.force_2d(shapely.geometry.shape(geometry))
    )
    return geopandas.GeoSeries(outlines, crs=_crs(document.get("crs"), path)), rows


def _crs(member: Any, path: Path) -> CRS:
    """GeoJSON is now always in WGS 84, but QGIS and GDAL still name any other CRS."""
    if not member:
        return CRS(WGS84)
    try:
        given = member["properties"]
        crs = CRS(f"EPSG:{given['code']}" if "code" in given else str(given["name"]))
    except (CRSError, LookupError, TypeError, ValueError) as error:
        raise UsageError(f"cannot read the CRS of {path}; assign it again") from error
    return CRS(WGS84) if crs.equals(WGS84, ignore_axis_order=True) else crs


def _read_with_gdal(
    path: Path, layer: str | None, option: str, needs_columns: bool, kind: str
) -> Features:
    signature = SIGNATURES.get(path.suffix.lower())
    if not signature or read_bytes(path, len(signature)) != signature:
        raise UsageError(f"{option} {path} must be a GeoPackage, GeoJSON or Shapefile")
    if "!" in str(path):  # GDAL would read what follows it as a file inside an archive
        raise UsageError(f"{option} {path} has a `!` in its path; rename or move it")
    try:
        layers = _layers(path)
        kinds = {name: own.kind for name, own in layers.items()}
        chosen = layers[_choose_layer(kinds, layer, path, option, kind)]
        if path.suffix.lower() == ".gpkg":
            return _read(chosen)
        if needs_columns and _beside(path, chosen, ".dbf") is None:
            raise UsageError(f"{path} lacks its .dbf, which holds its columns; copy that too")
        return _read_shapefile(chosen, _beside(path, chosen, ".cpg"))
    except UnicodeError as error:
        raise UsageError(
            f"the text in {path} is not UTF-8; save it so, or name its encoding in a .cpg file"
        ) from error
    except UsageError:
        raise
    except Exception as error:  # pyogrio trips over a damaged file in many ways
        advice = ""
        if path.suffix.lower() != ".gpkg":
            advice = "; a Shapefile needs its .shx, .dbf and .prj"
        raise UsageError(f"cannot read {path}{advice}: {error}") from error


def _layers(path: Path) -> dict[str, _Layer]:
    """By name. In a zip, folders are part of that."""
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
        member[:-4] if nested else name: _Layer(source, name, kind, member)
        for member, source in sources.items()
        for name, kind in pyogrio.list_layers(source)
        if kind
    }


def _beside(path: Path, layer: _Layer, suffix: str) -> bytes | None:
    """The start of one of a Shapefile's other files, if it is there."""
    for ending in (suffix, suffix.upper()):
        if layer.member:
            with open_zip(path) as archive, suppress(KeyError):
                return archive.open(layer.member[:-4] + ending).read(100)
        elif path.with_suffix(ending).is_file():
            return read_bytes(path.with_suffix(ending), 100)
    return None


def _read_shapefile(layer: _Layer, cpg: bytes | None) -> Features:
    """GDAL knows only some spellings of a .cpg, and trusts a language byte that few writers set."""
    stated = (cpg or b"").decode("utf-8-sig", "replace").strip().upper()
    if match := ISO_8859.fullmatch(stated):
        return _read(layer, f"ISO-8859-{match[1]}")
    if match := CODE_PAGE.fullmatch(stated):
        return _read(layer, f"CP{match[1]}")
    # pyogrio says UTF-8 where GDAL knows the file's encoding, and converts from that.
    is_known = pyogrio.read_info(layer.source, layer.name)["encoding"].upper() == "UTF-8"
    if stated and is_known:
        return _read(layer)
    try:
        return _read(layer, "UTF-8")
    except UnicodeError:
        if not is_known:
            raise
        return _read(layer)


def _read(layer: _Layer, encoding: str | None = None) -> Features:
    info = pyogrio.read_info(layer.source, layer.name, encoding)
    options = {"fid_as_index": True, "datetime_as_string": True, "force_2d": True}
    read = partial(pyogrio.read_dataframe, layer.source, layer.name, encoding, **options)
    table, own = read(), {}
    if info["fid_column"] not in ("", "fid", *info["fields"]):  # one of the user's, made the key
        own[info["fid_column"]] = {fid: fid for fid in table.index}
    for name, kind in zip(info["fields"], info["dtypes"], strict=True):
        values = table[name]
        if values.dtype.kind == "f" and "float" not in kind:  # gaps turned it into lossy floats
            values = read(columns=[name], where=f'"{name}" IS NOT NULL')[name]
        own[name] = values.dropna().to_dict()
    return table.geometry, [{name: own[name].get(fid) for name in own} for fid in table.index]


def _choose_layer(
    layers: dict[str, str], named: str | None, path: Path, option: str, kind: str
) -> str:
    """`layers` are geometry types by name. A layer of mixed types may hold that `kind` too."""
    fitting = [name for name, own in layers.items() if kind in own or own == "Unknown"]
    fitting = fitting or list(layers)
    if named in layers or (named is None and len(fitting) == 1):
        return str(named or fitting[0])
    if not layers:
        raise UsageError(f"{path} holds no plots")
    raise UsageError(f"{path} has the layers {', '.join(layers)}; name one with {option}-layer")
