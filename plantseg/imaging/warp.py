"""One affine map, applied alike to an image and to its labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.imaging.resampling import resized_labels
from plantseg.io.images.read import Size

BLURRED_UNDER = 0.6  # a warp does not average, so it aliases at a lower zoom


@dataclass(frozen=True)
class Warp:
    """An affine map from an image of the size `source` to a view. Beyond the image is black.

    A mirror would give one id to a leaf and to its reflection.
    """

    matrix: np.ndarray  # (2, 3)
    source: Size
    size: Size

    @classmethod
    def plain(cls, source: Size, size: Size) -> "Warp":
        return cls(np.eye(2, 3), source, size)

    def image(self, pixels: np.ndarray, interpolation: int) -> np.ndarray:
        zoom = np.sqrt(abs(np.linalg.det(self.matrix[:, :2])))
        if zoom < BLURRED_UNDER:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.35 / zoom)
        return cv2.warpAffine(pixels, self.matrix, self.size[::-1], flags=interpolation)

    def shares(self, levels: np.ndarray) -> np.ndarray:
        """Move a map (H, W) uint8 whose values can be averaged. It may be larger than `source`."""
        kind = cv2.INTER_AREA if self.source[0] < len(levels) else cv2.INTER_LINEAR
        levels = cv2.resize(levels, self.source[::-1], interpolation=kind)
        return cv2.warpAffine(levels, self.matrix, self.size[::-1])

    def ids(self, values: np.ndarray) -> np.ndarray:
        """Move a map (H, W) of ids, classes or flags. It may be larger than `source`."""
        own = resized_labels(values, self.source)
        if own.dtype not in (np.uint8, np.uint16):
            own = own.astype(np.float32)
        moved = cv2.warpAffine(own, self.matrix, self.size[::-1], flags=cv2.INTER_NEAREST)
        return moved.astype(values.dtype, copy=False)
