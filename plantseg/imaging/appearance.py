"""What an image looks like as a whole: its exposure, its focus, and a thumbnail."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage
from plantseg.runtime.caching import cached_property

SIDE = 512  # the longer side at which an image is judged; the lengths below are at this size
FINE, COARSE = 1.0, 3.0  # the two scales at which the steepness of edges is compared
SHARPEST = 0.0001  # the share of pixels that are judged; one small seedling has as many on its edge
FAINTEST_EDGE = 0.6  # grey levels a pixel; uneven lighting stays below it
THUMBNAIL = 224  # the side of the square that the task classifier was fitted on


@dataclass(frozen=True)
class Appearance:
    pixels: np.ndarray  # (h, w, 3) uint8 RGB, with no side over SIDE

    @classmethod
    def of(cls, image: LoadedImage) -> "Appearance":
        """An image that was enlarged as it was read is judged at its own size."""
        pixels = image.pixels
        # Halving first is several times as fast as one reduction by an uneven factor.
        while max(pixels.shape[:2]) >= 2 * SIDE and min(pixels.shape[:2]) > 1:
            even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
            pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        scale = min(1, min(SIDE, max(image.size)) / max(pixels.shape[:2]))
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        return cls(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """(THUMBNAIL, THUMBNAIL, 3) uint8: the whole image, stretched to a square."""
        return cv2.resize(self.pixels, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)

    @property
    def is_blank(self) -> bool:
        """Whether it has no edges, as bare paper has none."""
        return self._steepest[1] < FAINTEST_EDGE

    @cached_property
    def brightness(self) -> float:
        """The level, out of 255, that the brightest channel of a few pixels reaches."""
        return max(_top(channel, 0.005) for channel in cv2.split(self.pixels))

    @cached_property
    def blur(self) -> float:
        """The standard deviation of the blur of the sharpest edges, in 1,024ths of the longer side.

        Smoothing flattens a sharp edge more than one that is soft already. A blank has no blur.
        """
        if self.is_blank:
            return 0.0
        fine, coarse = self._steepest
        ratio = max(fine / coarse, 1.01) ** 2  # (blur² + COARSE²) ÷ (blur² + FINE²), for a step
        variance = (COARSE**2 - ratio * FINE**2) / (ratio - 1)
        return float(np.sqrt(max(variance, 0))) * 1024 / SIDE

    @cached_property
    def _steepest(self) -> tuple[float, float]:
        """The slope of the sharpest edges, at the fine scale and at the coarse."""
        grey = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        return _top(_slopes(grey, FINE), SHARPEST), _top(_slopes(grey, COARSE), SHARPEST)


def _slopes(grey: np.ndarray, sigma: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)
    return cv2.magnitude(*(cv2.Sobel(smooth, -1, x, 1 - x, scale=1 / 8) for x in (0, 1)))


def _top(values: np.ndarray, share: float) -> float:
    """The value that this share of them exceed. Every other row and column will do."""
    some = values[::2, ::2].ravel()
    rank = int((1 - share) * (len(some) - 1))
    return float(np.partition(some, rank)[rank])
