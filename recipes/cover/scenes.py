"""Labelled fields as two layers, foliage and ground, which can be reduced and recoloured apart."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from plantseg.field.result import CROP, SOIL, WEED
from plantseg.imaging.drawing import clouds, heading
from recipes.field.composites import compose
from recipes.field.patches import log_uniform, pick
from recipes.field.refine import greenness
from recipes.field.sources import Photo
from recipes.field.stock import Stock

COMPOSITE, CANOPY, BARE = "composite", "canopy", "bare"
COMPOSITE_SIDE = 768
FIRST_REDUCTION, LEVELS = 4, 3  # each is half the size of the one before


@dataclass(frozen=True)
class Scene:
    """Each level (h, w, 7) is the foliage's RGB and the ground's, times their shares, and then the
    foliage's share. The first is `FIRST_REDUCTION` times smaller than the photograph.
    """

    levels: list[np.ndarray]

    @classmethod
    def of(cls, layers: np.ndarray) -> Self:
        levels = [layers]
        while len(levels) < LEVELS:
            levels.append(_reduced(levels[-1], 2))
        return cls([level.astype(np.float16) for level in levels])


def gather_scenes(photos: Sequence[Photo], stock: Stock, composites: int) -> dict[str, list[Scene]]:
    """By field, and by kind for those that are made up."""
    rng, scenes = np.random.default_rng(0), defaultdict(list)
    for photo in photos:
        if photo.field != "komatsuna":  # grown indoors
            scenes[photo.field].append(Scene.of(_layers(photo.pixels, photo.labels)))
    real = list(scenes.values())
    for _ in range(composites):
        scenes[COMPOSITE].append(Scene.of(_layers(*compose(rng, stock, COMPOSITE_SIDE))))
    for _ in range(composites // 2):
        sparse = pick(rng, pick(rng, real) if rng.random() < 0.7 else scenes[COMPOSITE])
        scenes[CANOPY].append(Scene.of(_canopy(rng, sparse.levels[0].astype(np.float32))))
    for bare in (photo for of_field in stock.soils for photo in of_field):
        scenes[BARE].append(Scene.of(_layers(bare.pixels, bare.labels)))
    return scenes


def _layers(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where the labels are unsure, colour decides."""
    semantics = labels[..., 0]
    share = ((semantics == CROP) | (semantics == WEED)).astype(np.float32)
    if (unsure := (semantics != SOIL) & (share == 0)).any():
        share[unsure] = (greenness(pixels)[unsure] / 0.16).clip(0, 1)
    foliage = pixels * share[..., None]
    layers = foliage, pixels - foliage, share
    return np.dstack([_reduced(layer, FIRST_REDUCTION) for layer in layers])


def _reduced(layers: np.ndarray, by: int) -> np.ndarray:
    even = layers[: len(layers) // by * by, : layers.shape[1] // by * by]
    return cv2.resize(even, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)


def _canopy(rng: np.random.Generator, layers: np.ndarray) -> np.ndarray:
    """Heap copies of a scene's foliage, the lower ones in shade: all over, or in closed rows."""
    foliage, ground, share = layers[..., :3], layers[..., 3:6], layers[..., 6:]
    soil = ground + share * ground.sum((0, 1)) / (1 - share).sum()
    wanted, shade = rng.choice([0.5, 0.8, 0.95, 0.995, 0.995]), rng.uniform(0.6, 1)
    for _ in range(9):
        if share.mean() > wanted:
            break
        shift, way = rng.integers(0, share.shape[:2]), rng.choice([1, -1])
        seen = 1 - share
        foliage, share = (
            own + np.roll(own[::way], shift, (0, 1)) * seen * light
            for own, light in ((foliage, 1 - (1 - shade) * share.mean()), (share, 1))
        )
    if rng.random() < 0.5:
        places = np.indices(share.shape[:2]).transpose(1, 2, 0) @ heading(rng.uniform(0, np.pi))
        rows = np.sin(places * 2 * np.pi / log_uniform(rng, 50, 200))
        kept = (rows + 0.2 * clouds(rng, share.shape, 7) > rng.uniform(-0.8, 0.7))[..., None]
        foliage, share = foliage * kept, share * kept
    shadow = cv2.blur(np.roll(share, rng.integers(-10, 11, 2), (0, 1)), (5, 5))[..., None]
    return np.dstack([foliage, soil * (1 - share) * (1 - rng.uniform(0.2, 0.8) * shadow), share])
