"""A picture and its labels, which stay exact as things are laid on one another."""

import cv2
import numpy as np

from plantseg.herbarium.flowers import Box, Organs
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.herbarium.synthetic.tape import TAPES
from plantseg.imaging.drawing import fill, heading, ribbon
from recipes.data.sheets.compositor.cutouts import Cutout

LEAST_SHOWN, FEWEST_PIXELS = 0.15, 30  # a blade that shows less is unknown
DAMAGED = 0.75  # the visibility of a torn or folded blade that nothing covers
SHADOW_REACH = 8  # pixels


class Canvas:
    def __init__(self, rng: np.random.Generator, ground: np.ndarray) -> None:
        self.rng, self.image = rng, ground.copy()
        self.plant, self.unknown = np.zeros((2, *ground.shape[:2]), np.uint8)
        self.ids = np.zeros(ground.shape[:2], np.uint16)
        self.size = np.array(ground.shape[1::-1])  # width and height
        self._areas = [1.0]  # by id, with what is hidden, lost or off the canvas
        self._boxes = list[Box]()
        self._shadow = rng.choice([0, rng.uniform(0, 0.25), rng.uniform(0.1, 0.55)])
        self._light, self._softness = rng.normal(0, 1.3, 2), rng.uniform(0.7, 2.5)

    def lay(
        self, organ: Cutout, at: np.ndarray, angle: float, length: float, may_cover: float = 1
    ) -> bool:
        """Lay an organ with its base `at` a point, unless too much of it would be on blades."""
        scale = length / organ.length
        cos, sin = heading(angle) * scale
        mirror = self.rng.choice([-1, 1]) * self.rng.uniform(0.85, 1.1)
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, mirror)
        height, width = organ.alpha.shape[:2]
        corners = ([(0, 0), (width, 0), (0, height), (width, height)] - organ.base) @ turn.T + at
        low = np.maximum(corners.min(0) - SHADOW_REACH, 0).astype(int)
        high = np.minimum(corners.max(0) + SHADOW_REACH, self.size).astype(int)
        if (high - low).min() < 4:
            return False
        matrix = np.column_stack([turn, at - low - turn @ organ.base])
        window = np.s_[low[1] : high[1], low[0] : high[0]]

        alpha = _warped(organ.alpha, matrix, high - low, cv2.BORDER_CONSTANT)
        mask, blade = alpha[..., 0] > 127, alpha[..., 1] > 127
        if np.count_nonzero(self.ids[window][mask]) > may_cover * mask.sum():
            return False
        colours = _warped(organ.colours, matrix, high - low, cv2.BORDER_REPLICATE)
        self._blend(window, colours, alpha[..., 0] / np.float32(255))
        self.plant[window][mask] = 1
        self.ids[window][mask] = 0
        if organ.kind and mask.any():
            corner, sides = np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2))
            self._boxes.append(Box(organ.kind, *low + corner, *low + corner + sides))
        if blade.any():
            self.ids[window][blade] = len(self._areas)
            # A small blade's count of pixels strays from its area, so that serves only at an edge.
            area = float(blade.sum())
            if blade[[0, -1]].any() or blade[:, [0, -1]].any():
                area = organ.alpha[..., 1].sum() / 255 * abs(np.linalg.det(turn))
            self._areas.append(area / DAMAGED if organ.is_damaged else area)
        return True

    def stem(self, path: np.ndarray, width: float, colour: np.ndarray, taper: float = 0.7) -> None:
        """A blade goes on under a thin stem, and so does its label."""
        outline = ribbon(path, np.linspace(width, width * taper, len(path)))
        self._polygon(outline, colour * self.rng.uniform(0.7, 0.95))
        if width > 2.5:
            self._polygon(ribbon(path, np.full(len(path), width * taper * 0.4)), colour * 1.1)
        fill(self.plant, outline, [1])

    def tape(self, strips: int) -> None:
        """Opaque tape hides the plant from its mask. A blade goes on under any tape."""
        rng = self.rng
        points = np.argwhere(self.plant[::4, ::4])[:, ::-1] * 4
        if not len(points):
            return
        chances = np.where(self.ids[points[:, 1], points[:, 0]] == 0, 6.0, 1)
        colour, width = rng.choice(TAPES) * rng.uniform(0.92, 1.06), rng.uniform(4, 13)
        opacity, before = rng.choice([1, rng.uniform(0.25, 0.7)]), self.image.copy()
        for point in rng.choice(points, strips, p=chances / chances.sum()):
            reach = heading(rng.uniform(0, np.pi)) * rng.uniform(14, 70)
            outline = ribbon(np.array([point - reach, point + reach]), np.full(2, width))
            self._polygon(outline, colour)
            if opacity == 1:
                fill(self.plant, outline, [0])
        self.image = cv2.addWeighted(self.image, opacity, before, 1 - opacity, 0)

    def cover(self, colours: np.ndarray, alpha: np.ndarray) -> None:
        """Lay something (H, W, 3) that is no plant on top, where `alpha` (H, W) is 1."""
        self._blend(np.s_[:, :], colours, alpha)
        for labels in (self.plant, self.ids, self.unknown):
            labels[alpha > 0.5] = 0

    def mask(self) -> SheetMask:
        return SheetMask.of(self.plant > 0, self.unknown > 0)

    def mask_with_leaves(self) -> SheetMask:
        shown = np.bincount(self.ids.ravel(), minlength=len(self._areas))
        share = np.minimum(shown / self._areas, 1)
        is_scrap = (share < LEAST_SHOWN) | (shown < FEWEST_PIXELS)
        unknown = (self.ids > 0) & is_scrap[self.ids]
        ids = self.ids * ~unknown
        visibility = (255 * share).astype(np.uint8)[ids] * (ids > 0)
        others = (self.plant > 0) & (self.ids == 0)
        boxes = [box for box in self._boxes if others[box.window].mean() > LEAST_SHOWN]
        leaves = Leaves(ids, visibility, unknown)
        return SheetMask.of(self.plant > 0, unknown, leaves, Organs.of(boxes, ids.shape))

    def _blend(self, window: tuple[slice, slice], colours: np.ndarray, alpha: np.ndarray) -> None:
        shifted = np.roll(alpha, self._light.round().astype(int), (0, 1))
        dark = cv2.GaussianBlur(shifted, (0, 0), self._softness) * np.float32(self._shadow)
        shaded = cv2.blendLinear(np.zeros_like(colours), self.image[window], dark, 1 - dark)
        self.image[window] = cv2.blendLinear(colours, shaded, alpha, 1 - alpha)

    def _polygon(self, outline: np.ndarray, colour: np.ndarray) -> None:
        corners = [(outline * 16).round().astype(np.int32)]
        cv2.fillPoly(self.image, corners, colour.clip(0, 255).tolist(), cv2.LINE_AA, shift=4)


def _warped(array: np.ndarray, matrix: np.ndarray, size: np.ndarray, border: int) -> np.ndarray:
    """An affine warp that reduces by halves first, as it would otherwise skip pixels."""
    while abs(np.linalg.det(matrix[:, :2])) < 0.25 and min(array.shape[:2]) > 8:
        array, matrix = cv2.pyrDown(array), matrix * (2, 2, 1)
    return cv2.warpAffine(array, matrix, size.tolist(), borderMode=border)
