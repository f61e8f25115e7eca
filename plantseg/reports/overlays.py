"""Small pictures of labels over their images. The colours stay apart for colour-blind eyes."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from plantseg.imaging.resampling import resized_labels

THUMBNAIL_SIDE = 400
UNKNOWN_COLOUR = (240, 228, 66)


def thumbnail(pixels: np.ndarray, longest: int = THUMBNAIL_SIDE) -> np.ndarray:
    scale = min(1, longest / max(pixels.shape[:2]))
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def shrunk_like(labels: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Labels (H, W) of any type, picked at the centres of the picture's pixels."""
    return resized_labels(labels, (picture.shape[0], picture.shape[1]))


def tint(
    picture: np.ndarray, index: np.ndarray, colours: Sequence[Sequence[int]], opacity: float = 0.6
) -> np.ndarray:
    """Colour the pixels of (h, w, 3) where `index` (h, w) is 1, 2, …, and leave those at 0."""
    paint = np.array([(0, 0, 0), *colours], np.uint8).take(index.astype(np.intp), 0)
    blend = cv2.addWeighted(picture, 1 - opacity, paint, opacity, 0)
    return cv2.copyTo(blend, (index > 0).view(np.uint8), picture.copy())


def outline(picture: np.ndarray, ids: np.ndarray, colour: Sequence[int]) -> np.ndarray:
    edges = np.zeros(ids.shape, bool)
    edges[1:] |= ids[1:] != ids[:-1]
    edges[:, 1:] |= ids[:, 1:] != ids[:, :-1]
    outlined = picture.copy()
    outlined[edges] = colour
    return outlined


def draw_lines(
    picture: np.ndarray, lines: Sequence[ArrayLike], scales: np.ndarray, colour: Sequence[int]
) -> None:
    """Draw in place. Each line is (N, 2) as x, y, which `scales` shrink down and across."""
    bits = 4  # of fractions of a pixel
    points = [
        np.rint(((np.add(line, 0.5)) * scales[::-1] - 0.5) * 2**bits).astype(np.int32)
        for line in lines
    ]
    cv2.polylines(picture, points, False, colour, 1 + max(picture.shape) // 1000, cv2.LINE_AA, bits)


def inner_edges(ids: np.ndarray) -> np.ndarray:
    """(h, w) bool: the outermost pixels of each instance."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    values = ids if ids.itemsize <= 2 else ids.astype(np.float32)  # OpenCV takes no 32-bit ids
    return (cv2.morphologyEx(values, cv2.MORPH_GRADIENT, cross) > 0) & (ids > 0)


def encode_jpeg(picture: np.ndarray, quality: int = 80) -> bytes:
    options = [
        cv2.IMWRITE_JPEG_QUALITY,
        quality,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ]
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def contact_sheet(pictures: Sequence[np.ndarray], columns: int = 6) -> np.ndarray:
    height, width = (max(picture.shape[axis] for picture in pictures) + 6 for axis in (0, 1))
    rows, columns = -(-len(pictures) // columns), min(columns, len(pictures))
    sheet = np.full((rows * height, columns * width, 3), 255, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet
