"""Lay the network's strides on the plants, and not on the image's corner.

A strided network answers a little differently when its input moves by a few pixels, so doubtful
leaves come and go. Here each input is padded until its greenest spot lies on the stride's grid. The
same ground then gets the same answer wherever it is in the image, as with adaptive polyphase
sampling (Chaman and Dokmanić 2021).
"""

import cv2
import numpy as np

from plantseg.field.result import FEATURES, LAYER_FIELDS, PLACE
from plantseg.imaging.greenest import greenest_spot
from plantseg.task.predict import Forward
from plantseg.task.types import Arrays

BORDER = (124, 116, 104)  # the network's mean colour, with which it pads its inputs itself
Margins = tuple[tuple[int, int], tuple[int, int]]  # top and bottom, left and right


def aligned(
    forward: Forward, stride: int, pixels: np.ndarray, anchor: tuple[int, int] | None = None
) -> Arrays:
    """Call `forward` on a padded image, whose size depends only on that of `pixels` (H, W, 3).

    The tiles of a mosaic share one `anchor`, a row and a column that may lie outside them.
    """
    pixels = np.ascontiguousarray(pixels)
    margins = down, across = margins_for(anchor or greenest_spot(pixels), stride)
    padded = cv2.copyMakeBorder(pixels, *down, *across, cv2.BORDER_CONSTANT, value=BORDER)
    return without_margins(forward(padded), margins)


def margins_for(anchor: tuple[int, int], stride: int) -> Margins:
    top, left = (-place % stride for place in anchor)
    return (top, stride - top), (left, stride - left)


def without_margins(padded: Arrays, margins: Margins) -> Arrays:
    arrays, ((top, bottom), (left, right)) = dict(padded), margins
    for name in LAYER_FIELDS:
        arrays[name] = arrays[name][top:-bottom, left:-right].copy()
    arrays[FEATURES] = arrays[FEATURES].copy()
    arrays[FEATURES][:, PLACE] -= left, top
    return arrays
