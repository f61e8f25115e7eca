"""The map of a mosaic in report.html, put together block by block."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from plantseg.imaging.tiling import Window
from plantseg.io.images.read import Size
from plantseg.reports.overlays import draw_lines, encode_jpeg

SIDE = 1400
CLOSEST_LINES = 6  # pixels of the map
PAPER, PLOT = (235, 235, 235), (255, 230, 0)
LETTER, LINE = 8, 20  # the room that text needs, in pixels of the map
CAPTION = "Any plots are yellow, any rows white, and their gaps magenta. Grey was not imaged."
COVER_ONLY = " Crop and weed cannot be told apart at this resolution, and both are shown as crop."


class Overview:
    def __init__(self, size: Size, millimetres: tuple[float, float] | None) -> None:
        """Pixels that are not square on the ground become so."""
        extent = np.multiply(size, (millimetres or (1, 1))[::-1])
        shape = (extent / extent.max() * min(SIDE, max(size))).round().clip(1).astype(int)
        self._scales = shape / size
        self._picture = np.full((*shape, 3), PAPER, np.uint8)

    def shrunk(self, window: Window, pixels: np.ndarray) -> np.ndarray:
        """A window's pixels (h, w, 3), or any copy of them, at their size in the map."""
        shape = self._place(window).shape
        if not (pixels.size and all(shape)):
            return np.zeros(shape, np.uint8)
        return cv2.resize(pixels, shape[1::-1], interpolation=cv2.INTER_AREA)

    def paste(self, window: Window, pixels: np.ndarray) -> None:
        self._place(window)[:] = self.shrunk(window, pixels)

    def mark(
        self, window: Window, valid: np.ndarray, draw: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Draw on a window that was pasted, and blank what was not imaged."""
        if (place := self._place(window)).size:
            shown = cv2.resize(valid.view(np.uint8), place.shape[1::-1]) > 0
            place[:] = np.where(shown[..., None], draw(place.copy()), PAPER)

    def outline(self, rings: Sequence[tuple[int, np.ndarray]]) -> list[list[float]]:
        """Each is a plot's number, and points (N, 2) as x, y in the mosaic's pixels.

        Returns the plots with room for a name: the number, x and y in per cent, and the letters.
        """
        size, places = self._picture.shape[1::-1], []
        for number, ring in rings:
            points = (ring * self._scales[::-1]).clip(-(10**6), 10**6).round().astype(np.int32)
            cv2.polylines(self._picture, [points], True, PLOT, 2, cv2.LINE_AA)
            low, high = points.min(0).clip(0, size), points.max(0).clip(0, size)
            if (high - low).min() >= LINE:
                centre = (50 * (low + high) / size).round(2).tolist()
                places.append([number, *centre, int(high[0] - low[0]) // LETTER])
        return places

    def trace(self, lines: Sequence[np.ndarray], colour: Sequence[int], apart: float) -> None:
        """Draw lines (N, 2) that are so far `apart`, unless they would hide the map."""
        if apart * self._scales.min() >= CLOSEST_LINES:
            draw_lines(self._picture, lines, self._scales, colour)

    def jpeg(self) -> bytes:
        return encode_jpeg(self._picture)

    def _place(self, window: Window) -> np.ndarray:
        rows, columns = (
            slice(round(side.start * scale), round(side.stop * scale))
            for side, scale in zip(window, self._scales, strict=True)
        )
        return self._picture[rows, columns]
