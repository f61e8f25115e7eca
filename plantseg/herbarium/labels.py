"""One sheet's segmentation, and reading it from a mask file."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.io.images import Size, read_image
from plantseg.io.labels import read_mask

PALEST_LEAF = 190  # mean brightness


@dataclass(frozen=True)
class SheetMask:
    plant: np.ndarray  # (H, W) uint8: 255 for plant, 0 for the rest
    visible_pixels: int | None = None  # None where none of the sheet is transparent
    confidence: float | None = None  # None unless a model made the mask


def read_sheet_mask(path: Path, image: Path, size: Size, invert: bool | None) -> SheetMask:
    """With `invert` undecided, a mask that looks black on white is an error."""
    plant = read_mask(path, size)
    if invert:
        plant = ~plant
    elif invert is None and _marks_the_paper(plant, image):
        raise BadFileError(
            f"mask {path} looks black on white: it marks the paper, not the plant. "
            "Pass --invert-masks, or --no-invert-masks if it is right"
        )
    return SheetMask(plant * np.uint8(255))


def _marks_the_paper(marked: np.ndarray, image: Path) -> bool:
    """A leaf in close-up covers most of the border too, but is darker than what is around it."""
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    if border.mean() < 0.75:
        return False
    brightness = read_image(image, fit=(256, 256)).pixels.mean(2)
    share = cv2.resize(marked * np.uint8(255), brightness.shape[::-1], interpolation=cv2.INTER_AREA)
    rest = np.average(brightness, weights=255 - share) if share.min() < 255 else PALEST_LEAF
    return bool(np.average(brightness, weights=share + 1e-6) > rest)
