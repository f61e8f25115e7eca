"""Find the files of a mosaic that has one for each band, such as `a_red.tif` and `a_nir.tif`.

Such a mosaic goes by the name of its red file.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from plantseg.io.images.bands import BAND_NAMES
from plantseg.io.images.formats import TIFF_SUFFIXES
from plantseg.io.images.geotiff import RasterHeader, read_header

WAVELENGTH = r"(?: ?[4-9]\d\d(?: ?nm)?)?"
RED = re.compile(rf"(?<![a-z])(?:{BAND_NAMES['red']}){WAVELENGTH}(?![a-z])")
OTHERS = {
    kind: re.compile(rf"(?:{BAND_NAMES[kind]}){WAVELENGTH}")
    for kind in ("green", "blue", "infrared", "other")
}


def band_files(red: Path) -> list[tuple[str, Path]]:
    """Each band's name and file, from the red one. Empty unless there is a green one too."""
    if red.suffix.lower() not in TIFF_SUFFIXES:
        return []
    for match in RED.finditer(name := _spaced(red.name)):
        if (header := _band_header(red)) is None:
            return []
        found = [
            (kind, band, path)
            for kind, band, path in _named_alike(red, name[: match.start()], name[match.end() :])
            # A map of height or heat may be coarser, and is not needed.
            if (own := _band_header(path)) and (kind != "other" or own.pixels == header.pixels)
        ]
        if any(kind == "green" for kind, _, _ in found):
            return [("red", red), *((band, path) for _, band, path in found)]
    return []


def _named_alike(red: Path, before: str, after: str) -> Iterator[tuple[str, str, Path]]:
    """The kind, band and file of each name that has another band between these two parts."""
    names = {path: _spaced(path.name) for path in sorted(red.parent.iterdir())}
    for kind, pattern in OTHERS.items():
        for path, name in names.items():
            band = name[len(before) : -len(after)]
            if name == before + band + after and pattern.fullmatch(band):
                yield kind, band, path


def _band_header(path: Path) -> RasterHeader | None:
    """That of a georeferenced TIFF of one band, and perhaps alpha."""
    with suppress(Exception):  # a damaged file gets a failed row of its own
        header = read_header(path)
        return header if header and header.georeferenced and header.bands in (1, 2) else None
    return None


def _spaced(name: str) -> str:
    return re.sub(r"[\W_]", " ", name.casefold())
