"""What an image looks like as a whole: its exposure, its focus, and the kind of ground in it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from plantseg.io.images.read import LoadedImage

SIDE = 512  # the longer side at which an image is judged; the lengths below are at this size
FINE, COARSE = 1.0, 3.0  # the two scales at which the steepness of edges is compared
FAINTEST_EDGE = 0.6  # grey levels a pixel; uneven lighting stays below it
EVEN = 0.02  # of a pixel's brightness: the most that paper departs from its surroundings
INK = 0.15  # likewise, the least by which writing is darker
LABEL = 60  # strokes; a sheet has over 100, and a plant on a white tray about 10


@dataclass(frozen=True)
class Appearance:
    pixels: np.ndarray  # (h, w, 3) uint8 RGB, with no side over SIDE
    is_cut_out: bool  # most of it is transparent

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
        is_cut_out = image.opaque is not None and bool(image.opaque[::8, ::8].mean() < 0.5)
        return cls(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), is_cut_out)

    @property
    def is_portrait(self) -> bool:
        return len(self.pixels) > 1.25 * self.pixels.shape[1]

    @cached_property
    def brightness(self) -> float:
        """The level, out of 255, that the brightest channel of a few pixels reaches."""
        return max(_top(channel, 0.005) for channel in cv2.split(self.pixels))

    @cached_property
    def blur(self) -> float:
        """The standard deviation of the blur of the sharpest edges, in 1,024ths of the longer side.

        Smoothing flattens a sharp edge more than one that is soft already. An image with no edges,
        such as a blank sheet, has no blur.
        """
        fine, coarse = (_top(_slopes(self._grey, sigma), 0.001) for sigma in (FINE, COARSE))
        if coarse < FAINTEST_EDGE:
            return 0.0
        ratio = max(fine / coarse, 1.01) ** 2  # (blur² + COARSE²) ÷ (blur² + FINE²), for a step
        variance = (COARSE**2 - ratio * FINE**2) / (ratio - 1)
        return float(np.sqrt(max(variance, 0))) * 1024 / SIDE

    @cached_property
    def plain_ground(self) -> float:
        """The share of the image that is as even and as bright as paper, and is no living leaf."""
        grey = self._grey.astype(np.float32)
        roughness = cv2.blur(cv2.absdiff(grey, cv2.blur(grey, (5, 5))), (7, 7))
        plain = (roughness < EVEN * grey) & (grey > 0.5 * self._white) & ~self.fresh_green
        return np.count_nonzero(plain) / plain.size

    @cached_property
    def has_writing(self) -> bool:
        """Whether there are many fine dark strokes on bright ground, as on a label or a ruler."""
        ground = cv2.morphologyEx(self._grey, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        strokes = (ground - self._grey > np.float32(INK) * ground) & (ground > 0.7 * self._white)
        return cv2.connectedComponents((strokes & ~self.fresh_green).view(np.uint8))[0] > LABEL

    @cached_property
    def fresh_green(self) -> np.ndarray:
        """(h, w), true on the green of living leaves. Dried ones turn olive or brown."""
        red, green, blue = (channel + np.float32(4) for channel in cv2.split(self.pixels))
        return (green > 1.12 * red) & (green > 1.05 * blue)

    @cached_property
    def _grey(self) -> np.ndarray:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @cached_property
    def _white(self) -> float:
        return _top(self._grey, 0.05)


def _slopes(grey: np.ndarray, sigma: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)
    return cv2.magnitude(*(cv2.Sobel(smooth, -1, x, 1 - x, scale=1 / 8) for x in (0, 1)))


def _top(values: np.ndarray, share: float) -> float:
    """The value that this share of them exceed. Every other row and column will do."""
    some = values[::2, ::2].ravel()
    rank = int((1 - share) * (len(some) - 1))
    return float(np.partition(some, rank)[rank])
