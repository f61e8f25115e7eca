"""Choose a raster's red, green, blue and alpha bands. Bands are numbered from 0 here."""

import re
from collections.abc import Sequence

import numpy as np

COLOURS = ("red", "green", "blue")
# Searched in this order, so that "Red edge" and "near infra-red" are not taken for red.
BAND_NAMES = {
    "other": r"red ?edge|re|swir\d?|(?:short|long) ?wave|lwir|tir|thermal|pan|panchromatic|"
    r"coastal|yellow|uv|ndvi|ndre|dsm|dem|dtm|chm|elevation|height",
    "infrared": r"nir\d?|ir|infra ?red",
    "alpha": r"alpha|mask|transparency",
    "red": r"red|r",
    "green": r"green|g",
    "blue": r"blue|b(?! ?\d)",
}
FEWEST_LEVELS = 16  # of a band of measurements; alpha may be one level of translucency


class BandError(ValueError):
    """The message goes on from the file's name."""


def band_kinds(descriptions: Sequence[str]) -> list[str | None]:
    """Bands that are all of one kind were only named after their file, as in "Site B 1"."""
    kinds = [_kind(description) for description in descriptions]
    return kinds if len(set(kinds)) > 1 else [None] * len(kinds)


def _kind(description: str) -> str | None:
    """A key of `BAND_NAMES` for a description such as "Red (668 nm)", or None for "Band 3"."""
    words = re.sub(r"[\W_]+", " ", description.casefold())
    found = (
        kind
        for kind, names in BAND_NAMES.items()
        if re.search(rf"(?<![a-z])(?:{names})(?![a-z])", words)
    )
    return next(found, None)


def find_alpha(descriptions: Sequence[str], tagged: int | None, sample: np.ndarray) -> int | None:
    """The alpha band, given values (bands, N) from all over the raster.

    GDAL tags any fourth band as alpha, infrared included, and other programs tag none.
    """
    kinds = band_kinds(descriptions)
    if "alpha" in kinds:
        return kinds.index("alpha")
    band = len(kinds) - 1 if tagged is None else tagged
    if kinds[band] or (tagged is None and len(kinds) < 4):
        return None
    values = sample[band]
    full = values.max()
    if tagged is None:
        return band if full in (1, 255, 65535) and np.isin(values, (0, full)).mean() > 0.9 else None
    shown = values[values > 0]
    is_data = len(np.unique(shown)) > FEWEST_LEVELS and np.mean(shown == full) < 0.2
    return None if is_data else band


def find_colours(descriptions: Sequence[str], candidates: Sequence[int]) -> list[int]:
    """Red, green and blue: those described so, or else the three `candidates` in their order."""
    kinds = band_kinds(descriptions)
    if all(colour in kinds for colour in COLOURS):
        return [kinds.index(colour) for colour in COLOURS]
    has = f"has {list_bands(descriptions)}"
    unnamed = [band for band in candidates if kinds[band] is None]
    missing = [colour for colour in COLOURS if colour not in kinds]
    if len(candidates) < 3:
        raise BandError(f"{has}; it needs red, green and blue")
    if len(unnamed) < len(missing):
        raise BandError(
            f"{has}, so {' and '.join(missing)} {'is' if len(missing) == 1 else 'are'} missing; "
            "to use other bands as red, green and blue, name them, as --bands 1,2,3"
        )
    if len(unnamed) > len(missing):
        raise BandError(
            f"{has}; say which are red, green and blue, as --bands 3,2,1, "
            "or with infrared last, as --bands 3,2,1,5"
        )
    return [kinds.index(colour) if colour in kinds else unnamed.pop(0) for colour in COLOURS]


def parse_bands(descriptions: Sequence[str], named: str) -> list[int]:
    """The bands of `--bands`, which are descriptions, or numbers from 1."""
    known = {kind: band for band, kind in enumerate(band_kinds(descriptions))}
    known |= {str(band + 1): band for band in range(len(descriptions))}
    known |= {name.casefold(): band for band, name in enumerate(descriptions) if name}
    for word in (words := [word.strip().casefold() for word in named.split(",")]):
        if word not in known:
            raise BandError(f"has no band {word!r}; it has {list_bands(descriptions)}")
    return [known[word] for word in words]


def list_bands(descriptions: Sequence[str]) -> str:
    names, count = ", ".join(filter(None, descriptions)), len(descriptions)
    bands = "1 band" if count == 1 else f"{count} bands"
    return f"{bands} ({names})" if names else bands
