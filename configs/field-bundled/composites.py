"""Fields made of real leaves, plants and ground, with exact labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from cutouts import Cutout
from litter import strew
from sprites import Sprite, crinkled, grass, place, rosette, seedling, shaded, sprawler

from plantseg.imaging.drawing import heading, texture
from plantseg.panoptic.regions import instances
from plantseg.panoptic.result import CROP, SOIL, WEED, PanopticResult

SIDE = 768
# The first row of each has the means of PhenoBench's own plants, in sunlight. Its weeds are paler.
CROP_GREENS = np.array([
    (105, 108, 39), (91, 95, 30), (116, 116, 41), (98, 106, 38),
    (108, 128, 44), (76, 112, 48), (62, 96, 52), (104, 140, 72),
])  # fmt: skip
WEED_GREENS = np.array([
    (130, 129, 74), (152, 134, 75), (112, 98, 49), (140, 128, 79),
    (112, 118, 62), (104, 120, 76), (96, 124, 56), (90, 98, 50),
])  # fmt: skip
SOILS = np.array([(190, 148, 112), (150, 130, 110), (84, 68, 56), (128, 122, 112), (150, 96, 70)])
SPECK = 24  # pixels; a leaf of which less shows is part of the leaf beside it


@dataclass(frozen=True)
class Stock:
    soils: Sequence[np.ndarray]
    straw: Sequence[np.ndarray]
    field_leaves: Sequence[Cutout]
    indoor_leaves: Sequence[Cutout]
    field_crops: Sequence[Cutout]
    indoor_crops: Sequence[Cutout]
    seedlings: Sequence[Cutout]
    field_weeds: Sequence[Cutout]
    soy_weeds: Sequence[Cutout]
    weed_leaves: Sequence[Cutout]


def compose(
    rng: np.random.Generator, stock: Stock, grown: bool
) -> tuple[np.ndarray, PanopticResult]:
    """A `grown` field has large plants that meet in their rows, and stones the size of leaves."""
    sunny = rng.random() < 0.7
    image = _ground(rng, stock, sunny)
    strew(rng, image, rng.poisson(0.3))
    palette = np.s_[:4] if rng.random() < 0.55 else np.s_[4:]
    plants = [(SOIL, [stone]) for stone in _stones(rng, stock, image)] if grown else []
    plants += [(WEED, weed) for weed in _weeds(rng, stock, palette)]
    plants += [(CROP, crop) for crop in _crops(rng, stock, palette, sunny, grown)]
    sun = heading(rng.uniform(0, 2 * np.pi)) * (rng.uniform(0.2, 1.1) if sunny else 0.05)
    depth = rng.uniform(0.65, 0.92) if sunny else rng.uniform(0.1, 0.55)
    _cast_shadows(
        rng, image, [sprite for _, parts in plants for sprite in parts], sun, depth, sunny
    )

    ids, leaves = np.zeros((2, SIDE, SIDE), np.int32)
    count = 0
    for number, (kind, sprites) in enumerate(plants, 1):
        for sprite in sprites:
            # A leaf shades those under it, which is often the only sign of its edge.
            there, own = _overlap(sprite, sun * rng.uniform(3, 14))
            shade = cv2.GaussianBlur(sprite.alpha, (0, 0), 1.2 if sunny else 3)[own]
            image[there] *= (
                1 - (shade * (ids[there] > 0) * depth * rng.uniform(0.3, 0.9))[..., None]
            )
            there, own = _overlap(sprite, np.zeros(2))
            image[there] += (sprite.pixels[own] - image[there]) * sprite.alpha[own][..., None]
            shown = sprite.alpha[own] > 0.5
            ids[there][shown] = number
            leaves[there][shown] = (count + sprite.parts[own][shown].clip(1).astype(int)) * (
                kind == CROP
            )
            count += int(sprite.parts.max())
    for _, box, mask in instances(leaves):
        if mask.sum() < SPECK and not any(s.start == 0 or s.stop == SIDE for s in box):
            around = leaves[box] * ~mask
            leaves[box][mask] = around.max() or leaves[box][mask]
    semantics = np.array([0, *(kind for kind, _ in plants)], np.uint8)[ids]
    image *= texture(rng, image.shape, {400: 0.07})
    return image.clip(0, 255).astype(np.uint8), PanopticResult(
        semantics, ids * (semantics > 0), leaves
    )


def _ground(rng: np.random.Generator, stock: Stock, sunny: bool) -> np.ndarray:
    source = _any(rng, stock.soils if rng.random() < 0.82 else stock.straw)
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), np.exp(rng.uniform(-0.35, 0.7)))
    matrix[:, 2] = rng.uniform(0, SIDE, 2)
    ground = cv2.warpAffine(source, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    ground = ground.astype(np.float32)
    mean = np.array(cv2.mean(ground)[:3], np.float32)
    ground = mean + (ground - mean) * (rng.uniform(0.6, 1.1) if sunny else rng.uniform(0.25, 0.6))
    if rng.random() < 0.65:
        ground *= (_any(rng, SOILS) * rng.uniform(0.85, 1.1) / mean).astype(np.float32)
    return ground


def _crops(
    rng: np.random.Generator, stock: Stock, palette: slice, sunny: bool, grown: bool
) -> list[list[Sprite]]:
    """Rows in which neighbours often touch, and some plants lag far behind."""
    typical = (
        np.exp(rng.uniform(*np.log((24, 230)))) if rng.random() < 0.5 else rng.uniform(70, 170)
    )
    typical = rng.uniform(110, 235) if grown else typical
    green = _any(rng, CROP_GREENS[palette]) * np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.03, 3))
    in_field = rng.random() < 0.7
    leaves = stock.field_leaves if in_field else stock.indoor_leaves
    whole = stock.field_crops if in_field else stock.indoor_crops
    harshness = (1 if sunny else 0.4) * (0.5 if in_field else 1)
    crinkle = rng.uniform(0.05, 0.3) * harshness, rng.uniform(0, 70) * harshness
    along = heading(angle := rng.uniform(0, np.pi))
    step, gap = max(typical * rng.uniform(1.15, 2.4), 95), max(typical * rng.uniform(2.2, 3), 170)
    step = typical * rng.uniform(0.95, 1.7) if grown else step
    crops = []
    for across in np.arange(-SIDE, SIDE, gap) + rng.uniform(0, gap):
        for distance in np.arange(-SIDE, SIDE, step) + rng.uniform(0, step):
            centre = SIDE / 2 + across * heading(angle + np.pi / 2) + distance * along
            centre += rng.normal(0, step / 12, 2)
            radius = typical * (
                rng.uniform(0.8, 1.15) if rng.random() < 0.8 else rng.uniform(0.2, 0.7)
            )
            radius, colour = max(radius, 13), green * rng.uniform(0.88, 1.12)
            if rng.random() < 0.12 or (np.abs(centre - SIDE / 2) > SIDE / 2 + radius).any():
                continue
            if radius < 35 and rng.random() < 0.3:
                crops.append([_transplanted(rng, _any(rng, stock.seedlings), centre, colour)])
            elif radius < 45 or rng.random() < (0.9 if grown else 0.75):
                plant = rosette(rng, leaves, centre, radius, colour, crinkle, grown)
                lower = len(plant) // 2 if sunny else 0
                crops.append([shaded(rng, leaf) for leaf in plant[:lower]] + plant[lower:])
            else:
                turn, breadth = rng.uniform(0, 2 * np.pi), rng.uniform(0.8, 1.2)
                plant = place(rng, _any(rng, whole), centre, turn, radius, colour, breadth)
                crops.append([crinkled(rng, plant, crinkle[0] / 2, crinkle[1] / 2)])
    return [crops[i] for i in rng.permutation(len(crops))]


def _stones(rng: np.random.Generator, stock: Stock, ground: np.ndarray) -> list[Sprite]:
    """Smooth leaves in the colours of the ground, so that shape alone does not make a leaf."""
    earth, stones = np.array(cv2.mean(ground)[:3]), []
    for _ in range(rng.poisson(9)):
        colour = (earth + rng.uniform(0, 0.6) * (earth.mean() - earth)) * rng.uniform(0.95, 1.45)
        root, turn = rng.uniform(0, SIDE, 2), rng.uniform(0, 2 * np.pi)
        shape, length = _any(rng, stock.indoor_leaves), rng.uniform(20, 70)
        plain = replace(shape, pixels=np.ones_like(shape.pixels))
        stone = place(rng, plain, root, turn, length, colour, rng.uniform(1, 1.7))
        stones.append(crinkled(rng, stone, rng.uniform(0.03, 0.12), 0))
    return stones


def _weeds(rng: np.random.Generator, stock: Stock, palette: slice) -> list[list[Sprite]]:
    weeds = []
    for _ in range(rng.poisson(rng.uniform(2, 16))):
        centre, radius = rng.uniform(0, SIDE, 2), np.exp(rng.uniform(*np.log((12, 85))))
        colour = _any(rng, WEED_GREENS[palette])
        colour = colour * np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.03, 3))
        leaves = stock.weed_leaves if rng.random() < 0.5 else stock.indoor_leaves
        kind = rng.random()
        if kind < 0.22:
            weeds.append(grass(rng, centre, radius + 12, colour))
        elif kind < 0.4:
            weeds.append(sprawler(rng, leaves, centre, radius, colour))
        elif kind < 0.7:
            weeds.append(seedling(rng, leaves, centre, min(radius, 60), colour))
        else:
            real = _any(rng, stock.field_weeds if kind < 0.88 else stock.soy_weeds)
            weeds.append([_transplanted(rng, real, centre, colour)])
    return weeds


def _transplanted(
    rng: np.random.Generator, plant: Cutout, centre: np.ndarray, colour: np.ndarray
) -> Sprite:
    """A whole plant at about its own size, and somewhere between its own colour and `colour`."""
    colour = colour + rng.random() * (plant.pixels[plant.parts > 0].mean(0) - colour)
    length = np.linalg.norm(plant.reach) * rng.uniform(0.7, 1.4)
    turn, breadth = rng.uniform(0, 2 * np.pi), rng.uniform(0.7, 1.3)
    return place(rng, plant, centre, turn, length, colour, breadth)


def _cast_shadows(
    rng: np.random.Generator,
    ground: np.ndarray,
    sprites: Sequence[Sprite],
    sun: np.ndarray,
    depth: float,
    sharp: bool,
) -> None:
    shadow = np.zeros((SIDE, SIDE), np.float32)
    for sprite in sprites:
        there, own = _overlap(sprite, sun * np.sqrt(sprite.alpha.sum()) * rng.uniform(0.5, 1.6))
        shadow[there] = np.maximum(shadow[there], sprite.alpha[own])
    ground *= 1 - depth * cv2.GaussianBlur(shadow, (0, 0), 1.3 if sharp else 7)[..., None]


def _overlap(sprite: Sprite, shift: np.ndarray) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The part of the scene that the shifted sprite covers, and the same part of the sprite."""
    start = (sprite.corner + shift).round().astype(int)[::-1]
    first, last = start.clip(0, SIDE), (start + sprite.alpha.shape).clip(0, SIDE)
    own = (first - start).clip(0)
    return tuple(map(slice, first, last)), tuple(map(slice, own, own + last - first))


def _any(rng: np.random.Generator, items: Sequence[Any] | np.ndarray) -> Any:
    return items[rng.integers(len(items))]
