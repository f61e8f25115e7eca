"""Add to a dataset some of its training sheets as if photographed on a table or copy stand.

A wide, dark, scuffed surround is otherwise taken for one large leaf.

Usage: python -m recipes.herbarium.add_tables DATASET
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from plantseg.imaging.drawing import curve, fill, stroke, texture
from recipes.herbarium.build_dataset import HEIGHT, read_pair, save
from recipes.herbarium.composites import Labelled

COUNT = 220
SURFACES = np.array(
    [(20, 20, 20), (45, 45, 45), (75, 75, 78), (70, 48, 30), (125, 90, 55), (40, 60, 50)]
)


def on_table(rng: np.random.Generator, sheet: Labelled) -> Labelled:
    size = np.array([rng.choice([768, HEIGHT]), HEIGHT])
    colour = rng.choice(SURFACES) * rng.uniform(0.7, 1.3)
    table = np.full((*size[::-1], 3), colour, np.uint8)
    for _ in range(rng.integers(0, 4)):  # boards and folders under the sheet
        box = cv2.boxPoints(
            (rng.uniform(0.3, 0.7, 2) * size, rng.uniform(0.6, 1, 2) * size, rng.normal(0, 2))
        )
        fill(table, box, colour * rng.uniform(0.5, 1.6))
    for _ in range(rng.integers(0, 30)):
        scratch = curve(
            rng, rng.random(2) * size, rng.uniform(0, 7), rng.uniform(20, 500), 0.1, 0.01
        )
        stroke(table, scratch, colour * rng.uniform(0.6, 1.6), rng.uniform(1, 3))
    wear = texture(rng, table.shape, {cell: rng.uniform(0, 0.12) for cell in (2, 7, 30, 200)})
    table = cv2.GaussianBlur(
        (table * wear).clip(0, 255).astype(np.uint8), (0, 0), rng.uniform(0.4, 1.8)
    )

    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 1.5), rng.uniform(0.7, 0.92))
    matrix[:, 2] = rng.uniform(0.42, 0.58, 2) * size - matrix[:, :2] @ sheet.mask.shape[::-1] / 2
    cv2.warpAffine(
        sheet.image, matrix, size.tolist(), table, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    )
    if np.ptp(sheet.image[::16, ::16], axis=2).max() < 4:
        table = cv2.cvtColor(cv2.cvtColor(table, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return Labelled(table, cv2.warpAffine(sheet.mask, matrix, size.tolist()))


def add_tables(dataset: Path, count: int = COUNT) -> None:
    rng, images = np.random.default_rng(0), sorted((dataset / "train/images").iterdir())
    whole = [path for path in images if not path.name.startswith(("close_ups", "table"))]
    for index, choice in enumerate(rng.choice(len(whole), count, replace=False)):
        save(dataset, f"table-{index}", on_table(rng, read_pair(dataset / "train", whole[choice])))


if __name__ == "__main__":
    add_tables(Path(sys.argv[1]))
