"""Real plants, leaves and ground, cut out of labelled images."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.panoptic.regions import instances

RIM = 4  # pixels kept around a cut-out, so that warping has colours to blend
MAX_HIDDEN = 0.3  # of a leaf's outline may touch other leaves, for it to count as whole


@dataclass(frozen=True)
class Cutout:
    pixels: np.ndarray  # (h, w, 3) float32
    parts: np.ndarray  # (h, w) uint8: 0 outside, else the number of each leaf
    root: np.ndarray  # x, y: where it grows from
    reach: np.ndarray  # x, y from the root towards its middle, as long as the cut-out reaches


def greenness(image: np.ndarray) -> np.ndarray:
    """(H, W): excess green as a share of brightness. Soil and straw are near 0."""
    red, green, blue = cv2.split(cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1))
    return (2 * green - red - blue) / (red + green + blue + 20) + (green - red) / (green + red + 20)


def cut(image: np.ndarray, parts: np.ndarray, root: np.ndarray | None = None) -> Cutout:
    """The nonzero pixels of `parts`. Their outer colours are smeared over the old background."""
    points = np.argwhere(parts)[:, ::-1]
    root = points.mean(0) if root is None else root
    left, top = np.maximum(points.min(0) - RIM, 0)
    right, bottom = points.max(0) + RIM + 1
    pixels, parts = image[top:bottom, left:right].astype(np.float32), parts[top:bottom, left:right]
    core = cv2.erode((parts > 0).view(np.uint8), None).astype(np.float32) + 0.01 * (parts > 0)
    near = cv2.GaussianBlur(pixels * core[..., None], (0, 0), 2)
    near /= cv2.GaussianBlur(core, (0, 0), 2)[..., None] + 1e-9
    towards = points.mean(0) - root + 1e-3
    reach = towards / np.linalg.norm(towards) * np.linalg.norm(points - root, axis=1).max()
    pixels = np.where(core[..., None] >= 1, pixels, near)
    return Cutout(pixels, parts.astype(np.uint8), root - (left, top), reach)


def whole_plants(image: np.ndarray, plants: np.ndarray, leaves: np.ndarray) -> Iterator[Cutout]:
    for plant, box, _ in instances(plants):
        if not _at_edge(box, plants) and (parts := leaves * (plants == plant)).any():
            yield cut(image, np.searchsorted(np.unique(parts), parts))


def whole_leaves(
    image: np.ndarray, plants: np.ndarray, leaves: np.ndarray, least_area: int
) -> Iterator[Cutout]:
    for leaf, box, mask in instances(leaves):
        if mask.sum() < least_area or _at_edge(box, leaves):
            continue
        own = leaves == leaf
        outline = (cv2.dilate(own.view(np.uint8), None) > 0) & ~own
        if (leaves[outline] > 0).mean() <= MAX_HIDDEN:
            heart = np.argwhere(plants == np.bincount(plants[own]).argmax()).mean(0)[::-1]
            points = np.argwhere(own)[:, ::-1]
            yield cut(image, own, points[np.linalg.norm(points - heart, axis=1).argmin()])


def blades(image: np.ndarray, plant: np.ndarray) -> Iterator[Cutout]:
    """The leaves of a plant that has no leaf labels: what is left once its stalks are worn away."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    _, parts = cv2.connectedComponents(cv2.morphologyEx(plant.view(np.uint8), cv2.MORPH_OPEN, disc))
    yield from whole_leaves(image, plant.view(np.uint8), parts, least_area=100)


def bare(rng: np.random.Generator, image: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """The ground (H, W, 3), with each plant patched over from elsewhere. Shadows stay."""
    hole = cv2.dilate((plant | (greenness(image) > 0.12)).view(np.uint8), None, iterations=4) > 0
    ground, left = image.copy(), hole.copy()
    while left.any():
        shift = rng.integers(0, hole.shape)
        patch = left & ~np.roll(hole, shift, (0, 1))
        ground[patch] = np.roll(image, shift, (0, 1))[patch]
        left &= ~patch
    return ground


def _at_edge(box: tuple[slice, slice], ids: np.ndarray) -> bool:
    return any(s.start == 0 or s.stop == n for s, n in zip(box, ids.shape, strict=True))
