"""Corrections to plants and leaves. Each changes the layers in place, and keeps them in agreement.

A plant has one class, soil has no id, and only crops have leaves. A model may lack a layer of ids.
"""

import cv2
import numpy as np

from plantseg.field.result import CROP, LAYER_FIELDS, WEED, WHOLE_CLASS
from plantseg.imaging.gestures import EditError, Gesture, piece_at
from plantseg.instances.editing import commonest, new_id, split_along
from plantseg.task.types import Arrays

SEMANTICS, PLANTS, LEAVES = LAYER_FIELDS
NOUNS = {PLANTS: "plant", LEAVES: "leaf"}
REACH = np.ones((7, 7), np.uint8)  # a new leaf belongs to a crop that is this near


def switch_class(layers: Arrays, gesture: Gesture) -> None:
    where = _clicked(layers, PLANTS, gesture)
    was_crop = commonest(WHOLE_CLASS[layers[SEMANTICS][where]]) == CROP
    _assign(layers, where, {SEMANTICS: WEED, LEAVES: 0} if was_crop else {SEMANTICS: CROP})


def add_plant(kind: int, layers: Arrays, gesture: Gesture) -> None:
    _paint_plant(layers, gesture.inside(_size(layers)), kind, _new_id(layers, PLANTS))


def add_leaf(layers: Arrays, gesture: Gesture) -> None:
    where = gesture.inside(_size(layers))
    near = cv2.dilate(where.view(np.uint8), REACH).view(bool)
    plant = _crop_in(layers, where) or _crop_in(layers, near) or _new_id(layers, PLANTS)
    _assign(layers, where, {SEMANTICS: CROP, PLANTS: plant, LEAVES: _new_id(layers, LEAVES)})


def delete(level: str, layers: Arrays, gesture: Gesture) -> None:
    where = _clicked(layers, level, gesture)
    if level == LEAVES and SEMANTICS in layers:  # a weed stays when a leaf is taken off it
        layers[LEAVES][where] = 0
        where &= WHOLE_CLASS[layers[SEMANTICS]] != WEED
    _assign(layers, where, dict.fromkeys(layers, 0))


def erase(layers: Arrays, gesture: Gesture) -> None:
    _assign(layers, gesture.stroke(_size(layers)), dict.fromkeys(layers, 0))


def clear(layers: Arrays, gesture: Gesture) -> None:
    _assign(layers, gesture.inside(_size(layers)), dict.fromkeys(layers, 0))


def extend(level: str, layers: Arrays, gesture: Gesture) -> None:
    """Add a stroke to the instance that it starts on."""
    _join(layers, level, _clicked(layers, level, gesture), gesture.stroke(_size(layers)))


def merge(level: str, layers: Arrays, gesture: Gesture) -> None:
    """Give the second instance the first one's id and class."""
    first, second = (_clicked(layers, level, gesture, index) for index in (0, -1))
    if (first & second).any():
        raise EditError(f"Both clicks are on the same {NOUNS[level]}.")
    _join(layers, level, first, second)


def split(level: str, layers: Arrays, gesture: Gesture) -> None:
    kept, moved = split_along(layers[level], gesture, NOUNS[level])
    if level == PLANTS and LEAVES in layers:  # a leaf that was cut through is now two
        leaves = layers[LEAVES]
        for leaf in np.intersect1d(leaves[moved], leaves[kept]):
            leaves[moved & (leaves == leaf)] = leaf and _new_id(layers, LEAVES)


def _clicked(layers: Arrays, level: str, gesture: Gesture, index: int = 0) -> np.ndarray:
    """(H, W) bool: the instance at a point, or else the patch of plant there that has no id."""
    ids = layers.get(level)
    if not (place := gesture.hit(layers[SEMANTICS if SEMANTICS in layers else level], index)):
        raise EditError(f"There is no {NOUNS[level]} there; start on one.")
    if ids is not None and ids[place]:
        return ids == ids[place]
    alike = layers[SEMANTICS] == layers[SEMANTICS][place]
    if level == LEAVES and WHOLE_CLASS[layers[SEMANTICS][place]] == WEED:
        raise EditError("That is a weed, and only crops have leaves.")
    return piece_at(alike if ids is None else alike & (ids == 0), place)


def _join(layers: Arrays, level: str, instance: np.ndarray, added: np.ndarray) -> None:
    own = commonest(layers[level][instance]) if level in layers else 0
    own, where = own or _new_id(layers, level), instance | added
    if level == PLANTS:
        _paint_plant(layers, where, commonest(WHOLE_CLASS[layers[SEMANTICS][instance]]), own)
    else:
        plant = _crop_in(layers, instance) or _new_id(layers, PLANTS)
        _assign(layers, where, {SEMANTICS: CROP, PLANTS: plant, LEAVES: own})


def _paint_plant(layers: Arrays, where: np.ndarray, kind: int, plant: int) -> None:
    _assign(layers, where, {SEMANTICS: kind, PLANTS: plant} | ({LEAVES: 0} if kind == WEED else {}))


def _assign(layers: Arrays, where: np.ndarray, values: dict[str, int]) -> None:
    for name in values.keys() & layers.keys():
        layers[name][where] = values[name]


def _crop_in(layers: Arrays, where: np.ndarray) -> int:
    """The id of the crop that covers most of a region, or 0."""
    if PLANTS not in layers:
        return 0
    return commonest(layers[PLANTS][where][WHOLE_CLASS[layers[SEMANTICS][where]] == CROP])


def _new_id(layers: Arrays, level: str) -> int:
    return new_id(layers[level]) if level in layers else 0


def _size(layers: Arrays) -> tuple[int, int]:
    return next(iter(layers.values())).shape
