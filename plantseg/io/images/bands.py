"""Choose a raster's red, green, blue and alpha bands. Bands are numbered from 0 here."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_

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
    "blue": r"blue|b(?! ?\d\d?(?!\d))",  # "B2" is a number, and "B 475" a wavelength
}
FEWEST_LEVELS = 16  # of a band of measurements; alpha may be one level of translucency


class BandError(ValueError):
    """The message goes on from the file's name."""


def band_kinds(descriptions: Sequence[str]) -> list[str | None]:
    """A key of `BAND_NAMES` for each description such as "Red (668 nm)", or None for "Band 3".

    Words that all of them have, as in "Site_B_Red" and "Site_B_NIR", say nothing of any band.
    """
    words = [re.findall(r"[^\W_]+", description.casefold()) for description in descriptions]
    described = [Counter(own) for own in words if own and _kind(own) != "alpha"]
    shared = reduce(and_, described) if len(described) >= len(COLOURS) else Counter()
    for own in words:
        for word in (shared & Counter(own)).elements():
            own.remove(word)
    return list(map(_kind, words))


def _kind(words: Sequence[str]) -> str | None:
    found = (
        kind
        for kind, names in BAND_NAMES.items()
        if re.search(rf"(?<![a-z])(?:{names})(?![a-z])", " ".join(words))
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
    """Red, green and blue: those described so, or else just three `candidates` in their order.

    Green stands in for blue where every band is described, and none as blue.
    """
    kinds, has = band_kinds(descriptions), f"has {list_bands(descriptions)}"
    red, green, blue = map(kinds.count, COLOURS)
    known = [kinds[band] for band in candidates]
    if red == green == 1 and (blue == 1 or (not blue and all(known))):
        return [kinds.index(colour if colour in kinds else "green") for colour in COLOURS]
    if len(known) == 3 and not any(known):
        return list(candidates)
    if len(known) < 3:
        raise BandError(
            f"{has}; it needs red and green at least. If each band has its own file, name the "
            "files alike, as a_red.tif and a_green.tif, or join them in a VRT"
        )
    raise BandError(
        f"{has}; say which are red, green and blue, as --bands 3,2,1, or with infrared last, as "
        "--bands 3,2,1,5. If there is no blue, name green twice"
    )


def stated_calibration(scales: Sequence[float], offsets: Sequence[float]) -> np.ndarray | None:
    """(2, bands), or None where they change no value."""
    if set(scales) <= {1} and set(offsets) <= {0}:
        return None
    return np.array([scales, offsets], np.float32)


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
