"""The tools that correct a sheet's flowers and fruit in `review`."""

from functools import partial

import cv2
import numpy as np

from plantseg.herbarium.flowers import (
    FLOWER,
    FRUIT,
    KINDS,
    Box,
    Organs,
    fill_boxes,
    id_after,
    kind_numbers,
    kind_of,
)
from plantseg.herbarium.labels import ORGAN_BOXES, ORGAN_LEGEND
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.reports.overlays import inner_edges
from plantseg.task.edit import Tool, View
from plantseg.task.types import Arrays

IDS = ORGAN_BOXES.name


def add(kind: str, layers: Arrays, gesture: Gesture) -> None:
    x, y, width, height = cv2.boundingRect(gesture.inside(layers[IDS].shape).view(np.uint8))
    if min(width, height) < 2:
        raise EditError(f"Draw round the {kind}, inside the picture.")
    boxes = Organs(layers[IDS]).boxes()
    boxes[id_after(max(boxes, default=0), kind)] = Box(kind, x, y, x + width, y + height)
    fill_boxes(layers[IDS], boxes)


def delete(layers: Arrays, gesture: Gesture) -> None:
    boxes = Organs(layers[IDS]).boxes()
    del boxes[_clicked(layers, gesture)]
    fill_boxes(layers[IDS], boxes)


def switch(layers: Arrays, gesture: Gesture) -> None:
    organ = _clicked(layers, gesture)
    other = id_after(int(layers[IDS].max()), kind_of(organ + 1))
    np.putmask(layers[IDS], layers[IDS] == organ, other)


def clear(layers: Arrays, gesture: Gesture) -> None:
    inside, boxes = gesture.inside(layers[IDS].shape), Organs(layers[IDS]).boxes()
    kept = {organ: box for organ, box in boxes.items() if inside[box.window].mean() < 0.5}
    fill_boxes(layers[IDS], kept)


def paint(layers: Arrays) -> np.ndarray:
    return kind_numbers(layers[IDS]) + inner_edges(layers[IDS]) * np.uint8(len(KINDS))


def _clicked(layers: Arrays, gesture: Gesture) -> int:
    if not (place := gesture.hit(layers[IDS])):
        raise EditError("There is no flower or fruit there; click in a box.")
    return int(layers[IDS][place])


def _adding(kind: str, key: str) -> Tool:
    hint = f"Draw round a missed {kind}."
    return Tool(
        f"add-{kind}", f"Add {kind}", key, "loop", partial(add, kind), hint, ORGAN_LEGEND[kind]
    )


ORGAN_VIEW = View(
    "organs",
    IDS,
    (
        _adding(FLOWER, "F"),
        _adding(FRUIT, "B"),
        Tool("delete", "Delete", "X", "click", delete, "Click a box that holds neither."),
        Tool("switch", "Switch class", "S", "click", switch, "Click a box of the wrong class."),
        Tool("clear", "Clear area", "C", "loop", clear, "Draw round the boxes to remove."),
    ),
    paint,
    [(*colour, opacity) for opacity in (30, 255) for colour in ORGAN_LEGEND.values()],
    ORGAN_LEGEND,
)
