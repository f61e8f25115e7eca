"""Random views of a labelled sheet for training. A mask may have more channels after its first."""

import cv2
import numpy as np

from plantseg.herbarium.settings import Augmentation

PATCH_ON_PLANT = 0.6  # most of a sheet is bare paper, which teaches little


def whole_sheet(
    rng: np.random.Generator,
    image: np.ndarray,
    mask: np.ndarray,
    settings: Augmentation,
    has_ids: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's crop, flip and rotation, as one warp of image (H, W, 3) and mask (H, W)."""
    height, width = mask.shape[:2]
    side = np.sqrt(rng.uniform(*settings.crop_area)) if rng.random() < settings.chance else 1.0
    extent = np.array([width - 1, height - 1])
    centre = extent * (0.5 + (1 - side) * rng.uniform(-0.5, 0.5, 2))
    return _warp(
        rng, image, mask, centre, 1 / side, (width, height), settings, cv2.BORDER_CONSTANT, has_ids
    )


def patch(
    rng: np.random.Generator,
    image: np.ndarray,
    mask: np.ndarray,
    side: int,
    settings: Augmentation,
    has_ids: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """A square of `side` pixels from anywhere on the sheet, zoomed, flipped and rotated."""
    centre = rng.random(2) * mask.shape[1::-1]
    plant = np.argwhere(np.atleast_3d(mask)[::4, ::4, 0] > 127)
    if len(plant) and rng.random() < PATCH_ON_PLANT:
        centre = rng.choice(plant)[::-1] * 4 + rng.normal(0, side / 6, 2)
    margin = np.minimum(side * 0.4, np.array(mask.shape[1::-1]) / 2)
    centre = np.clip(centre, margin, mask.shape[1::-1] - margin)
    zoom = np.exp(rng.uniform(*np.log(settings.zoom)))
    # Black is what prediction pads with; mirroring wastes none of the patch, but repeats ids.
    border = cv2.BORDER_CONSTANT if rng.random() < 0.3 or has_ids else cv2.BORDER_REFLECT_101
    return _warp(rng, image, mask, centre, zoom, (side, side), settings, border, has_ids)


def _warp(
    rng: np.random.Generator,
    image: np.ndarray,
    mask: np.ndarray,
    centre: np.ndarray,
    zoom: float,
    size: tuple[int, int],
    settings: Augmentation,
    border: int,
    has_ids: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """A view of `size` (width, height) around `centre` (x, y), flipped and rotated by chance."""
    angle = rng.uniform(-1, 1) * settings.rotation if rng.random() < settings.chance else 0.0
    matrix = cv2.getRotationMatrix2D((0, 0), angle, zoom)
    if rng.random() < settings.chance:
        matrix[0] *= -1
    matrix[:, 2] = (np.array(size) - 1) / 2 - matrix[:, :2] @ centre
    kind = cv2.INTER_NEAREST if has_ids else cv2.INTER_LINEAR
    return (
        cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=border),
        cv2.warpAffine(mask, matrix, size, flags=kind, borderMode=border),
    )
