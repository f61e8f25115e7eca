"""The ways in which a plant's leaves are arranged on a canvas."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, STEM_COLOURS
from plantseg.imaging.drawing import curve, heading
from recipes.data.sheets.compositor.canvas import Canvas
from recipes.data.sheets.compositor.cutouts import (
    Cutout,
    eaten,
    folded,
    glossy,
    punched,
    torn,
    written_on,
)

MOST_LEAVES = 45  # on one shoot


class Plant:
    """A plant whose `leaves` are about `size` pixels long. `organs` are its flowers and fruit."""

    def __init__(
        self, canvas: Canvas, leaves: Sequence[Cutout], organs: Sequence[Cutout], size: float
    ) -> None:
        self.canvas, self.leaves, self.organs, self.size = canvas, leaves, organs, size
        self.rng = rng = canvas.rng
        self.variety = rng.uniform(0.01, 0.16)  # of brightness from one leaf to the next
        self.changes = {eaten: rng.choice([0, 0, 0.6])}  # with the share of the leaves for each
        self.may_cover = rng.choice([0.15, 0.4, 0.6, 0.8])
        self.wood = rng.choice(np.vstack([STEM_COLOURS, LEAF_COLOURS]))
        self.thickness = rng.uniform(1, 2.5) + size * rng.uniform(0.005, 0.02)

    def shoot(self) -> None:
        rng = self.rng
        axes = self._axes(rng.integers(0, 3))
        at_a_node, spread = rng.choice([1, 1, 1, 2, 2, 3]), rng.uniform(0.5, 1.3)
        spacing = self.size * rng.uniform(0.3, 0.9) * at_a_node**0.7
        places = []
        for axis in axes:
            self.canvas.stem(axis, self.thickness, self.wood)
            for index, (point, angle) in enumerate(_nodes(rng, axis, spacing)):
                for side in range(index, index + at_a_node):
                    places.append((point, angle + (-1) ** side * spread + rng.normal(0, 0.4)))
            places.append((axis[-1], _direction(axis, len(axis) - 1)))
        for index in rng.permutation(len(places))[:MOST_LEAVES]:
            self._leaf(*places[index])
        for axis in axes:
            if rng.random() < 0.4:
                self.canvas.stem(axis, self.thickness, self.wood)
            self._flowers(axis[rng.integers(12, len(axis), rng.integers(0, 7))])

    def spray(self) -> None:
        """Twigs with like leaves in two ranks, as of beech or elm, which look pinnate."""
        rng = self.rng
        spread, spacing = rng.uniform(0.6, 1.1), self.size * rng.uniform(0.3, 0.55)
        for axis in self._axes(rng.integers(0, 4)):
            nodes = _nodes(rng, axis, spacing)[:MOST_LEAVES]
            for index, (point, angle) in enumerate(nodes):
                self._leaf(point, angle + (-1) ** index * spread + rng.normal(0, 0.15))
            self.canvas.stem(axis, self.thickness, self.wood)
            self._leaf(axis[-1], _direction(axis, len(axis) - 1))

    def picked(self) -> None:
        """Let its leaves be fresh from the plant, and so perhaps shiny, numbered or cut."""
        for change, chance in {glossy: 0.3, written_on: 0.2, punched: 0.3}.items():
            self.changes[change] = 0.8 * (self.rng.random() < chance)

    def rosette(self) -> None:
        rng, centre = self.rng, self.rng.uniform(0.25, 0.75, 2) * self.canvas.size
        facing, spread = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.6)
        for _ in range(rng.integers(4, 20)):
            angle = facing + np.pi + rng.normal(0, 0.5)
            root = curve(rng, centre, angle, rng.uniform(30, 150), 1, 0.2)
            self.canvas.stem(root, rng.uniform(0.5, 3), self.wood, 0.3)
        reach = self.size * rng.choice([0.1, 0.6, 1.2])
        for _ in range(rng.integers(4, 14)):
            angle = facing + rng.normal(0, spread)
            stalk = curve(rng, centre, angle, reach * rng.uniform(0.3, 1), 0.4)
            if self._leaf(stalk[-1], _direction(stalk, len(stalk) - 1)):
                self.canvas.stem(stalk, self.thickness * 0.4, self.wood)
        for _ in range(rng.integers(0, 3)):
            scape = curve(rng, centre, facing + rng.normal(0, 0.4), rng.uniform(150, 400))
            self.canvas.stem(scape, self.thickness * 0.6, self.wood)
            self._flowers(scape[-1:])

    def loose(self) -> None:
        """Leaves that mostly lie apart, and inside the frame."""
        rng, frame = self.rng, self.canvas.size
        self.may_cover = rng.choice([0, 0, 0, 0.05, 0.4])
        room = frame.prod() / self.size**2
        for _ in range(rng.integers(1, 2 + min(2 * room, 30))):
            along = heading(angle := rng.uniform(0, 2 * np.pi)) * self.size / 2
            margin = np.minimum(np.maximum(abs(along), 0.3 * self.size), frame / 2)
            self._leaf(rng.uniform(margin, frame - margin) - along, angle)
        self._flowers(rng.random((rng.integers(0, 3), 2)) * frame)

    def alone(self) -> None:
        """One leaf in the middle of the frame, most often along its longer side."""
        rng, frame = self.rng, self.canvas.size
        angle = np.pi / 2 * (frame.argmax() + rng.choice([0, 2])) + rng.normal(0, 0.15)
        if rng.random() < 0.25:
            angle = rng.uniform(0, 2 * np.pi)
        leaf = self._varied()
        # A leaf may be wider than it is long, and should fit across the frame too.
        height, width = leaf.alpha.shape[:2]
        scale = min(self.size / width, 0.85 * frame.min() / height)
        base = frame / 2 - heading(angle) * scale * (width / 2 - leaf.base[0])
        self.canvas.lay(leaf, base, angle, scale * leaf.length)

    def grass(self) -> None:
        rng, base = self.rng, self.rng.uniform(0.15, 0.85, 2) * self.canvas.size
        facing = np.arctan2(*(self.canvas.size / 2 - base)[::-1])
        width, colour = np.exp(rng.uniform(0, 2.3)), rng.choice(LEAF_COLOURS)
        for _ in range(rng.integers(5, 40)):
            start, angle = base + rng.normal(0, 9, 2), facing + rng.normal(0, 0.3)
            blade = curve(rng, start, angle, rng.uniform(120, 600), 0.7)
            self.canvas.stem(blade, width, colour * self._brightness(), 0.1)

    def conifer(self) -> None:
        rng, colour = self.rng, self.rng.choice(LEAF_COLOURS)
        length, width = np.exp(rng.uniform(2.5, 4.8)), rng.uniform(0.6, 2.5)
        for axis in self._axes(rng.integers(1, 4)):
            self.canvas.stem(axis, self.thickness, self.wood)
            for point, angle in _nodes(rng, axis, 3 + length / 25):
                tip = point + length * heading(angle + rng.choice([-1, 1]) * rng.uniform(0.3, 1.1))
                self.canvas.stem(np.array([point, tip]), width, colour * self._brightness())

    def _axes(self, branches: int | np.integer) -> list[np.ndarray]:
        rng = self.rng
        angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(450, 950)
        start = rng.uniform(0.3, 0.7, 2) * self.canvas.size - heading(angle) * length / 2
        trunk = curve(rng, start, angle, length, 0.4, 0.04)
        return [trunk] + [
            curve(rng, trunk[rng.integers(3, 16)], angle + side * 0.7, length * 0.5, 0.4, 0.04)
            for side in rng.choice([-1, 1], branches)
        ]

    def _brightness(self) -> float:
        return float(np.exp(self.rng.normal(0, self.variety)))

    def _varied(self) -> Cutout:
        rng = self.rng
        leaf = self.leaves[rng.choice(len(self.leaves))]
        leaf = replace(leaf, colours=cv2.convertScaleAbs(leaf.colours, alpha=self._brightness()))
        for change, share in self.changes.items():
            if rng.random() < share:
                leaf = change(rng, leaf)
        if rng.random() < 0.14:
            leaf = torn(rng, leaf) if rng.random() < 0.6 else folded(rng, leaf)
        return leaf

    def _leaf(self, base: np.ndarray, angle: float) -> bool:
        is_young = self.rng.random() < 0.2
        length = self.size * (
            self.rng.uniform(0.35, 0.7) if is_young else self.rng.uniform(0.7, 1.1)
        )
        return self.canvas.lay(self._varied(), base, angle, length, self.may_cover)

    def _flowers(self, points: np.ndarray) -> None:
        if not self.organs:
            return
        for point in points:
            organ = self.organs[self.rng.choice(len(self.organs))]
            length = min(organ.length * self.rng.uniform(0.7, 1.5), 220)
            angle = self.rng.uniform(0, 2 * np.pi)
            stalk = curve(self.rng, point, angle, length * self.rng.uniform(0.1, 1.5))
            if self.canvas.lay(organ, stalk[-1], angle, length, self.may_cover):
                self.canvas.stem(stalk, self.thickness * 0.3, self.wood)


def _direction(path: np.ndarray, node: int) -> float:
    return float(np.arctan2(*(path[node] - path[node - 1])[::-1]))


def _nodes(
    rng: np.random.Generator, axis: np.ndarray, spacing: float
) -> list[tuple[np.ndarray, float]]:
    """Return points along an axis, about `spacing` apart, with its direction at each."""
    step = spacing / np.linalg.norm(axis[1] - axis[0])
    places = np.arange(rng.uniform(2, 7), len(axis) - 1, step)
    places = (places + rng.normal(0, step / 4, len(places))).clip(1, len(axis) - 1.01)
    return [
        (axis[int(p)] + p % 1 * (axis[int(p) + 1] - axis[int(p)]), _direction(axis, int(p)))
        for p in places
    ]
