"""Recognise the 24 patches of a ColorChecker, and find the correction that gives their colours."""

from collections.abc import Iterator

import numpy as np

from plantseg.imaging.colour_correction import ColourCorrection
from plantseg.scale.marker.kinds import Sighting

# The maker's sRGB values for the ColorChecker Classic, which the Mini and the Passport share.
PATCHES = np.frombuffer(
    bytes.fromhex(
        "735244 c29682 627a9d 576c43 8580b1 67bdaa "
        "d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e "
        "383d96 469449 af363c e7c71f bb5695 0885a1 "
        "f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"
    ),
    np.uint8,
).reshape(4, 6, 3)
FEWEST = 12  # patches; the correction has 13 terms, and each patch gives three equations
CLIPPED = 253
LARGEST_ERROR = 10  # ΔE; beyond it, the patches are another chart's


def colour_correction(card: Sighting) -> ColourCorrection | None:
    """The chart may lie any way round, and some of its patches may not have been found."""
    if card.colours is None or (usable := card.colours.max(1) < CLIPPED).sum() < FEWEST:
        return None
    seen = card.colours[usable]
    fits = [ColourCorrection.fit(seen, true[usable]) for true in _readings(card.design)]
    best = min(fits, key=lambda fit: fit.error, default=None)
    return best if best and best.error <= LARGEST_ERROR else None


def _readings(places: np.ndarray) -> Iterator[np.ndarray]:
    """The true colours (N, 3), for each way that the places, as column + i row, fit the chart."""
    for turn in (1, 1j, -1, -1j):
        turned = places * turn
        rows, columns = (np.rint(x - x.min()).astype(int) for x in (turned.imag, turned.real))
        for top in range(PATCHES.shape[0] - rows.max()):
            for left in range(PATCHES.shape[1] - columns.max()):
                yield PATCHES[rows + top, columns + left]
