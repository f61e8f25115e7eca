"""The user's plots: their outlines, their own columns, and where they lie on a mosaic."""

import math
import posixpath
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import geopandas
import numpy as np
import pyogrio
import shapely
from affine import Affine
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from rasterio.features import geometry_mask
from shapely.errors import GEOSException

from plantseg.data.tiling import Window
from plantseg.errors import BadFileError, UsageError
from plantseg.geo.ground import to_map
from plantseg.geo.mosaic import Mosaic
from plantseg.runtime.files import digest

ENDINGS = (".gpkg", ".geojson", ".json", ".shp", ".zip")


class PlacedPlots:
    """Outlines in a mosaic's pixels. Plots are numbered from 1, in their file's order."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes = shapes
        self._tree = shapely.STRtree(shapes)

    @property
    def rings(self) -> list[tuple[int, np.ndarray]]:
        parts, owners = shapely.get_parts(self.shapes, return_index=True)
        rings = map(shapely.get_coordinates, shapely.get_exterior_ring(parts))
        return [(int(i) + 1, ring) for i, ring in zip(owners, rings, strict=True) if len(ring)]

    def in_block(self, window: Window) -> Iterator[tuple[int, Window, np.ndarray]]:
        """Each plot that reaches into it, with its box there and the pixels centred inside it."""
        rows, columns = window
        block = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
        for index in self._tree.query(block, "intersects").tolist():
            x0, y0, x1, y1 = self.shapes[index].bounds
            left, right = max(math.floor(x0), columns.start), min(math.ceil(x1), columns.stop)
            top, bottom = max(math.floor(y0), rows.start), min(math.ceil(y1), rows.stop)
            if left < right and top < bottom:
                shape, corner = (bottom - top, right - left), Affine.translation(left, top)
                inside = geometry_mask([self.shapes[index]], shape, corner, invert=True)
                top, left = top - rows.start, left - columns.start
                yield index + 1, np.s_[top : top + shape[0], left : left + shape[1]], inside

    def holding(self, points: np.ndarray) -> np.ndarray:
        """For points (N, 2): the first plot that each is in or on the edge of, or 0."""
        which, index = self._tree.query(shapely.points(points), "intersects")
        first = np.full(len(points), len(self.shapes))
        np.minimum.at(first, which, index)
        return np.where(first < len(self.shapes), first + 1, 0)


@dataclass(frozen=True)
class Plots:
    path: Path
    outlines: geopandas.GeoSeries
    columns: list[dict[str, str]]  # each plot's own

    @cached_property
    def digest(self) -> str:
        shapes = b"|".join(shape or b"" for shape in self.outlines.to_wkb())
        return digest(shapes + str(self.outlines.crs).encode())

    def in_pixels_of(self, mosaic: Mosaic) -> PlacedPlots:
        """Where neither has a CRS, they are taken to share their coordinates."""
        outlines = self.outlines
        if (outlines.crs is None) != (mosaic.crs is None):
            lacking = self.path if outlines.crs is None else mosaic.path
            raise BadFileError(f"cannot lay the plots on {mosaic.path}, as {lacking} has no CRS")
        try:
            # A site's own grid has no way to any other, and loses its datum's name in a TIFF.
            if mosaic.crs and not (mosaic.crs.is_engineering and outlines.crs.is_engineering):
                outlines = outlines.to_crs(mosaic.crs)
        except ProjError as error:
            raise BadFileError(f"cannot bring {self.path} to the CRS of {mosaic.path}") from error
        shapes = np.where(np.isfinite(outlines.bounds).all(axis=1), outlines.to_numpy(), None)
        shapes = shapely.transform(shapes, lambda points: to_map(~mosaic.transform, points))
        return PlacedPlots(shapely.make_valid(shapes, method="structure", keep_collapsed=False))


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
    if outlines.crs and outlines.crs.is_geographic and abs(outlines.total_bounds).max() > 400:
        raise UsageError(f"{path} is said to be in degrees, but is not; save it with its own CRS")
    return Plots(path, outlines.reset_index(drop=True), columns)


def _source(path: Path) -> str:
    if path.suffix.lower() != ".zip":
        return str(path if "!" in str(path.absolute()) else path.absolute())
    with ZipFile(path) as archive:
        names = [
            n for n in archive.namelist() if n.lower().endswith(".shp") and "__MACOSX" not in n
        ]
    folder = posixpath.dirname(names[0]) if names else ""
    return f"/vsizip/{path.absolute()}/{folder}"


def _read(source: str, named: str | None) -> tuple[geopandas.GeoDataFrame, list[dict[str, str]]]:
    """The layer, and each feature's own columns as text."""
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
