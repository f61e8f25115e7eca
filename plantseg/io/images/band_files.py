"""Find the files of a mosaic that has one for each band, such as `a_red.tif` and `a_nir.tif`.

Such a mosaic goes by the name of its red file.
"""

import re
from contextlib import suppress
from pathlib import Path

from plantseg.io.images.bands import BAND_NAMES
from plantseg.io.images.formats import TIFF_SUFFIXES
from plantseg.io.images.geotiff import RasterHeader, read_header
from plantseg.runtime.folder_cache import until_changed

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
        alike = _other_bands(red.parent).get((name[: match.start()], name[match.end() :]), ())
        found = [
            (kind, band, path)
            for kind, band, other in alike
            # A map of height or heat may be coarser, and is not needed.
            if (own := _band_header(path := red.with_name(other)))
            and (kind != "other" or own.pixels == header.pixels)
        ]
        if any(kind == "green" for kind, _, _ in found):
            return [("red", red), *((band, path) for _, band, path in found)]
    return []


@until_changed
def _other_bands(folder: Path) -> dict[tuple[str, str], list[tuple[str, str, str]]]:
    """The kind, band and name of a folder's files, by what stands before and after the band."""
    names = {name: _spaced(name) for name in sorted(path.name for path in folder.iterdir())}
    found: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
    for kind, pattern in OTHERS.items():
        starts = re.compile(rf"(?<![a-z])(?={pattern.pattern})")
        for name, spaced in names.items():
            for start in (match.start() for match in starts.finditer(spaced)):
                for end in range(start + 1, len(spaced)):
                    if pattern.fullmatch(band := spaced[start:end]):
                        found.setdefault((spaced[:start], spaced[end:]), []).append(
                            (kind, band, name)
                        )
    return found


def _band_header(path: Path) -> RasterHeader | None:
    """That of a georeferenced TIFF of one band, and perhaps alpha."""
    with suppress(Exception):  # a damaged file gets a failed row of its own
        header = read_header(path)
        return header if header and header.georeferenced and header.bands in (1, 2) else None
    return None


def _spaced(name: str) -> str:
    return re.sub(r"[\W_]", " ", name.casefold())
