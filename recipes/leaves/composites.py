"""Compose plants whose blades, overlaps and kind of foliage are all known."""

import numpy as np

from plantseg.herbarium.leaves import FOLIAGE
from plantseg.herbarium.organs.masks import UNKNOWN
from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, STEM_COLOURS
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.imaging.drawing import curve, heading
from recipes.leaves.canvas import NOT_WHOLE, WHOLE, Canvas
from recipes.leaves.sprites import draw_blades, draw_flower
from recipes.leaves.stock import Stock, fitted

SIDE = 768
HABITS = {
    "shoot": ("simple", 0.46),
    "rosette": ("simple", 0.12),
    "heap": ("simple", 0.08),
    "loose": ("simple", 0.12),
    "compound": ("compound", 0.13),
    "grass": ("narrow", 0.05),
    "conifer": ("narrow", 0.04),
}
GENERATED = 0.06  # the share of scenes that are plantseg's own generated sheets


def compose(rng: np.random.Generator, stock: Stock) -> np.ndarray:
    """Return a scene (SIDE, SIDE, 7), as `Canvas` describes it."""
    if rng.random() < GENERATED:
        return _generated(rng)
    habit = str(rng.choice(list(HABITS), p=[share for _, share in HABITS.values()]))
    foliage = FOLIAGE.index(HABITS[habit][0])
    if habit == "shoot" and rng.random() < 0.2:
        ground, plants = fitted(rng, stock.simple_sheet(rng), SIDE), 1
    else:
        ground, plants = _paper(rng, stock, habit == "loose"), int(rng.integers(1, 5))
    canvas = Canvas(rng, ground)
    plant = Plant(rng, stock, canvas, largest=150 if habit == "compound" else 480)
    for _ in range(plants):
        getattr(plant, habit)()
    if rng.random() < (0.15 if habit == "loose" else 0.7):
        canvas.tape(int(rng.integers(1, 12)))
    if habit != "loose" and rng.random() < 0.15:
        canvas.card()
    return canvas.scene(foliage)


class Plant:
    """One species, which can grow in any of HABITS."""

    def __init__(
        self, rng: np.random.Generator, stock: Stock, canvas: Canvas, largest: int
    ) -> None:
        self.rng, self.stock, self.canvas = rng, stock, canvas
        self.size = float(np.exp(rng.triangular(np.log(30), np.log(largest / 3), np.log(largest))))
        self._choose_species()
        self.variety = rng.uniform(0.01, 0.16)  # of brightness from one blade to the next
        self.stalk = rng.choice([0.02, rng.uniform(0.05, 0.3), rng.uniform(0.1, 0.6)])
        self.may_cover = rng.choice([0.15, 0.4, 0.6, 0.8])
        own = rng.uniform(0.2, 1)
        self.wood = own * self.blades[0].colour * self.tint + (1 - own) * rng.choice(STEM_COLOURS)
        self.thickness = rng.uniform(1, 2.5) + self.size * rng.uniform(0.005, 0.025)

    def shoot(self) -> None:
        rng = self.rng
        axes = self._axes(rng.integers(0, 3))
        at_a_node, spread = rng.choice([1, 1, 1, 2, 2, 3]), rng.uniform(0.5, 1.3)
        spacing = self.size * rng.uniform(0.3, 0.9) * at_a_node**0.7
        leaves = []
        for axis in axes:
            self.canvas.stem(axis, self.thickness, self.wood)
            for index, (point, angle) in enumerate(_nodes(rng, axis, spacing, 0.25)):
                for side in range(index, index + at_a_node):
                    leaves.append((point, angle + (-1) ** side * spread + rng.normal(0, 0.4)))
            leaves.append((axis[-1], _direction(axis, len(axis) - 1)))
        for index in rng.permutation(len(leaves))[:60]:
            self._leaf(*leaves[index])
        for axis in axes:
            if rng.random() < 0.4:
                self.canvas.stem(axis, self.thickness, self.wood)
            if rng.random() < 0.45:
                self._flowers(axis[rng.integers(12, len(axis), rng.integers(1, 4))])

    def rosette(self) -> None:
        rng, centre = self.rng, self.rng.uniform(0.25, 0.75, 2) * SIDE
        facing, spread = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.6)
        for _ in range(rng.integers(4, 20)):
            root = curve(
                rng, centre, facing + np.pi + rng.normal(0, 0.5), 120 * rng.random() + 30, 1, 0.2
            )
            self.canvas.stem(root, rng.uniform(0.5, 3), self.wood, 0.3)
        reach = rng.choice([0.1, 0.8, 1.8])
        for _ in range(rng.integers(4, 14)):
            self._leaf(centre, facing + rng.normal(0, spread), reach * rng.uniform(0.3, 1))
        for _ in range(rng.integers(0, 3)):
            scape = curve(rng, centre, facing + rng.normal(0, 0.4), rng.uniform(150, 400))
            self.canvas.stem(scape, self.thickness * 0.6, self.wood)
            self._flowers(scape[-1:])

    def heap(self) -> None:
        centre = self.rng.uniform(0.25, 0.75, 2) * SIDE
        for point in self.rng.normal(centre, self.size * 0.6, (self.rng.integers(3, 12), 2)):
            self._leaf(point, self.rng.uniform(0, 2 * np.pi))

    def loose(self) -> None:
        rng, self.may_cover = self.rng, self.rng.choice([0, 0, 0.02])
        self.size = max(self.size, rng.uniform(50, 330))
        self._choose_species()
        for point in rng.uniform(0.15, 0.85, (rng.integers(3, 12), 2)) * SIDE:
            self._leaf(point, np.arctan2(*(SIDE / 2 - point)[::-1]) + rng.normal(0, 1.2))

    def compound(self) -> None:
        rng = self.rng
        pairs = int(rng.choice(np.array([0, 1, rng.integers(2, 6), rng.integers(4, 12)])))
        size = min(self.size, 420 / (pairs + 1))
        step = size * rng.uniform(0.35, 0.7)
        spread, fingers = rng.uniform(0.8, 1.4), rng.choice([3, 3, 5, 7])
        (axis,) = self._axes(0)
        self.canvas.stem(axis, self.thickness, self.wood)
        for index, (point, angle) in enumerate(_nodes(rng, axis, size * 1.8 + 30, 0.2)):
            angle += (-1) ** index * rng.uniform(0.6, 1.3)
            length = size * rng.uniform(0.6, 1.2) + pairs * step
            rachis = curve(rng, point, angle, length, 0.3)
            self.canvas.stem(rachis, self.thickness * 0.45, self.wood)
            tip = _direction(rachis, 24)
            turns = [0.0] if pairs else (np.arange(fingers) - fingers // 2) * 3.4 / fingers
            leaflets = [(rachis[-1], tip + turn) for turn in turns]
            for pair in range(pairs):
                node = round(24 * (1 - (pair + 0.4) * step / length))
                leaflets += [(rachis[node], _direction(rachis, node) + s * spread) for s in (-1, 1)]
            for base, towards in leaflets:
                sprite = self.blades[rng.integers(len(self.blades))]
                towards += rng.normal(0, 0.12)
                self.canvas.lay(sprite, base, towards, size * rng.uniform(0.85, 1.1), self._tint())

    def grass(self) -> None:
        rng, base = self.rng, self.rng.uniform(0.15, 0.85, 2) * SIDE
        facing, width = np.arctan2(*(SIDE / 2 - base)[::-1]), np.exp(rng.uniform(0, 2.3))
        colour = rng.choice(LEAF_COLOURS)
        for _ in range(rng.integers(5, 40)):
            start, angle = base + rng.normal(0, 9, 2), facing + rng.normal(0, 0.3)
            blade = curve(rng, start, angle, rng.uniform(120, 600), 0.7)
            self.canvas.stem(blade, width, colour * self._tint(), 0.1)

    def conifer(self) -> None:
        rng, colour = self.rng, self.rng.choice(LEAF_COLOURS)
        length, width = np.exp(rng.uniform(2.5, 4.8)), rng.uniform(0.6, 2.5)
        for axis in self._axes(rng.integers(1, 4)):
            self.canvas.stem(axis, self.thickness, self.wood)
            for point, angle in _nodes(rng, axis, 3 + length / 25, 0.3):
                tip = point + length * heading(angle + rng.choice([-1, 1]) * rng.uniform(0.3, 1.1))
                self.canvas.stem(np.array([point, tip]), width, colour * self._tint())

    def _choose_species(self) -> None:
        rng = self.rng
        self.blades = real = self.stock.blades(rng, self.size)
        if not real or rng.random() > 0.66:
            surface = real[0] if real and rng.random() < 0.5 else None
            self.blades = draw_blades(rng, self.size, surface)
        self.tint = np.exp(rng.normal(0, 0.06, 3) + rng.normal(0, 0.15))
        colour = self.blades[0].colour
        if np.ptp(colour) < 4 and rng.random() < 0.85:  # it is from a grey sheet
            self.tint *= rng.choice(LEAF_COLOURS) / (colour + 10)

    def _axes(self, branches: int | np.integer) -> list[np.ndarray]:
        rng = self.rng
        angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(300, 700)
        start = rng.uniform(0.3, 0.7, 2) * SIDE - heading(angle) * length / 2
        trunk = curve(rng, start, angle, length, 0.4, 0.04)
        return [trunk] + [
            curve(rng, trunk[rng.integers(3, 16)], angle + side * 0.7, length * 0.5, 0.4, 0.04)
            for side in rng.choice([-1, 1], branches)
        ]

    def _tint(self) -> np.ndarray:
        return self.tint * np.exp(self.rng.normal(0, self.variety) + self.rng.normal(0, 0.015, 3))

    def _leaf(self, node: np.ndarray, angle: float, stalk: float | None = None) -> None:
        rng = self.rng
        length = self.size * (
            rng.uniform(0.7, 1.15) if rng.random() < 0.8 else rng.uniform(0.3, 0.7)
        )
        petiole = curve(rng, node, angle, 1 + length * (stalk or self.stalk), 0.4, steps=8)
        sprite = self.blades[rng.integers(len(self.blades))]
        angle = _direction(petiole, 8) + rng.normal(0, 0.15)
        if self.canvas.lay(sprite, petiole[-1], angle, length, self._tint(), True, self.may_cover):
            self.canvas.stem(petiole, max(self.thickness * 0.4, 0.6), self.wood)

    def _flowers(self, points: np.ndarray) -> None:
        rng = self.rng
        real = self.stock.other_organ(rng) if rng.random() < 0.7 else None
        sprite = real or draw_flower(rng)
        length = min(sprite.length * rng.uniform(0.7, 1.4) if real else rng.uniform(25, 130), 220)
        for point in points:
            self.canvas.lay(sprite, point, rng.uniform(0, 6.3), length, self._tint(), False, 0.5)


def _direction(path: np.ndarray, node: int) -> float:
    return float(np.arctan2(*(path[node] - path[node - 1])[::-1]))


def _nodes(
    rng: np.random.Generator, axis: np.ndarray, spacing: float, jitter: float
) -> list[tuple[np.ndarray, float]]:
    """Return points along an axis, about `spacing` apart, with its direction at each."""
    step = spacing / np.linalg.norm(axis[1] - axis[0])
    places = np.arange(rng.uniform(2, 7), len(axis) - 1, step)
    places = (places + rng.normal(0, jitter * step, len(places))).clip(1, len(axis) - 1.01)
    return [
        (axis[int(p)] + p % 1 * (axis[int(p) + 1] - axis[int(p)]), _direction(axis, int(p)))
        for p in places
    ]


def _paper(rng: np.random.Generator, stock: Stock, is_scan: bool) -> np.ndarray:
    scene = np.zeros((SIDE, SIDE, 7), np.uint8)
    if rng.random() < (0.6 if is_scan else 0.06):
        grounds = [(255, 255, 255), (240, 240, 240), (205, 208, 212), (150, 180, 220), (8, 8, 8)]
        scene[..., :3] = rng.choice(grounds, p=[0.4, 0.3, 0.15, 0.08, 0.07])
    else:
        scene[..., :3] = fitted(rng, stock.paper(rng), SIDE)
    return scene


def _generated(rng: np.random.Generator) -> np.ndarray:
    sheet = generate_sheet(rng, int(rng.integers(SIDE, 1025)))
    whole = np.select([sheet.visible < NOT_WHOLE, sheet.visible > WHOLE], [0, 1], UNKNOWN)
    foliage = np.where(sheet.mask, ("shoot", "frond", "grass").index(sheet.habit), UNKNOWN)
    maps = [sheet.mask, np.minimum(sheet.blades, UNKNOWN), whole[sheet.blades], foliage]
    return fitted(rng, np.dstack([sheet.image, *maps]).astype(np.uint8), SIDE)
