"""Turned, scaled and recoloured views of scenes."""

import cv2
import numpy as np

from plantseg.herbarium.nn.targets import LeafExample
from plantseg.herbarium.organs.masks import UNKNOWN
from plantseg.imaging.photometric import photometric_augment
from recipes.leaves.stock import resized

SCALE = 11 / 16  # smaller blades cost less, and more of them fit in a view
ZOOMS = (0.7, 1.45)


class Scene:
    def __init__(self, scene: np.ndarray) -> None:
        scene = resized(scene, SCALE)
        self._image, self._labels = scene[..., :3].copy(), scene[..., 3:].copy()
        self._paper = np.percentile(self._image[::16, ::16], 75, (0, 1)).tolist()
        plant, leaves = np.moveaxis(self._labels[::8, ::8, :2], 2, 0)
        # Most of a sheet is paper, which has little to teach.
        chances = 0.002 + 0.2 * (plant == 1) + ((leaves > 0) & (leaves != UNKNOWN))
        self._chances = chances / chances.sum()
        self.blades = len(np.setdiff1d(leaves, [0, UNKNOWN]))

    def view(self, rng: np.random.Generator, side: int) -> LeafExample:
        angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.3 else rng.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn *= np.exp(rng.uniform(*np.log(ZOOMS)) + rng.normal(0, 0.06, 2))
        turn *= 1, rng.choice([-1, 1])
        cells = rng.choice(self._chances.size, 2, p=self._chances.ravel())
        centre = 8 * np.average(np.unravel_index(cells, self._chances.shape), 1, [2, 1])[::-1]
        matrix, size = np.column_stack([turn, side / 2 - turn @ centre]), (side, side)
        image = cv2.warpAffine(self._image, matrix, size, borderValue=self._paper)
        labels = cv2.warpAffine(
            self._labels, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(0, 0, 0, UNKNOWN)
        )
        if rng.random() < 0.5:  # this colours the plant, even on a grey sheet, but hardly the paper
            tones = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal([0, -0.05, 0.15], 0.1))
            image = cv2.LUT(image, (255 * tones).astype(np.uint8)[None])
        return LeafExample(photometric_augment(rng, image, 0.06), np.moveaxis(labels, 2, 0))
