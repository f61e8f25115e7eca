"""Scans of one oak leaf beside a ruler (the Hipp lab), split by tree.

A threshold gives the outline, and a person's landmarks tell where the stalk begins.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import SIMPLE, Leaves
from plantseg.imaging.drawing import stroke
from plantseg.io.images.read import read_image
from recipes.data.sheets.paper import dark_shapes, darkness
from recipes.data.sheets.shapes import opened, pieces_touching
from recipes.data.sheets.splits import sampled
from recipes.data.writing import Example

# One tree of each site. These are for measuring, and no dataset holds them.
TEST_TREES = ("IA-MG245", "IL-MG604", "IL-SF003", "IN-MG638", "MB-MG518", "MB-SD005", "MN-MG790",
              "MN-SD003")  # fmt: skip
VAL_TREES = ("IL-SF002", "MB-MG530")


def examples(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    folder = root / "herbarium/oak-landmarks"
    points = pd.read_csv(folder / "points.csv").groupby(["image", "class"]).first()
    trees = {name: re.sub(r"\D*$", "", name) for name in points.index.unique("image")}
    splits = {
        name: "val" if tree in VAL_TREES else "train"
        for name, tree in trees.items()
        if tree not in TEST_TREES
    }
    for name, split in sampled(splits, limit):
        pixels = read_image(folder / "images" / name).pixels
        tip, base, end = points.loc[name].loc[["tip", "base", "petiole_end"]].to_numpy()
        facts = {"group": trees[name], "foliage": SIMPLE}
        yield Example(Path(name).stem, split, pixels, labels(pixels, tip, base, end), facts)


def labels(pixels: np.ndarray, tip: np.ndarray, base: np.ndarray, end: np.ndarray) -> SheetMask:
    """The points (x, y) are the blade's tip and base, and the far end of the stalk."""
    midrib = np.zeros(pixels.shape[:2], np.uint8)
    stroke(midrib, np.array([tip, base, end]), [1])
    # The opening parts the leaf from any line of the ruler that it touches.
    plant = pieces_touching(opened(dark_shapes(darkness(pixels)), 1), midrib > 0)
    cut = np.zeros_like(midrib)
    across = (end - base)[::-1] * (1, -1) / np.linalg.norm(end - base)
    reach = 0.04 * np.linalg.norm(tip - base)
    stroke(cut, np.array([base - reach * across, base + reach * across]), [1], 3)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((plant & (cut == 0)).astype(np.uint8))
    blade = pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return SheetMask.of(plant, leaves=Leaves(blade.astype(np.uint16)))
