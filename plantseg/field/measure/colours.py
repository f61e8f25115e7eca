"""The colour of a plant or a leaf, and of several together."""

import cmath
import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from plantseg.io.tables.write import Row

# In degrees of HSV. Purple goes on through red.
HUES = {"yellow": [(40, 64)], "brown": [(10, 40)], "purple": [(260, 360), (0, 10)]}
FRACTIONS = tuple(f"{name}_fraction" for name in HUES)
COLOURS = ("hue", "greenness", *FRACTIONS)
FAINTEST = (0, 38, 38)  # of 255: a pixel with under 15% saturation or value has no clear hue
DECIMALS = 4
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DEGREES = np.arange(0, 360, 2)  # OpenCV's hues
_IS_OF = np.array(
    [sum((low <= _DEGREES) & (high > _DEGREES) for low, high in own) for own in HUES.values()],
    float,
)


def colours_of(pixels: np.ndarray, mask: np.ndarray) -> Row:
    """Of `pixels` (h, w, 3) within `mask` (h, w), less its outermost, which are part background."""
    inner = cv2.erode(mask.view(np.uint8), _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    if not (area := cv2.countNonZero(inner)):
        inner, area = mask.view(np.uint8), int(mask.sum())
    red, green, blue, _ = cv2.mean(pixels, inner)
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
    clear = cv2.bitwise_and(cv2.inRange(hsv, FAINTEST, (255, 255, 255)), inner)
    counts = _IS_OF @ cv2.calcHist([hsv], [0], clear, [len(_DEGREES)], [0, len(_DEGREES)]).ravel()
    row: Row = dict(zip(FRACTIONS, (counts / area).round(DECIMALS).tolist(), strict=True))
    if total := red + green + blue:
        row["greenness"] = round(green / total, DECIMALS)
    if not red == green == blue:
        row["hue"] = round(360 * colorsys.rgb_to_hsv(red, green, blue)[0], 1)
    return row


def pooled_colours(rows: Sequence[Row]) -> Row:
    """The means of rows' colours, weighted by their areas."""
    pooled: Row = {}
    for name in COLOURS:
        known = [(row[name], row["area_px"]) for row in rows if row.get(name) is not None]
        if known and name == "hue":
            direction = sum(cmath.rect(area, math.radians(hue)) for hue, area in known)
            pooled[name] = round(math.degrees(cmath.phase(direction)) % 360, 1)
        elif known:
            total = sum(area for _, area in known)
            pooled[name] = round(sum(value * area for value, area in known) / total, DECIMALS)
    return pooled
