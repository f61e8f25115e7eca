"""The strips that hold a plant down. Old ones are as brown as a stem, and about as wide."""

import cv2
import numpy as np

from plantseg.imaging.drawing import fill, heading, ribbon

TAPES = np.array([(240, 238, 228), (226, 214, 180), (208, 180, 124), (176, 142, 96)])


def tape_down(
    rng: np.random.Generator, image: np.ndarray, plant: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The image (H, W, 3) with tape across the thin parts of `plant` (H, W), and what it hides."""
    unit = len(image) / 1000
    crowding = cv2.blur(plant.astype(np.float32), (round(30 * unit) + 1,) * 2)
    stems = np.argwhere(plant & (crowding < 0.5))[:, ::-1]
    strips = np.zeros(np.array(plant.shape) * 2, np.uint8)
    width = rng.uniform(4, 14) * unit
    if len(stems):
        stems = rng.choice(stems, rng.integers(0, 14))
    for point in stems:
        reach = heading(rng.normal(0, 0.8)) * rng.uniform(14, 45) * unit
        fill(strips, 2 * ribbon(np.array([point - reach, point + reach]), np.full(2, width)), [255])
    cover = cv2.resize(strips, plant.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)

    colour = np.minimum(rng.choice(TAPES) * rng.uniform(0.9, 1.06), 255).astype(np.float32)
    opaque = rng.random() < 0.55
    # Clear tape tints what is under it, and the plant there is still plant.
    taped = colour if opaque else image * (colour / colour.max() * 0.75) + colour * 0.2
    image = (image + (taped - image) * cover[..., None]).astype(np.uint8)
    return image, (cover > 0.5) & opaque
