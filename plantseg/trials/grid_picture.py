"""A grid of plots drawn over its mosaic, for a person to check."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from plantseg.reports.overlays import encode_jpeg

SMALLEST_SIDE = 1200
MAX_NAMES = 600  # beyond that, only every so many plots are named
MATCHED, UNMATCHED = (255, 230, 0), (255, 0, 255)
FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's has few letters
SHADE, PAD, FRACTION_BITS = 0.4, 2, 4


def draw_grid(
    picture: np.ndarray, outlines: np.ndarray, names: Sequence[str], matched: Sequence[bool]
) -> bytes:
    """A JPEG of `picture` (h, w, 3) with `outlines` (N, 4, 2), in its pixels."""
    zoom = max(1, SMALLEST_SIDE / max(picture.shape[:2]))
    picture, outlines = cv2.resize(picture, None, fx=zoom, fy=zoom), outlines * zoom
    narrowest = np.linalg.norm(np.diff(outlines[0, :3], axis=0), axis=1).min()
    corners = ((outlines - 0.5) * 2**FRACTION_BITS).clip(-(2**30), 2**30).round().astype(np.int32)
    width, is_matched = 1 + int(narrowest > 30), np.array(matched)
    for own, colour in ((is_matched, MATCHED), (~is_matched, UNMATCHED)):
        cv2.polylines(picture, list(corners[own]), True, colour, width, cv2.LINE_AA, FRACTION_BITS)

    size = round(np.clip(narrowest / 2.5, 9, 18))
    font = ImageFont.truetype(FONT, size, layout_engine=ImageFont.Layout.BASIC)
    every = -(-len(names) // MAX_NAMES)
    for index in sorted({*range(0, len(names), every), len(names) - 1}):
        ink = _ink(" ".join(names[index][:16].split()), font)
        _stamp(picture, ink, outlines[index].mean(0), MATCHED if matched[index] else UNMATCHED)
    return encode_jpeg(picture, 85)


def _ink(text: str, font: ImageFont.FreeTypeFont) -> np.ndarray:
    """(h, w, 1) from 0 to 1."""
    label = Image.new("L", (round(font.getlength(text)) + 2 * PAD, round(font.size) + 2 * PAD))
    ImageDraw.Draw(label).text((PAD, 0), text, 255, font)
    return np.asarray(label, np.float32)[..., None] / 255


def _stamp(picture: np.ndarray, ink: np.ndarray, middle: np.ndarray, colour: Sequence[int]) -> None:
    """On darkened ground. A name at the picture's edge is moved in, and one beyond it left out."""
    sides, own = np.array(picture.shape[1::-1]), np.array(ink.shape[1::-1])
    if (middle >= 0).all() and (middle <= sides).all() and (own <= sides).all():
        left, top = (middle - own / 2).clip(0, sides - own).astype(int)
        place = picture[top : top + own[1], left : left + own[0]]
        place[:] = place * (SHADE * (1 - ink)) + ink * colour
