"""The three kinds of composite. A scene follows from its split and its number alone."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import COMPOUND, FOLIAGE, NARROW, SIMPLE
from plantseg.runtime.pipeline import prefetch_map
from recipes.data.sheets.compositor.canvas import Canvas
from recipes.data.sheets.compositor.clutter import Clutter
from recipes.data.sheets.compositor.colours import DRIED, FRESH, recoloured
from recipes.data.sheets.compositor.cutouts import Cutout, compound_leaf, narrowed
from recipes.data.sheets.compositor.drawn import drawn_plant
from recipes.data.sheets.compositor.grounds import loose_ground
from recipes.data.sheets.compositor.habits import Plant
from recipes.data.sheets.compositor.remount import on_table, remount
from recipes.data.sheets.compositor.stock import SHEET_HEIGHT, SHEET_WIDTH, Stock
from recipes.data.writing import Example

COUNTS = {"train": 1200, "val": 40}  # of each kind
CENTIMETRE = 24  # pixels, on a sheet
LEAST_CONTRAST = 45  # between a leaf and its ground, in RGB levels


class Scene(NamedTuple):
    pixels: np.ndarray
    labels: SheetMask
    foliage: str = ""


Compose = Callable[[np.random.Generator, Stock], Scene]


def examples(compose: Compose, root: Path, out: Path, limit: int | None) -> Iterator[Example]:
    for split, count in COUNTS.items():
        make = partial(_example, compose, Stock(out, split), split)
        yield from prefetch_map(make, range(min(count, limit or count)))


def remounted_plants(rng: np.random.Generator, stock: Stock) -> Scene:
    """Up to two whole plants, real or drawn, on another sheet. Their leaves are not labelled."""
    canvas = Canvas(rng, stock.mount(rng))
    for _ in range(rng.choice(3, p=[0.03, 0.77, 0.2])):
        if rng.random() < 0.3:
            remount(canvas, *drawn_plant(rng, SHEET_HEIGHT, SHEET_WIDTH))
        else:
            remount(canvas, *stock.plant(rng))
    _finish_sheet(canvas)
    if rng.random() < 0.12:
        canvas = on_table(canvas)
    return Scene(canvas.image, canvas.mask())


def mounted_leaves(rng: np.random.Generator, stock: Stock) -> Scene:
    """Plants that are made of real leaves, flowers and fruit, on a sheet."""
    canvas = Canvas(rng, stock.mount(rng))
    foliage = str(rng.choice(FOLIAGE, p=[0.8, 0.14, 0.06]))
    smallest = 4 * CENTIMETRE if foliage == COMPOUND else CENTIMETRE
    size = np.exp(rng.triangular(np.log(smallest), np.log(150), np.log(600)))
    if foliage == NARROW:
        plant = Plant(canvas, [], [], size)
        grow = plant.grass if rng.random() < 0.55 else plant.conifer
    else:
        leaves = _leaves(canvas, stock, foliage, size, dried=0.75)
        plant = Plant(canvas, leaves, stock.other_organs(rng), size)
        habits = [plant.shoot, plant.spray, plant.rosette, plant.loose]
        grow = habits[rng.choice(4, p=[0.52, 0.2, 0.18, 0.1])]
    for _ in range(rng.integers(1, 5 if size < 250 else 3)):
        grow()
    _finish_sheet(canvas)
    return Scene(canvas.image, canvas.mask_with_leaves(), foliage)


def loose_leaves(rng: np.random.Generator, stock: Stock) -> Scene:
    """One leaf that may fill the frame, or many, on any ground."""
    height, width = rng.permutation([SHEET_HEIGHT, int(rng.integers(640, SHEET_HEIGHT))]).tolist()
    canvas = Canvas(rng, loose_ground(rng, height, width))
    foliage = COMPOUND if rng.random() < 0.25 else SIMPLE
    is_alone = rng.random() < 0.55
    if is_alone:
        size = SHEET_HEIGHT * rng.uniform(0.25, 0.98) ** 1.7
    else:
        size = np.exp(rng.triangular(np.log(CENTIMETRE), np.log(300), np.log(600)))
    organs = stock.other_organs(rng) if rng.random() < 0.3 else []
    plant = Plant(canvas, _leaves(canvas, stock, foliage, size, dried=0.3), organs, size)
    if foliage == SIMPLE:
        plant.picked()
    Clutter(canvas).scatter()  # first, since people seldom lay things on a leaf that they measure
    if is_alone:
        plant.alone()
    else:
        plant.loose()
    if rng.random() < 0.15:
        canvas.tape(int(rng.integers(1, 5)))
    return Scene(canvas.image, canvas.mask_with_leaves(), foliage)


def _example(compose: Compose, stock: Stock, split: str, number: int) -> Example:
    name = f"{split}-{number:04}"
    seed = zlib.crc32(f"{compose.__name__}/{name}".encode())
    scene = compose(np.random.default_rng(seed), stock)
    return Example(name, split, scene.pixels, scene.labels, {"foliage": scene.foliage})


def _leaves(canvas: Canvas, stock: Stock, foliage: str, size: float, dried: float) -> list[Cutout]:
    """One species' leaves, in a colour that shows. `dried` is the chance of a dried leaf's."""
    rng, leaves = canvas.rng, []
    if foliage == SIMPLE or rng.random() < 0.5:
        leaves = stock.leaves(rng, foliage, size)
    if not leaves:  # few real leaves are compound
        leaflets = stock.leaves(rng, SIMPLE, size / 3)
        if rng.random() < 0.3:
            leaflets = [narrowed(leaflet, 0.4) for leaflet in leaflets]
        if rng.random() < 0.25:  # twice divided
            leaflets = [compound_leaf(rng, leaflets)]
        leaves = [compound_leaf(rng, leaflets)]
    elif foliage == SIMPLE and rng.random() < 0.25:  # few of the trees' leaves are long and narrow
        share = rng.uniform(0.08 if size > 200 else 0.2, 0.7)
        leaves = [narrowed(leaf, share) for leaf in leaves]

    ground = np.median(canvas.image[::16, ::16], axis=(0, 1))
    own = leaves[0].colours[leaves[0].mask].mean(0)
    is_dried = rng.random() < dried
    if not is_dried and rng.random() < 0.7 and np.linalg.norm(own - ground) > LEAST_CONTRAST:
        return leaves
    palette = DRIED if is_dried else FRESH
    colour = rng.choice(palette[np.linalg.norm(palette - ground, axis=1) > LEAST_CONTRAST])
    return [
        replace(leaf, colours=recoloured(rng, leaf.colours, leaf.mask, colour)) for leaf in leaves
    ]


def _finish_sheet(canvas: Canvas) -> None:
    clutter = Clutter(canvas)
    clutter.age()
    if canvas.rng.random() < 0.65:
        canvas.tape(int(canvas.rng.integers(1, 12)))
    clutter.scatter()
