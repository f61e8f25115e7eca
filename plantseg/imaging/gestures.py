"""What a person drew on an image, as pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.io.images import Size


class Missed(Exception):
    """A gesture found nothing to act on. The message says what to do instead."""


@dataclass(frozen=True)
class Gesture:
    points: np.ndarray  # (N, 2) int32: the x and y of pixels, which may lie outside the image
    width: int = 1  # of a stroke, in pixels

    def at(self, size: Size, index: int = 0) -> tuple[int, int]:
        """The row and column of one point."""
        x, y = self.points[index].tolist()
        if not (0 <= y < size[0] and 0 <= x < size[1]):
            raise Missed("That is outside the image.")
        return y, x

    def stroke(self, size: Size) -> np.ndarray:
        """(H, W) bool: the line through the points, with round ends."""
        canvas = np.zeros(size, np.uint8)
        cv2.polylines(canvas, [np.vstack([self.points[:1], self.points])], False, 1, self.width)
        return canvas.view(bool)

    def inside(self, size: Size) -> np.ndarray:
        """(H, W) bool: the polygon that the points make, with its edge."""
        canvas = np.zeros(size, np.uint8)
        cv2.fillPoly(canvas, [self.points], 1)
        return canvas.view(bool)


def piece_at(region: np.ndarray, place: tuple[int, int]) -> np.ndarray:
    """(H, W) bool: the connected part of `region` (H, W) bool that holds a row and column."""
    filled = region.astype(np.uint8)
    cv2.floodFill(filled, None, place[::-1], 2, flags=8)
    return filled == 2
