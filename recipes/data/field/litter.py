"""What else a camera sees among plants: sheets, cloth, boards, pipes and pots. None is green."""

import cv2
import numpy as np

from plantseg.imaging.drawing import curve, fill, heading, ribbon, stroke, texture

TINTS = np.array([(1, 1, 1)] * 6 + [(0.8, 0.9, 1.25), (1.4, 0.8, 0.6), (1.15, 1, 0.8)])


def strew(rng: np.random.Generator, ground: np.ndarray, count: int) -> None:
    """Draw `count` things on the ground (H, W, 3) float32."""
    side = len(ground)
    for _ in range(count):
        mask, centre = np.zeros((side, side), np.uint8), rng.uniform(0, side, 2)
        size, angle = np.exp(rng.uniform(*np.log((12, side / 2)))), rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.3:
            cv2.circle(mask, centre.astype(int).tolist(), int(size / 3), [1], cv2.FILLED)
        else:
            length = rng.uniform(1, 8) * size
            path = curve(rng, centre - heading(angle) * length / 2, angle, length, 0.2, 0.005)
            fill(mask, ribbon(path, np.full(len(path), size)), [1])
        folds = np.ones((side, side), np.float32)
        for _ in range(rng.integers(0, 25)):
            fold = curve(rng, rng.uniform(0, side, 2), rng.uniform(0, 2 * np.pi), side / 2)
            stroke(folds, fold, [rng.uniform(0.3, 1.6)], rng.uniform(1, 14))
        tint = TINTS[rng.integers(len(TINTS))] * np.exp(rng.normal(0, 0.025, 3))
        light = cv2.GaussianBlur(folds, (0, 0), rng.uniform(0.7, 4))[..., None]
        light *= texture(rng, mask.shape, {90: rng.uniform(0, 0.25), 3: rng.uniform(0, 0.08)})
        colour = (tint * np.exp(rng.uniform(*np.log((18, 250))))).astype(np.float32)
        alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.8)[..., None]
        ground += (light * colour - ground) * alpha
