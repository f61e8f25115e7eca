"""The tools that correct a sheet's mask in `review`."""

import numpy as np

from plantseg.herbarium.flowers import Organs
from plantseg.herbarium.labels import LEAF_INSTANCES, LEGEND, MASKS, ORGAN_BOXES, SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.organs.box_editing import ORGAN_VIEW
from plantseg.herbarium.organs.editing import LEAF_VIEW, WHOLE_LEGEND, whole_leaves
from plantseg.herbarium.organs.measurements import UNCOUNTED
from plantseg.imaging.gestures import EditError, Gesture, piece_at
from plantseg.reports.overlays import inner_edges
from plantseg.task.edit import Editor, Tool, View
from plantseg.task.types import Arrays

PLANT = LEGEND["plant"]


def brush(layers: Arrays, gesture: Gesture) -> None:
    mask = layers[MASKS.name]
    np.putmask(mask, gesture.stroke(mask.shape), 255)


def erase(layers: Arrays, gesture: Gesture) -> None:
    mask = layers[MASKS.name]
    np.putmask(mask, gesture.stroke(mask.shape), 0)


def fill(layers: Arrays, gesture: Gesture) -> None:
    mask = layers[MASKS.name]
    np.putmask(mask, gesture.inside(mask.shape), 255)


def clear(layers: Arrays, gesture: Gesture) -> None:
    mask = layers[MASKS.name]
    np.putmask(mask, gesture.inside(mask.shape), 0)


def remove_piece(layers: Arrays, gesture: Gesture) -> None:
    mask = layers[MASKS.name]
    if not (place := gesture.hit(mask)):
        raise EditError("Click on a piece of the mask.")
    np.putmask(mask, piece_at(mask > 0, place), 0)


def paint(layers: Arrays) -> np.ndarray:
    mask = layers[MASKS.name]
    return (mask > 0).view(np.uint8) + inner_edges(mask)


def _result(layers: Arrays) -> SheetMask:
    ids, boxes = layers.get(LEAF_INSTANCES.name), layers.get(ORGAN_BOXES.name)
    return SheetMask(
        layers[MASKS.name],
        leaves=None if ids is None else Leaves(ids),
        organs=None if boxes is None else Organs(boxes),
    )


TOOLS = (
    Tool("remove", "Remove piece", "X", "click", remove_piece, "Click a piece that is not plant."),
    Tool("brush", "Brush", "B", "brush", brush, "Paint over plant that was missed.", PLANT),
    Tool("erase", "Eraser", "E", "brush", erase, "Paint over what is not plant."),
    Tool("fill", "Add area", "F", "loop", fill, "Draw round plant that was missed.", PLANT),
    Tool("clear", "Clear area", "C", "loop", clear, "Draw round what is not plant."),
)
MASK_VIEW = View("mask", MASKS.name, TOOLS, paint, [(*PLANT, 90), (*PLANT, 255)], {"plant": PLANT})
EDITOR = Editor[SheetMask](
    views=[MASK_VIEW, LEAF_VIEW, ORGAN_VIEW],
    result=_result,
    markers=whole_leaves,
    marker_legend=WHOLE_LEGEND,
    flags=tuple(UNCOUNTED.values()),
)
