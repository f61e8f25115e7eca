"""What a network most often takes for plant: folds, stains, seals, metal and tags."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from plantseg.herbarium.synthetic.furniture import INKS, PACKET_COLOURS, WORDS
from plantseg.imaging.drawing import clouds, curve, heading, stroke, texture
from recipes.data.sheets.compositor.canvas import Canvas

METALS = np.array([(150, 150, 152), (90, 90, 92), (40, 40, 42), (160, 130, 70), (110, 76, 50),
                   (184, 115, 70), (200, 200, 204)])  # fmt: skip
BROWNING = np.array([0.55, 0.75, 1], np.float32)  # how much of each channel a stain takes


class Clutter:
    """Draws on a canvas. What lies on the plant takes it out of the labels."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.rng = canvas, canvas.rng

    def age(self) -> None:
        """Add, each by chance, the marks that a sheet's paper gathers."""
        self._by_chance(
            {self.fold: 0.22, self.wrinkles: 0.1, self.stain: 0.15, self.imprint: 0.1}
            | {self.seal: 0.25, self.locality_map: 0.1}
        )

    def scatter(self) -> None:
        """Add, each by chance, the things that lie on a sheet or beside loose leaves."""
        self._by_chance(
            {self.tag: 0.25, self.washers: 0.2, self.coins: 0.2, self.dots: 0.08}
            | {self.bar: 0.1, self.paper_clip: 0.1}
        )

    def fold(self) -> None:
        """A crease or a binding's gutter, which unlike a stalk runs from edge to edge."""
        rng, axis = self.rng, int(self.rng.random() < 0.25)
        x, y = (np.arange(side, dtype=np.float32) for side in self.canvas.size)
        across, along = (y[:, None], x[None]) if axis else (x[None], y[:, None])
        place = rng.choice([rng.normal(0.5, 0.03), rng.beta(0.3, 0.3)]) * self.canvas.size[axis]
        wander = clouds(rng, along.shape, 150)
        distance = across - float(place) - along * rng.normal(0, 0.008) - wander * rng.uniform(0, 2)
        line = np.exp(-((distance / rng.uniform(0.6, 3.5)) ** 2)) * rng.uniform(0.2, 0.8)
        slope = np.exp(-abs(distance) / rng.uniform(3, 30)) * rng.uniform(0, 0.5)
        slope *= np.where(distance > 0, *rng.uniform(-0.2, 1, 2).astype(np.float32))
        self._darken((line + slope) * (1 + 0.2 * clouds(rng, along.shape, 60)))

    def wrinkles(self) -> None:
        rng = self.rng
        relief = cv2.resize(
            clouds(rng, (int(rng.integers(8, 30)), 60), 2), self.canvas.size.tolist()
        )
        self._darken(cv2.blur(relief**3, (9, 9)).clip(-2, 6) * rng.uniform(0.005, 0.03))

    def stain(self) -> None:
        """Glue, water or mould."""
        rng, shape = self.rng, self.canvas.plant.shape
        blots = clouds(rng, shape, rng.uniform(30, 200)) + 0.15 * clouds(rng, shape, 8)
        self._darken(((blots - 1.5) * rng.uniform(1, 8)).clip(0, 1) * rng.uniform(0.05, 0.3))

    def imprint(self) -> None:
        """The brown ghost of the plant, from when the sheet was folded over it."""
        mirrored = np.fliplr(self.canvas.plant).astype(np.float32)
        ghost = cv2.GaussianBlur(mirrored, (0, 0), self.rng.uniform(2, 7))
        self._darken(ghost * self.rng.uniform(0.05, 0.22))

    def washers(self) -> None:
        """Rings and magnets that hold a sheet flat."""
        rng = self.rng
        radius, hole = int(rng.integers(10, 42)), rng.choice([0, rng.uniform(0.25, 0.7)])
        distance = _from_centre(radius)
        piece = self._surface(rng.choice(METALS), *distance.shape)
        ring = (radius - distance).clip(0, 1) * (distance - hole * radius + 1).clip(0, 1)
        for _ in range(rng.integers(1, 5)):
            self._lay(piece, ring, rng.uniform(0, 360))

    def coins(self) -> None:
        """Discs with a rim and a figure in relief, as are laid beside a leaf for scale."""
        rng = self.rng
        for radius in rng.uniform(14, 75) * rng.uniform(0.8, 1.2, rng.integers(1, 3)):
            distance = _from_centre(int(radius))
            figure = (clouds(rng, distance.shape, radius / 4) > 0.3) & (distance < 0.7 * radius)
            height = cv2.blur((figure | (distance > 0.88 * radius)).astype(np.float32), (3, 3))
            light = 1 + np.gradient(height, axis=0)[..., None] * rng.uniform(0.5, 1.5)
            piece = cv2.convertScaleAbs(self._surface(rng.choice(METALS), *height.shape) * light)
            self._lay(piece, (radius - distance).clip(0, 1), rng.uniform(0, 360), spread=0.7)

    def dots(self) -> None:
        """Four printed dots, which mark a square of known size."""
        radius = int(self.rng.integers(4, 16))
        cover = (radius - _from_centre(radius)).clip(0, 1)
        for _ in range(4):
            self._lay(np.full((*cover.shape, 3), 25, np.uint8), cover, 0, is_under=True)

    def bar(self) -> None:
        """A weight or a clamp's arm, at the sheet's edge."""
        rng = self.rng
        piece = self._surface(rng.choice(METALS), *rng.integers((14, 80), (50, 320)))
        self._lay(piece, np.ones(piece.shape[:2]), rng.choice([0, 90, rng.uniform(0, 180)]))

    def paper_clip(self) -> None:
        wire = np.zeros((72, 240), np.uint8)
        turns = [(60, 22), (190, 22), (204, 36), (190, 50), (26, 58), (8, 36), (26, 12), (210, 8),
                 (232, 36), (210, 64), (70, 64)]  # fmt: skip
        stroke(wire, np.array(turns), [255], 6)
        cover = cv2.resize(wire, (80, 24), interpolation=cv2.INTER_AREA) / 255
        piece = self._surface(self.rng.choice(METALS), *cover.shape)
        self._lay(piece, cover, self.rng.uniform(0, 360))

    def seal(self) -> None:
        """A heavily inked stamp with an emblem, or bold lettering."""
        rng = self.rng
        ink = np.zeros((240, 240), np.uint8)
        if rng.random() < 0.6:
            emblem = clouds(rng, ink.shape, rng.uniform(5, 14))
            emblem = emblem + emblem[:, ::-1] > rng.uniform(-0.6, 0.6)
            ink[emblem & (np.hypot(*(np.indices(ink.shape) - 120)) < 76)] = 255
            for radius in (114, 82):
                cv2.circle(ink, (120, 120), radius, [255], int(rng.integers(2, 8)))
            for angle in np.linspace(0, 2 * np.pi, 22, endpoint=False):
                x, y = ((112, 128) + 98 * heading(angle)).astype(int).tolist()
                cv2.putText(ink, chr(rng.integers(65, 91)), (x, y), 0, 0.8, [255], 3)
        else:
            word, weight = rng.choice(WORDS)[:4], int(rng.integers(4, 16))
            cv2.putText(ink, word, (4, 150), 0, 2.6, [255], weight)
        self._print(ink, int(rng.integers(60, 190)))

    def locality_map(self) -> None:
        """A coast and its rivers in a frame, which wind as roots do."""
        rng = self.rng
        ink = np.zeros((300, 300), np.uint8)
        land = (clouds(rng, ink.shape, 130) + 0.12 * clouds(rng, ink.shape, 12) > 0).view(np.uint8)
        cv2.drawContours(ink, cv2.findContours(land, cv2.RETR_LIST, 1)[0], -1, [255], 2)
        for _ in range(rng.integers(0, 5)):
            stroke(ink, curve(rng, rng.random(2) * 300, rng.uniform(0, 7), 150, 1, 0.4), [255], 1)
        cv2.rectangle(ink, (0, 0), (299, 299), [255], 4)
        self._print(ink, int(rng.integers(90, 220)))

    def tag(self) -> None:
        """A packet or a collector's tag, askew, and often as dark as a leaf."""
        rng = self.rng
        colour = rng.choice(PACKET_COLOURS) * rng.uniform(0.55, 1.05)
        height, width = rng.integers((30, 60), (130, 220))
        piece = self._surface(colour, height, width, 0.04)
        for y in range(22, len(piece), 24):
            if rng.random() < 0.6:
                cv2.putText(piece, rng.choice(WORDS), (6, y), 0, 0.5, INKS[0].tolist(), 1)
        self._lay(piece, np.ones(piece.shape[:2]), rng.normal(0, 25), spread=1)

    def _by_chance(self, chances: Mapping[Callable[[], None], float]) -> None:
        for add, chance in chances.items():
            if self.rng.random() < chance:
                add()

    def _surface(
        self, colour: np.ndarray, height: int, width: int, roughness: float = 0.12
    ) -> np.ndarray:
        depths = {cell: self.rng.uniform(0, roughness) for cell in (2.0, 10.0, 40.0)}
        return cv2.convertScaleAbs(colour * texture(self.rng, (height, width), depths))

    def _darken(self, depth: np.ndarray) -> None:
        """Shade the paper, but not the plant, by `depth` (H, W), from 0 to 1."""
        depth = (depth * (1 - self.canvas.plant)).astype(np.float32)
        light = 1 - depth[..., None] * BROWNING ** self.rng.uniform(0, 1.2)
        self.canvas.image = cv2.convertScaleAbs(self.canvas.image * light.clip(0.05))

    def _print(self, ink: np.ndarray, side: int) -> None:
        cover = cv2.resize(ink, (side, side), interpolation=cv2.INTER_AREA) / 255
        cover *= (self.rng.uniform(0.6, 1) + 0.15 * clouds(self.rng, cover.shape, 20)).clip(0, 1)
        piece = np.full((side, side, 3), self.rng.choice(INKS), np.uint8)
        self._lay(piece, cover, self.rng.normal(0, 8), is_under=True)

    def _lay(
        self,
        piece: np.ndarray,
        cover: np.ndarray,
        angle: float,
        spread: float = 0.35,
        is_under: bool = False,
    ) -> None:
        """Put `piece` (h, w, 3) where `cover` (h, w) is 1. A low `spread` keeps to the margins."""
        rng, size, own = self.rng, self.canvas.size.tolist(), np.array(cover.shape[::-1])
        matrix = cv2.getRotationMatrix2D((0, 0), float(angle), 1)
        centre = own / 2 + rng.beta(spread, spread, 2) * (self.canvas.size - own)
        matrix[:, 2] = centre - matrix[:, :2] @ own / 2
        cover = cv2.warpAffine(cover.astype(np.float32), matrix, size)
        piece = cv2.warpAffine(piece, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        if is_under:
            cover *= 1 - self.canvas.plant
            self.canvas.image = cv2.blendLinear(piece, self.canvas.image, cover, 1 - cover)
        else:
            self.canvas.cover(piece, cover)


def _from_centre(radius: int) -> np.ndarray:
    """Each pixel's distance from the middle of a square that just holds a disc of that radius."""
    return np.hypot(*(np.indices((2 * radius + 4, 2 * radius + 4)) - radius - 1.5))
