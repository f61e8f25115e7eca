"""Corrections to plants and leaves. Each changes the layers in place, and keeps them in agreement.

A plant has one class, soil has no id, and only crops have leaves. A model may lack a layer of ids.
"""

import cv2
import numpy as np

from plantseg.field.predict.rle import EncodedResult
from plantseg.field.result import CROP, LAYER_FIELDS, SOIL, WEED, WHOLE_CLASS
from plantseg.imaging.foliage import foliage_by_colour
from plantseg.imaging.gestures import EditError, Gesture, piece_at
from plantseg.instances.editing import (
    SLIVER,
    commonest,
    mostly_within,
    new_id,
    split_along,
    with_slivers,
)
from plantseg.instances.regions import instances
from plantseg.task.edit import Scene
from plantseg.task.types import Arrays

SEMANTICS, PLANTS, LEAVES = LAYER_FIELDS
NOUNS = {PLANTS: "plant", LEAVES: "leaf"}
REACH = np.ones((7, 7), np.uint8)  # a new leaf belongs to a crop that is this near
SPECK = 0.05  # of the largest piece of foliage in a loop


def switch_class(layers: Arrays, gesture: Gesture, scene: Scene) -> None:
    """A weed that becomes a crop gets the leaves that the model saw on it."""
    where = _clicked(layers, PLANTS, gesture)
    was_crop = commonest(WHOLE_CLASS[layers[SEMANTICS][where]]) == CROP
    _assign(layers, where, {SEMANTICS: WEED, LEAVES: 0} if was_crop else {SEMANTICS: CROP})
    if was_crop or LEAVES not in layers or not (prediction := scene.prediction()):
        return
    if (seen := EncodedResult.from_arrays(prediction).decode().leaves) is not None:
        leaves = layers[LEAVES]
        for leaf, box, mask in instances(seen * (mostly_within(seen, where) & where)):
            leaves[box][mask] = new_id(leaves) if (leaves == leaf).any() else leaf


def add_plant(kind: int, layers: Arrays, gesture: Gesture, scene: Scene) -> str | None:
    """A leaf, or a plant that has none, is taken from another plant whole or not at all."""
    where, notice = _outlined(layers, gesture, scene, layers[SEMANTICS] == SOIL)
    loop = gesture.inside(_size(layers)) & (not gesture.is_click)
    taken = loop & (layers[SEMANTICS] != SOIL)
    for ids in (layers[level] for level in (PLANTS, LEAVES) if level in layers):
        taken = np.where(ids > 0, mostly_within(ids, loop), taken)
    if notice and taken.any():  # the loop is round a plant that was found, so the rest is soil
        where, notice = taken, None
    _paint_plant(layers, where | taken, kind, _new_id(layers, PLANTS))
    return notice


def add_leaf(layers: Arrays, gesture: Gesture, scene: Scene) -> str | None:
    free = layers[LEAVES] == 0 if gesture.is_click else np.ones(_size(layers), bool)
    where, notice = _outlined(layers, gesture, scene, free)
    near = cv2.dilate(where.view(np.uint8), REACH).view(bool)
    plant = _crop_in(layers, where) or _crop_in(layers, near) or _new_id(layers, PLANTS)
    leaf = _new_id(layers, LEAVES)
    layers[LEAVES][with_slivers(layers[LEAVES], where)] = 0
    _assign(layers, where, {SEMANTICS: CROP, PLANTS: plant, LEAVES: leaf})
    return notice


def _outlined(
    layers: Arrays, gesture: Gesture, scene: Scene, free: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """(H, W) bool: the foliage under a click or within a loop, of the pixels that are `free`."""
    labelled = layers.get(SEMANTICS, layers.get(LEAVES)) != SOIL
    foliage = (foliage_by_colour(scene.pixels()) | labelled) & free
    if gesture.is_click:
        if Gesture(gesture.points).hit(~free) or not (place := gesture.hit(foliage)):
            raise EditError("Nothing green was missed there. Draw round what you mean.")
        return piece_at(foliage, place), None
    loop = gesture.inside(_size(layers)) & free
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((foliage & loop).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if areas.sum() <= SPECK**2 * np.count_nonzero(loop):
        return loop, "Nothing there is green, so the whole loop was added."
    return np.r_[False, areas >= SPECK * areas.max()].take(pieces), None


def delete(level: str, layers: Arrays, gesture: Gesture) -> None:
    where = _clicked(layers, level, gesture)
    if level == LEAVES and SEMANTICS in layers:  # a weed stays when a leaf is taken off it
        layers[LEAVES][where] = 0
        where &= WHOLE_CLASS[layers[SEMANTICS]] != WEED
    _assign(layers, where, dict.fromkeys(layers, 0))


def erase(layers: Arrays, gesture: Gesture) -> None:
    _assign(layers, gesture.stroke(_size(layers)), dict.fromkeys(layers, 0))


def clear(layers: Arrays, gesture: Gesture) -> None:
    where = gesture.inside(_size(layers))
    for level in (LEAVES, PLANTS):
        where = with_slivers(layers[level], where) if level in layers else where
    _assign(layers, where, dict.fromkeys(layers, 0))


def extend(level: str, layers: Arrays, gesture: Gesture) -> None:
    """Add a stroke to the instance that it starts on."""
    _join(layers, level, _clicked(layers, level, gesture), gesture.stroke(_size(layers)))


def merge(level: str, layers: Arrays, gesture: Gesture) -> None:
    """Give the second instance the first one's id and class."""
    first, second = (_clicked(layers, level, gesture, index) for index in (0, -1))
    if (first & second).any():
        raise EditError(f"Both clicks are on the same {NOUNS[level]}.")
    _join(layers, level, first, second)


def split(level: str, layers: Arrays, gesture: Gesture) -> str | None:
    kept, moved = split_along(layers[level], gesture, NOUNS[level])
    if level == LEAVES:
        return None
    if LEAVES in layers:
        _share_leaves(layers, kept, moved)
    return "A weed was split." if commonest(WHOLE_CLASS[layers[SEMANTICS][kept]]) == WEED else None


def _share_leaves(layers: Arrays, *sides: np.ndarray) -> None:
    """A leaf that the line only clips stays whole. One that it cuts through is now two."""
    leaves, plants = layers[LEAVES], layers[PLANTS]
    ids = [plants[side][0] for side in sides]
    for leaf in np.setdiff1d(np.intersect1d(*(leaves[side] for side in sides)), [0]):
        parts = [side & (leaves == leaf) for side in sides]
        areas = [np.count_nonzero(part) for part in parts]
        less = int(areas[1] <= areas[0])
        is_all_it_has = areas[less] == np.count_nonzero(plants == ids[less])
        if areas[less] < SLIVER * sum(areas) and not is_all_it_has:
            plants[parts[less]] = ids[1 - less]
        else:
            leaves[parts[less]] = new_id(leaves)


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
