"""The tools that correct a sheet's leaves in `review`. What is taken off a leaf stays plant."""

import numpy as np

from plantseg.herbarium.labels import LEAF, LEAF_INSTANCES, MASKS
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.instances.editing import new_id, split_along
from plantseg.reports.leaf_shades import LEAF_LEGEND, LEAF_PALETTE, WHITE, shade_leaves
from plantseg.task.edit import Tool, View
from plantseg.task.types import Arrays

IDS = LEAF_INSTANCES.name


def add(layers: Arrays, gesture: Gesture) -> None:
    _paint(layers, gesture.inside(layers[IDS].shape), new_id(layers[IDS]))


def extend(layers: Arrays, gesture: Gesture) -> None:
    _paint(layers, gesture.stroke(layers[IDS].shape), _clicked(layers, gesture))


def delete(layers: Arrays, gesture: Gesture) -> None:
    np.putmask(layers[IDS], layers[IDS] == _clicked(layers, gesture), 0)


def merge(layers: Arrays, gesture: Gesture) -> None:
    first, second = (_clicked(layers, gesture, index) for index in (0, -1))
    if first == second:
        raise EditError("Both clicks are on the same leaf.")
    np.putmask(layers[IDS], layers[IDS] == second, first)


def split(layers: Arrays, gesture: Gesture) -> None:
    split_along(layers[IDS], gesture, LEAF)


def erase(layers: Arrays, gesture: Gesture) -> None:
    np.putmask(layers[IDS], gesture.stroke(layers[IDS].shape), 0)


def clear(layers: Arrays, gesture: Gesture) -> None:
    np.putmask(layers[IDS], gesture.inside(layers[IDS].shape), 0)


def _clicked(layers: Arrays, gesture: Gesture, index: int = 0) -> int:
    if not (place := gesture.hit(layers[IDS], index)):
        raise EditError("There is no leaf there; start on one.")
    return int(layers[IDS][place])


def _paint(layers: Arrays, where: np.ndarray, leaf: int) -> None:
    """Only plant becomes leaf, so a rough loop takes the mask's outline."""
    if not (where := where & (layers[MASKS.name] > 0)).any():
        raise EditError("There is no plant there; add it to the mask first.")
    np.putmask(layers[IDS], where, leaf)


LEAF_VIEW = View(
    "leaves",
    IDS,
    (
        Tool("add-leaf", "Add leaf", "F", "loop", add, "Draw round a missed leaf.", WHITE),
        Tool("delete", "Delete", "X", "click", delete, "Click a leaf that is not one."),
        Tool("merge", "Merge", "M", "pair", merge, "Click two parts of one leaf."),
        Tool("split", "Split", "K", "line", split, "Draw a line across a leaf."),
        Tool("brush", "Brush", "B", "brush", extend, "Start on a leaf, and extend it.", WHITE),
        Tool("erase", "Eraser", "E", "brush", erase, "Paint over what is not leaf."),
        Tool("clear", "Clear area", "C", "loop", clear, "Draw round what is not leaf."),
    ),
    lambda layers: shade_leaves(layers[IDS], layers[MASKS.name]),
    LEAF_PALETTE,
    LEAF_LEGEND,
)
