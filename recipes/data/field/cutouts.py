"""Real plants, leaves and ground, cut out of labelled images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from plantseg.field.result import CROP, UNKNOWN, WEED
from plantseg.imaging.morphology import closed, grown
from plantseg.instances.regions import instances
from plantseg.io.images.labels import read_mask
from recipes.data.field.photo import Photo
from recipes.data.field.polygons import drawn_leaves
from recipes.data.field.refine import greenness

COARSELY_OUTLINED = ("bean", "soy")
RIM = 4  # pixels kept around a cut-out, so that warping has colours to blend
MOST_LEAVES = 32
SILHOUETTE = 110  # pixels long, about as the real leaves are
MAX_HIDDEN = 0.3  # of a leaf's outline may touch other leaves, for it to count as whole


@dataclass(frozen=True)
class Cutout:
    pixels: np.ndarray  # (h, w, 3) float32
    parts: np.ndarray  # (h, w) uint8: 0 outside, else the number of each leaf
    root: np.ndarray  # x, y: where it grows from
    reach: np.ndarray  # x, y from the root towards its middle, as long as the cut-out reaches
    has_leaves: bool = True  # False where `parts` is only the plant's mask


def cut(image: np.ndarray, parts: np.ndarray, root: np.ndarray | None = None) -> Cutout:
    """The nonzero pixels of `parts`. Their outer colours are smeared over the old background."""
    points = np.argwhere(parts)[:, ::-1]
    root = points.mean(0) if root is None else root
    left, top = np.maximum(points.min(0) - RIM, 0)
    right, bottom = points.max(0) + RIM + 1
    pixels, parts = image[top:bottom, left:right].astype(np.float32), parts[top:bottom, left:right]
    core = cv2.erode((parts > 0).view(np.uint8), np.ones((3, 3))).astype(np.float32) + 0.01 * (
        parts > 0
    )
    near = cv2.GaussianBlur(pixels * core[..., None], (0, 0), 2)
    near = near / (cv2.GaussianBlur(core, (0, 0), 2)[..., None] + 1e-9)
    towards = points.mean(0) - root + 1e-3
    reach = towards / np.linalg.norm(towards) * np.linalg.norm(points - root, axis=1).max()
    pixels = np.where(core[..., None] >= 1, pixels, near)
    return Cutout(pixels, parts.astype(np.uint8), root - (left, top), reach)


def lone_plants(photo: Photo, kind: int, least_area: int) -> Iterator[Cutout]:
    """Cut out the plants of one class that hardly touch another, or the image's edge."""
    semantics, plants, leaves = cv2.split(photo.labels)
    for plant, box, mask in instances(plants * (semantics == kind)):
        if mask.sum() < least_area or _at_edge(box, plants):
            continue
        box = _widened(box, RIM)
        own, pixels = plants[box] == plant, photo.pixels[box]
        if np.isin(semantics[box][grown(own, 1) & ~own], (CROP, WEED)).mean() > 0.12:
            continue
        if np.mean(semantics[box] == UNKNOWN) > 0.15:
            continue
        if photo.field in COARSELY_OUTLINED:
            green = greenness(pixels)
            own &= closed(green > 0.4 * np.median(green[own]), 1)
        if own.sum() >= least_area:
            parts = leaves[box] * own
            parts = np.searchsorted(np.union1d(parts, 0), parts)  # so that they fit in a byte
            whole = parts.max() < MOST_LEAVES and (parts > 0).sum() > 0.95 * own.sum()
            yield cut(pixels, parts) if whole else replace(cut(pixels, own), has_leaves=False)


def seedling_cutout(path: Path) -> Cutout:
    bgra = np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    leaves, mask = drawn_leaves(path.parent.name, path.stem), bgra[..., 3] > 127
    pixels = np.pad(bgra[..., 2::-1], ((RIM, RIM), (RIM, RIM), (0, 0)))
    if leaves is None or leaves.max() >= MOST_LEAVES:
        return replace(cut(pixels, np.pad(mask, RIM)), has_leaves=False)
    return cut(pixels, np.pad(leaves * mask, RIM))


def silhouette_cutout(path: Path, surface: Cutout) -> Cutout:
    """Read the outline of a leaf that points up or right, and fill it with another's middle."""
    outline = read_mask(path) * np.uint8(255)
    left, top, width, height = cv2.boundingRect(outline)
    scale = SILHOUETTE / max(width, height)
    outline = outline[top : top + height, left : left + width]
    mask = cv2.resize(outline, None, None, scale, scale, cv2.INTER_AREA) > 127
    if (mask & mask[:, ::-1]).sum() > (mask & mask[::-1]).sum():  # it is symmetric about its midrib
        mask = mask[::-1].T
    mask = np.pad(mask, RIM)
    depth = cv2.distanceTransform((surface.parts > 0).view(np.uint8), cv2.DIST_L2, 3)
    _, radius, _, middle = cv2.minMaxLoc(depth)
    side = int(1.4 * radius) + 1
    inner = cv2.getRectSubPix(surface.pixels.astype(np.float32), (side, side), middle)
    pixels = cv2.resize(inner, mask.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(1, 255)
    row = int(np.argwhere(mask)[:, 0].mean())
    return cut(pixels, mask, np.array([mask[row].argmax(), row]))


def whole_leaves(plant: Cutout, least_area: int) -> Iterator[Cutout]:
    """Cut out the leaves of a plant that others hardly hide."""
    for leaf, _, mask in instances(plant.parts * plant.has_leaves):
        own = plant.parts == leaf
        if (
            mask.sum() >= least_area
            and (plant.parts[grown(own, 1) & ~own] > 0).mean() <= MAX_HIDDEN
        ):
            points = np.argwhere(own)[:, ::-1]
            yield cut(
                plant.pixels, own, points[np.linalg.norm(points - plant.root, axis=1).argmin()]
            )


def photo_leaves(photo: Photo, least_area: int) -> Iterator[Cutout]:
    """Cut out the labelled leaves of a photo. Each grows from the side that faces the most crop."""
    semantics, _, leaves = cv2.split(photo.labels)
    for leaf, box, mask in instances(leaves):
        if mask.sum() >= least_area and not _at_edge(box, leaves) and solidity(mask) > 0.93:
            box = _widened(box, 40)
            own = leaves[box] == leaf
            points, heart = np.argwhere(own), np.argwhere(semantics[box] == CROP).mean(0)
            axis = np.linalg.eigh(np.cov(points.T))[1][:, 1]
            axis *= np.sign((heart - points.mean(0)) @ axis)
            yield cut(photo.pixels[box], own, points[(points @ axis).argmax()][::-1])


def patched(rng: np.random.Generator, photo: Photo, hole: np.ndarray) -> Photo:
    """Fill the `hole` (H, W) from elsewhere in the photo. Shadows stay."""
    hole = grown(hole, 4)
    pixels, labels, left = photo.pixels.copy(), photo.labels.copy(), np.argwhere(hole)
    while len(left):
        source = (left + rng.integers(0, hole.shape)) % hole.shape
        usable = ~hole[*source.T]
        for target, original in ((pixels, photo.pixels), (labels, photo.labels)):
            target[*left[usable].T] = original[*source[usable].T]
        left = left[~usable]
    labels[..., 1:] = 0
    return replace(photo, pixels=pixels, labels=labels)


def solidity(mask: np.ndarray) -> float:
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return float(mask.sum() / max(cv2.contourArea(hull), 1))


def _at_edge(box: tuple[slice, slice], ids: np.ndarray) -> bool:
    return any(s.start == 0 or s.stop == n for s, n in zip(box, ids.shape, strict=True))


def _widened(box: tuple[slice, slice], by: int) -> tuple[slice, slice]:
    rows, columns = (slice(max(side.start - by, 0), side.stop + by) for side in box)
    return rows, columns
