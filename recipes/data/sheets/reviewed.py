"""Colour sheets of many herbaria, model-labelled only with what is not plant, and their foliage.

They show real rulers, charts, packets, stamps and photographs, and are the compositor's mounts.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plantseg.herbarium.labels import LABELS, SheetMask
from plantseg.imaging.morphology import grown
from plantseg.io.documents import read_yaml
from plantseg.io.images.read import read_image
from recipes.data.sheets.crowded import leaf_model
from recipes.data.sheets.paper import FAINT, paper_colour
from recipes.data.sheets.splits import sampled
from recipes.data.sheets.verdicts import with_verdicts
from recipes.data.writing import Example

REVIEW = Path(__file__).with_name("review.yaml")
BOX = (1024, 1024)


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
    """The same sheets, with the plant and its leaves as the bundled leaf model finds them."""
    assert LABELS.complete
    model = leaf_model()
    for sheet in examples(root, out, limit):
        known = replace(sheet.labels, foliage=sheet.facts["foliage"] or None)
        filled = LABELS.complete(sheet.pixels, known, replace(model(sheet.pixels), organs=None))
        yield replace(sheet, labels=with_verdicts(sheet.name, filled))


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
