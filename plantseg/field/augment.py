"""Random views of a labelled field for training."""

from collections.abc import Callable

import cv2
import numpy as np

from plantseg.field.result import PanopticResult
from plantseg.field.settings import Augmentation
from plantseg.imaging.photometric import photometric_augment

PATCH_ON_PLANT = 0.8


def augment(
    rng: np.random.Generator,
    image: np.ndarray,
    result: PanopticResult,
    settings: Augmentation,
    tile: int,
    zoom: float = 1.0,
) -> tuple[np.ndarray, PanopticResult]:
    """Patches are enlarged by `zoom` besides their random zoom. Boxes are dropped."""
    move = (
        _patch(rng, result, settings.patch, (zoom * settings.zoom[0], zoom * settings.zoom[1]))
        if settings.patch
        else _flip_and_turn(rng, result.size, tile)
    )
    image = move(image)
    moved = (
        None if x is None else move(x) for x in (result.semantics, result.plants, result.leaves)
    )
    semantics, plants, leaves = moved
    if settings.camera:
        # No patch loses its colour, or anything dark would pass for a leaf.
        image = photometric_augment(rng, image, greyscale=0)
    return image, PanopticResult(semantics, plants, leaves, image_size=image.shape[:2])


def _flip_and_turn(
    rng: np.random.Generator, size: tuple[int, int], tile: int
) -> Callable[[np.ndarray], np.ndarray]:
    """An image too large for one pass gives a part of itself, as it would in prediction."""
    top, left = (rng.integers(max(side - tile, 0) + 1) for side in size)
    part = np.s_[top : top + tile, left : left + tile]
    step, turns = int(rng.choice([1, -1])), int(rng.integers(4))
    return lambda array: np.ascontiguousarray(np.rot90(array[part][:, ::step], turns))


def _patch(
    rng: np.random.Generator, result: PanopticResult, side: int, zoom: tuple[float, float]
) -> Callable[[np.ndarray], np.ndarray]:
    centre = rng.random(2) * result.size[::-1]
    green = np.argwhere(result.plant_pixels[::4, ::4])
    if len(green) and rng.random() < PATCH_ON_PLANT:
        centre = rng.choice(green)[::-1] * 4 + rng.normal(0, side / 10, 2)
    matrix = cv2.getRotationMatrix2D(
        (0, 0), rng.uniform(0, 360), np.exp(rng.uniform(*np.log(zoom)))
    )
    matrix[0] *= rng.choice([1, -1])
    matrix[:, 2] = side / 2 - matrix[:, :2] @ centre

    def move(array: np.ndarray) -> np.ndarray:
        # Beyond the image is black soil. A mirror would give one id to a leaf and its reflection.
        if array.ndim == 3:
            return cv2.warpAffine(array, matrix, (side, side))
        ids = cv2.warpAffine(
            array.astype(np.float32), matrix, (side, side), flags=cv2.INTER_NEAREST
        )
        return ids.astype(array.dtype)

    return move
