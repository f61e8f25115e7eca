"""The field network's targets: labels at sampled points, and heatmaps of instance centres.

Sampling makes the loss cheap, and gives a seedling nearly as many points as a grown plant.
Instances are handled at the network's resolution, and their positions are in its pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.field.nn.mask2former.targets import NO_TARGET, TargetCounts
from plantseg.field.result import CROP, SOIL, UNKNOWN, WEED, WHOLE_CLASS, PanopticResult

CELL = 4  # the heatmap's stride
SEMANTIC_POINTS, NEAR_FOLIAGE = 4096, 2560  # in all, and of those
ON_INSTANCES, BESIDE_FOLIAGE, ANYWHERE = 1664, 256, 128  # the masks' points
MIN_AREA = 3  # a smaller instance counts as unknown
WEED_WEIGHT = 0.3  # weeds are many, and it matters less where one ends and the next begins
SOIL_WEIGHT = 0.3  # of a mask's point on soil, as the semantic head draws that edge


@dataclass(frozen=True)
class Instances:
    """N plants or leaves, and P points at which their masks are compared."""

    classes: np.ndarray  # (N,)
    centres: np.ndarray  # (N, 2): x, y
    radii: np.ndarray  # (N,): of a disc with the same area
    weights: np.ndarray  # (N,)
    points: np.ndarray  # (P, 2): x, y
    owners: np.ndarray  # (P,): the instance at each point, or NO_TARGET
    point_weights: np.ndarray  # (P,)
    unlabelled: np.ndarray  # (h, w): the semantics in and beside foliage of unknown instance, or 0
    heatmap: np.ndarray  # (3, h / CELL, w / CELL): Gaussians, the peaks' weights, where it is known


@dataclass(frozen=True)
class FieldExample:
    image: np.ndarray  # (H, W, 3) uint8
    pixels: np.ndarray  # (S, 2): x, y of the semantics' points, in the image
    values: np.ndarray  # (S,): the semantics there
    areas: np.ndarray  # (S,): how many pixels each stands for
    plants: Instances | None
    leaves: Instances | None

    @property
    def target_counts(self) -> TargetCounts:
        known = (self.values != UNKNOWN).any(), self.plants is not None, self.leaves is not None
        return TargetCounts(1, int(known[0]), int(known[1]), int(known[2]), 0, 0)


def make_field_example(
    rng: np.random.Generator, image: np.ndarray, labels: PanopticResult, downscale: int
) -> FieldExample:
    """Weeds whose leaves are not labelled have unknown leaves, since any plant may prove a crop."""
    semantics = labels.known_semantics

    def reduced(array: np.ndarray) -> np.ndarray:
        small = array[::downscale, ::downscale]
        return cv2.copyMakeBorder(
            small, 0, -len(small) % CELL, 0, -small.shape[1] % CELL, cv2.BORDER_CONSTANT
        )

    classes = WHOLE_CLASS[reduced(semantics)]
    is_near = _dilated(((classes == CROP) | (classes == WEED)).view(np.uint8), 2).ravel() > 0
    is_near[:2] = True, False  # so that neither stratum is empty
    near, far = np.flatnonzero(is_near), np.flatnonzero(~is_near)
    strata = ((near, NEAR_FOLIAGE), (far, SEMANTIC_POINTS - NEAR_FOLIAGE))
    cells = np.concatenate([pool[(_spread(rng, n) * len(pool)).astype(int)] for pool, n in strata])
    areas = np.concatenate([np.full(n, downscale**2 * len(pool) / n) for pool, n in strata])
    pixels = _xy(cells, classes) * downscale + rng.integers(downscale, size=(len(cells), 2))
    pixels = np.minimum(pixels, np.array(semantics.shape[::-1]) - 1)
    values = WHOLE_CLASS[semantics[pixels[:, 1], pixels[:, 0]]]

    def instances(ids: np.ndarray | None, are_leaves: bool) -> Instances | None:
        if ids is None:
            return None
        return _instances(rng, reduced(ids).astype(np.int32), classes, near, downscale, are_leaves)

    plants, leaves = instances(labels.plants, False), instances(labels.leaves, True)
    return FieldExample(image, pixels, values, areas.astype(np.float32), plants, leaves)


def _instances(
    rng: np.random.Generator,
    ids: np.ndarray,
    classes: np.ndarray,
    near: np.ndarray,
    downscale: int,
    are_leaves: bool,
) -> Instances:
    flat = classes.ravel()
    inside = np.flatnonzero((ids.ravel() > 0) & ((flat == CROP) | (flat == WEED)))
    # Crop 1 and weed 1 are two plants.
    keys = 2 * ids.ravel()[inside] + (flat[inside] == WEED)
    areas = np.bincount(keys, minlength=1)
    kept = areas >= MIN_AREA
    inside, owners = inside[kept[keys]], (np.cumsum(kept) - 1)[keys[kept[keys]]]
    index = np.full(ids.shape, NO_TARGET, np.int32)
    index.ravel()[inside] = owners
    kinds, areas = np.where(np.flatnonzero(kept) % 2, WEED, CROP), areas[kept]
    weights = np.where(kinds == CROP, 1, WEED_WEIGHT)

    # A leaf's centre is weighted by depth, so that it is in the blade however long the stalk.
    mass = (_depth(index).ravel()[inside] + 1) ** 2 if are_leaves else np.ones(len(inside))
    moments = [np.bincount(owners, mass * along, len(areas)) for along in _xy(inside, ids).T]
    centres = (
        np.stack(moments, 1) / np.bincount(owners, mass, len(areas))[:, None] + 0.5 / downscale
    )
    radii = np.sqrt(areas / np.pi)

    unknown = classes * (index == NO_TARGET)
    unlabelled = np.where(unknown > 0, unknown, _dilated(unknown, 2)) * (index == NO_TARGET)
    at_cells = np.s_[CELL // 2 :: CELL, CELL // 2 :: CELL]
    known = (_dilated(unlabelled, 1)[at_cells] == 0) | (index[at_cells] != NO_TARGET)
    heatmap = _heatmap(centres, radii * (0.42 if are_leaves else 0.36), weights, known)

    shares = np.cumsum(np.sqrt(weights / areas)[owners])
    on_instances = (
        inside[np.searchsorted(shares, _spread(rng, ON_INSTANCES) * shares[-1])]
        if len(inside)
        else rng.choice(near, ON_INSTANCES)
    )
    points = np.r_[
        on_instances, rng.choice(near, BESIDE_FOLIAGE), rng.integers(ids.size, size=ANYWHERE)
    ]
    point_weights = np.select([flat[points] == UNKNOWN, flat[points] == SOIL], [0, SOIL_WEIGHT], 1)
    return Instances(
        classes=np.full_like(kinds, CROP) if are_leaves else kinds,
        centres=centres.astype(np.float32),
        radii=radii.astype(np.float32),
        weights=weights.astype(np.float32),
        points=(_xy(points, ids) + 0.5 / downscale).astype(np.float32),
        owners=index.ravel()[points].astype(np.int64),
        point_weights=point_weights.astype(np.float32),
        unlabelled=unlabelled,
        heatmap=heatmap,
    )


def _heatmap(
    centres: np.ndarray, sigmas: np.ndarray, weights: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """A Gaussian around the cell that holds each centre, so that a near miss costs little."""
    cells, sigmas = (centres // CELL).astype(int), np.maximum(sigmas / CELL, 0.7)[:, None]
    across, down = (
        np.exp(
            -np.minimum(((np.arange(side) - at[:, None]) / sigmas) ** 2 / 2, 20), dtype=np.float32
        )
        for at, side in zip(cells.T, known.shape[::-1], strict=True)
    )
    gaussians, peaks = (down[:, :, None] * across[:, None]).max(0, initial=0), np.zeros(known.shape)
    peaks[cells[:, 1], cells[:, 0]] = np.sqrt(weights)
    return np.stack([gaussians, peaks, known | (gaussians > 0.3)], dtype=np.float32)


def _depth(index: np.ndarray) -> np.ndarray:
    """(h, w): each pixel's distance from the outline of its instance."""
    ids = (index + 1).astype(np.float32)
    inner = (cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0) & (ids > 0)
    inner[[0, -1]], inner[:, [0, -1]] = False, False
    return cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3)


def _dilated(array: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(array, np.ones((2 * reach + 1,) * 2, np.uint8))


def _spread(rng: np.random.Generator, count: int) -> np.ndarray:
    """One random number from each of `count` equal parts of [0, 1)."""
    return (np.arange(count) + rng.random(count)) / count


def _xy(flat: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.stack(np.divmod(flat, like.shape[1])[::-1], 1)
