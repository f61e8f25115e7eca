"""Random views of a labelled image, for either task."""

import cv2
import numpy as np

from plantseg.imaging.warp import Warp
from plantseg.io.images.read import Size
from plantseg.settings import Geometry


def random_patch(
    rng: np.random.Generator, plant: np.ndarray, geometry: Geometry, zoom: tuple[float, float]
) -> Warp:
    """A square, usually around the nonzero pixels of `plant` (H, W), zoomed, turned and flipped."""
    assert geometry.patch
    side, extent = geometry.patch, np.array(plant.shape[::-1])
    centre = rng.random(2) * extent
    places = np.argwhere(plant[::4, ::4])
    if len(places) and rng.random() < geometry.on_plant:
        centre = rng.choice(places)[::-1] * 4 + rng.normal(0, side / 10, 2)
    angle = rng.uniform(0, 2 * geometry.rotation)
    if angle > geometry.rotation:
        angle -= 2 * geometry.rotation
    factor = np.exp(rng.uniform(*np.log(zoom)))
    flip = rng.choice([1, -1])
    if geometry.chance < 1:
        angle = angle if rng.random() < geometry.chance else 0
        flip = -1 if rng.random() < geometry.chance else 1
    if geometry.margin:
        margin = np.minimum(geometry.margin * side / factor / 2, extent / 2)
        centre = centre.clip(margin, extent - margin)
    matrix = _turned(angle, factor, flip, centre, np.full(2, side / 2))
    return Warp(matrix, (plant.shape[0], plant.shape[1]), (side, side))


def random_crop(rng: np.random.Generator, source: Size, box: Size, geometry: Geometry) -> Warp:
    """The image padded to `box`, and then cropped, rotated and flipped, each by chance."""
    assert geometry.crop_area
    side = np.sqrt(rng.uniform(*geometry.crop_area)) if rng.random() < geometry.chance else 1.0
    extent = np.array(box[::-1]) - 1
    centre = extent * (0.5 + (1 - side) * rng.uniform(-0.5, 0.5, 2))
    angle = rng.uniform(-1, 1) * geometry.rotation if rng.random() < geometry.chance else 0.0
    flip = -1 if rng.random() < geometry.chance else 1
    return Warp(_turned(angle, 1 / side, flip, centre, extent / 2), source, box)


def random_quarter_turn(rng: np.random.Generator, source: Size, tile: int) -> Warp:
    """One of the eight flips and turns. An image larger than `tile` gives a part of itself."""
    corner = np.array([rng.integers(max(side - tile, 0) + 1) for side in source])
    flip, turns = int(rng.choice([1, -1])), int(rng.integers(4))
    part = np.minimum(source, tile)
    size = part[::-1] if turns % 2 else part
    centre = corner + (part - 1) / 2
    matrix = _turned(90 * turns * flip, 1, flip, centre[::-1], (size[::-1] - 1) / 2)
    return Warp(matrix.round(), source, (int(size[0]), int(size[1])))


def some_plants(rng: np.random.Generator, plant: np.ndarray) -> np.ndarray:
    """(H, W) bool: a random half of the patches of `plant`, to be pasted on another view."""
    count, patches = cv2.connectedComponents((plant > 0).view(np.uint8))
    chosen = rng.random(count) < 0.5
    chosen[0] = False
    return chosen.take(np.asarray(patches, np.int32))


def paste(under: np.ndarray, over: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Blend the edge, as a lens would, or the network would learn to look for sharp ones."""
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.6)
    return cv2.blendLinear(over, under, alpha, 1 - alpha)


def _turned(
    angle: float, zoom: float, flip: int, centre: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """(2, 3): turn and zoom about `centre` (x, y), flip sideways, and move it to `target`."""
    matrix = cv2.getRotationMatrix2D((0, 0), angle, zoom)
    matrix[0] *= flip
    matrix[:, 2] = target - matrix[:, :2] @ centre
    return matrix
