"""Read a sheet's barcodes: find the labels on a small copy, and give each to zxing-cpp enlarged."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
import zxingcpp
from zxingcpp import BarcodeFormat as Format
from zxingcpp import BarcodeFormats

from plantseg.io.images.read import LoadedImage

SEARCH_SIDE = 1600  # pixels on the sheet's longer side; about 36 to a centimetre
READING_SIDE = 4000  # enough for the narrowest bars in use, of 0.17 mm
WHOLE_SHEET_SIDE = 3000
CELL = 4  # pixels of the small copy
MOST_LABELS = 6  # of each kind
PROFILE = 2400  # samples across a barcode and its margins
SHARPENING = (
    (1, 0),
    (0.7, 1.5),
    (0.7, 3),
    (0.7, 6),
    (0.7, 12),
    (1.5, 1.5),
    (1.5, 4),
)  # radius, amount
SHORTEST = 5  # characters
# Shops' formats are left out, as no herbarium uses them and part of another code can pass for one.
LINEAR = (Format.Code39Std, Format.Code128, Format.Code93, Format.Codabar, Format.ITF)
MATRIX = (Format.DataMatrix, Format.QRCode, Format.Aztec, Format.PDF417)


class Label(NamedTuple):
    """A rectangle. Points are complex numbers, x + iy, as shares of the sheet's longer side."""

    centre: complex
    along: complex  # from end to end, across the bars
    height: float


def read_barcodes(image: LoadedImage) -> list[str]:
    """The text of each barcode on a sheet, sorted."""
    grey = image.grey(READING_SIDE)
    bars, squares = _find_labels(_at_most(grey, SEARCH_SIDE))
    texts = {text for label in bars if (text := _read_bars(grey, label))}
    for label in squares:
        texts |= set(_decode(_crop(grey, label, 320, 320), MATRIX, try_downscale=False))
    return sorted(texts or set(_read_whole_sheet(grey)))


def _read_whole_sheet(grey: np.ndarray) -> Iterator[str]:
    """The slow way, for a label that was not found. Bars are read again, as ticks pass for them."""
    picture = _at_most(grey, WHOLE_SHEET_SIDE)
    for code in zxingcpp.read_barcodes(picture, BarcodeFormats(LINEAR + MATRIX), try_invert=False):
        place = code.position
        corners = place.top_left, place.top_right, place.bottom_right, place.bottom_left
        a, b, c, d = (complex(point.x, point.y) / max(picture.shape) for point in corners)
        label = Label((a + b + c + d) / 4, (b - a + c - d) / 2, abs(d - a))
        if (text := _text(code)) and (code.symbology in MATRIX or _read_bars(grey, label) == text):
            yield text


def _at_most(grey: np.ndarray, side: int) -> np.ndarray:
    while max(grey.shape) >= 2 * side and min(grey.shape) > 1:
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    size = [max(1, round(own * side / max(grey.shape))) for own in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if max(grey.shape) > side else grey


def _decode(picture: np.ndarray, formats: tuple[Format, ...], **options: Any) -> list[str]:
    found = zxingcpp.read_barcodes(picture, BarcodeFormats(formats), try_invert=False, **options)
    return [text for code in found if (text := _text(code))]


def _text(code: zxingcpp.Barcode) -> str | None:
    """Codabar's first and last letters only mark its ends, and no catalogue has them."""
    text = code.text[1:-1] if code.format == Format.Codabar else code.text.strip()
    return text if len(text) >= SHORTEST else None


def _find_labels(small: np.ndarray) -> tuple[list[Label], list[Label]]:
    """The likely places of bars and of square codes, from the structure tensor of (h, w)."""
    side = max(small.shape)
    if min(small.shape) < 8 * CELL:
        return [], []
    dx, dy = (cv2.Scharr(small, cv2.CV_32F, *axis, scale=1 / 32) for axis in ((1, 0), (0, 1)))
    slope = cv2.magnitude(dx, dy) + 1e-3

    def pooled(term: np.ndarray) -> np.ndarray:
        coarse = cv2.resize(term, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
        return cv2.blur(coarse, (3, 3))

    doubled = pooled((dx * dx - dy * dy) / slope) + 1j * pooled(2 * dx * dy / slope)
    total = pooled(slope)
    # Bars slope both ways, unlike an edge, and lie close all over, unlike a stem or a rule.
    stripes = abs(doubled) - np.hypot(pooled(dx), pooled(dy))
    striped = (abs(doubled) > 0.88 * total) & (stripes > 1.5)
    areas: list[tuple[float, Label]] = []
    for turn in (1, 1j, -1, -1j):  # each direction apart, or bars would join their label's edges
        aligned = striped & ((doubled * turn).real > 0.6 * abs(doubled))
        areas += _striped_areas(aligned, doubled, total, side)
    bars: list[Label] = []
    for _, label in sorted(areas, key=lambda pair: -pair[0]):
        if len(bars) < MOST_LABELS and all(abs(label.centre - b.centre) > 0.005 for b in bars):
            bars.append(label)

    dotted = cv2.blur(total - abs(doubled), (7, 7))
    squares = []
    for _ in range(MOST_LABELS):
        x, y = cv2.minMaxLoc(dotted)[3]
        squares.append(Label(complex(x + 0.5, y + 0.5) * CELL / side, 0.08, 0.08))
        cv2.circle(dotted, (x, y), round(0.03 * side / CELL), 0, cv2.FILLED)
    return bars, squares


def _striped_areas(
    striped: np.ndarray, doubled: np.ndarray, total: np.ndarray, side: int
) -> Iterator[tuple[float, Label]]:
    """Each area that is at least as long across its stripes as along them, with its strength."""
    closed = cv2.morphologyEx(striped.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, areas, stats, _ = cv2.connectedComponentsWithStats(closed)
    for index in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= 8) + 1:
        left, top, width, height, _ = stats[index]
        y, x = np.nonzero(areas[top : top + height, left : left + width] == index)
        summed = doubled[y + top, x + left].sum()
        direction = np.exp(0.5j * np.angle(summed))
        points = (x + left + 0.5 + 1j * (y + top + 0.5)) * CELL / side / direction
        length, breadth = np.ptp(points.real), np.ptp(points.imag)
        if max(0.015, breadth) < length < 0.3:
            centre = complex(points.real.min() + length / 2, np.median(points.imag)) * direction
            coherence = abs(summed) / total[y + top, x + left].sum()
            yield length * coherence**20, Label(centre, length * direction, breadth)


def _crop(grey: np.ndarray, label: Label, width: int, height: int) -> np.ndarray:
    """The label laid level, as (height, width) uint8."""
    side = max(grey.shape)
    along = label.along * side / width
    across = 1j * along / abs(along) * label.height * side / height
    corner = label.centre * side - (0.5 + 0.5j) - (along * (width - 1) + across * (height - 1)) / 2
    terms = np.array([along, across, corner])
    return cv2.warpAffine(
        grey,
        np.array([terms.real, terms.imag]),
        (width, height),
        flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _read_bars(grey: np.ndarray, label: Label) -> str | None:
    """Average along the bars, and sharpen by several amounts.

    Code 39 has no check digit, so a text counts only if it is read thrice and no other is read.
    """
    # The ends are missed where narrow bars blur together, and they need a margin beyond them.
    longer = 1.2 + 0.12 / abs(label.along)
    wide = Label(label.centre, longer * label.along, 0.6 * label.height)
    pixel = max(PROFILE / (abs(wide.along) * max(grey.shape)), 2)  # in samples
    found = slice(*(round(PROFILE * (1 + side / longer) / 2) for side in (-1, 1)))
    texts: Counter[str] = Counter()
    for rows in np.split(_crop(grey, wide, PROFILE, 12).astype(np.float32), 2):
        profile = rows.mean(0, keepdims=True)
        dark, light = np.percentile(profile[0, found], [5, 95])
        for radius, amount in SHARPENING:
            sharp = profile + amount * (profile - cv2.GaussianBlur(profile, (0, 1), radius * pixel))
            for level in (0.4, 0.5, 0.6):
                line = np.where(sharp > dark + level * (light - dark), 255, 0).astype(np.uint8)
                texts.update(_decode(line, LINEAR, try_rotate=False, try_downscale=False))
    return next((text for text, count in texts.items() if count > 2 and len(texts) == 1), None)
