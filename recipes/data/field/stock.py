"""The plants and the ground that composites are made of."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from plantseg.field.result import CROP, NOT_CROP, SOIL, WEED
from plantseg.imaging.morphology import grown
from recipes.data.field.cutouts import (
    MOST_LEAVES,
    Cutout,
    lone_plants,
    patched,
    photo_leaves,
    seedling_cutout,
    silhouette_cutout,
    whole_leaves,
)
from recipes.data.field.litter import strew
from recipes.data.field.patches import pick
from recipes.data.field.photo import Photo, stack
from recipes.data.field.refine import greenness
from recipes.data.field.sprites import (
    GOLDEN_ANGLE,
    compound_leaf,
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
NO_GROUND = ("strawberry-leaflets", "arabidopsis", "potato-5", "potato-DJI", "potato-weeds")
PLANTS_OF_A_SPECIES = 5
# The class of each field whose foliage can overgrow another crop. Cereals stand in for grasses.
THICKETS = (
    *(("cauliflower", WEED), ("maize-in-grass", WEED), ("sesame", WEED), ("rice", WEED)),
    *(("potato-weeds", WEED), ("bean", WEED), ("wheat-young", CROP), ("rice", CROP)),
    *(("peanut", WEED), ("tobacco", WEED)),
)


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
    thickets: list[list[Photo]]  # by field, with only the foliage to be pasted left in the labels


def gather(photos: Sequence[Photo], root: Path, species: int) -> Stock:
    """Cut out the real plants and ground, and draw `species` rosettes from real leaves.

    `root` holds the public sets, of which it reads the seedlings and the silhouettes of leaves.
    """
    rng = np.random.default_rng(0)
    fields = defaultdict(list)
    for photo in photos:
        fields[photo.field].append(photo)

    def cut_out(cutter: Callable[[Photo], Iterator[Cutout]], least: int) -> dict[str, list[Cutout]]:
        """By field, where it has at least so many."""
        used = [photo for name in fields if name != "stand-count" for photo in fields[name]]
        found: dict[str, list[Cutout]] = defaultdict(list)
        for photo in used:
            found[photo.field] += cutter(photo)
        return {name: cutouts for name, cutouts in found.items() if len(cutouts) >= least}

    def drawn(draw: Callable[[np.random.Generator], list[Cutout]], count: int) -> list[Species]:
        return [_stamps(draw(own)) for own in rng.spawn(max(count, 1))]

    real_crops = cut_out(lambda photo: lone_plants(photo, CROP, 350), 3)
    real_weeds = cut_out(lambda photo: lone_plants(photo, WEED, 120), 3)
    young = {
        folder.name: list(map(seedling_cutout, sorted(folder.iterdir())))
        for folder in sorted((root / "field/seedlings").iterdir())
    }
    broad = {name: plants for name, plants in young.items() if name not in GRASSES}
    of_species = [
        [leaf for plant in plants for leaf in whole_leaves(plant, 450)]
        for plants in (real_crops["komatsuna"], *real_crops.values(), *broad.values())
    ]
    indoor, leaves = of_species[:1], [found for found in of_species[1:] if len(found) > 5]
    outdoor = cut_out(lambda p: photo_leaves(p, 400) if p.field != "komatsuna" else iter(()), 6)
    sources = [indoor, leaves, *[list(outdoor.values()) or leaves] * 2]
    outlines = defaultdict(list)
    for path in sorted((root / "leaves/leaves-kew/vegetation").iterdir()):
        outlines[path.stem.rpartition("-")[0]].append(path)

    def real_leaves(own: np.random.Generator) -> Sequence[Cutout]:
        return pick(own, pick(own, sources))

    def silhouettes(own: np.random.Generator) -> list[Cutout]:
        """The real leaves are all oval, but many crops' are lobed, toothed or heart-shaped."""
        surfaces = real_leaves(own)
        return [silhouette_cutout(x, pick(own, surfaces)) for x in pick(own, [*outlines.values()])]

    # These come up twice, or composites of real crops would teach little about leaves.
    with_leaves = [[plant for plant in own if plant.has_leaves] for own in real_crops.values()]
    with_leaves = [plants for plants in with_leaves if len(plants) >= PLANTS_OF_A_SPECIES]
    young_stamps = {name: _stamps(plants) for name, plants in young.items()}
    crops = {
        "real": [*map(_stamps, real_crops.values()), *map(_stamps, with_leaves)],
        "weed": [_stamps(plants) for plants in real_weeds.values()],
        "seedling": [young_stamps[name] for name in (*broad, "sugar-beet")],
        "rosette": drawn(lambda own: _rosettes(own, real_leaves(own)), species),
        "silhouette": drawn(lambda own: _rosettes(own, silhouettes(own)), species // 2),
        "compound": drawn(lambda own: _compound(own, real_leaves(own)), species // 3),
        "maize": drawn(_maize, species // 4),
        "feathery": drawn(_feathery, species // 6),
    }
    weeds = {
        "real": list(map(_stamps, real_weeds.values())),
        "seedling": [young_stamps[name] for name in young if name not in ("maize", "sugar-beet")],
        "drawn": drawn(lambda own: _weeds(own, pick(own, leaves)), species // 2),
    } | {kind: crops[kind] for kind in ("rosette", "silhouette", "compound", "feathery")}
    weeds["crop"] = crops["real"]
    soils = [list(_soils(rng, own)) for name, own in fields.items() if name not in NO_GROUND]
    weedy = [
        patched(rng, photo, photo.labels[..., 0] == CROP)
        for name in ("weeds-only", "maize-in-grass", "cauliflower")
        for photo in fields[name][:: len(fields[name]) // 12 + 1]
    ]
    thickets = [list(_thickets(fields[name], kind)) for name, kind in THICKETS]
    return Stock(crops, weeds, list(filter(None, soils)), weedy, list(filter(None, thickets)))


def _thickets(photos: Sequence[Photo], kind: int) -> Iterator[Photo]:
    for photo in photos:
        semantics = photo.labels[..., 0]
        # The rims of many leaves are unlabelled.
        rims = (semantics >= NOT_CROP) & grown(semantics == kind, 3)
        foliage = (semantics == kind) | (rims & (greenness(photo.pixels) > 0.12))
        if 0.015 < foliage.mean() < 0.6:
            yield replace(photo, labels=stack(foliage))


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


def _compound(rng: np.random.Generator, leaves: Sequence[Cutout]) -> list[Cutout]:
    """Each leaflet is labelled as a leaf, as in the photographs of beans and strawberries."""
    leaflets, count = pick(rng, (3, 3, 3, 4, 5, 7)), rng.integers(2, 8)
    breadth, plants = rng.uniform(0.6, 1.2), []
    for _ in range(PLANTS_OF_A_SPECIES):
        angle, parts = rng.uniform(0, 2 * np.pi), []
        for age in np.linspace(1, rng.uniform(0.3, 0.6), count + rng.integers(2)):
            angle += rng.normal(GOLDEN_ANGLE, 0.35)
            tone = GREEN * np.exp(rng.normal(0, 0.1) + (1 - age) * np.array([0.25, 0.2, 0]))
            parts += compound_leaf(rng, leaves, angle, 140 * age, tone, leaflets, breadth)
        plants.append(joined(rng, parts, len(parts) < MOST_LEAVES))
    return plants


def _maize(rng: np.random.Generator) -> list[Cutout]:
    """The narrowest stand for sorghum, leeks and onions."""
    count, breadth = int(rng.integers(2, 7)), rng.uniform(0.3, 1.5)
    return [
        joined(rng, maize(rng, 110, GREEN, count + int(rng.integers(2)), breadth))
        for _ in range(PLANTS_OF_A_SPECIES)
    ]


def _feathery(rng: np.random.Generator) -> list[Cutout]:
    count = int(rng.integers(2, 9))
    return [joined(rng, feathery(rng, 90, GREEN, count)) for _ in range(PLANTS_OF_A_SPECIES)]


def _weeds(rng: np.random.Generator, leaves: Sequence[Cutout]) -> list[Cutout]:
    centre, radius, habit = np.zeros(2), rng.uniform(45, 90), int(rng.integers(3))
    habits = (
        lambda: grass(rng, centre, radius, GREEN),
        lambda: sprawler(rng, leaves, centre, radius, GREEN),
        lambda: seedling(rng, leaves, centre, radius, GREEN),
    )
    return [joined(rng, habits[habit](), habit == 2) for _ in range(PLANTS_OF_A_SPECIES)]


def _soils(rng: np.random.Generator, photos: Sequence[Photo]) -> Iterator[Photo]:
    """The field's barest images with their plants patched over, and some with litter."""
    sparse = [photo for photo in photos if (photo.labels[..., 0] != SOIL).mean() < 0.26]
    for number, photo in enumerate(sparse[:: len(sparse) // 12 + 1]):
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
