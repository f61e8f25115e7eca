"""What a person drew on an image, as pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.io.images.read import Size


class EditError(Exception):
    """A gesture found nothing to act on. The message says what to do instead."""


@dataclass(frozen=True)
class Gesture:
    points: np.ndarray  # (N, 2) int32: the x and y of pixels, which may lie outside the image
    width: int = 1  # in pixels: of a stroke, or of the circle within which a click counts

    @property
    def is_click(self) -> bool:
        return bool(np.abs(self.points - self.points[0]).max() <= self.width // 4)

    def hit(self, labels: np.ndarray, index: int = 0) -> tuple[int, int] | None:
        """The row and column of the labelled pixel nearest to a point. Specks are hard to hit."""
        point, reach = self.points[index, ::-1], self.width // 2
        (top, left), (bottom, right) = np.maximum([point - reach, point + reach + 1], 0)
        found = np.argwhere(labels[top:bottom, left:right]) + np.array([top, left])
        distances = np.linalg.norm(found - point, axis=1)
        if not len(found) or distances.min() > reach:
            return None
        row, column = found[distances.argmin()].tolist()
        return row, column

    def stroke(self, size: Size) -> np.ndarray:
        """(H, W) bool: the line through the points, with round ends."""
        canvas = np.zeros(size, np.uint8)
        thickness = (self.width - 1) // 2 * 2 or 1  # OpenCV paints up to two pixels more
        cv2.polylines(canvas, [np.vstack([self.points[:1], self.points])], False, 1, thickness)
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
