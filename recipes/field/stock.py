"""The plants and the ground that composites are made of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from plantseg.panoptic.result import CROP, SOIL, WEED
from recipes.field.cutouts import (
    Cutout,
    lone_plants,
    patched,
    photo_leaves,
    seedling_cutout,
    whole_leaves,
)
from recipes.field.litter import strew
from recipes.field.patches import pick
from recipes.field.refine import greenness
from recipes.field.sources import Photo
from recipes.field.sprites import (
    feathery,
    grass,
    joined,
    maize,
    rosette,
    seedling,
    shaded,
    sprawler,
)

GREEN = np.array([90, 125, 55])  # of the drawn plants; each composite recolours them
GRASSES = ("black-grass", "loose-silky-bent", "common-wheat")
PLANTS_OF_A_SPECIES = 5


@dataclass(frozen=True)
class Stamp:
    """A plant that is ready to paste, at its own size and at each halving of it."""

    pixels: list[np.ndarray]  # (h, w, 4) uint8, with alpha
    leaves: np.ndarray | None  # (h, w) uint8, spread a little past the outline
    centre: np.ndarray
    radius: float
    colour: np.ndarray

    @classmethod
    def of(cls, plant: Cutout) -> Self:
        inside = plant.parts > 0
        levels: list[np.ndarray] = [
            np.dstack([plant.pixels.clip(0, 255), inside * 255]).astype(np.uint8)
        ]
        weights = cv2.dilate(inside.view(np.uint8), np.ones((5, 5)))
        colour = plant.pixels[inside].mean(0)
        levels[0][weights == 0, :3] = colour.clip(0, 255)
        while min(levels[-1].shape[:2]) > 12:
            levels.append(cv2.pyrDown(levels[-1]))
        leaves = np.where(inside, plant.parts, cv2.dilate(plant.parts, np.ones((7, 7))))
        radius = float(np.linalg.norm(plant.reach))
        return cls(levels, leaves if plant.has_leaves else None, plant.root, radius, colour)


Species = list[Stamp]  # from the smallest plant to the largest


@dataclass(frozen=True)
class Stock:
    """`crops` and `weeds` hold kinds of plant, such as drawn rosettes, each a list of species."""

    crops: dict[str, list[Species]]
    weeds: dict[str, list[Species]]
    soils: list[list[Photo]]  # by field
    weedy: list[Photo]


def gather(photos: Sequence[Photo], seedlings: Path, species: int = 260) -> Stock:
    """Cut out the real plants and ground, and draw `species` rosettes from real leaves."""
    rng = np.random.default_rng(0)
    fields = defaultdict(list)
    for photo in photos:
        fields[photo.field].append(photo)
    fields["komatsuna"] = fields["komatsuna"][::2]
    real = {
        kind: {
            name: plants
            for name, of_field in fields.items()
            if name != "stand-count"
            and len(plants := [p for photo in of_field for p in lone_plants(photo, kind, least)])
            > 2
        }
        for kind, least in ((CROP, 600), (WEED, 120))
    }
    young = {
        folder.name: [seedling_cutout(path) for path in sorted(folder.iterdir())]
        for folder in sorted(seedlings.iterdir())
    }
    broad = {name: plants for name, plants in young.items() if name not in GRASSES}
    leaves = [
        found
        for plants in (*real[CROP].values(), *broad.values())
        if len(found := [leaf for plant in plants for leaf in whole_leaves(plant, 450)]) > 5
    ]
    indoor = [leaf for plant in real[CROP]["komatsuna"] for leaf in whole_leaves(plant, 450)]
    outdoor = [
        found
        for name, of_field in fields.items()
        if name != "komatsuna"
        and len(found := [leaf for photo in of_field for leaf in photo_leaves(photo, 400)]) > 5
    ]
    sources = [[indoor], leaves, outdoor or leaves, outdoor or leaves]
    few = range(max(species // 6, 1))
    crops = {
        "real": list(real[CROP].values()),
        "seedling": [*broad.values(), young["sugar-beet"]],
        "rosette": [_rosettes(rng, pick(rng, sources[number % 4])) for number in range(species)],
        "maize": [_maize(rng) for _ in few],
        "feathery": [_feathery(rng) for _ in few],
    }
    weeds = {
        "real": list(real[WEED].values()),
        "seedling": [
            plants for name, plants in young.items() if name not in ("maize", "sugar-beet")
        ],
        "drawn": [_weeds(rng, pick(rng, leaves), number) for number in range(species // 2 + 1)],
    }
    stamps = [
        {kind: [_stamps(plants) for plants in of_kind] for kind, of_kind in group.items()}
        for group in (crops, weeds)
    ]
    stamps[1] |= {kind: stamps[0][kind] for kind in ("rosette", "feathery")}
    soils = [bare for of_field in fields.values() if (bare := list(_soils(rng, of_field)))]
    weedy = [
        patched(rng, photo, photo.labels[..., 0] == CROP)
        for name in ("weeds-only", "maize-in-grass", "cauliflower")
        for photo in fields[name][:: len(fields[name]) // 12 + 1]
    ]
    return Stock(stamps[0], stamps[1], soils, weedy)


def _stamps(plants: Sequence[Cutout]) -> Species:
    return sorted(map(Stamp.of, plants), key=lambda stamp: stamp.radius)


def _rosettes(rng: np.random.Generator, leaves: Sequence[Cutout]) -> list[Cutout]:
    count, breadth = rng.choice([3, 4, 5, 6, 6, 7, 8, 10, 12]), rng.uniform(0.65, 1.3)
    crinkle = rng.uniform(0.02, 0.2) * rng.random(), rng.uniform(0, 50) * rng.random()
    plants = []
    for _ in range(PLANTS_OF_A_SPECIES):
        own = count + rng.integers(-1, 2)
        parts = rosette(rng, leaves, np.zeros(2), 65 + 6 * own, GREEN, crinkle, own, breadth)
        lower = own // 2 if crinkle[0] > 0.12 else 0
        plants.append(joined(rng, [shaded(rng, leaf) for leaf in parts[:lower]] + parts[lower:]))
    return plants


def _maize(rng: np.random.Generator) -> list[Cutout]:
    count, breadth = int(rng.integers(2, 7)), rng.uniform(0.6, 1.5)
    return [
        joined(rng, maize(rng, 110, GREEN, count + int(rng.integers(2)), breadth))
        for _ in range(PLANTS_OF_A_SPECIES)
    ]


def _feathery(rng: np.random.Generator) -> list[Cutout]:
    count = int(rng.integers(2, 9))
    return [joined(rng, feathery(rng, 90, GREEN, count)) for _ in range(PLANTS_OF_A_SPECIES)]


def _weeds(rng: np.random.Generator, leaves: Sequence[Cutout], number: int) -> list[Cutout]:
    centre, radius = np.zeros(2), rng.uniform(45, 90)
    habits = (
        lambda: grass(rng, centre, radius, GREEN),
        lambda: sprawler(rng, leaves, centre, radius, GREEN),
        lambda: seedling(rng, leaves, centre, radius, GREEN),
    )
    return [joined(rng, habits[number % 3](), number % 3 == 2) for _ in range(PLANTS_OF_A_SPECIES)]


def _soils(rng: np.random.Generator, photos: Sequence[Photo]) -> Iterator[Photo]:
    """The field's barest images with their plants patched over, and some with litter."""
    sparse = [photo for photo in photos if (photo.labels[..., 0] != SOIL).mean() < 0.22]
    for number, photo in enumerate(sparse[:: len(sparse) // 16 + 1]):
        green = greenness(photo.pixels)
        bare = patched(
            rng, photo, (photo.labels[..., 0] != SOIL) | (green > np.median(green) + 0.13)
        )
        if number % 6 == 5 or (photo.field == "komatsuna" and number % 2):
            side = min(bare.pixels.shape[:2])
            ground = bare.pixels[:side, :side].astype(np.float32)
            strew(rng, ground, int(rng.integers(1, 5)))
            pixels = ground.clip(0, 255).astype(np.uint8)
            bare = replace(bare, pixels=pixels, labels=np.zeros_like(pixels))
        yield bare
