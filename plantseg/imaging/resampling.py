"""Bringing imagery of known resolution to the one that a model was trained at."""

import logging
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from plantseg.imaging.scale import Scale
from plantseg.io.images.read import MAX_ENLARGEMENT, LoadedImage, Resolution, Size

log = logging.getLogger(__name__)

MAX_COARSENESS = 3
MAX_COARSENESS_OF_RANGE = 4  # a model with a range of scales was also trained on enlarged imagery
COARSE_MM, COARSE_TIMES = 3, 1.5  # imagery is coarse beyond both: in itself, and for its model
CLOSE_ENOUGH = 0.02  # resampling by less would only blur


@dataclass(frozen=True)
class Resampling:
    wanted: float | None  # millimetres to a pixel; None takes any imagery as it is
    scale: Scale
    allow_coarse: bool = False
    finest: float | None = None  # imagery between this and `wanted` is taken as it is
    trained_at: float | None = None  # a model with a range may have been taught beyond it
    by_flight: bool = True  # whether a drone's tags may show that an image with no scale is coarse

    def resolution(self, pixel: tuple[float, float] | None) -> Resolution:
        """`pixel` is millimetres across and down. Imagery of unknown scale is taken to be fine."""
        if not (self.wanted and pixel):
            return Resolution.FINE
        mm = max(pixel) / (1 + CLOSE_ENOUGH / 10)  # a map's metre is not quite the ground's
        if mm > self._coarsest:
            return Resolution.FORCED if self.allow_coarse else Resolution.TOO_COARSE
        known = max(self.wanted, self.trained_at or 0)
        return Resolution.COARSE if mm > max(COARSE_MM, COARSE_TIMES * known) else Resolution.FINE

    def explain(self, subject: str, pixel: tuple[float, float] | None) -> None:
        """Say why imagery that is too coarse gets so little, or so little that can be trusted."""
        if not pixel or self.resolution(pixel) < Resolution.FORCED:
            return
        cause = f"{subject} has {max(pixel):.3g} mm to a pixel and the model needs"
        cause += f" {self._coarsest:.3g} mm"
        if self.allow_coarse:
            log.warning("Counts, rows, weeds and spray zones may be far off, as %s.", cause)
        else:
            log.info("Measuring only cover, and no plants, rows or weeds, as %s.", cause)

    def size_for(self, size: Size, pixel: tuple[float, float] | None) -> Size:
        """The size that the model is to see. `pixel` is millimetres across and down, if known."""
        if not (self.wanted and pixel) or self.resolution(pixel) is Resolution.TOO_COARSE:
            return size
        target = min(max(min(pixel), self.finest or self.wanted), self.wanted)
        across, down = (mm / target for mm in pixel)
        if all(math.isclose(factor, 1, rel_tol=CLOSE_ENOUGH) for factor in (across, down)):
            return size
        held_back = max(1, max(across, down) / MAX_ENLARGEMENT)
        height, width = size[0] * down / held_back, size[1] * across / held_back
        return max(1, round(height)), max(1, round(width))

    def apply(self, picture: LoadedImage) -> LoadedImage:
        pixel = self.scale.pixel(picture.dpi)
        if not pixel and self.by_flight and picture.shot and (mm := picture.shot.mm_per_pixel):
            # The ground may not be level with the take-off, so this can only make it coarse.
            pixel = (mm, mm) if self.resolution((mm, mm)) else None
        if resolution := self.resolution(pixel):
            picture = replace(picture, resolution=resolution, original=picture.pixels)
        size = self.size_for(picture.size, pixel)
        if size == picture.size:
            return picture
        kind = cv2.INTER_AREA if size[0] < picture.size[0] else cv2.INTER_CUBIC
        return replace(picture, pixels=cv2.resize(picture.pixels, size[::-1], interpolation=kind))

    @property
    def _coarsest(self) -> float:
        return (self.wanted or math.inf) * (
            MAX_COARSENESS_OF_RANGE if self.finest else MAX_COARSENESS
        )


def nearest(pixels: slice, length: int, other_length: int) -> np.ndarray:
    """For some pixels along a side of `length`, the pixel under each in a resampled copy."""
    return (2 * np.arange(pixels.start, pixels.stop) + 1) * other_length // (2 * length)


def resized_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """(h, w) -> `size`, picked at the centres of the new pixels."""
    for axis, length in enumerate(size):
        if labels.shape[axis] != length:
            labels = labels.take(nearest(slice(0, length), length, labels.shape[axis]), axis)
    return labels
