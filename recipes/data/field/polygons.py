"""Plants and leaves that a model drew by eye, so these polygons are model-labelled.

Each `window` row of polygons.csv is a rectangle in which every crop plant was drawn, and the rows
after it are its polygons. A `leaf` follows its edge, and the upper leaves come first. A `crop`, a
`weed` or foliage that is `unsure` is loose against the ground. Weeds were drawn in some sets only.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt

from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED
from plantseg.imaging.drawing import fill
from plantseg.imaging.morphology import closed, grown
from recipes.data.field.photo import Photo, stack
from recipes.data.field.refine import greenness

POLYGONS = Path(__file__).with_name("polygons.csv")
SLACK = 0.012  # of a window's side: how far foliage may lie outside its polygon
GAP = 4  # pixels; half of what may be left between two polygons
GREEN = 0.1  # enough, where a polygon says that there is a plant
LEAST_FOLIAGE = 0.3  # of a loose polygon; under that, the plant is too pale for colour to find
CLASSES = {"leaf": CROP, "crop": CROP, "weed": WEED, "unsure": UNKNOWN}


class Polygon(NamedTuple):
    kind: str
    plant: int
    corners: np.ndarray  # (N, 2): x, y in the window


@dataclass(frozen=True)
class Window:
    box: tuple[slice, slice]
    polygons: list[Polygon]

    @property
    def has_only_leaves(self) -> bool:
        return {polygon.kind for polygon in self.polygons} == {"leaf"}


def with_polygons(photo: Photo, published: Photo) -> Photo:
    """Add what was drawn in a photo. Its `published` labels outrank that."""
    labels = photo.labels.copy()
    has_semantics = (published.labels[..., 0] == SOIL).any()
    for window in _windows().get((photo.field, photo.name), ()):
        drawn = _drawn(window, photo.pixels, labels[..., 0], has_semantics)
        labels[window.box][..., 0] = drawn[..., 0]
        for layer in (1, 2):
            if not published.labels[..., layer].any():
                _replace_ids(labels[..., layer], window.box, drawn[..., layer])
    labels[..., 1:] *= np.isin(labels[..., :1], (CROP, WEED))
    return replace(photo, labels=labels)


def drawn_windows(photo: Photo) -> Iterator[Photo]:
    """Each window in which leaves were drawn, as a photo whose labels are the polygons alone."""
    for number, window in enumerate(_windows().get((photo.field, photo.name), ())):
        if window.has_only_leaves:
            numbers, pixels = _numbers(window), photo.pixels[window.box]
            plants = _by_polygon([polygon.plant for polygon in window.polygons])[numbers]
            labels = stack(np.where(numbers > 0, CROP, SOIL), plants, numbers)
            yield Photo(photo.field, f"{photo.name}_{number}", photo.split, pixels, labels)


def drawn_leaves(group: str, name: str) -> np.ndarray | None:
    """(H, W): the nearest leaf to each pixel of a cut-out, if all its leaves were drawn."""
    for window in _windows().get((group, name), ()):
        if window.has_only_leaves:
            return _widened(_numbers(window), np.inf)
    return None


def _drawn(
    window: Window, pixels: np.ndarray, semantics: np.ndarray, has_semantics: bool
) -> np.ndarray:
    """The window's labels (h, w, 3), from the whole photo's pixels and its semantics so far."""
    numbers, semantics = _numbers(window), semantics[window.box]
    kinds = [polygon.kind for polygon in window.polygons]
    nearest = _widened(numbers, SLACK * max(numbers.shape))
    classes = _by_polygon([CLASSES[kind] for kind in kinds])[nearest]
    is_leaf = _by_polygon([kind == "leaf" for kind in kinds]) > 0
    if has_semantics:
        disputed = ~grown(~is_leaf[numbers], 2) & (semantics != CROP)
        semantics = np.where(disputed, UNKNOWN, semantics)
    else:
        semantics = _semantics(pixels[window.box], semantics, classes, numbers, is_leaf[numbers])
    nearest = nearest * ((classes == semantics) & (classes != UNKNOWN))
    # Weeds have no numbers of their own, so theirs follow the crops'.
    plants = [polygon.plant or len(kinds) + n for n, polygon in enumerate(window.polygons, 1)]
    return stack(semantics, _by_polygon(plants)[nearest], nearest * is_leaf[nearest])


def _semantics(
    pixels: np.ndarray,
    by_colour: np.ndarray,
    classes: np.ndarray,
    numbers: np.ndarray,
    on_leaf: np.ndarray,
) -> np.ndarray:
    """The polygons give the classes, and colour gives the edges. All the maps are (h, w)."""
    inside = closed(numbers > 0, GAP) & (classes > 0)
    is_found = np.isin(by_colour, (CROP, WEED))
    foliage = is_found | (inside & (by_colour != SOIL) & (greenness(pixels) > GREEN))
    foliage |= ~grown(~on_leaf, 1)
    semantics = np.where(by_colour == CROP, UNKNOWN, by_colour)
    areas = np.bincount(numbers.ravel()).clip(1)
    is_pale = np.bincount(numbers.ravel(), foliage.ravel()) / areas < LEAST_FOLIAGE
    semantics[(numbers > 0) & is_pale[numbers]] = UNKNOWN
    # The edge of a leaf may lie just outside its polygon, where colour takes it for a weed.
    beside = grown(inside, 1) & (classes > 0)
    is_weedy = np.isin(by_colour, (WEED, NOT_CROP))
    semantics[is_weedy & (inside | grown(on_leaf, 2))] = UNKNOWN
    return np.where(foliage & (inside | (beside & ~is_weedy)), classes, semantics)


def _numbers(window: Window) -> np.ndarray:
    """(h, w): the topmost polygon at each pixel, from 1. Leaves lie over loose polygons."""
    numbers = np.zeros([side.stop - side.start for side in window.box], np.uint16)
    listed = list(enumerate(window.polygons, 1))
    for number, polygon in sorted(listed, key=lambda x: (x[1].kind == "leaf", -x[0])):
        fill(numbers, polygon.corners, [number])
    return numbers


def _by_polygon(values: list[int]) -> np.ndarray:
    """A table to look a map of the polygons' numbers up in, where 0 is no polygon."""
    return np.array([0, *values], np.uint16)


def _widened(numbers: np.ndarray, reach: float) -> np.ndarray:
    distances, places = distance_transform_edt(numbers == 0, return_indices=True)
    return np.asarray(numbers[*places] * (distances <= reach))


def _replace_ids(ids: np.ndarray, box: tuple[slice, slice], new: np.ndarray) -> None:
    """What the window cuts is left out, and an earlier instance gives way to those drawn on it."""
    outside = np.ones(ids.shape, bool)
    outside[box] = False
    new = new * ~np.isin(new, new[grown(outside, 1)[box]])
    areas = np.bincount(ids.ravel())
    ids[(np.bincount(ids[box][new > 0], minlength=len(areas)) > areas / 4)[ids]] = 0
    ids[box][new > 0] = new[new > 0] + len(areas)


@cache
def _windows() -> dict[tuple[str, str], list[Window]]:
    windows: dict[tuple[str, str], list[Window]] = defaultdict(list)
    table = pd.read_csv(POLYGONS, dtype=str).fillna("0")
    for group, image, kind, plant, text in table.itertuples(index=False):
        corners, own = np.array(text.split(), int).reshape(-1, 2), windows[group, image]
        if kind in CLASSES:
            rows, columns = own[-1].box
            own[-1].polygons.append(
                Polygon(kind, int(plant), corners - (columns.start, rows.start))
            )
        else:
            (left, top), (right, bottom) = corners.tolist()
            own.append(Window((slice(top, bottom), slice(left, right)), []))
    return windows
