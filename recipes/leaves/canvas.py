"""A picture and its labels, which stay exact as organs are laid on one another."""

import cv2
import numpy as np

from plantseg.herbarium.organs.masks import UNKNOWN
from plantseg.herbarium.synthetic.tape import TAPES
from plantseg.imaging.drawing import fill, heading, ribbon, stroke
from recipes.leaves.sprites import Sprite

WHOLE, NOT_WHOLE = 0.975, 0.94  # shares of a blade that show; between them it may be either


class Canvas:
    """A scene is (H, W, 7) uint8: RGB, and then the maps of `LeafTargets`."""

    def __init__(self, rng: np.random.Generator, scene: np.ndarray) -> None:
        self.rng, self.image = rng, scene[..., :3].copy()
        self.plant, self.leaves, whole = (scene[..., i].copy() for i in (3, 4, 5))
        self.areas = np.bincount(self.leaves.ravel(), minlength=256).astype(float)
        self.was_whole = np.ones(256, int)
        self.was_whole[self.leaves] = whole
        self.next_id = int(self.leaves[self.leaves != UNKNOWN].max(initial=0)) + 1
        self.was_whole[self.next_id :] = 1
        self.shadow = rng.choice([0, rng.uniform(0, 0.25), rng.uniform(0.1, 0.55)])
        self.light, self.softness = rng.normal(0, 1.3, 2), rng.uniform(0.7, 2.5)
        self.opacity = 1 if rng.random() < 0.75 else rng.uniform(0.75, 0.95)  # thin leaves darken

    def lay(
        self,
        sprite: Sprite,
        at: np.ndarray,
        angle: float,
        length: float,
        tint: np.ndarray,
        is_blade: bool = True,
        may_cover: float = 1,
    ) -> bool:
        """Lay an organ with its base `at` a point, unless too much of it would be on blades."""
        rng, pixels = self.rng, sprite.pixels
        cos, sin = heading(angle) * length / sprite.length
        turn = np.array([[cos, -sin], [sin, cos]]) * (
            1,
            rng.choice([-1, 1]) * rng.uniform(0.85, 1.1),
        )
        height, width = pixels.shape[:2]
        corners = (
            [(0, 0), (width, 0), (0, height), (width, height)] - np.array(sprite.base)
        ) @ turn.T
        low = np.maximum(corners.min(0) + at - 6, 0).astype(int)
        high = np.minimum(corners.max(0) + at + 6, self.plant.shape[::-1]).astype(int)
        if (high - low).min() < 4 or self.next_id >= UNKNOWN:
            return False
        area = cv2.sumElems(pixels)[3] / 255 * abs(np.linalg.det(turn))
        if is_blade and rng.random() < 0.12:
            pixels = self._damaged(pixels)
        if (scale := length / sprite.length) < 0.6:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.35 / scale)
        matrix = np.column_stack([turn, at - low - turn @ sprite.base])
        placed = cv2.warpAffine(pixels, matrix, (high - low).tolist())
        box, mask = np.s_[low[1] : high[1], low[0] : high[0]], placed[..., 3] > 127
        if np.count_nonzero(self.leaves[box][mask]) > may_cover * area:
            return False

        alpha = placed[..., 3] * np.float32(1 / 255)
        under = self.image[box]
        colours = cv2.transform(placed, np.column_stack([np.diag(tint), np.zeros(3)]))
        if self.opacity < 1:
            through = cv2.multiply(colours, under, scale=1 / 210)
            colours = cv2.addWeighted(
                colours, 2 * self.opacity - 1, through, 2 - 2 * self.opacity, 0
            )
        if self.shadow:
            shifted = np.roll(alpha, self.light.round().astype(int), (0, 1))
            dark = cv2.GaussianBlur(shifted, (0, 0), self.softness) * np.float32(self.shadow)
            under = cv2.blendLinear(np.zeros_like(under), under, dark, 1 - dark)
        self.image[box] = cv2.blendLinear(colours, under, alpha, 1 - alpha)
        self.plant[box][mask] = 1
        self.leaves[box][mask] = self.next_id if is_blade else 0
        if is_blade:
            # A small blade's count of pixels strays too far from its area to show an overlap.
            shown = np.count_nonzero(mask)
            self.areas[self.next_id] = shown if shown > 0.93 * area else area
            self.next_id += 1
        return True

    def stem(self, path: np.ndarray, width: float, colour: np.ndarray, taper: float = 0.7) -> None:
        """A blade goes on under a thin stem, and so does its label."""
        outline = ribbon(path, np.linspace(width, width * taper, len(path)))
        self._polygon(outline, colour * self.rng.uniform(0.7, 0.95))
        if width > 2.5:
            self._polygon(ribbon(path, np.full(len(path), width * taper * 0.4)), colour * 1.1)
        fill(self.plant, outline, [1])

    def tape(self, strips: int) -> None:
        rng = self.rng
        points = np.argwhere(self.plant[::4, ::4] == 1)[:, ::-1] * 4
        if not len(points):
            return
        chances = np.where(self.leaves[points[:, 1], points[:, 0]] == 0, 6.0, 1)
        colour, width = rng.choice(TAPES) * rng.uniform(0.92, 1.06), rng.uniform(4, 13)
        opacity, before = rng.choice([1, rng.uniform(0.25, 0.9)]), self.image.copy()
        for point in rng.choice(points, strips, p=chances / chances.sum()):
            reach = heading(rng.uniform(0, np.pi)) * rng.uniform(14, 55)
            outline = ribbon(np.array([point - reach, point + reach]), np.full(2, width))
            self._polygon(outline, colour)
            if opacity > 0.8:
                fill(self.plant, outline, [0])
        self.image = cv2.addWeighted(self.image, opacity, before, 1 - opacity, 0)

    def card(self) -> None:
        """Lay a label or a packet over whatever is there."""
        rng = self.rng
        corner, size = rng.uniform(0, len(self.plant), 2), rng.uniform([120, 50], [280, 160])
        outline = corner + size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        self._polygon(outline, rng.choice(TAPES[:2]) * rng.uniform(0.9, 1.06))
        for y in np.arange(12, size[1] - 8, 14):
            line = (
                corner + np.column_stack([np.arange(10, size[0] - 10, 2.0)] * 2) * (1, 0) + (0, y)
            )
            stroke(self.image, line + rng.normal(0, 1.6, line.shape), (70, 60, 60))
        for labels in (self.plant, self.leaves):
            fill(labels, outline, [0])

    def scene(self, foliage: int) -> np.ndarray:
        shown = np.bincount(self.leaves.ravel(), minlength=256)
        share = shown / np.maximum(self.areas, 1)
        whole = np.select([share < NOT_WHOLE, share > WHOLE], [0, self.was_whole], UNKNOWN)
        ids = np.where((share < 0.15) | (shown < 30), UNKNOWN, np.arange(256))
        ids[[0, UNKNOWN]] = 0, UNKNOWN
        kinds = np.where(self.plant == 1, np.uint8(foliage), np.uint8(UNKNOWN))
        maps = [cv2.LUT(self.leaves, table.astype(np.uint8)) for table in (ids, whole)]
        return np.dstack([self.image, self.plant, *maps, kinds])

    def _polygon(self, outline: np.ndarray, colour: np.ndarray) -> None:
        corners = [(outline * 16).round().astype(np.int32)]
        cv2.fillPoly(self.image, corners, colour.clip(0, 255).tolist(), cv2.LINE_AA, shift=4)

    def _damaged(self, pixels: np.ndarray) -> np.ndarray:
        """Break off the tip or one side, or fold it over to show its underside."""
        rng, alpha = self.rng, pixels[..., 3].copy()
        size = np.array(alpha.shape[::-1])
        towards = rng.uniform(-1.7, 1.7)
        along = np.linspace(-1, 1, 24)[:, None] * heading(towards + np.pi / 2)
        is_folded = rng.random() < 0.5
        line = 0.5 + rng.uniform(0.05, 0.27) * heading(towards) + along
        line += rng.normal(0, 0 if is_folded else 0.02, line.shape)
        fill(alpha, np.vstack([line, line[::-1] + heading(towards)]) * size, [0])
        kept = np.dstack([pixels[..., :3], alpha])
        if not is_folded:
            return kept
        start, end = line[[0, -1]] * size
        axis = (end - start) / np.linalg.norm(end - start)
        mirror = 2 * np.outer(axis, axis) - np.eye(2)
        underside = cv2.convertScaleAbs(pixels[..., :3], alpha=rng.uniform(0.7, 1.4))
        flap = cv2.warpAffine(
            np.dstack([underside, pixels[..., 3] - alpha]),
            np.column_stack([mirror, start - mirror @ start]),
            size.tolist(),
        )
        return np.where(
            flap[..., 3:] > 127, np.maximum(flap, kept * np.array([0, 0, 0, 1], np.uint8)), kept
        )
