"""Other colours for a real plant, so that a network cannot know a plant by its colour."""

import cv2
import numpy as np

from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, STEM_COLOURS
from plantseg.imaging.drawing import clouds

PALE = np.array([(206, 192, 150), (186, 190, 160), (190, 186, 176), (200, 170, 120)])
FRESH = np.array([(70, 120, 50), (110, 150, 70), (50, 90, 50), (170, 60, 36), (196, 160, 50)])
DRIED = np.vstack([LEAF_COLOURS, LEAF_COLOURS, PALE])
PETALS = np.array([(232, 226, 200), (222, 208, 170), (236, 232, 220), (232, 190, 50),
                   (226, 206, 110), (110, 84, 160), (176, 160, 204), (214, 160, 170),
                   (170, 50, 60), (96, 120, 180), (216, 130, 50)])  # fmt: skip


def recoloured(
    rng: np.random.Generator, image: np.ndarray, plant: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    """The image (H, W, 3) uint8 in mottled shades of `colour`. `plant` (H, W) sets its level."""
    second = rng.choice(np.vstack([LEAF_COLOURS, STEM_COLOURS]))
    blend = (0.1 + 0.15 * clouds(rng, plant.shape, max(plant.shape) / 6)).clip(0, 1)[..., None]
    body = colour.astype(np.float32) + (second - colour).astype(np.float32) * blend
    # A pale plant has little room for shading.
    depth = rng.uniform(0.2, 0.45) if colour.mean() > 150 else rng.uniform(0.5, 1)
    return cv2.convertScaleAbs(np.minimum(body * _shading(image, plant) ** depth, 240))


def with_petals(rng: np.random.Generator, image: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """The image (H, W, 3) uint8 with patches in a flower's colour."""
    patches = clouds(rng, plant.shape, rng.uniform(25, 90)) - rng.uniform(0.6, 1.3)
    share = (patches * rng.uniform(2, 10)).clip(0, 1)
    petal = rng.choice(PETALS) * _shading(image, plant) ** rng.uniform(0.1, 0.35)
    return cv2.blendLinear(cv2.convertScaleAbs(np.minimum(petal, 246)), image, share, 1 - share)


def _shading(image: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """Each pixel's brightness (H, W, 1) over the plant's mean."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] + np.float32(20)
    return grey / grey[plant].mean()
