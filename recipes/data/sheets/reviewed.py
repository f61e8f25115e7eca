"""Colour sheets of many herbaria, all of whose labels are model-labelled.

They show real rulers, charts, packets, stamps and photographs, and are the compositor's mounts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.herbarium.flowers import KINDS, Box, Organs
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import NARROW, SIMPLE, Leaves
from plantseg.imaging.morphology import grown
from plantseg.io.documents import read_yaml
from plantseg.io.images.read import Size, read_image
from recipes.data.sheets.crowded import leaf_model
from recipes.data.sheets.paper import FAINT, paper_colour
from recipes.data.sheets.polygons import with_polygons
from recipes.data.sheets.splits import sampled
from recipes.data.sheets.verdicts import with_verdicts
from recipes.data.writing import Example

REVIEW = Path(__file__).with_name("review.yaml")
ORGANS = Path(__file__).with_name("organ_boxes.yaml")
BOX = (1024, 1024)
HELD_OUT = ("aix", "recolnat")  # from the leaf model's training


def examples(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    review = read_yaml(REVIEW)
    # All are for training, since a sheet with no labelled plant has no score.
    for name, split in sampled(dict.fromkeys(review, "train"), limit):
        path, entry = root / "herbarium" / name, review[name]
        pixels = read_image(path, fit=BOX).pixels
        herbarium = name.removeprefix("unlabelled/").partition("/")[0]
        facts = {"group": herbarium, "foliage": entry.get("foliage", "")}
        yield Example(f"{herbarium}-{path.stem}", split, pixels, labels(pixels, entry), facts)


def leaves(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    """The same sheets, with the bundled model's leaves as reviewed, and the review's organs."""
    model, boxes = leaf_model(), read_yaml(ORGANS)
    for sheet in examples(root, out, limit):
        foliage, guess = sheet.facts["foliage"], model(sheet.pixels)
        assert guess.leaves
        plant = (guess.plant > 0) & sheet.labels.unknown
        organs = organs_of(boxes[sheet.name], plant.shape) if sheet.name in boxes else None
        found = SheetMask.of(plant, leaves=Leaves(guess.leaves.ids * plant), organs=organs)
        filled = with_verdicts(sheet.name, found, is_simple=foliage == SIMPLE)
        filled = with_polygons(sheet.name, sheet.pixels, filled)
        assert filled.leaves
        # Straps may be leaves or not. A sheet with no known leaf still teaches the plant.
        if foliage == NARROW or (filled.unknown is not None and not filled.leaves.ids.any()):
            filled = replace(found, leaves=None)
        split = "val" if sheet.facts["group"] in HELD_OUT else "train"
        yield Example(sheet.name, split, sheet.pixels, filled, {**sheet.facts, "group": sheet.name})


def organs_of(boxes: Mapping[str, Sequence[Sequence[int]]], size: Size) -> Organs:
    return Organs.of((Box(kind, *box) for kind in KINDS for box in boxes.get(kind, ())), size)


def labels(pixels: np.ndarray, entry: Mapping[str, Any]) -> SheetMask:
    """Bare paper is background, and so is all that the sheet's `entry` in the review rules out."""
    size = pixels.shape[:2]
    may_be_plant = _inside(size, [entry.get("within", (0, 0, 100, 100))])
    may_be_plant &= ~_inside(size, entry.get("not", ()))
    differs = np.linalg.norm(paper_colour(pixels) - pixels, axis=2) > FAINT
    return SheetMask.of(np.zeros(size, bool), may_be_plant & grown(differs, 3))


def _inside(size: Sequence[int], boxes: Sequence[Sequence[int]]) -> np.ndarray:
    inside = np.zeros(size, bool)
    for box in boxes:
        left, top, right, bottom = np.multiply(box, (size[1], size[0]) * 2) // 100
        inside[top:bottom, left:right] = True
    return inside
