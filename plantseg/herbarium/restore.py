"""A sheet's labels from files, with what the models said of them."""

import math
from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from plantseg.herbarium.flowers import FLOWER, Box, Organs
from plantseg.herbarium.labels import LEAF_INSTANCES, MASKS, ORGAN_BOXES, SheetMask
from plantseg.herbarium.leaves import SIMPLE, Leaves
from plantseg.herbarium.organs.measurements import UNCOUNTED
from plantseg.herbarium.organs.phenology import COLUMNS, PROBABILITIES
from plantseg.instances.editing import mostly_within
from plantseg.instances.regions import instances
from plantseg.task.measure import FLAGS, Predicted, overruled

SLIGHTLY = 0.1  # of a blade's area and of its side; a smaller edit leaves it as whole as it was


def restore(result: SheetMask, predicted: Predicted) -> SheetMask:
    confidence = None if MASKS.name in predicted.edited else predicted.row.get("confidence")
    leaves = _on_the_plant(result, predicted.edited)
    leaves = leaves and _restore_leaves(leaves, predicted)
    result = replace(result, reviewed=predicted.accepted or bool(predicted.edited))
    organs = result.organs and _restore_organs(result.organs, predicted)
    return replace(result, confidence=confidence, leaves=leaves, organs=organs)


def without_unmeasured(
    labels: SheetMask, flags: Collection[str], edited: Collection[str]
) -> SheetMask:
    """The model's blades on foliage that it cannot count are unknown."""
    if set(flags) & set(UNCOUNTED.values()) and LEAF_INSTANCES.name not in edited:
        return replace(labels, leaves=None)
    return replace(labels, leaves=_on_the_plant(labels, edited))


def _on_the_plant(labels: SheetMask, edited: Collection[str]) -> Leaves | None:
    """A leaf that was mostly taken out of the mask is no leaf, although its file still has it."""
    if labels.leaves is None or MASKS.name not in edited:
        return labels.leaves
    ids = labels.leaves.ids
    return replace(labels.leaves, ids=ids * mostly_within(ids, labels.plant > 0))


def _restore_organs(organs: Organs, predicted: Predicted) -> Organs:
    """A box keeps its score until it changes, and the sheet its probabilities until any does."""
    boxes, scores = organs.boxes(), {}
    for row in predicted.table("organs", COLUMNS).rows():
        organ, *box = (row[column] for column in COLUMNS[:-1])
        if row.get("score") is not None and boxes.get(organ) == Box(*box):
            scores[organ] = row["score"]
    summary = predicted.row
    if ORGAN_BOXES.name in predicted.edited or summary.get(PROBABILITIES[FLOWER]) is None:
        return Organs(organs.ids, scores)
    return Organs(organs.ids, scores, {kind: summary[name] for kind, name in PROBABILITIES.items()})


def _restore_leaves(leaves: Leaves, predicted: Predicted) -> Leaves:
    table = predicted.table(
        "leaves", ["leaf_id", "score", "whole", "compound", "area_px", "x", "y"]
    )
    known = {row["leaf_id"]: row for row in table.rows()}
    scores, whole, drawn = {}, {}, []
    for leaf, (down, across), mask in instances(leaves.ids):
        moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
        area = moments["m00"]
        centre = across.start + moments["m10"] / area, down.start + moments["m01"] / area
        if not (row := known.get(leaf)):
            drawn.append(leaf)
            continue
        moved = math.dist(centre, (row["x"], row["y"])) / math.sqrt(area)
        if abs(row["area_px"] - area) > SLIGHTLY * area or moved > SLIGHTLY:
            drawn.append(leaf)
            continue
        whole[leaf] = row["whole"]
        if row["area_px"] == area and row.get("score") is not None:
            scores[leaf] = row["score"]
    compound = [leaf for leaf in whole if known[leaf].get("compound")]
    if drawn:
        by_outline = leaves.wholeness()
        whole |= {leaf: by_outline[leaf] for leaf in drawn}
    height, width = leaves.ids.shape
    for (x, y), is_whole in predicted.whole.items():
        if 0 <= x < width and 0 <= y < height and (leaf := int(leaves.ids[y, x])):
            whole[leaf] = is_whole

    # Only a person who has corrected the leaves can have made them countable.
    is_settled = predicted.accepted and LEAF_INSTANCES.name in predicted.edited
    flags = overruled(() if is_settled else predicted.row.get(FLAGS, ()), predicted.flags)
    foliage = next((kind for kind, flag in UNCOUNTED.items() if flag in flags), SIMPLE)
    return replace(leaves, scores=scores, whole=whole, foliage=foliage, compound=compound)
