"""Random square views of labelled images."""

from collections.abc import Sequence
from math import isqrt
from typing import TypeVar

import cv2
import numpy as np

T = TypeVar("T")
SIDE = 576
Patch = tuple[np.ndarray, np.ndarray]  # pixels (H, W, 3) uint8, and labels (H, W, 3) uint16
BORDERS = ((0, 0, 0), (255, 255, 255), (124, 116, 104), (124, 116, 104))


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def view(
    rng: np.random.Generator,
    pixels: np.ndarray,
    labels: np.ndarray,
    zoom: float,
    side: int = SIDE,
    mirror: bool = False,
) -> Patch:
    """Turn, flip, stretch and zoom an image, and cut a square, usually around a plant.

    Beyond the image is a plain colour, as in a mosaic's collar, or with `mirror` its reflection.
    """
    size = np.array(pixels.shape[1::-1])
    centre = rng.random(2) * size
    if len(plants := np.argwhere(labels[::8, ::8, 0] - 1 < 2)) and rng.random() < 0.85:
        centre = plants[rng.integers(len(plants))][::-1] * 8 + rng.normal(0, side / zoom / 5, 2)
    margin = np.minimum(side / zoom * 0.47, size * 0.45)
    centre = centre.clip(margin, size - margin)
    angle = rng.uniform(0, 360) if rng.random() < 0.6 else 90 * int(rng.integers(4))
    matrix = cv2.getRotationMatrix2D((0, 0), angle, zoom)
    matrix[:, 0] *= rng.choice([1, -1]) * np.exp(rng.normal(0, 0.08))
    matrix[:, 2] = side / 2 - matrix[:, :2] @ centre
    border = cv2.BORDER_REFLECT if mirror else cv2.BORDER_CONSTANT
    labels = cv2.warpAffine(labels, matrix, (side, side), None, cv2.INTER_NEAREST, border)
    if zoom < 0.6:  # warping does not average
        pixels = cv2.blur(pixels, (3, 3))
    colour = BORDERS[rng.integers(len(BORDERS))]
    pixels = cv2.warpAffine(pixels, matrix, (side, side), None, cv2.INTER_LINEAR, border, colour)
    return pixels, labels.astype(np.uint16)


def tiled(parts: Sequence[Patch]) -> Patch:
    """A square number of patches of one size, as one. No two share an id."""
    across, pixels, labels, used = isqrt(len(parts)), [], [], np.zeros(3, np.uint16)
    for own_pixels, own in parts:
        pixels.append(own_pixels)
        labels.append(own + (own > 0) * used)
        used[1:] += own[..., 1:].max((0, 1))
    joined_pixels, joined_labels = (
        cv2.vconcat([cv2.hconcat(x[first : first + across]) for first in range(0, len(x), across)])
        for x in (pixels, labels)
    )
    return joined_pixels, joined_labels


def bent(rng: np.random.Generator, patch: Patch) -> Patch:
    """Warp a patch smoothly, which gives a few plants many more shapes."""
    pixels, labels = patch
    side, knots = len(pixels), 6
    moves: np.ndarray = cv2.resize(
        rng.normal(0, side / 45, (knots, knots, 2)).astype(np.float32),
        (side, side),
        interpolation=cv2.INTER_CUBIC,
    )
    moves[..., 0] += np.arange(side, dtype=np.float32)
    moves[..., 1] += np.arange(side, dtype=np.float32)[:, None]
    return cv2.remap(pixels, moves, None, cv2.INTER_LINEAR), cv2.remap(
        labels, moves, None, cv2.INTER_NEAREST
    )
