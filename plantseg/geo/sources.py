"""Open a raster with GDAL, in a way that lets no file send GDAL to a server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import rasterio
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from shapely.affinity import affine_transform

from plantseg.errors import BadFileError
from plantseg.geo.vrt import band_stack, completed
from plantseg.io.images import tiff
from plantseg.io.images.band_files import band_files
from plantseg.io.images.bands import BandError
from plantseg.io.images.formats import HEAD, TIFF_SUFFIXES, sniff
from plantseg.io.images.geotiff import sidecars
from plantseg.io.images.pages import page_of
from plantseg.io.images.vrt import files_in, is_vrt, read_vrt
from plantseg.runtime.folder_cache import until_changed

# Only these are opened as they are: other formats can name more files, and servers.
DRIVERS = {"TIFF": "GTiff", "JPEG2000": "JP2OpenJPEG"} | {
    name: name for name in ("JPEG", "PNG", "WEBP", "BMP")
}


def crs_of(path: Path, file: rasterio.DatasetReader) -> CRS | None:
    """GDAL reads a world file, but not the .prj that comes with it."""
    beside = [other for other in sidecars(path) if other.suffix.lower() == ".prj"]
    try:
        if file.crs or not beside:
            return CRS.from_user_input(file.crs) if file.crs else None
        return CRS.from_wkt(beside[0].read_text(encoding="utf-8-sig", errors="replace"))
    except CRSError as error:
        raise BadFileError(f"cannot read the CRS of {path}; assign it again") from error


def outline_of(file: rasterio.DatasetReader) -> shapely.Polygon:
    """In the raster's own CRS."""
    return affine_transform(shapely.box(0, 0, file.width, file.height), file.transform.to_shapely())


def open_raster(path: Path) -> rasterio.DatasetReader:
    return open_source(path, inspect(path))


class Source(NamedTuple):
    name: str  # for GDAL
    driver: str
    bits: int | None = None  # the depth that the file states
    striped: bool = False


def open_source(path: Path, source: Source) -> rasterio.DatasetReader:
    with as_bad_file(path):
        file = rasterio.open(source.name, driver=source.driver)
    if file.tags(ns="OVERVIEWS"):  # GDAL would open that, whatever it is
        file.close()
        raise BadFileError(f"{path} keeps its overviews in another place; build them again")
    return file


def inspect(path: Path) -> Source:
    try:
        if not is_vrt(path) and not (bands := band_files(path)):
            return _inspect_file(path)
        vrt = read_vrt(path) if is_vrt(path) else band_stack(bands, _open_part, crs_of)
        parts = list(map(_inspect_part, files_in(vrt)))
        bits = max((part.bits or 0 for part in parts), default=0) or None
        return Source(completed(vrt, _open_part), "VRT", bits, any(x.striped for x in parts))
    except BadFileError:
        raise
    except Exception as error:  # a damaged header can raise anything
        cause = getattr(error, "strerror", None) or error
        raise BadFileError(f"cannot read {path}: {cause}") from error


def _inspect_file(image: Path) -> Source:
    """GDAL takes a TIFF's first page, which may be a preview, unless given another's offset."""
    path, index = page_of(image)
    name = str(path.absolute())
    if (kind := _kind(path)) not in DRIVERS:
        raise ValueError("a mosaic must be a TIFF, JPEG, PNG, JPEG 2000, WebP, BMP or VRT file")
    _check_sidecars(path)
    if kind != "TIFF":
        return Source(name, DRIVERS[kind])
    with tiff.open_tiff(path) as file:
        page = tiff.page_at(file, index)
        if page.offset != file.pages.first.offset:
            name = f"GTIFF_DIR:off:{page.offset}:{name}"
        return Source(name, DRIVERS[kind], tiff.stated_bits(page), not page.is_tiled)


def _inspect_part(path: Path) -> Source:
    """Within a VRT, GDAL chooses a file's driver itself, by its content and even by its name."""
    if not path.is_file():
        raise ValueError(f"the VRT names {path}, which is missing")
    if path.suffix.lower() not in TIFF_SUFFIXES or "<" in str(path) or _kind(path) != "TIFF":
        raise ValueError(f"a VRT may only join TIFF files, not {path}; save it as a GeoTIFF")
    return _inspect_file(path)


def _open_part(path: Path) -> rasterio.DatasetReader:
    return open_source(path, _inspect_part(path))


def _check_sidecars(path: Path) -> None:
    """GDAL opens overviews and masks beside a file in any format, so one could be a VRT."""
    for name in _raster_sidecars(path.parent).get(path.name.casefold(), ()):
        if _kind(other := path.with_name(name)) != "TIFF":
            raise ValueError(f"{other} is no TIFF; delete it")


@until_changed
def _raster_sidecars(folder: Path) -> dict[str, list[str]]:
    """A folder's overviews and masks, by each name that they may belong to, in folded case."""
    found: dict[str, list[str]] = {}
    for name in os.listdir(folder):  # noqa: PTH208 (a folder may hold many thousands)
        if name[-4:].lower() in (".ovr", ".msk"):
            parts = name.casefold().split(".")
            for count in range(1, len(parts)):
                found.setdefault(".".join(parts[:count]), []).append(name)
    return found


def _kind(path: Path) -> str | None:
    with path.open("rb") as stream:
        return sniff(stream.read(HEAD))


@contextmanager
def as_bad_file(path: Path) -> Iterator[None]:
    try:
        yield
    except BandError as error:
        raise BadFileError(f"{path} {error}") from error
    except (RasterioError, CPLE_BaseError) as error:
        raise BadFileError(f"cannot read {path}: {error.__cause__ or error}") from error
