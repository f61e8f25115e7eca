"""Random views of a labelled sheet for training."""

import cv2
import numpy as np

from plantseg.herbarium.settings import Augmentation

PATCH_ON_PLANT = 0.6  # most of a sheet is bare paper, which teaches little


def whole_sheet(
    rng: np.random.Generator, image: np.ndarray, mask: np.ndarray, settings: Augmentation
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's crop, flip and rotation, as one warp of image (H, W, 3) and mask (H, W)."""
    height, width = mask.shape
    side = np.sqrt(rng.uniform(*settings.crop_area)) if rng.random() < settings.chance else 1.0
    extent = np.array([width - 1, height - 1])
    centre = extent * (0.5 + (1 - side) * rng.uniform(-0.5, 0.5, 2))
    return _warp(rng, image, mask, centre, 1 / side, (width, height), settings, cv2.BORDER_CONSTANT)


def patch(
    rng: np.random.Generator, image: np.ndarray, mask: np.ndarray, side: int, settings: Augmentation
) -> tuple[np.ndarray, np.ndarray]:
    """A square of `side` pixels from anywhere on the sheet, zoomed, flipped and rotated."""
    centre = rng.random(2) * mask.shape[::-1]
    plant = np.argwhere(mask[::4, ::4] > 127)
    if len(plant) and rng.random() < PATCH_ON_PLANT:
        centre = rng.choice(plant)[::-1] * 4 + rng.normal(0, side / 6, 2)
    margin = np.minimum(side * 0.4, np.array(mask.shape[::-1]) / 2)
    centre = np.clip(centre, margin, mask.shape[::-1] - margin)
    zoom = np.exp(rng.uniform(*np.log(settings.zoom)))
    # Black is what prediction pads with; mirroring wastes none of the patch.
    border = cv2.BORDER_CONSTANT if rng.random() < 0.3 else cv2.BORDER_REFLECT_101
    return _warp(rng, image, mask, centre, zoom, (side, side), settings, border)


def rephotograph(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """The same view (H, W, 3) under another herbarium's lamp, lens and JPEG settings."""
    grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.6, 1.4)
    image = cv2.addWeighted(image, saturation, grey, 1 - saturation, 0)

    cast = rng.normal(0, 0.04, 3)
    if rng.random() < 0.2:  # tungsten light, or paper browned with age
        cast -= np.array([0, rng.uniform(0.3, 0.5), 1]) * rng.uniform(0, 0.6)
    gain, veil = np.exp(cast + rng.normal(-0.05, 0.12)), rng.uniform(-0.04, 0.12)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    tones = (veil + (1 - veil) * levels) * gain * 255
    image = cv2.LUT(image, tones.clip(0, 255).astype(np.uint8)[None])

    focus = rng.random()
    if focus < 0.5:
        soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.0))
        image = soft if focus < 0.12 else cv2.addWeighted(image, 1.6, soft, -0.6, 0)
    if rng.random() < 0.3:
        grain = rng.standard_normal(image.shape, np.float32) * rng.uniform(1, 5)
        image = (image + grain).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image


def _warp(
    rng: np.random.Generator,
    image: np.ndarray,
    mask: np.ndarray,
    centre: np.ndarray,
    zoom: float,
    size: tuple[int, int],
    settings: Augmentation,
    border: int,
) -> tuple[np.ndarray, np.ndarray]:
    """A view of `size` (width, height) around `centre` (x, y), flipped and rotated by chance."""
    angle = rng.uniform(-1, 1) * settings.rotation if rng.random() < settings.chance else 0.0
    matrix = cv2.getRotationMatrix2D((0, 0), angle, zoom)
    if rng.random() < settings.chance:
        matrix[0] *= -1
    matrix[:, 2] = (np.array(size) - 1) / 2 - matrix[:, :2] @ centre
    return (
        cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC, borderMode=border),
        cv2.warpAffine(mask, matrix, size, flags=cv2.INTER_LINEAR, borderMode=border),
    )
