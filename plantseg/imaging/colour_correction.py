"""A colour correction matrix, fitted to patches whose true colours are known."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

SRGB_GAMMA = 2.2
GAMMAS = np.arange(1.4, 3.3, 0.2)  # cameras add contrast of their own to sRGB's curve
DARKEST = 0.02  # of white; a darker patch is given no more weight


class ColourCorrection(NamedTuple):
    gamma: float  # which makes the camera's values linear
    matrix: Sequence[Sequence[float]]  # (3, 4) to linear sRGB; its last column takes away flare
    error: float  # the patches' mean ΔE (CIE76) once they are corrected

    @classmethod
    def fit(cls, seen: np.ndarray, true: np.ndarray) -> Self:
        """Both are (N, 3) RGB from 0 to 255."""
        linear = (true / 255) ** SRGB_GAMMA
        weights = 1 / np.sqrt(linear.mean(1, keepdims=True) + DARKEST)  # as the eye weighs errors
        fits = []
        for gamma in GAMMAS.round(1).tolist():
            terms = np.column_stack([(seen / 255) ** gamma, np.ones(len(seen))])
            matrix = np.linalg.lstsq(terms * weights, linear * weights)[0].T.round(5).tolist()
            corrected = cls(gamma, matrix, 0).apply(seen.round().astype(np.uint8)[None])
            error = np.linalg.norm(_lab(corrected) - _lab(true[None]), axis=-1).mean()
            fits.append(cls(gamma, matrix, round(float(error), 2)))
        return min(fits, key=lambda fit: fit.error)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 -> the same in sRGB."""
        linear = cv2.LUT(pixels, np.linspace(0, 1, 256, dtype=np.float32) ** self.gamma)
        corrected = cv2.transform(linear, np.array(self.matrix)).clip(0)
        return cv2.convertScaleAbs(cv2.pow(corrected, 1 / SRGB_GAMMA), alpha=255)


def _lab(pixels: np.ndarray) -> np.ndarray:
    """CIELAB by its formula. OpenCV's first call spends a tenth of a second on its tables."""
    to_xyz = [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]]
    xyz = (pixels / 255) ** SRGB_GAMMA @ np.transpose(to_xyz)  # as shares of white's
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)
