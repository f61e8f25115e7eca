"""Detect a georeference without rasterio, which is an optional dependency."""

import os
import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from plantseg.io.images.formats import HEAD, image_extensions, sniff
from plantseg.io.images.pages import page_of
from plantseg.io.images.tiff import calibration, open_tiff, page_at
from plantseg.io.images.vrt import is_vrt, read_vrt

PLACEMENT_TAGS = (33922, 34264)  # GeoTIFF's tie points, and its transformation matrix
# The GeoJP2 box's UUID, and the label of GMLJP2's. They come before the codestream.
JP2_MARKS = (bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"gml.root-instance")
MAY_EMBED = (".tif", ".tiff", ".jp2")
LONGEST_HEADER = 2**20
MAX_MOSAIC_PIXELS = 50 * 10**9  # five hectares at a millimetre


class RasterHeader(NamedTuple):
    pixels: int  # 0 for any format but TIFF and VRT, which alone are read in windows for their size
    georeferenced: bool
    bands: int = 0  # of a TIFF
    calibration: list[list[float]] | None = None  # a TIFF's scales, and its offsets


def read_headers(root: Path, images: Iterable[str]) -> dict[str, RasterHeader]:
    """The headers of the TIFFs, and of any other image that has a georeference.

    Each folder is listed once, and a JPEG or a PNG is never opened, so large batches stay quick.
    """

    @cache
    def others(folder: str) -> set[str]:
        """The folder's files that are not images."""
        with suppress(OSError):
            names = os.listdir(root / folder)  # noqa: PTH208
            return {name for name in names if _extension(name) not in image_extensions()}
        return set()

    headers = {}
    for image in images:
        folder, _, name = image.rpartition("/")
        extension = _extension(name)
        embeds = extension in MAY_EMBED or extension not in image_extensions()
        beside = _sidecar_names(name, others(folder)) if others(folder) else []
        if embeds or beside:
            path = root / image
            with suppress(Exception):  # the image reader will report the damage
                if header := read_header(path, [path.with_name(name) for name in beside]):
                    headers[image] = header
    return headers


def sidecars(path: Path) -> list[Path]:
    """World, CRS and mask files beside a raster."""
    files = (path.with_name(name) for name in _sidecar_names(path.name))
    return [file for file in files if os.path.exists(file)]  # noqa: PTH110 (a name may be too long)


def _sidecar_names(name: str, among: Collection[str] | None = None) -> list[str]:
    """A world file's extension is the image's with a `w`, whole or shortened: .jpgw or .jgw."""
    stem, suffix = posixpath.splitext(name)
    short = suffix.lower()[:2] + suffix.lower()[-1:]
    endings: tuple[str, ...] = (
        f"{short}w",
        f"{suffix.lower()}w",
        ".wld",
        ".prj",
        f"{suffix}.aux.xml",
        f"{suffix}.msk",
    )
    endings = endings if suffix else endings[2:]
    names = dict.fromkeys(stem + spelt for ending in endings for spelt in (ending, ending.upper()))
    return [name for name in names if among is None or name in among]


def read_header(image: Path, beside: list[Path] | None = None) -> RasterHeader | None:
    """`beside` are its sidecars, if they are known. A damaged file may raise anything."""
    placed = any(map(_has_transform, sidecars(image) if beside is None else beside))
    path, index = page_of(image)
    if not path.is_file():
        return None
    if is_vrt(path):
        return _vrt_header(path)
    with path.open("rb") as stream:
        kind = sniff(stream.read(HEAD))
        stream.seek(0)
        if kind == "TIFF":
            with open_tiff(stream) as file:
                page = page_at(file, index)
                factors = calibration(page)
            tagged = any(tag in page.tags for tag in PLACEMENT_TAGS)
            return RasterHeader(
                int(page.imagewidth) * int(page.imagelength),
                placed or tagged,
                page.samplesperpixel,
                None if factors is None else factors.tolist(),
            )
        if kind == "JPEG2000":
            boxes = stream.read(LONGEST_HEADER).partition(b"jp2c")[0]
            placed = placed or any(mark in boxes for mark in JP2_MARKS)
    return RasterHeader(0, True) if placed else None


def _vrt_header(path: Path) -> RasterHeader:
    """Any VRT is a mosaic, so that the mosaics' reader says what is wrong with a bad one."""
    with suppress(ValueError):
        root = read_vrt(path)
        return RasterHeader(int(root.get("rasterXSize", 0)) * int(root.get("rasterYSize", 0)), True)
    return RasterHeader(0, True)


def _has_transform(sidecar: Path) -> bool:
    if sidecar.suffix.lower() == ".xml":
        return b"<GeoTransform>" in sidecar.read_bytes()
    return sidecar.suffix.lower() not in (".prj", ".msk")


def _extension(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()
