"""A sheet's mask, and its conversion to and from files, objects and pictures."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.instances.regions import BACKGROUND, UNKNOWN_CLASS, Mark, Region
from plantseg.io.images import Size, read_image
from plantseg.io.labels import (
    VOID,
    distinct,
    peek_ids,
    read_classes,
    read_mask,
    read_trimap,
    spread,
)
from plantseg.reports.overlays import UNKNOWN_COLOUR, shrunk_like, tint
from plantseg.task import LabelFormat, LabelOptions, Layer, Sample

MASKS = Layer(
    "masks",
    aliases=("mask", "label", "labels", "annotations", "gt", "seg", "segmentation", "fg"),
    predicted_in="",
    column="mask",
)
UNKNOWN_MASKS = Layer("unknown_masks")  # a file of its own, so that a mask always has two levels
PLANT = "plant"
VALUES = {BACKGROUND: 0, PLANT: 1, UNKNOWN_CLASS: VOID}
LEGEND = {PLANT: (204, 60, 200)}
PALEST_LEAF = 190  # mean brightness


@dataclass(frozen=True)
class SheetMask:
    plant: np.ndarray  # (H, W) uint8: 255 for plant, 0 for the rest
    confidence: float | None = None  # None unless a model made the mask
    unknown: np.ndarray | None = None  # (H, W) bool: left out of losses and scores


def read_labels(sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
    """With `invert_masks` undecided, a mask that looks black on white is an error."""
    if MASKS.name not in sample.labels:
        raise BadFileError(f"no mask found for {sample.image}")
    path, invert = sample.labels[MASKS.name], options.invert_masks
    if options.class_map:
        usual = {0: 0, VOID: VOID} if PLANT in options.class_map.values() else {0: 0}
        classes = read_classes(path, size, options.class_map, VALUES, usual)
        return _partial(classes == VALUES[PLANT], classes == VOID)
    plant, unknown = read_trimap(path, size, sample.usual_levels)
    if invert:
        plant = ~plant
    elif invert is None and not sample.checked and _marks_the_paper(plant, sample.image):
        raise BadFileError(
            f"mask {path} looks black on white: it marks the paper, not the plant. "
            "Give prep or eval --invert-masks, or --no-invert-masks if it is right"
        )
    if UNKNOWN_MASKS.name in sample.labels:
        marked = read_mask(sample.labels[UNKNOWN_MASKS.name], size)
        unknown = marked if unknown is None else unknown | marked
    return _partial(plant, unknown)


def _partial(plant: np.ndarray, unknown: np.ndarray | None) -> SheetMask:
    if unknown is None or not unknown.any():
        return SheetMask(plant * np.uint8(255))
    return SheetMask((plant & ~unknown) * np.uint8(255), unknown=unknown)


def _marks_the_paper(marked: np.ndarray, image: Path) -> bool:
    """A leaf in close-up covers most of the border too, but is darker than what is around it."""
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    if border.mean() < 0.75:
        return False
    brightness = read_image(image, fit=(256, 256)).pixels.mean(2)
    share = cv2.resize(marked * np.uint8(255), brightness.shape[::-1], interpolation=cv2.INTER_AREA)
    rest = np.average(brightness, weights=255 - share) if share.min() < 255 else PALEST_LEAF
    return bool(np.average(brightness, weights=share + 1e-6) > rest)


def _survey(samples: Sequence[Sample], options: LabelOptions) -> list[Sample]:
    """A blank sheet's mask has one level, whose meaning only the other masks show."""
    paths = spread([s.labels[MASKS.name] for s in samples if MASKS.name in s.labels])
    seen = Counter(tuple(distinct(ids).tolist()) for ids in peek_ids(paths))
    levels = next((levels for levels, count in seen.items() if 2 * count > len(paths)), ())
    return [replace(sample, usual_levels=levels) for sample in samples]


def _encode(result: SheetMask) -> dict[str, np.ndarray]:
    if result.unknown is None:
        return {MASKS.name: result.plant}
    return {MASKS.name: result.plant, UNKNOWN_MASKS.name: result.unknown * np.uint8(255)}


def _from_regions(
    objects: Sequence[Region | Mark], size: Size, used: Collection[str], options: LabelOptions
) -> SheetMask:
    """A plant with no outline lies somewhere in its box, or anywhere around its point."""
    plant, unknown = np.zeros((2, *size), bool)
    marks = [item for item in objects if isinstance(item, Mark)]
    for region in objects:
        if isinstance(region, Region):
            (plant if region.category == PLANT else unknown)[region.box] |= region.mask
    if marks and not plant.any():
        raise BadFileError("its plants have only boxes or points, and a mask needs outlines")
    for mark in marks:
        if mark.is_rectangle:  # among outlines, it is the outline of a straight piece
            plant[mark.box] = True
        elif not mark.is_point:
            unknown[mark.box] = True
        elif not plant[mark.box].any():
            unknown[:] = True
    return _partial(plant, unknown & ~plant)


def _to_regions(result: SheetMask) -> Iterator[Region]:
    if result.plant.any():
        yield Region(PLANT, np.s_[:, :], result.plant > 0)
    if result.unknown is not None:
        yield Region(UNKNOWN_CLASS, np.s_[:, :], result.unknown)


def _draw(result: SheetMask, picture: np.ndarray) -> np.ndarray:
    picture = tint(picture, shrunk_like(result.plant, picture) > 0, [LEGEND[PLANT]])
    if result.unknown is None:
        return picture
    return tint(picture, shrunk_like(result.unknown, picture), [UNKNOWN_COLOUR])


LABELS = LabelFormat[SheetMask](
    layers=[MASKS, UNKNOWN_MASKS],
    classes=[PLANT],
    legend=LEGEND,
    options=["invert_masks", "class_map"],
    read=read_labels,
    encode=_encode,
    from_regions=_from_regions,
    to_regions=_to_regions,
    draw=_draw,
    foreground=lambda result: result.plant,
    remark=lambda labels: "" if labels.plant.any() else "the mask is empty",
    survey=_survey,
)
