"""Pressed plants: leafy shoots, tufts of grass and fronds, with roots and flowers."""

import numpy as np

from plantseg.imaging.drawing import curve, fill, heading, ribbon, stroke

UP = -np.pi / 2
LEAF_COLOURS = np.array(
    [(88, 98, 52), (122, 124, 72), (62, 66, 42), (112, 86, 52), (60, 44, 34), (146, 142, 104),
     (140, 92, 52), (98, 104, 84), (176, 156, 100), (38, 34, 30)]
)  # fmt: skip
STEM_COLOURS = np.array([(96, 68, 44), (150, 122, 74), (56, 42, 34), (182, 160, 108)])
PETAL_COLOURS = np.array([(214, 184, 96), (150, 104, 138), (204, 176, 140), (170, 92, 70)])


class Specimen:
    """The plants of one sheet. `layer` is (H, W, 4): their colours, and 255 where they are."""

    def __init__(self, rng: np.random.Generator, height: int, width: int) -> None:
        self.rng = rng
        self.layer = np.zeros((height, width, 4), np.uint8)
        self.unit = height / 1000  # sizes below are thousandths of the sheet's height
        self.leaves = 0
        self.blades = np.zeros((height, width), np.uint16)  # the id of the uppermost, or leaflet
        self.blade_areas = [0]  # by id, with what is hidden or off the sheet
        self.leaf_colour = rng.choice(LEAF_COLOURS) + rng.normal(0, 6, 3)
        self.stem_colour = (rng.choice(STEM_COLOURS) + self.leaf_colour * 0.5) / 1.5
        # The blade's width along its midrib is a beta curve: ovate, elliptic or obovate.
        self.blade_shape = rng.uniform(0.45, 1.3, 2)
        self.blade_aspect = rng.uniform(0.25, 0.8)
        self.teeth = rng.choice([0, 0, 0.08, 0.3])
        self.habit = str(rng.choice(["shoot", "grass", "frond"], p=[0.45, 0.4, 0.15]))

    def shoot(self, base: np.ndarray, length: float) -> None:
        """A branching stem with stalked leaves, and perhaps flowers."""
        rng = self.rng
        blade = length * rng.uniform(0.09, 0.3)
        thickness = rng.uniform(2, 8) * self.unit
        trunk = self._stem(base, UP + rng.normal(0, 0.15), length, thickness)
        stems = [trunk] + [
            self._stem(trunk[rng.integers(3, 14)], UP + side * 0.7, length * 0.5, thickness * 0.6)
            for side in rng.choice([-1, 1], rng.integers(0, 3))
        ]
        flowering = rng.random() < 0.4
        for stem in stems:
            spacing = blade * rng.uniform(0.5, 1) / np.linalg.norm(stem[1] - stem[0])
            for index, node in enumerate(range(7, len(stem), max(2, round(spacing)))):
                angle = _direction(stem, node) + (-1) ** index * rng.uniform(0.7, 1.4)
                stalk = self._stem(stem[node], angle, blade * 0.3, thickness * 0.35)
                self._blade(stalk[-1], angle, blade * rng.uniform(0.7, 1.1))
            if flowering:
                self._flower(stem[-1])

    def grass(self, base: np.ndarray, length: float) -> None:
        """A tuft of narrow blades, and culms that end in loose panicles."""
        rng = self.rng
        width = np.exp(rng.uniform(0.1, 2.2)) * self.unit
        for _ in range(rng.integers(6, 40)):
            start = base + rng.normal(0, 8 * self.unit, 2)
            path = curve(rng, start, UP + rng.normal(0, 0.25), length * rng.uniform(0.3, 0.9), 0.7)
            taper = np.linspace(1, 0.02, len(path)) ** 0.5
            fill(self.layer, ribbon(path, width * taper), self._paint(self.leaf_colour))
            self.leaves += 1
        for _ in range(rng.integers(1, 5)):
            culm = self._stem(base, UP + rng.normal(0, 0.18), length, 2.2 * self.unit)
            for node in rng.integers(18, len(culm), 14):
                twig = self._stem(culm[node], UP + rng.normal(0, 0.5), length * 0.05, self.unit)
                stroke(self.layer, twig[-7:], self._paint(self.stem_colour), 3 * self.unit)

    def frond(self, base: np.ndarray, length: float) -> None:
        """One compound leaf: two ranks of narrow leaflets that shorten towards the tip."""
        rng = self.rng
        rachis = self._stem(base, UP + rng.normal(0, 0.3), length, 4 * self.unit)
        reach, spread = length * rng.uniform(0.08, 0.25), rng.uniform(0.6, 1.4)
        for node in range(5, len(rachis)):
            for side in (-1, 1):
                angle = _direction(rachis, node) + side * spread + rng.normal(0, 0.08)
                size = reach * (1.25 - node / len(rachis))
                self._lamina(curve(rng, rachis[node], angle, size, 0.3, steps=48), length / 36)
        self.leaves += 1

    def roots(self, base: np.ndarray, length: float) -> None:
        rng = self.rng
        for _ in range(rng.integers(2, 16)):
            angle, size = -UP + rng.normal(0, 0.7), length * rng.uniform(0.4, 1)
            root = self._stem(base, angle, size, rng.uniform(1, 4) * self.unit, wiggle=0.2)
            for node in rng.integers(4, len(root), 4):
                self._stem(root[node], angle + rng.normal(0, 1), size * 0.4, self.unit, wiggle=0.3)

    def _stem(
        self, start: np.ndarray, angle: float, length: float, width: float, wiggle: float = 0.03
    ) -> np.ndarray:
        path = curve(self.rng, start, angle, length, 0.3, wiggle)
        outline = ribbon(path, np.linspace(width, width * 0.5, len(path)))
        fill(self.layer, outline, self._paint(self.stem_colour))
        return path

    def _blade(self, start: np.ndarray, angle: float, length: float) -> None:
        midrib = curve(self.rng, start, angle, length, 0.25, 0.005, steps=48)
        self._lamina(midrib, length * self.blade_aspect)
        self.leaves += 1

    def _lamina(self, midrib: np.ndarray, width: float) -> None:
        rng = self.rng
        along = np.linspace(0, 1, len(midrib))
        profile = along ** self.blade_shape[0] * (1 - along) ** self.blade_shape[1]
        widths = width * profile / profile.max() * (1 - self.teeth * (along * 8 % 1))
        colour = self._paint(self.leaf_colour)
        outline = ribbon(midrib, widths)
        fill(self.layer, outline, colour)
        fill(self.blades, outline, [len(self.blade_areas)])
        self.blade_areas.append(_area(outline))
        vein = np.append(colour[:3] * rng.uniform(0.75, 1.3), 255)
        stroke(self.layer, midrib[:-4], vein, self.unit)
        inner = ribbon(midrib, widths * 0.75)
        for node in range(4, len(midrib) - 10, 6):
            stroke(self.layer, np.array([inner[node + 6], midrib[node], inner[-node - 7]]), vein)

    def _flower(self, centre: np.ndarray) -> None:
        colour, radius = self.rng.choice(PETAL_COLOURS), self.rng.uniform(8, 26) * self.unit
        for angle in np.linspace(0, 2 * np.pi, self.rng.integers(5, 12), endpoint=False):
            petal = centre + np.linspace(0, radius, 9)[:, None] * heading(angle)
            widths = radius * 0.5 * np.sin(np.linspace(0.2, 3, 9))
            fill(self.layer, ribbon(petal, widths), self._paint(colour))
            fill(self.blades, ribbon(petal, widths), [0])

    def _paint(self, colour: np.ndarray) -> np.ndarray:
        """An opaque colour near `colour`: no two organs dry alike."""
        return np.append(colour * self.rng.uniform(0.8, 1.15) + self.rng.normal(0, 3, 3), 255)


def _direction(path: np.ndarray, node: int) -> float:
    dx, dy = path[node] - path[node - 1]
    return float(np.arctan2(dy, dx))


def _area(outline: np.ndarray) -> int:
    corners = outline.round()
    corners -= corners.min(0)
    canvas = np.zeros(corners.max(0).astype(int)[::-1] + 1, np.uint8)
    fill(canvas, corners, [1])
    return int(np.count_nonzero(canvas))
