"""Colour sheets from Paris, model-labelled within people's boxes of organs (Younis et al. 2020).

The boxes are not exhaustive, so anything outside them is unknown unless it is bare paper.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from plantseg.herbarium.flowers import KINDS, Box, Organs
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import COMPOUND, FOLIAGE, SIMPLE, Leaves
from plantseg.imaging.morphology import grown
from plantseg.io.documents import read_yaml
from plantseg.io.images.read import read_image
from recipes.data.sheets.crowded import leaf_model, with_crowded_leaves
from recipes.data.sheets.paper import FAINT, dark_shapes, darkness
from recipes.data.sheets.polygons import with_polygons
from recipes.data.sheets.shapes import opened, solidity, without_stalk
from recipes.data.sheets.splits import sampled, split_of
from recipes.data.sheets.teacher import Teacher
from recipes.data.sheets.verdicts import with_verdicts
from recipes.data.writing import Example

REVIEW = Path(__file__).with_name("paris_foliage.yaml")
OUTLINED = ("leaf", *KINDS)  # a threshold outlines the other organs
LEAST_SCORE = 0.8  # the teacher's estimate of its own IoU, for a leaf
LEAST_FILL = 0.7  # the share of a leaf's box that the box around its outline must fill
# Crowded leaves often share a box. Their outline cannot be told from a deeply lobed leaf's, so
# both stay unknown.
LEAST_SOLIDITY = 0.86
MOST_SHARED = 0.25  # of an outline, with smaller leaves; one with more holds several
BORDER = 24  # pixels; the dark ground around a sheet would join the plant to its rulers
STEM_RADIUS = 8  # pixels; what is thicker in a stem's box may be a leaf


class Organ(NamedTuple):
    kind: str  # leaf, stem, flower, fruit, seed or root
    box: tuple[int, int, int, int]  # left, top, right and bottom

    @property
    def window(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)


def masks(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    """The plant alone, which needs no teacher."""
    for stem, split, pixels, organs in _sheets(root, limit):
        yield Example(stem, split, pixels, plant_labels(pixels, organs), {"group": stem})


def leaves(root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    """Each leaf and the other organs. The test sheets are measured by their boxes alone."""
    teacher, model = Teacher(), leaf_model()
    reviewed = {str(stem): kind for kind, stems in read_yaml(REVIEW).items() for stem in stems}
    for stem, split, pixels, organs in _sheets(root, limit):
        if split == "test":
            continue
        outlines = np.zeros((len(organs), *pixels.shape[:2]), bool)
        scores = np.zeros(len(organs))
        if asked := [index for index, organ in enumerate(organs) if organ.kind in OUTLINED]:
            boxes = np.array([organs[index].box for index in asked])
            outlines[asked], scores[asked] = teacher.masks(pixels, boxes)
        labels = leaf_labels(pixels, organs, outlines, scores)
        foliage, guess = reviewed.get(stem, SIMPLE), model(pixels)
        if foliage == COMPOUND:
            labels = with_leaves_of(guess, labels)
        else:
            boxed = _boxed(pixels.shape[:2], [organ for organ in organs if organ.kind == "leaf"])
            labels = with_crowded_leaves(labels, guess, boxed)
        labels = with_verdicts(stem, labels, is_simple=foliage != COMPOUND)
        facts = {"group": stem, "foliage": foliage if foliage in FOLIAGE else ""}
        yield Example(stem, split, pixels, with_polygons(stem, pixels, labels), facts)


def with_leaves_of(guess: SheetMask, labels: SheetMask) -> SheetMask:
    """People boxed only some leaflets, and a compound leaf can be joined only from all of them."""
    assert labels.leaves and guess.leaves
    ids, unknown = guess.leaves.ids, labels.leaves.ids > 0
    if labels.unknown is not None:
        unknown |= labels.unknown
    plant = (labels.plant > 0) | (guess.plant > 0) | (ids > 0)
    return SheetMask(plant * np.uint8(255), None, unknown, Leaves(ids), organs=labels.organs)


def plant_labels(pixels: np.ndarray, organs: Sequence[Organ]) -> SheetMask:
    """In a box, what is clearly darker than the paper is plant."""
    dark = darkness(pixels)
    boxed, shapes = _boxed(dark.shape, organs), dark_shapes(dark)
    # A box may take in the corner of a chart or a ruler, most of which lies outside it.
    shapes &= np.pad(np.ones(np.subtract(dark.shape, 2 * BORDER), bool), BORDER)
    pieces = cv2.connectedComponents(shapes.astype(np.uint8))[1].astype(int).ravel()
    is_boxed = np.bincount(pieces, boxed.ravel()) > 0.5 * np.bincount(pieces)
    plant = boxed & shapes & is_boxed[pieces].reshape(dark.shape)
    return SheetMask.of(plant, _unknown(dark, plant, organs))


def leaf_labels(
    pixels: np.ndarray, organs: Sequence[Organ], outlines: np.ndarray, scores: np.ndarray
) -> SheetMask:
    """Take the teacher's outline (N, H, W) and score (N,) for each organ's box."""
    dark = darkness(pixels)
    shapes = dark_shapes(dark)
    may_be_leaf = grown(opened(shapes, STEM_RADIUS), 2)
    may_be_leaf |= _boxed(dark.shape, [organ for organ in organs if organ.kind == "leaf"])
    stems, others = np.zeros((2, *dark.shape), bool)
    candidates = []
    for organ, outline, score in zip(organs, outlines, scores, strict=True):
        window = organ.window
        mask = outline[window]
        if organ.kind == "leaf":
            if score >= LEAST_SCORE and _is_one_leaf(mask, shapes[window]):
                candidates.append((window, mask))
        elif organ.kind in KINDS:
            others[window] |= mask & (dark[window] > FAINT)
        else:
            stems[window] |= shapes[window] & ~may_be_leaf[window]

    ids, stalks = np.zeros(dark.shape, np.uint16), np.zeros(dark.shape, bool)
    for leaf, (window, mask) in enumerate(sorted(candidates, key=lambda c: c[1].sum()), 1):
        taken = (ids[window] > 0) | others[window]
        if taken[mask].mean() > MOST_SHARED:
            continue
        # The teacher's outline is coarse, so it moves to the paper's edge by up to two pixels.
        mask = (grown(mask, 2) & shapes[window] & ~taken) | ~grown(~mask | taken, 2)
        blade = without_stalk(np.pad(mask, 1))[1:-1, 1:-1]
        ids[window][blade] = leaf
        stalks[window] |= mask & ~blade
    plant = (ids > 0) | stalks | stems | others
    unknown = _unknown(dark, plant, organs)
    boxes = [Box(organ.kind, *organ.box) for organ in organs if organ.kind in KINDS]
    return SheetMask.of(plant, unknown, Leaves(ids, unknown=unknown), Organs.of(boxes, dark.shape))


def _sheets(root: Path, limit: int | None) -> Iterator[tuple[str, str, np.ndarray, list[Organ]]]:
    folder = root / "herbarium/paris-organs"
    by_image = dict(list(pd.read_csv(folder / "boxes.csv").groupby("image")))
    for name, split in sampled({name: split_of(Path(name).stem) for name in by_image}, limit):
        rows = by_image[name][["class", "x0", "y0", "x1", "y1"]].itertuples(index=False)
        organs = [Organ(kind, tuple(box)) for kind, *box in rows]
        yield Path(name).stem, split, read_image(folder / "images" / name).pixels, organs


def _unknown(dark: np.ndarray, plant: np.ndarray, organs: Sequence[Organ]) -> np.ndarray:
    """All that is neither `plant`, nor bare paper, nor the soft edge between the two."""
    doubtful = grown((dark > FAINT) & ~grown(plant, 3), 3) | dark_shapes(dark)
    # Petals may be as pale as the paper.
    doubtful |= _boxed(dark.shape, [organ for organ in organs if organ.kind == "flower"])
    return doubtful & ~plant


def _boxed(size: Sequence[int], organs: Sequence[Organ]) -> np.ndarray:
    boxed = np.zeros(size, bool)
    for organ in organs:
        boxed[organ.window] = True
    return boxed


def _is_one_leaf(mask: np.ndarray, shapes: np.ndarray) -> bool:
    """Judge an outline (h, w) in its box, where `shapes` (h, w) is what is darker than paper."""
    _, _, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if width * height < LEAST_FILL * mask.size:
        return False
    return shapes[mask].mean() > 0.5 and solidity(mask) > LEAST_SOLIDITY
