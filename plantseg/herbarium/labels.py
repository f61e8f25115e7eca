"""A sheet's mask, and its conversion to and from files, objects and pictures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.instances.regions import Region
from plantseg.io.images import Size, read_image
from plantseg.io.labels import read_mask
from plantseg.reports.overlays import shrunk_like, tint
from plantseg.task import LabelFormat, LabelOptions, Layer, Sample

MASKS = Layer(
    "masks",
    aliases=("mask", "label", "labels", "annotations", "gt", "seg", "segmentation", "fg"),
    predicted_in="",
    column="mask",
)
LEGEND = {"plant": (204, 60, 200)}
PALEST_LEAF = 190  # mean brightness


@dataclass(frozen=True)
class SheetMask:
    plant: np.ndarray  # (H, W) uint8: 255 for plant, 0 for the rest
    confidence: float | None = None  # None unless a model made the mask


def read_labels(sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
    """With `invert_masks` undecided, a mask that looks black on white is an error."""
    path, invert = sample.labels[MASKS.name], options.invert_masks
    plant = read_mask(path, size)
    if invert:
        plant = ~plant
    elif invert is None and _marks_the_paper(plant, sample.image):
        raise BadFileError(
            f"mask {path} looks black on white: it marks the paper, not the plant. "
            "Pass --invert-masks, or --no-invert-masks if it is right"
        )
    return SheetMask(plant * np.uint8(255))


def _marks_the_paper(marked: np.ndarray, image: Path) -> bool:
    """A leaf in close-up covers most of the border too, but is darker than what is around it."""
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    if border.mean() < 0.75:
        return False
    brightness = read_image(image, fit=(256, 256)).pixels.mean(2)
    share = cv2.resize(marked * np.uint8(255), brightness.shape[::-1], interpolation=cv2.INTER_AREA)
    rest = np.average(brightness, weights=255 - share) if share.min() < 255 else PALEST_LEAF
    return bool(np.average(brightness, weights=share + 1e-6) > rest)


def _from_regions(
    regions: Sequence[Region], size: Size, used: Collection[str], options: LabelOptions
) -> SheetMask:
    plant = np.zeros(size, np.uint8)
    for region in regions:
        plant[region.box][region.mask] = 255
    return SheetMask(plant)


def _to_regions(result: SheetMask) -> list[Region]:
    return [Region("plant", np.s_[:, :], result.plant > 0)] if result.plant.any() else []


def _draw(result: SheetMask, picture: np.ndarray) -> np.ndarray:
    return tint(picture, shrunk_like(result.plant, picture) > 0, [LEGEND["plant"]])


LABELS = LabelFormat[SheetMask](
    layers=[MASKS],
    classes=["plant"],
    legend=LEGEND,
    options=["invert_masks"],
    read=read_labels,
    encode=lambda result: {MASKS.name: result.plant},
    from_regions=_from_regions,
    to_regions=_to_regions,
    draw=_draw,
    foreground=lambda result: result.plant,
    remark=lambda labels: "" if labels.plant.any() else "the mask is empty",
)
