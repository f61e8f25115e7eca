"""A result as a list of objects, which is how labelling tools hold it, and back."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from plantseg.errors import BadFileError
from plantseg.field.labels.boxes import from_marks, to_marks
from plantseg.field.result import (
    CLASS_NAMES,
    CROP,
    NOT_CROP,
    PLANT_CLASSES,
    SOIL,
    UNKNOWN,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
    distinct_plants,
)
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regions import UNKNOWN_CLASS, Mark, Region, instances, uncovered
from plantseg.io.images.read import Size

LEAF = "leaf"
COVER_CLASSES = {"crop_cover": CROP, "weed_cover": WEED}  # of that class, but of no one plant
CLASSES = (*PLANT_CLASSES, LEAF, *COVER_CLASSES)
# The classes that are areas and not objects, in the order in which they are painted.
AREA_CLASSES = {"not_crop": NOT_CROP, **COVER_CLASSES, UNKNOWN_CLASS: UNKNOWN}
CROWDS = {"crop": "crop_cover", "weed": "weed_cover", LEAF: UNKNOWN_CLASS}
SAME_BOX = 0.5  # the IoU above which a box is that of an outlined plant


def to_regions(result: PanopticResult) -> Iterator[Region | Mark]:
    if result.semantics is not None:
        semantics = WHOLE_CLASS[result.semantics]
        plants = (
            np.zeros_like(semantics)
            if result.plants is None
            else distinct_plants(result.plants, semantics)
        )
        table = ContingencyTable.of(plants, semantics)
        classes = table.majority(*table.columns)
        for distinct, box, mask in instances(plants):
            name, plant = CLASS_NAMES[classes[distinct]], distinct // 2
            yield Region(name, box, mask, id=plant, score=result.plant_scores.get(plant))
        names = {value: name for name, value in AREA_CLASSES.items()}
        for value, box, mask in instances(semantics * (plants == 0)):
            yield Region(names[value], box, mask)
    if result.leaves is not None:
        for leaf, box, mask in instances(result.leaves):
            yield Region(LEAF, box, mask, id=leaf, score=result.leaf_scores.get(leaf))
    if result.boxes is not None:
        yield from to_marks(result.boxes)


def from_regions(
    objects: Sequence[Region | Mark], size: Size, used: Collection[str]
) -> PanopticResult:
    """What no object covers is soil, but only on an image whose plants were outlined.

    Instances are known only if `used`, the classes of the whole source, has one of theirs.
    """
    regions = [item for item in objects if isinstance(item, Region)]
    marks = [item for item in objects if isinstance(item, Mark)]
    regions += [m.filled() for m in marks if m.is_rectangle and m.category in AREA_CLASSES]
    marks = [m for m in marks if not (m.is_rectangle and m.category in AREA_CLASSES)]
    blades = [region for region in regions if region.category == LEAF]
    regions = [region for region in regions if region.category != LEAF]
    # A leaf is not hidden by a crop, which may be its own.
    others = [region for region in regions if region.category not in ("crop", "crop_cover")]
    blades, regions = uncovered(blades, [*blades, *others], size), uncovered(regions, regions, size)

    whole = [region for region in regions if region.category in PLANT_CLASSES]
    plants, classes = _paint(whole, size, [PLANT_CLASSES[region.category] for region in whole])
    leaves, _ = _paint(blades, size, [0] * len(blades))
    semantics = np.zeros(size, np.uint8)
    for name, value in AREA_CLASSES.items():
        for region in regions:
            if region.category == name:
                semantics[region.box][region.mask] = value
    np.copyto(semantics, classes, where=classes > 0)

    outlined = ((semantics != SOIL) & (semantics != UNKNOWN)).any()
    # A leaf that was not outlined would be taught as no leaf, so then none is known.
    lacks_leaves = any(m.category == LEAF for m in marks) or (
        not blades and (marks or (semantics == CROP).any())
    )
    marks = [m for m in marks if m.category != LEAF and not _is_outlined(m, whole, classes)]
    for mark in marks:
        around = np.s_[:, :] if mark.is_point else mark.box
        if not mark.is_point or semantics[mark.box].max(initial=SOIL) in (SOIL, NOT_CROP):
            bare = np.isin(semantics[around], (SOIL, NOT_CROP))
            semantics[around][bare] = np.where(leaves[around][bare] > 0, CROP, UNKNOWN)
    boxes = from_marks(mark for mark in marks if mark.category in PLANT_CLASSES)

    has_pixels = outlined or not (blades or any(isinstance(item, Mark) for item in objects))
    has_pixels = has_pixels and (set(used) != {LEAF})
    has_leaves = LEAF in used and not lacks_leaves
    if not (has_pixels or has_leaves or len(boxes)):
        raise BadFileError("it has no outline, and only crops and weeds can be boxes or points")
    return PanopticResult(
        semantics if has_pixels else None,
        plants if has_pixels and set(used) & set(PLANT_CLASSES) else None,
        leaves if has_leaves else None,
        boxes=boxes if len(boxes) else None,
        image_size=size,
    )


def _is_outlined(mark: Mark, plants: Sequence[Region], classes: np.ndarray) -> bool:
    """Whether a point or a box only repeats a plant that has an outline."""
    if mark.is_point:
        return bool((classes[mark.box] == PLANT_CLASSES.get(mark.category, -1)).any())
    return any(p.category == mark.category and _iou(p.box, mark.box) > SAME_BOX for p in plants)


def _iou(one: Sequence[slice], other: Sequence[slice]) -> float:
    shared = first = second = 1
    for a, b in zip(one, other, strict=True):
        shared *= max(0, min(a.stop, b.stop) - max(a.start, b.start))
        first, second = first * (a.stop - a.start), second * (b.stop - b.start)
    return shared / (first + second - shared)


def _paint(
    regions: Sequence[Region], size: Size, classes: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Maps of ids, numbered in order from 1, and of classes.

    Where regions still overlap, the smaller lies on top, so that no object is lost under a
    loosely drawn neighbour.
    """
    ids, painted = np.zeros(size, np.int32), np.zeros(size, np.uint8)
    for index in sorted(range(len(regions)), key=lambda i: -np.count_nonzero(regions[i].mask)):
        box, mask = regions[index].box, regions[index].mask
        ids[box][mask], painted[box][mask] = index + 1, classes[index]
    shown = 0  # a region that is wholly covered gets no number
    for number, region in enumerate(regions, 1):
        own = ids[region.box] == number
        shown += bool(own.any())
        ids[region.box][own] = shown
    return ids, painted
