"""Whether a TIFF has a georeference, which must be known even where rasterio is not installed."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, ImageFileDirectory_v2

PLACEMENT_TAGS = (33922, 34264)  # GeoTIFF's tie points, and its transformation matrix
WORLD_FILES = (".tfw", ".tifw", ".wld")
BIGTIFF = 43


@dataclass(frozen=True)
class TiffHeader:
    pixels: int
    georeferenced: bool


def sidecars(path: Path, siblings: Collection[str] | None = None) -> list[Path]:
    """The files beside a TIFF that say where it lies, or what of it was imaged.

    `siblings` are the names in its folder, where those are known already.
    """
    endings = (*WORLD_FILES, ".prj", f"{path.suffix}.aux.xml", f"{path.suffix}.msk")
    names = (path.stem + spelt for ending in endings for spelt in (ending, ending.upper()))
    if siblings is not None:
        return [path.with_name(name) for name in names if name in siblings]
    return [file for name in names if (file := path.with_name(name)).exists()]


def _places(sidecar: Path) -> bool:
    if sidecar.suffix.lower() == ".xml":
        return b"<GeoTransform>" in sidecar.read_bytes()
    return sidecar.suffix.lower() in WORLD_FILES


def read_header(path: Path, siblings: Collection[str]) -> TiffHeader | None:
    """None if it is no TIFF, or a damaged one: the image reader will say which."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            # Pillow knows a BigTIFF only by its little-endian mark.
            header = b"II+\0" + start[4:] if BIGTIFF in start[2:4] else start[:8]
            tags = ImageFileDirectory_v2(header, prefix=start[:2])
            file.seek(tags.next)
            tags.load(file)
        placed = any(tag in tags for tag in PLACEMENT_TAGS) or any(
            map(_places, sidecars(path, siblings))
        )
        return TiffHeader(int(tags[IMAGEWIDTH]) * int(tags[IMAGELENGTH]), placed)
    except Exception:  # Pillow raises what its unpacking of the bytes does
        return None
