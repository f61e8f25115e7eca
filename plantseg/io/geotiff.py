"""Detect a georeference without rasterio, which is an optional dependency."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

PLACEMENT_TAGS = (33922, 34264)  # GeoTIFF's tie points, and its transformation matrix
WORLD_FILES = (".tfw", ".tifw", ".wld")


class TiffHeader(NamedTuple):
    pixels: int
    georeferenced: bool


def sidecars(path: Path, siblings: Collection[str] | None = None) -> list[Path]:
    """World, CRS and mask files beside a raster. Pass its folder's listing to save the stats."""
    endings = (*WORLD_FILES, ".prj", f"{path.suffix}.aux.xml", f"{path.suffix}.msk")
    names = (path.stem + spelt for ending in endings for spelt in (ending, ending.upper()))
    if siblings is not None:
        return [path.with_name(name) for name in names if name in siblings]
    return [file for name in names if (file := path.with_name(name)).exists()]


def _has_transform(sidecar: Path) -> bool:
    if sidecar.suffix.lower() == ".xml":
        return b"<GeoTransform>" in sidecar.read_bytes()
    return sidecar.suffix.lower() in WORLD_FILES


def read_header(path: Path, siblings: Collection[str]) -> TiffHeader | None:
    """None for a damaged TIFF or another format, which the image reader will report."""
    from tifffile import TiffFile  # only batches with TIFFs pay for the import

    try:
        with TiffFile(path) as file:
            page = file.pages.first
        tagged = any(tag in page.tags for tag in PLACEMENT_TAGS)
        placed = tagged or any(map(_has_transform, sidecars(path, siblings)))
        return TiffHeader(int(page.imagewidth * page.imagelength), placed)
    except Exception:  # a damaged header can raise anything
        return None
