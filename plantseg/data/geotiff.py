"""Whether a TIFF has a georeference, which must be known even where rasterio is not installed."""

from dataclasses import dataclass
from pathlib import Path

from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, ImageFileDirectory_v2

PLACEMENT_TAGS = (33922, 34264)  # GeoTIFF's tie points, and its transformation matrix
BIGTIFF = 43


@dataclass(frozen=True)
class TiffHeader:
    pixels: int
    georeferenced: bool


def world_file(path: Path) -> Path:
    return path.with_suffix(".TFW" if path.suffix.isupper() else ".tfw")


def read_header(path: Path) -> TiffHeader | None:
    """None if it is no TIFF, or a damaged one: the image reader will say which."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            tags = ImageFileDirectory_v2(start if BIGTIFF in start[2:4] else start[:8])
            file.seek(tags.next)
            tags.load(file)
        placed = any(tag in tags for tag in PLACEMENT_TAGS) or world_file(path).exists()
        return TiffHeader(int(tags[IMAGEWIDTH]) * int(tags[IMAGELENGTH]), placed)
    except Exception:  # Pillow raises what its unpacking of the bytes does
        return None
