"""The tools that correct a sheet's leaves in `review`. What is taken off a leaf stays plant."""

from collections.abc import Iterator

import numpy as np

from plantseg.herbarium.labels import LEAF, LEAF_INSTANCES, MASKS
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.instances.editing import new_id, split_along, with_slivers
from plantseg.reports.leaf_shades import LEAF_LEGEND, LEAF_PALETTE, SHADES, WHITE, shade_leaves
from plantseg.task.edit import Marker, Scene, Tool, View
from plantseg.task.types import Arrays, Tables

IDS = LEAF_INSTANCES.name
WHOLE_LEGEND = {"whole": (0, 110, 200), "not whole": (190, 90, 0)}


def add(layers: Arrays, gesture: Gesture) -> None:
    """A leaf that is drawn again leaves nothing behind, not even where the mask has holes."""
    leaf = new_id(layers[IDS])
    clear(layers, gesture)
    _paint(layers, gesture.inside(layers[IDS].shape), leaf)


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
    np.putmask(layers[IDS], with_slivers(layers[IDS], gesture.inside(layers[IDS].shape)), 0)


def switch_whole(layers: Arrays, gesture: Gesture, scene: Scene) -> None:
    ids, place = layers[IDS], gesture.hit(layers[IDS])
    whole = {row["leaf_id"]: row["whole"] for row in scene.tables().get("leaves", ())}
    if not place or (leaf := int(ids[place])) not in whole:
        raise EditError("There is no leaf there; click on one.")
    for x, y in list(scene.whole):
        if leaf in ids[y : y + 1, x : x + 1]:
            del scene.whole[x, y]
    scene.whole[place[::-1]] = not whole[leaf]


def whole_leaves(tables: Tables) -> Iterator[Marker]:
    for leaf in tables.get("leaves", ()):
        text, meaning = ("✓", "whole") if leaf["whole"] else ("✗", "not whole")
        yield Marker(leaf["x"], leaf["y"], text, WHOLE_LEGEND[meaning], (IDS, leaf["leaf_id"]))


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
        Tool(
            "switch",
            "Whole or not",
            "S",
            "click",
            switch_whole,
            "Click a leaf to switch it.",
            looks=True,
        ),
        Tool("delete", "Delete", "X", "click", delete, "Click a leaf that is not one."),
        Tool("merge", "Merge", "M", "pair", merge, "Click two parts of one leaf."),
        Tool("split", "Split", "K", "line", split, "Draw a line across a leaf."),
        Tool("brush", "Brush", "B", "brush", extend, "Start on a leaf, and extend it.", WHITE),
        Tool("erase", "Eraser", "E", "brush", erase, "Paint over what is not leaf."),
        Tool("clear", "Clear area", "C", "loop", clear, "Draw round what is not leaf."),
    ),
    lambda layers: shade_leaves(layers[IDS] * (layers[MASKS.name] > 0), layers[MASKS.name]),
    LEAF_PALETTE,
    LEAF_LEGEND,
    marked=True,
    shaded=(IDS, len(SHADES)),
)
