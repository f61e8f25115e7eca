"""Fields made of real and drawn plants on real ground, with exact labels.

Any species may be the crop, so a model has to tell it from the weeds as a person would: the crop is
one species of one age, usually the largest, and usually in rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from plantseg.field.result import CROP, SOIL, WEED
from plantseg.imaging.drawing import clouds, heading
from plantseg.training.augment import some_plants
from recipes.data.field.cutouts import MOST_LEAVES
from recipes.data.field.grounds import drawn_ground, potted
from recipes.data.field.patches import SIDE, Patch, log_uniform, pick, view
from recipes.data.field.stock import Species, Stamp, Stock

GREENS = np.array([
    (105, 112, 39), (91, 100, 30), (108, 135, 44), (76, 112, 48), (62, 96, 52), (104, 140, 72),
    (120, 165, 90), (95, 135, 105), (135, 170, 140), (45, 70, 35), (140, 165, 70), (70, 110, 80),
    (104, 120, 76),
])  # fmt: skip
REDS = np.array([(110, 55, 62), (84, 52, 66), (105, 95, 120)])  # of lettuce, beetroot and cabbage
RED_CROPS, ALGAE, DRAWN_GROUND = 0.04, 0.07, 0.1  # of the composites
WEED_COLOURS = np.array([(130, 132, 74), (112, 104, 49), (112, 122, 82), (105, 80, 70)])
SOILS = np.array([
    (190, 148, 112), (150, 130, 110), (84, 68, 56), (128, 122, 112), (150, 96, 70), (52, 46, 42),
    (200, 188, 165), (105, 100, 100), (120, 105, 70),
])  # fmt: skip
CROP_KINDS = {
    "real": 0.38, "weed": 0.02, "seedling": 0.12, "rosette": 0.15, "silhouette": 0.09,
    "compound": 0.09, "maize": 0.11, "feathery": 0.04,
}  # fmt: skip
WEED_KINDS = {
    "real": 0.31, "crop": 0.04, "seedling": 0.31, "drawn": 0.23, "rosette": 0.03,
    "silhouette": 0.03, "compound": 0.02, "feathery": 0.03,
}  # fmt: skip
NOT_SOIL = ("komatsuna", "potted-leaves", "plug-trays")
SCENES = {"rows": 0.64, "pots": 0.17, "fallow": 0.14, "bare": 0.05}
RADII = {(9, 40): 0.3, (30, 120): 0.42, (90, 240): 0.28}  # of the crop: from a drone to a close-up
OVERGROWN = 0.45  # the chance of real weeds' foliage among plants that are not tiny


@dataclass(frozen=True)
class Planting:
    stamp: Stamp
    kind: int  # SOIL for a stone
    centre: np.ndarray
    radius: float
    colour: np.ndarray


@dataclass(frozen=True)
class Light:
    direction: np.ndarray  # x, y from a plant to its shadow, in radii
    depth: float  # the share of the light that a shadow takes
    softness: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        towards = heading(rng.uniform(0, 2 * np.pi))
        if rng.random() < 0.5:
            return cls(towards * rng.uniform(0.1, 0.6), rng.uniform(0.4, 0.85), 3)
        return cls(towards * 0.04, rng.uniform(0, 0.5), 11)


def compose(rng: np.random.Generator, stock: Stock, side: int = SIDE) -> Patch:
    scene = rng.choice(list(SCENES), p=list(SCENES.values()))
    radius = log_uniform(rng, *rng.choice(list(RADII), p=list(RADII.values())))
    weedy = scene == "rows" and radius > 40 and rng.random() < 0.1
    pixels, labels = ground(rng, stock, side, weedy)
    green = rng.choice(GREENS if rng.random() > RED_CROPS else REDS)
    green = green * np.exp(rng.normal(0, 0.14) + rng.normal(0, 0.04, 3))
    crops: list[Planting] = []
    others: list[Planting] = []
    if scene == "rows":
        crops = list(_crops(rng, stock, side, radius, green))
    elif scene == "pots":
        pitch = radius * log_uniform(rng, 1.4, 4) + 12
        places = np.arange(-rng.uniform(0, pitch), side + pitch, pitch)
        centres = np.stack(np.meshgrid(places, places), -1).reshape(-1, 2)
        pixels = (
            potted(rng, pixels, centres, pitch) if rng.random() < 0.6 else drawn_ground(rng, side)
        )
        crops = list(_potted_crops(rng, stock, centres, radius, green))
    if scene == "fallow" or (scene == "rows" and rng.random() < 0.75):
        others = list(weeds(rng, stock, side, radius, green))
    stones = list(_stones(rng, stock, pixels)) if rng.random() < 0.25 else []
    under = len(others) * 7 // 8
    plants = [
        *stones,
        *others[:under],
        *(crops[i] for i in rng.permutation(len(crops))),
        *others[under:],
    ]

    canvas, light = Canvas(pixels, labels), Light.draw(rng)
    if scene in ("rows", "fallow") and radius > 22 and not weedy and rng.random() < OVERGROWN:
        canvas.overgrow(rng, stock, radius, green, light.direction)
    for plant in plants:
        canvas.paste(rng, plant, light.direction)
    return canvas.finish(light)


class Canvas:
    """Collects plants in a layer of their own, and lays it over the ground and their shadows."""

    def __init__(self, ground: np.ndarray, labels: np.ndarray, first_id: int = 0) -> None:
        self.ground, self.labels, self.foliage = ground, labels, ground.copy()
        self.alpha, self.shadow = np.zeros((2, *ground.shape[:2]), np.uint8)
        self.plants = self.leaves = first_id

    def paste(self, rng: np.random.Generator, plant: Planting, sun: np.ndarray) -> None:
        stamp, side = plant.stamp, len(self.ground)
        left, top = (max(int(at - 1.15 * plant.radius - 2), 0) for at in plant.centre)
        right, bottom = (min(int(at + 1.15 * plant.radius + 3), side) for at in plant.centre)
        if right <= left or bottom <= top:
            return
        size, box = (right - left, bottom - top), np.s_[top:bottom, left:right]
        scale, (angle, stretch, flip) = plant.radius / stamp.radius, rng.random(3)
        matrix = cv2.getRotationMatrix2D((0, 0), 360 * angle, scale)
        matrix[:, 0] *= (0.8 + 0.35 * stretch) * (1 if flip < 0.5 else -1)
        matrix[:, 2] = plant.centre - (left, top) - matrix[:, :2] @ stamp.centre
        level = min(max(int(-np.log2(scale) - 0.2), 0), len(stamp.pixels) - 1)
        warp = matrix * (2**level, 2**level, 1)
        rgba = cv2.warpAffine(
            stamp.pixels[level], warp, size, borderValue=(*stamp.colour.tolist(), 0)
        )
        mask = cv2.threshold(cv2.extractChannel(rgba, 3), 110, 255, cv2.THRESH_BINARY)[1]
        cv2.copyTo(_tinted(rgba[..., :3], stamp.colour, plant.colour), mask, self.foliage[box])
        self.alpha[box] |= mask
        self.shade(mask, left, top, sun * plant.radius)

        self.plants += 1
        leaves = np.zeros(mask.shape, np.uint16)
        if stamp.leaves is not None and plant.radius > 14 and plant.kind != SOIL:
            own = cv2.warpAffine(stamp.leaves, matrix, size, flags=cv2.INTER_NEAREST)
            leaves = (own + np.uint16(self.leaves)) * (own > 0)
            self.leaves += MOST_LEAVES
        constants = (plant.kind, self.plants * (plant.kind != SOIL))
        layers = [np.full(mask.shape, value, np.uint16) for value in constants]
        cv2.copyTo(cv2.merge([*layers, leaves]), mask, self.labels[box])

    def overgrow(
        self,
        rng: np.random.Generator,
        stock: Stock,
        crop_radius: float,
        green: np.ndarray,
        sun: np.ndarray,
    ) -> None:
        """Lay another field's foliage down as weeds, in about the crop's colour."""
        photo = pick(rng, pick(rng, stock.thickets))
        zoom = np.clip(np.sqrt(crop_radius / 110) * log_uniform(rng, 0.55, 1.7), 0.3, 1.8)
        pixels, labels = view(rng, photo.pixels, photo.labels, zoom, len(self.ground), mirror=True)
        foliage = labels[..., 0] > 0
        if rng.random() < 0.5:
            foliage = some_plants(rng, foliage)
        if foliage.any():
            mask = foliage * np.uint8(255)
            own = np.array(cv2.mean(pixels, mask)[:3])
            colour = own + rng.uniform(0.2, 1) * (green - own)
            cv2.copyTo(_tinted(pixels, own, colour), mask, self.foliage)
            self.alpha |= mask
            self.shade(mask, 0, 0, sun * 25 * zoom)
            self.labels[foliage] = WEED, 0, 0

    def shade(self, mask: np.ndarray, left: int, top: int, offset: np.ndarray) -> None:
        left, top = left + int(offset[0]), top + int(offset[1])
        shade = self.shadow[
            max(top, 0) : max(top + len(mask), 0), max(left, 0) : max(left + mask.shape[1], 0)
        ]
        shade |= mask[max(-top, 0) :, max(-left, 0) :][: len(shade), : shade.shape[1]]

    def finish(self, light: Light) -> Patch:
        shadow = cv2.blur(self.shadow, (light.softness, light.softness))
        left = cv2.convertScaleAbs(shadow, None, -light.depth, 255)
        pixels = cv2.multiply(self.ground, cv2.cvtColor(left, cv2.COLOR_GRAY2RGB), scale=1 / 255)
        cv2.copyTo(self.foliage, self.alpha, pixels)
        # A lens blends the colours on either side of an outline.
        outlines = cv2.morphologyEx(self.alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        cv2.copyTo(cv2.GaussianBlur(pixels, (3, 3), 0.7), outlines, pixels)
        return pixels, self.labels


def _tinted(pixels: np.ndarray, mean: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Half of the tint is added rather than multiplied, so that highlights stay pale."""
    gain = np.sqrt(colour / (mean + 1) * colour.sum() / (mean.sum() + 1))
    return cv2.transform(pixels, np.c_[np.diag(gain), colour - gain * mean])


def ground(rng: np.random.Generator, stock: Stock, side: int, weedy: bool) -> Patch:
    if not weedy and rng.random() < DRAWN_GROUND:
        return drawn_ground(rng, side), np.zeros((side, side, 3), np.uint16)
    photo = pick(rng, stock.weedy if weedy else pick(rng, stock.soils))
    zoom = log_uniform(rng, 0.4, 1.1) if weedy else log_uniform(rng, 0.5, 2.2)
    pixels, labels = view(rng, photo.pixels, photo.labels, zoom, side, mirror=True)
    if not weedy and photo.field not in NOT_SOIL and rng.random() < 0.5:
        mean, contrast = np.array(cv2.mean(pixels)[:3]) + 1, rng.uniform(0.4, 1.2)
        soil = rng.choice(SOILS) * rng.uniform(0.85, 1.1)
        pixels = cv2.transform(
            pixels, np.c_[np.diag(contrast * soil / mean), (1 - contrast) * soil]
        )
    if not weedy and rng.random() < ALGAE:  # so that a green tinge alone is no plant
        film = cv2.convertScaleAbs(
            clouds(rng, pixels.shape, rng.uniform(40, 250)).clip(0), None, 170
        )
        tinge = np.c_[np.eye(3), rng.uniform(0.3, 1) * np.array([-0.07, 0.01, -0.1])]
        pixels = cv2.transform(np.dstack([pixels, film]), tinge)
    return pixels, labels


def _species(
    rng: np.random.Generator, kinds: dict[str, list[Species]], shares: dict[str, float]
) -> Species:
    """Pick a species, and of it some plants of one age."""
    plants = pick(rng, kinds[rng.choice(list(shares), p=list(shares.values()))])
    count = max(len(plants) // 4, 5)
    first = rng.integers(max(len(plants) - count, 0) + 1)
    return plants[first : first + count]


def _crops(
    rng: np.random.Generator, stock: Stock, side: int, radius: float, green: np.ndarray
) -> Iterator[Planting]:
    """Rows in which neighbours often touch, some plants lag behind, and some are missing."""
    # Few species were seen closely enough to be pasted large.
    choices = [_species(rng, stock.crops, CROP_KINDS) for _ in range(1 + int(radius // 60))]
    plants = next((own for own in choices if 1.8 * own[-1].radius > radius), choices[0])
    radius = min(radius, 2.2 * plants[-1].radius)
    step = radius * log_uniform(rng, 0.85, 3.2) + rng.uniform(3, 24)
    gap = max(step * rng.uniform(1.2, 3), radius * 2.2, rng.uniform(70, 330))
    angle, missing = rng.uniform(0, np.pi), rng.uniform(0, 0.25)
    along, across = heading(angle), heading(angle + np.pi / 2)
    scatter = step / 14 if rng.random() < 0.92 else step / 2
    for row in np.arange(-(side // gap) - 1, side // gap + 2) * gap + rng.uniform(-0.4, 0.4) * min(
        gap, side
    ):
        places = np.arange(-side, side, step) + rng.uniform(0, step)
        places += rng.normal(0, step / 9, len(places))
        centres = side / 2 + row * across + places[:, None] * along
        for centre in centres[(np.abs(centres - side / 2) < side / 2 + radius).all(1)]:
            if rng.random() > missing:
                vigour = rng.uniform(0.78, 1.18) if rng.random() < 0.86 else rng.uniform(0.4, 0.8)
                colour = green * np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.015, 3))
                yield Planting(
                    pick(rng, plants),
                    CROP,
                    centre + rng.normal(0, scatter, 2),
                    radius * vigour,
                    colour,
                )


def _potted_crops(
    rng: np.random.Generator, stock: Stock, centres: np.ndarray, radius: float, green: np.ndarray
) -> Iterator[Planting]:
    """Genotypes and treatments differ far more in size than a field's plants do."""
    plants = _species(rng, stock.crops, CROP_KINDS)
    radius, spread = min(radius, 2.2 * plants[-1].radius), rng.uniform(0.1, 0.7)
    for centre in centres[rng.random(len(centres)) > rng.uniform(0, 0.3)]:
        size = max(radius * np.exp(0.15 - abs(rng.normal(0, spread))), 6)
        colour = green * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.03, 3))
        yield Planting(pick(rng, plants), CROP, centre + rng.normal(0, radius / 6, 2), size, colour)


def weeds(
    rng: np.random.Generator, stock: Stock, side: int, crop_radius: float, green: np.ndarray
) -> Iterator[Planting]:
    """A few species of all ages. Now and then one outgrows the crop."""
    for _ in range(int(rng.integers(1, 5) * (side / SIDE) ** 0.5)):
        plants = _species(rng, stock.weeds, WEED_KINDS)
        share = log_uniform(rng, 0.12, 0.65) if rng.random() < 0.72 else log_uniform(rng, 0.6, 2)
        radius = float(np.clip(crop_radius * share, 6, min(190, 2.2 * plants[-1].radius)))
        other = rng.choice(WEED_COLOURS if rng.random() < 0.25 else GREENS)
        colour = green + rng.uniform(0, 1) * (other - green)
        most = min(22, 1 + 450 / radius) / (1 + 1.5 * (share > 0.6)) * (side / SIDE) ** 1.75
        patch, spread = rng.uniform(0, side, 2), side * rng.choice([0.2, 2, 2])
        for _ in range(round(log_uniform(rng, 1, max(most, 1)))):
            centre = rng.normal(patch, spread) % side
            tone = colour * np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.03, 3))
            yield Planting(
                pick(rng, plants), WEED, centre, max(radius * np.exp(rng.normal(0, 0.33)), 4), tone
            )


def _stones(rng: np.random.Generator, stock: Stock, ground: np.ndarray) -> Iterator[Planting]:
    """Leaves and grass in the colours of stones and straw, so that shape alone is not a plant."""
    for _ in range(rng.integers(2, 10)):
        colour = np.array([1.0, 0.92, 0.8]) ** rng.uniform(-0.3, 2) * rng.uniform(70, 230)
        stamp = pick(rng, pick(rng, stock.weeds["seedling"]))
        yield Planting(stamp, SOIL, rng.uniform(0, len(ground), 2), log_uniform(rng, 8, 50), colour)
