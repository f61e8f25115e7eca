"""Complete partial labels for training, with what the starting model sees.

Points and boxes get outlines, and a layer that the user did not label is taken from the model, so
that fine-tuning does not forget it. The user's labels always win, and unknown pixels stay unknown.
"""

import cv2
import numpy as np

from plantseg.field.result import (
    CROP,
    NOT_CROP,
    SOIL,
    UNKNOWN,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
)
from plantseg.imaging.foliage import foliage_by_colour
from plantseg.instances.contingency import ContingencyTable

POINT_REACH = (5, 16)  # pixels; a point at a rosette's heart may lie on soil
SMALLEST_PLANT = 4  # the radius that a marked plant gets where no foliage is seen


def complete(
    pixels: np.ndarray, labels: PanopticResult, guess: PanopticResult | None
) -> PanopticResult:
    """`guess` is the starting model's prediction. Without one, colour outlines the marks."""
    if guess is None or guess.semantics is None:
        guess = None
        if labels.boxes is None:
            return labels
    seen = guess or _by_colour(pixels)
    foliage = seen.plant_pixels
    semantics, plants = WHOLE_CLASS[labels.known_semantics], labels.plants
    if not labels.layers:  # every crop is marked, so the rest of the foliage is weed
        semantics = np.where(foliage, WEED, SOIL).astype(np.uint8)
    elif guess:
        # Foliage at a crop's rim is more likely an error of outline than a weed.
        clear = (semantics == NOT_CROP) & ~(foliage & _dilated(semantics == CROP, 2))
        semantics[clear] = np.where(foliage, WEED, SOIL)[clear]

    if plants is None and seen.plants is not None and guess:
        plants = _within_one_class(seen.plants, semantics)
    if labels.boxes is not None:
        plants = np.zeros(labels.size, np.int32) if plants is None else plants.astype(np.int32)
        _add_marked(labels, seen, _missed(pixels, labels.boxes, foliage), semantics, plants)
    leaves = labels.leaves
    if leaves is None and seen.leaves is not None:
        leaves = seen.leaves * (semantics == CROP)
    return PanopticResult(semantics, plants, leaves)


def _missed(pixels: np.ndarray, boxes: np.ndarray, foliage: np.ndarray) -> np.ndarray:
    """(H, W) bool: the green under each point near which no `foliage` was seen."""
    near, far = POINT_REACH
    points = boxes[np.isnan(boxes[:, 3]), 1:3].tolist()
    if not (alone := [(x, y) for x, y in points if not foliage[_window(x, y, far, far)].any()]):
        return np.zeros(foliage.shape, bool)
    pieces = cv2.connectedComponents((foliage_by_colour(pixels) & (foliage == 0)).view(np.uint8))[1]
    under = np.concatenate([pieces[_window(x, y, near, near)].ravel() for x, y in alone])
    return np.isin(pieces, under[under > 0])


def _add_marked(
    labels: PanopticResult,
    seen: PanopticResult,
    missed: np.ndarray,
    semantics: np.ndarray,
    plants: np.ndarray,
) -> None:
    """Draw the plants of `labels.boxes` into `semantics` and `plants`."""
    assert labels.boxes is not None
    free, foliage = np.ones(labels.size, bool), seen.plant_pixels | missed
    if labels.layers:
        known = WHOLE_CLASS[labels.known_semantics]
        on_plant = (known == CROP) | (known == WEED)
        free = (known == UNKNOWN) | (
            on_plant if labels.plants is None else on_plant & (labels.plants == 0)
        )
        foliage = on_plant | foliage
    ids = np.zeros(labels.size, np.int32) if seen.plants is None else seen.plants
    unclaimed = cv2.connectedComponents((foliage & (ids == 0)).view(np.uint8))[1]
    pieces = np.where(unclaimed > 0, unclaimed + ids.max(), ids) * free

    marks = _outlines(labels.boxes, pieces, seen.known_semantics == CROP) * free
    classes = np.r_[SOIL, labels.boxes[:, 0]].astype(np.uint8)
    if labels.layers:
        marks *= ~on_plant | (known == classes[marks])
        if labels.plants is None:  # the marks replace the model's plants of their classes
            plants[np.isin(semantics, classes[1:])] = 0
    np.copyto(semantics, classes[marks], where=marks > 0)
    np.copyto(plants, marks + plants.max(), where=marks > 0)


def _outlines(boxes: np.ndarray, pieces: np.ndarray, seen_as_crop: np.ndarray) -> np.ndarray:
    """(H, W): the number from 1 of the box or point that owns each pixel of the `pieces`.

    A piece that holds several marks goes pixel by pixel to the nearest.
    """
    from scipy.ndimage import find_objects  # slow to import

    areas, extents = np.bincount(pieces.ravel()), find_objects(pieces)
    marks, distances = np.zeros(pieces.shape, np.int32), np.full(pieces.shape, np.inf, np.float32)
    for number, (_, x, y, width, height) in enumerate(boxes.tolist(), 1):
        if np.isnan(width):
            found = (pieces[_window(x, y, reach, reach)] for reach in POINT_REACH)
            near = next((ids[ids > 0] for ids in found if ids.any()), None)
            own = [] if near is None else [np.bincount(near).argmax()]
            window = extents[own[0] - 1] if own else _window(x, y, SMALLEST_PLANT, SMALLEST_PLANT)
        else:
            window = _window(x, y, width / 2, height / 2)
            inside = np.bincount(pieces[window].ravel(), minlength=len(areas))
            inside[0] = 0
            own = list(np.flatnonzero((2 * inside > areas) | (inside == max(inside.max(), 1))))
        rows, columns = (
            np.arange(side)[part] for side, part in zip(pieces.shape, window, strict=True)
        )
        distance = np.hypot(columns - x, rows[:, None] - y)
        mask = np.isin(pieces[window], own) if own else distance <= SMALLEST_PLANT
        mask &= distance < distances[window]
        marks[window][mask], distances[window][mask] = number, distance[mask]

    # A smaller unmarked crop that touches a crop marked by a point is taken for a part of it.
    by_point = np.r_[False, (boxes[:, 0] == CROP) & np.isnan(boxes[:, 3])]
    beside = cv2.dilate((marks * by_point[marks]).astype(np.float32), np.ones((5, 5))).astype(int)
    loose = pieces * (seen_as_crop & (marks == 0))
    touching, sizes = ContingencyTable.of(loose * (beside > 0), beside), np.bincount(marks.ravel())
    owners = np.zeros(len(areas), np.int32)
    for piece, mark in touching.majority(*touching.columns).items():
        owners[piece] = mark * (areas[piece] < sizes[mark])
    return marks + owners[loose]


def _within_one_class(plants: np.ndarray, semantics: np.ndarray) -> np.ndarray:
    """Keep of each plant only the pixels of the class that most of it has."""
    table, classes = ContingencyTable.of(plants, semantics), np.zeros(plants.max() + 1, np.uint8)
    for plant, kind in table.majority(*table.columns).items():
        classes[plant] = kind
    return plants * ((classes[plants] == semantics) & np.isin(semantics, (CROP, WEED)))


def _by_colour(pixels: np.ndarray) -> PanopticResult:
    """All foliage is called weed."""
    return PanopticResult(np.where(foliage_by_colour(pixels), WEED, SOIL).astype(np.uint8))


def _window(x: float, y: float, across: float, down: float) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(round(at - reach), 0), max(round(at + reach) + 1, 0))
        for at, reach in ((y, down), (x, across))
    )
    return rows, columns


def _dilated(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2)) > 0
