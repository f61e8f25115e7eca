"""Bringing imagery of known resolution to the one that a model was trained at."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.imaging.scale import Scale
from plantseg.io.images import MAX_ENLARGEMENT, LoadedImage, Size

MAX_COARSENESS = 3
MAX_COARSENESS_OF_RANGE = 4  # a model with a range of scales was also trained on enlarged imagery
CLOSE_ENOUGH = 0.02  # resampling by less would only blur


@dataclass(frozen=True)
class Resampling:
    wanted: float | None  # millimetres to a pixel; None takes any imagery as it is
    scale: Scale
    allow_coarse: bool = False
    finest: float | None = None  # imagery between this and `wanted` is taken as it is

    def objection(self, mm_per_pixel: float) -> str | None:
        if self.allow_coarse or not self.wanted:
            return None
        times = MAX_COARSENESS_OF_RANGE if self.finest else MAX_COARSENESS
        if mm_per_pixel <= times * self.wanted * (1 + CLOSE_ENOUGH / 10):
            return None
        return (
            f"{mm_per_pixel:.3g} mm per pixel is over {times} times as coarse as the "
            f"{self.wanted:.3g} mm that the model was trained at; pass --allow-coarse to force it"
        )

    def size_for(self, path: Path, size: Size, pixel: tuple[float, float] | None) -> Size:
        """The size that the model is to see. `pixel` is millimetres across and down, if known."""
        if not (self.wanted and pixel):
            return size
        if objection := self.objection(max(pixel)):
            raise BadFileError(f"{path}: {objection}")
        target = min(max(min(pixel), self.finest or self.wanted), self.wanted)
        across, down = (mm / target for mm in pixel)
        if all(math.isclose(factor, 1, rel_tol=CLOSE_ENOUGH) for factor in (across, down)):
            return size
        held_back = max(1, max(across, down) / MAX_ENLARGEMENT)
        height, width = size[0] * down / held_back, size[1] * across / held_back
        return max(1, round(height)), max(1, round(width))

    def apply(self, picture: LoadedImage, path: Path) -> LoadedImage:
        size = self.size_for(path, picture.size, self.scale.pixel(picture.dpi))
        if size == picture.size:
            return picture
        kind = cv2.INTER_AREA if size[0] < picture.size[0] else cv2.INTER_CUBIC
        return replace(picture, pixels=cv2.resize(picture.pixels, size[::-1], interpolation=kind))


def nearest(pixels: slice, length: int, other_length: int) -> np.ndarray:
    """For some pixels along a side of `length`, the pixel under each in a resampled copy."""
    return (2 * np.arange(pixels.start, pixels.stop) + 1) * other_length // (2 * length)


def resized_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """(h, w) -> `size`, picked at the centres of the new pixels."""
    for axis, length in enumerate(size):
        if labels.shape[axis] != length:
            labels = labels.take(nearest(slice(0, length), length, labels.shape[axis]), axis)
    return labels
