"""What plants are laid on: a sheet, a scanner's lid, cloth, card, squared paper or a table."""

import cv2
import numpy as np

from plantseg.herbarium.synthetic.furniture import Furniture
from plantseg.imaging.drawing import clouds, curve, stroke, texture

CARDS = np.array([(150, 180, 220), (50, 80, 170), (224, 150, 170), (190, 50, 50), (232, 210, 90),
                  (160, 124, 84), (128, 128, 128), (150, 200, 190)])  # fmt: skip
TABLES = np.array([(14, 14, 14), (45, 45, 45), (75, 75, 78), (70, 48, 30), (125, 90, 55),
                   (176, 136, 88), (40, 60, 50), (50, 60, 100), (150, 150, 146)])  # fmt: skip
RULINGS = np.array([(120, 160, 210), (110, 170, 130), (224, 140, 100), (70, 70, 70)])


def loose_ground(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Ground (H, W, 3) for loose leaves, perhaps with a ruler, a chart or a label."""
    kind = rng.choice(["white", "black", "card", "squared", "table"], p=[0.3, 0.2, 0.2, 0.2, 0.1])
    if kind == "table":
        ground = table(rng, height, width)
    else:
        colour = np.full(3, rng.uniform(0, 40) if kind == "black" else rng.uniform(205, 265))
        colour = (rng.choice(CARDS) if kind == "card" else colour) * rng.normal(1, 0.025, 3)
        depths = {1.5: rng.uniform(0, 0.03), 30: rng.uniform(0, 0.01), 700: rng.uniform(0, 0.06)}
        ground = cv2.convertScaleAbs(colour * texture(rng, (height, width), depths))
    if kind == "squared":
        ground = _ruled(rng, ground)
    furniture = Furniture(rng, ground)
    for draw, chance in [
        (furniture.ruler, 0.5),
        (furniture.colour_chart, 0.1),
        (furniture.label, 0.2),
        (furniture.note, 0.25),
    ]:
        if rng.random() < chance:
            draw()
    return ground


def table(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """A scratched table or copy stand (H, W, 3)."""
    colour = (rng.choice(TABLES) * rng.uniform(0.7, 1.3)).clip(0, 255)
    ground = np.full((height, width, 3), colour, np.uint8)
    for _ in range(rng.integers(0, 30)):
        start, length = rng.random(2) * (width, height), rng.uniform(20, 500)
        scratch = curve(rng, start, rng.uniform(0, 7), length, 0.1, 0.01)
        stroke(ground, scratch, colour * rng.uniform(0.6, 1.6), rng.uniform(1, 3))
    wear = texture(rng, ground.shape, {cell: rng.uniform(0, 0.12) for cell in (2, 7, 30, 200)})
    if rng.random() < 0.4:  # the grain of wood
        grain = cv2.resize(clouds(rng, (height // 30, width), rng.uniform(2, 8)), (width, height))
        wear += grain[..., None] * rng.uniform(0.04, 0.2)
    return cv2.GaussianBlur(cv2.convertScaleAbs(ground * wear), (0, 0), rng.uniform(0.4, 1.8))


def _ruled(rng: np.random.Generator, ground: np.ndarray) -> np.ndarray:
    """Draw a grid, a little askew, in which every fifth line may be bolder."""
    y, x = np.indices(ground.shape[:2], np.float32)
    tilt, pitch = rng.normal(0, 0.03), np.exp(rng.uniform(np.log(6), np.log(70)))
    ink = np.zeros_like(x)
    for spacing, strength in [(pitch, rng.uniform(0.3, 0.8)), (5 * pitch, rng.choice([0, 1]))]:
        for place in (x + tilt * y, y - tilt * x):
            distance = abs(place % spacing - spacing / 2)
            ink = np.maximum(ink, (1.2 - distance).clip(0, 1) * strength, dtype=np.float32)
    return cv2.blendLinear(np.full_like(ground, rng.choice(RULINGS)), ground, ink, 1 - ink)
