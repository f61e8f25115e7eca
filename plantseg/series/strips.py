"""A strip of pictures of each pot or plant over time, in which a leaf keeps its colour."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.io.images.read import Size
from plantseg.reports.leaf_shades import SHADES
from plantseg.reports.overlays import encode_jpeg, inner_edges, tint
from plantseg.series.experiment import Shot

SIDE, GAP, BLANK = 112, 2, 128  # of one picture; and the grey of one that is missing
ROOM = 1.1  # around the plants at their largest


class Picture(NamedTuple):
    pixels: np.ndarray  # (h, w, 3), of any size
    size: Size  # of the image, and so of its tables and its labels
    leaves: np.ndarray | None  # (H, W): their ids, in a type that OpenCV takes


def draw_strips(
    shots: Sequence[Shot], units: Collection[int], read: Callable[[str], Picture]
) -> dict[int, bytes]:
    """A JPEG for each unit that has a plant in these images. All its pictures have one scale."""
    reaches = {unit: max(_reach(shot, unit) for shot in shots) for unit in units}
    shape = SIDE, len(shots) * (SIDE + GAP) - GAP, 3
    strips = {unit: np.full(shape, BLANK, np.uint8) for unit in units if reaches[unit]}
    for index, shot in enumerate(shots if strips else ()):
        with suppress(BadFileError):
            picture = read(shot.image)
            for unit in strips.keys() & shot.centres.keys():
                tile = _tile(picture, shot, shot.centres[unit], ROOM * reaches[unit])
                strips[unit][:, index * (SIDE + GAP) :][:, :SIDE] = tile
    return {unit: encode_jpeg(strip) for unit, strip in strips.items()}


def _reach(shot: Shot, unit: int) -> float:
    plants = shot.plants[shot.plants["group"] == unit]
    distances = abs(plants["place"] - shot.centres.get(unit, 0))
    return float((distances + plants["size"] / 2).max(initial=0))


def _tile(picture: Picture, shot: Shot, centre: complex, reach: float) -> np.ndarray:
    def cropped(array: np.ndarray, side: int, interpolation: int, outside: int) -> np.ndarray:
        zoom = len(array) / picture.size[0]
        step = 2 * reach * zoom / side
        corner = (np.array([centre.real, centre.imag]) + 0.5 - reach) * zoom + (step - 1) / 2
        matrix, flags = np.c_[step * np.eye(2), corner], interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, matrix, (side, side), None, flags, borderValue=[outside] * 3)

    large = cropped(picture.pixels, 3 * SIDE, cv2.INTER_LINEAR, BLANK)
    tile = cv2.resize(large, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    if picture.leaves is None:
        return tile
    ids = cropped(picture.leaves, SIDE, cv2.INTER_NEAREST, 0)
    shown, index = np.unique(ids, return_inverse=True)
    shades = np.array([1 + shot.leaf_tracks.get(own, 0) % len(SHADES) for own in shown.tolist()])
    return tint(tile, shades[index.reshape(ids.shape)] * inner_edges(ids), SHADES, 1)
