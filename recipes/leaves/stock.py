"""The labelled real sheets, and the blades, other organs and bare paper that they supply."""

import json
from pathlib import Path

import cv2
import numpy as np

from plantseg.herbarium.organs.masks import UNKNOWN
from recipes.leaves.blades import disc
from recipes.leaves.sprites import Sprite, cut_out

LONG_SIDE = 1024  # of a sheet as it is labelled and composed
INDEX = "sheets.json"  # the index in FOLIAGE of each sheet, by name


def read_sheet(folder: Path, name: str, foliage: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a scene (H, W, 7), as `Canvas` describes it, and the ids of its other organs."""
    image, maps = (cv2.imread(str(folder / f"{name}.{end}"), -1) for end in ("webp", "png"))
    assert image is not None and maps is not None
    plant, leaves, whole, others = np.split(maps, 4)
    kinds = np.where(plant == 1, np.uint8(foliage), np.uint8(UNKNOWN))
    return np.dstack([image[..., ::-1], plant, leaves, whole, kinds]), others.copy()


class Stock:
    def __init__(self, folder: Path) -> None:
        foliage = json.loads((folder / INDEX).read_text())
        self.scenes, self._species = list[np.ndarray](), list[list[Sprite]]()
        self._others = list[Sprite]()
        for name, kind in foliage.items():
            scene, others = read_sheet(folder, name, kind)
            self.scenes.append(resized(scene, LONG_SIDE / max(scene.shape)))
            self._species += filter(None, [_whole_blades(scene)])
            self._others += _other_organs(scene, others)
        self._papers = [_paper(scene) for scene in self.scenes[::2]]
        self._simple = [
            s for s, kind in zip(self.scenes, foliage.values(), strict=True) if not kind
        ]

    def blades(self, rng: np.random.Generator, length: float) -> list[Sprite]:
        """Return whole blades of one sheet that stay sharp at that length, if any are found."""
        for index in rng.integers(len(self._species), size=12):
            if found := [blade for blade in self._species[index] if 1.6 * blade.length > length]:
                return found
        return []

    def other_organ(self, rng: np.random.Generator) -> Sprite | None:
        return self._others[rng.integers(len(self._others))] if self._others else None

    def paper(self, rng: np.random.Generator) -> np.ndarray:
        return self._papers[rng.integers(len(self._papers))]

    def simple_sheet(self, rng: np.random.Generator) -> np.ndarray:
        return self._simple[rng.integers(len(self._simple))]


def fitted(rng: np.random.Generator, scene: np.ndarray, side: int) -> np.ndarray:
    """Return a square of a scene or a picture. What it lacks is its median colour, unlabelled."""
    square = np.zeros((side, side, scene.shape[2]), np.uint8)
    square[..., :3], square[..., 5:] = np.median(scene[::32, ::32, :3], (0, 1)), UNKNOWN
    top, left = (rng.integers(max(length - side, 0) + 1) for length in scene.shape[:2])
    part = scene[top : top + side, left : left + side]
    square[: part.shape[0], : part.shape[1]] = part
    if scene.shape[2] > 3:
        cut = np.concatenate([part[0], part[-1], part[:, 0], part[:, -1]])[:, 4]
        square[..., 5][np.isin(np.arange(256), cut)[square[..., 4]]] = UNKNOWN
    return square


def resized(scene: np.ndarray, scale: float) -> np.ndarray:
    smooth = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    parts = ((scene[..., :3], smooth), (scene[..., 3:], cv2.INTER_NEAREST_EXACT))
    size = [round(side * scale) for side in scene.shape[1::-1]]
    return np.dstack([cv2.resize(part, size, interpolation=kind) for part, kind in parts])


def _whole_blades(scene: np.ndarray) -> list[Sprite]:
    sprites = []
    for blade in np.unique(scene[..., 4][scene[..., 5] == 1]):
        x, y, width, height = cv2.boundingRect((scene[..., 4] == blade).view(np.uint8))
        part = scene[max(y - 8, 0) : y + height + 8, max(x - 8, 0) : x + width + 8]
        mask = part[..., 4] == blade
        if mask.sum() < 250:
            continue
        # A blade that is not long has its base where its stalk leaves it.
        near, nearer = (cv2.dilate(mask.view(np.uint8), disc(radius)) for radius in (6, 3))
        stalk = np.argwhere((near > nearer) & (part[..., 3] == 1) & (part[..., 4] == 0))[:, ::-1]
        sprite = cut_out(np.ascontiguousarray(part[..., :3]), mask)
        if len(stalk) and stalk.std(0).max() < 8 and sprite.length < 1.7 * len(sprite.pixels):
            sprite = cut_out(np.ascontiguousarray(part[..., :3]), mask, stalk.mean(0))
        sprites.append(sprite)
    return sprites


def _other_organs(scene: np.ndarray, others: np.ndarray) -> list[Sprite]:
    image = np.ascontiguousarray(scene[..., :3])
    masks = (others == organ for organ in np.unique(others[others > 0])[:8])
    return [cut_out(image, mask) for mask in masks if mask.sum() > 100]


def _paper(scene: np.ndarray) -> np.ndarray:
    """Paint out the plant with the paper around it."""
    image, size = np.ascontiguousarray(scene[..., :3]), scene.shape[1::-1]
    hole = cv2.dilate((scene[..., 3:5].max(2) > 0).view(np.uint8), np.ones((15, 15)))
    small, bare = image[::8, ::8].astype(np.float32), hole[::8, ::8] == 0
    colour = np.median(small[bare], 0)
    weight = (bare & (np.abs(small - colour).max(2) < 35)).astype(np.float32)
    around = cv2.GaussianBlur(small * weight[..., None], (0, 0), 3) + 1e-3 * colour
    around /= cv2.GaussianBlur(weight, (0, 0), 3)[..., None] + 1e-3
    share = cv2.blur(hole.astype(np.float32), (5, 5))
    return cv2.blendLinear(cv2.resize(around, size).astype(np.uint8), image, share, 1 - share)
