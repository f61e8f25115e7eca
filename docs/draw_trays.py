"""Draw examples/trays: one tray on four days, in which two genotypes grow, and its layout."""

from pathlib import Path

import cv2
import numpy as np

from plantseg.imaging.drawing import curve, fill, heading, ribbon, stroke, texture
from plantseg.io.tables.write import write_table
from plantseg.reports.overlays import encode_jpeg
from plantseg.trials.tray import Tray

FOLDER = Path(__file__).parents[1] / "examples" / "trays"
TRAY, POT, MARGIN = Tray(3, 4), 130, 44  # pixels of half a millimetre
SIZE = TRAY.columns * POT + 2 * MARGIN, TRAY.rows * POT + 2 * MARGIN
DAYS, NEVER_CAME_UP = (0, 2, 4, 6), "B3"
# How fast each genotype widens, as a share of its radius a day; its leaves a day; its colour.
GENOTYPES = {"wild type": (0.09, 0.6, (74, 132, 54)), "pale": (0.06, 0.35, (128, 160, 62))}
LAYOUT = [list(GENOTYPES)[sum(place) % 2] for place in np.ndindex(TRAY)]
MIDDLES = TRAY.outlines().mean(1) * POT + MARGIN


def empty_tray(rng: np.random.Generator) -> np.ndarray:
    shape = SIZE[::-1]
    picture = (150, 152, 150) * texture(rng, shape, {3: 0.02, 90: 0.03})
    picture[MARGIN - 8 : 8 - MARGIN, MARGIN - 8 : 8 - MARGIN] = 38, 38, 42
    soil = (84, 66, 52) * texture(rng, shape, {2: 0.14, 7: 0.12, 60: 0.06})
    for x, y in MIDDLES.astype(int):
        box = np.s_[y - POT // 2 + 7 : y + POT // 2 - 7, x - POT // 2 + 7 : x + POT // 2 - 7]
        picture[box] = soil[box]
    return picture.clip(0, 255).astype(np.uint8)


def grow(picture: np.ndarray, pot: int, day: int) -> None:
    """A rosette, whose leaves keep their directions from day to day."""
    rng, (rate, leaves_per_day, green) = np.random.default_rng(pot), GENOTYPES[LAYOUT[pot]]
    centre, angle = MIDDLES[pot] + rng.normal(0, 3, 2), rng.uniform(0, 2 * np.pi)
    radius = rng.uniform(31, 37) * np.exp(rate * rng.normal(1, 0.05) * day)
    along, leaves = np.linspace(0, 1, 25), 4 + leaves_per_day * day
    profile = np.maximum(np.sin(np.pi * along**1.8) ** 0.7, 0.14 * (along < 0.9))
    for number in range(int(leaves)):
        angle += 2.4 + rng.normal(0, 0.1)  # the golden angle
        length = radius * min(0.35 + 0.18 * (leaves - number), 1)
        midrib = curve(rng, centre + heading(angle), angle, length, 0.15, 0.005)
        outline = ribbon(midrib, profile * length * 0.48)
        colour = np.multiply(green, rng.uniform(0.9, 1.15))
        fill(picture, outline, colour)
        stroke(picture, outline, colour * 0.7)
        stroke(picture, midrib[:-3], colour * 1.2)


rng = np.random.default_rng(0)
tray = empty_tray(rng)
FOLDER.mkdir(exist_ok=True)
for day in DAYS:
    picture = tray.copy()
    for pot, name in enumerate(TRAY.names):
        if name != NEVER_CAME_UP:
            grow(picture, pot, day)
    # The tray is never put back quite where it was.
    move = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), rng.uniform(-2, 2), 1)
    move[:, 2] += rng.uniform(-12, 12, 2)
    picture = cv2.warpAffine(picture, move, SIZE, borderMode=cv2.BORDER_REPLICATE)
    path = FOLDER / f"generated_tray_2026-03-{day + 2:02}.jpg"
    path.write_bytes(encode_jpeg(cv2.GaussianBlur(picture, (0, 0), 0.5), 75))
rows = [{"pot": pot, "genotype": own} for pot, own in zip(TRAY.names, LAYOUT, strict=True)]
write_table(FOLDER / "layout.csv", ["pot", "genotype"], rows)
