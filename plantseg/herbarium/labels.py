"""A sheet's mask and leaves, and their conversion to and from files, objects and pictures."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.herbarium.flowers import FLOWER, FRUIT, KINDS, Box, Organs, kind_numbers
from plantseg.herbarium.leaves import FOLIAGE, SIMPLE, Leaves
from plantseg.imaging.warp import Warp
from plantseg.instances.pasting import pasted_ids
from plantseg.instances.regions import BACKGROUND, UNKNOWN_CLASS, Mark, Region, instances, uncovered
from plantseg.instances.table import scores_by
from plantseg.io.images.labels import (
    VOID,
    distinct,
    peek_ids,
    read_classes,
    read_ids,
    read_mask,
    read_trimap,
    spread,
)
from plantseg.io.images.read import Size, read_image
from plantseg.reports.overlays import UNKNOWN_COLOUR, inner_edges, outline, shrunk_like, tint
from plantseg.task.labels import LabelCodec, LabelOptions, Layer, Sample
from plantseg.task.types import Tables

MASKS = Layer(
    "masks",
    aliases=("mask", "label", "labels", "annotations", "gt", "seg", "segmentation", "fg"),
    predicted_in="",
    column="mask",
)
UNKNOWN_MASKS = Layer("unknown_masks")  # a file of its own, so that a mask always has two levels
LEAF_LEGEND = {"whole leaf": (0, 170, 255), "other leaf": (255, 190, 90)}
LEAF_INSTANCES = Layer(
    "leaf_instances", predicted_in="leaf_instances", optional=True, drawn_as=tuple(LEAF_LEGEND)
)
LEAF_VISIBILITY = Layer("leaf_visibility", optional=True)
ORGAN_LEGEND = {FLOWER: (230, 50, 30), FRUIT: (0, 158, 115)}
ORGAN_BOXES = Layer("organ_boxes", predicted_in="organ_boxes", optional=True, drawn_as=KINDS)
PLANT, LEAF = "plant", "leaf"
MAX_ID = 2**16 - 1
VALUES = {BACKGROUND: 0, PLANT: 1, UNKNOWN_CLASS: VOID}
LEGEND = {PLANT: (204, 60, 200), **LEAF_LEGEND, **ORGAN_LEGEND}
LEAF_OUTLINE = (20, 20, 60)
PALEST_LEAF = 190  # mean brightness


@dataclass(frozen=True)
class SheetMask:
    plant: np.ndarray  # (H, W) uint8: 255 for plant, 0 for the rest
    confidence: float | None = None  # None unless a model made the mask
    unknown: np.ndarray | None = None  # (H, W) bool: left out of losses and scores
    leaves: Leaves | None = None
    reviewed: bool = False  # a person has corrected or accepted it, so no model redraws it
    only_leaves: bool = False  # the plant was not labelled, so it is unknown beyond its leaves
    foliage: str | None = None  # one of FOLIAGE, where a dataset's images.csv gives it
    organs: Organs | None = None

    @classmethod
    def of(
        cls,
        plant: np.ndarray,
        unknown: np.ndarray | None = None,
        leaves: Leaves | None = None,
        organs: Organs | None = None,
    ) -> Self:
        """From boolean maps (H, W). A pixel that is unknown is not plant."""
        if unknown is None or not unknown.any():
            return cls(plant * np.uint8(255), leaves=leaves, organs=organs)
        return cls(
            (plant & ~unknown) * np.uint8(255), unknown=unknown, leaves=leaves, organs=organs
        )


def read_labels(sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
    labels, foliage = _read_maps(sample, size, options), sample.facts.get("foliage")
    if path := sample.labels.get(ORGAN_BOXES.name):
        labels = replace(labels, organs=Organs(_read_instances(path, size)))
    # A catalogue may have a column of that name with other meanings.
    return replace(labels, foliage=foliage) if foliage in FOLIAGE else labels


def _read_maps(sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
    if LEAF_INSTANCES.name not in sample.labels:
        return _read_plant(sample, size, options)
    ids, visibility = _read_instances(sample.labels[LEAF_INSTANCES.name], size), None
    if shown := sample.labels.get(LEAF_VISIBILITY.name):
        if (visibility := read_ids(shown, size)).max() > 255:
            raise BadFileError(
                f"unknown visibility {visibility.max()} in {shown}; expected 0 to 255"
            )
        visibility = visibility.astype(np.uint8)
    leaves = Leaves(ids, visibility)
    if MASKS.name in sample.labels:
        result = _read_plant(sample, size, options)
        return replace(result, leaves=replace(leaves, unknown=result.unknown))
    marked = sample.labels.get(UNKNOWN_MASKS.name)
    return _only_leaves(replace(leaves, unknown=read_mask(marked, size) if marked else None))


def _read_instances(path: Path, size: Size) -> np.ndarray:
    if (ids := read_ids(path, size, colours=True)).max() > MAX_ID:
        raise BadFileError(f"{path} has ids over {MAX_ID:,}; number its objects from 1")
    return ids.astype(np.uint16, copy=False)


def _only_leaves(leaves: Leaves) -> SheetMask:
    plant = leaves.ids > 0
    return SheetMask(plant * np.uint8(255), unknown=~plant, leaves=leaves, only_leaves=True)


def _read_plant(sample: Sample, size: Size, options: LabelOptions) -> SheetMask:
    """With `invert_masks` undecided, a mask that looks black on white is an error."""
    if MASKS.name not in sample.labels:
        raise BadFileError(f"no mask found for {sample.image}")
    path, invert = sample.labels[MASKS.name], options.invert_masks
    if options.class_map:
        usual = {0: 0, VOID: VOID} if PLANT in options.class_map.values() else {0: 0}
        classes = read_classes(path, size, options.class_map, VALUES, usual)
        return SheetMask.of(classes == VALUES[PLANT], classes == VOID)
    plant, unknown = read_trimap(path, size, sample.usual_levels)
    if invert:
        plant = ~plant
    elif invert is None and not sample.checked and _marks_the_paper(plant, sample.image):
        raise BadFileError(
            f"mask {path} looks black on white: it marks the paper, not the plant. "
            "Invert it, or give prep or eval --invert-masks. "
            "If it is right, give them --no-invert-masks, or predict --force"
        )
    if UNKNOWN_MASKS.name in sample.labels:
        marked = read_mask(sample.labels[UNKNOWN_MASKS.name], size)
        unknown = marked if unknown is None else unknown | marked
    return SheetMask.of(plant, unknown)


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
    leaves, unknown = result.leaves, _marked_unknown(result)
    arrays = {
        MASKS: None if result.only_leaves else result.plant,
        UNKNOWN_MASKS: None if unknown is None else unknown * np.uint8(255),
        LEAF_INSTANCES: leaves.ids if leaves else None,
        LEAF_VISIBILITY: leaves.visibility if leaves else None,
        ORGAN_BOXES: result.organs.ids if result.organs else None,
    }
    return {layer.name: array for layer, array in arrays.items() if array is not None}


def _marked_unknown(result: SheetMask) -> np.ndarray | None:
    return result.leaves.unknown if result.leaves and result.only_leaves else result.unknown


def _from_regions(
    objects: Sequence[Region | Mark], size: Size, used: Collection[str], options: LabelOptions
) -> SheetMask:
    """A source that marks any flower or fruit is taken to mark all of them."""
    if not set(KINDS) & set(used):
        return _leaves_from_regions(objects, size, used)
    organs = [item for item in objects if item.category in KINDS]
    rest = [item for item in objects if item.category not in KINDS]
    if any(item.category == PLANT for item in rest):
        rest += [replace(item, category=PLANT) for item in organs if isinstance(item, Region)]
    if {PLANT, LEAF} & {item.category for item in rest}:
        result = _leaves_from_regions(rest, size, used)
    else:
        result = SheetMask.of(np.zeros(size, bool), unknown=np.ones(size, bool))
    return replace(result, organs=Organs.of(map(Box.around, organs), size))


def _leaves_from_regions(
    objects: Sequence[Region | Mark], size: Size, used: Collection[str]
) -> SheetMask:
    """A leaf is part of the plant. Where two overlap, the higher or else the later is on top."""
    blades = [item for item in objects if item.category == LEAF]
    if any(isinstance(blade, Mark) for blade in blades):
        raise BadFileError(
            "a leaf has only a box or a point; outline it, or --class-map leaf=plant"
        )
    parts = [replace(item, category=PLANT) if item.category == LEAF else item for item in objects]
    result = _plant_from_regions(parts, size)
    if not blades and (LEAF not in used or result.plant.any()):
        return result
    ids = np.zeros(size, np.uint16)
    outlined = [blade for blade in blades if isinstance(blade, Region)]
    for leaf, blade in enumerate(uncovered(outlined, outlined, size), 1):
        ids[blade.box][blade.mask] = leaf
    leaves = Leaves(ids, unknown=result.unknown)
    has_plant = not blades or any(item.category == PLANT for item in objects)
    return replace(result, leaves=leaves) if has_plant else _only_leaves(leaves)


def _plant_from_regions(objects: Sequence[Region | Mark], size: Size) -> SheetMask:
    """A plant with no outline lies somewhere in its box, or anywhere around its point."""
    plant, unknown = np.zeros((2, *size), bool)
    marks = [item for item in objects if isinstance(item, Mark)]
    regions = [item for item in objects if isinstance(item, Region)]
    for region in uncovered(regions, regions, size):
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
    return SheetMask.of(plant, unknown & ~plant)


def _complete(pixels: np.ndarray, labels: SheetMask, guess: SheetMask | None) -> SheetMask:
    """Take what was not labelled from the starting model, so that training does not undo it."""
    if guess is None:
        return labels
    plant, leaves = labels.plant, labels.leaves
    if labels.unknown is not None:
        plant = np.where(labels.unknown, guess.plant, plant)
    if guess.leaves and leaves is None:
        # Other foliage is too often guessed leaflet by leaflet, so its leaves stay unknown.
        leaves = Leaves(guess.leaves.ids) if labels.foliage in (None, SIMPLE) else None
    elif guess.leaves and leaves and leaves.unknown is not None:
        taken = leaves.unknown & (leaves.ids == 0) & (guess.leaves.ids > 0)
        leaves = Leaves(np.where(taken, guess.leaves.ids + leaves.ids.max(), leaves.ids))
    organs = labels.organs or guess.organs
    return SheetMask(plant, leaves=leaves, foliage=labels.foliage, organs=organs)


def _to_regions(result: SheetMask) -> Iterator[Region | Mark]:
    if result.plant.any() and not result.only_leaves:
        yield Region(PLANT, np.s_[:, :], result.plant > 0, score=result.confidence)
    if result.leaves:
        for leaf, box, mask in instances(result.leaves.ids):
            yield Region(LEAF, box, mask, id=leaf, score=result.leaves.scores.get(leaf))
    if result.organs:
        for organ, found in result.organs.boxes().items():
            yield replace(found.mark, id=organ, score=found.score)
    if (unknown := _marked_unknown(result)) is not None:
        yield Region(UNKNOWN_CLASS, np.s_[:, :], unknown)


def _with_scores(result: SheetMask, tables: Tables) -> SheetMask:
    leaves, organs = result.leaves, result.organs
    return replace(
        result,
        confidence=tables["images"][0].get("confidence"),
        leaves=leaves and replace(leaves, scores=scores_by("leaf_id", tables.get("leaves", ()))),
        organs=organs and replace(organs, scores=scores_by("organ_id", tables.get("organs", ()))),
    )


def _draw(result: SheetMask, picture: np.ndarray) -> np.ndarray:
    kinds = (shrunk_like(result.plant, picture) > 0).astype(int)
    if leaves := result.leaves:
        ids = shrunk_like(leaves.ids, picture)
        whole = np.isin(ids, [leaf for leaf, is_whole in leaves.wholeness().items() if is_whole])
        kinds = np.select([whole, ids > 0], [2, 3], kinds)
    picture = tint(picture, kinds, [LEGEND[name] for name in (PLANT, *LEAF_LEGEND)])
    if leaves:
        picture = outline(picture, ids, LEAF_OUTLINE)
    if result.organs:
        boxes = shrunk_like(result.organs.ids, picture)
        picture = tint(
            picture, inner_edges(boxes) * kind_numbers(boxes), [*ORGAN_LEGEND.values()], 1
        )
    if (unknown := _marked_unknown(result)) is None:
        return picture
    return tint(picture, shrunk_like(unknown, picture), [UNKNOWN_COLOUR])


def _warp(labels: SheetMask, warp: Warp) -> SheetMask:
    """`plant` becomes the share of each pixel that is plant, out of 255."""
    unknown = None if labels.unknown is None else warp.shares(labels.unknown * np.uint8(255)) > 0
    if leaves := labels.leaves:
        maps = (leaves.visibility, leaves.unknown)
        shown, unlabelled = (None if own is None else warp.ids(own) for own in maps)
        leaves = Leaves(warp.ids(leaves.ids), shown, unlabelled, foliage=leaves.foliage)
    plant, organs = warp.shares(labels.plant), labels.organs and labels.organs.warped(warp)
    return replace(labels, plant=plant, unknown=unknown, leaves=leaves, organs=organs)


def _paste(under: SheetMask, over: SheetMask, mask: np.ndarray) -> SheetMask:
    def unknown(below: np.ndarray | None, above: np.ndarray | None) -> np.ndarray:
        return np.where(mask, False if above is None else above, False if below is None else below)

    leaves = None
    if (below := under.leaves) and (above := over.leaves):
        shown = None
        if below.visibility is not None and above.visibility is not None:
            covered = np.isin(below.ids, np.unique(below.ids[mask]))
            shown = np.where(mask, above.visibility, below.visibility * ~covered)
        ids = pasted_ids(below.ids, above.ids, mask)
        leaves = replace(
            below, ids=ids, visibility=shown, unknown=unknown(below.unknown, above.unknown)
        )
    plant = np.where(mask, over.plant, under.plant)
    # A box may be pasted or covered in part, so the flowers and fruit are no longer known.
    unlabelled = unknown(under.unknown, over.unknown)
    return replace(under, plant=plant, unknown=unlabelled, leaves=leaves, organs=None)


LABELS = LabelCodec[SheetMask](
    layers=[MASKS, UNKNOWN_MASKS, LEAF_INSTANCES, LEAF_VISIBILITY, ORGAN_BOXES],
    classes=[PLANT, LEAF, *KINDS],
    legend=LEGEND,
    options=["invert_masks", "class_map"],
    read=read_labels,
    encode=_encode,
    from_regions=_from_regions,
    to_regions=_to_regions,
    with_scores=_with_scores,
    draw=_draw,
    foreground=lambda result: result.plant,
    remark=lambda labels: "" if labels.plant.any() or labels.organs else "the mask is empty",
    survey=_survey,
    warp=_warp,
    paste=_paste,
    complete=_complete,
)
