"""Cut-outs turned, scaled and recoloured, and arranged as new crops and weeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import cv2
import numpy as np

from plantseg.imaging.drawing import clouds, curve, fill, heading, ribbon, stroke
from recipes.data.field.cutouts import Cutout, cut
from recipes.data.field.patches import pick

GOLDEN_ANGLE = 2.4


@dataclass(frozen=True)
class Sprite:
    pixels: np.ndarray  # (h, w, 3) float32
    alpha: np.ndarray  # (h, w) float32
    parts: np.ndarray  # (h, w) uint8
    corner: np.ndarray  # x, y of its first pixel in the scene


def place(
    rng: np.random.Generator,
    cutout: Cutout,
    root: np.ndarray,
    angle: float,
    length: float,
    colour: np.ndarray,
    breadth: float = 1.0,
) -> Sprite:
    """The cut-out with its mean colour made `colour`, reaching `length` from `root`."""
    along = cutout.reach / np.linalg.norm(cutout.reach)
    scale = length / np.linalg.norm(cutout.reach)
    straight = np.array([along, along[::-1] * (-1, 1) * breadth * rng.choice([1, -1])]) * scale
    matrix = np.column_stack([heading(angle), heading(angle + np.pi / 2)]) @ straight
    height, width = cutout.parts.shape
    corners = (
        np.array([(0, 0), (width, 0), (0, height), (width, height)]) - cutout.root
    ) @ matrix.T
    corner = np.floor(corners.min(0) + root).astype(int)
    size = (np.ceil(corners.max(0) + root).astype(int) - corner).tolist()
    warp = np.column_stack([matrix, root - corner - matrix @ cutout.root])

    inside = cutout.parts > 0
    mean = cutout.pixels[inside].mean(0)
    gain = float(colour.sum() / mean.sum())
    # The tint is added rather than multiplied, so that highlights stay white.
    lit = np.minimum(cutout.pixels.sum(-1, keepdims=True) / mean.sum(), 1.1)
    pixels = cutout.pixels * gain + lit * (colour - mean * gain).astype(np.float32)
    alpha: np.ndarray = inside.astype(np.float32)
    if scale < 0.7:  # warping does not average
        pixels, alpha = (cv2.GaussianBlur(x, (0, 0), 0.3 / scale) for x in (pixels, alpha))
    parts = np.where(inside, cutout.parts, cv2.dilate(cutout.parts, np.ones((5, 5))))
    return Sprite(
        cv2.warpAffine(pixels, warp, size, borderMode=cv2.BORDER_REPLICATE),
        np.clip((cv2.warpAffine(alpha, warp, size) - 0.5) * max(scale, 1) + 0.5, 0, 1),
        cv2.warpAffine(parts, warp, size, flags=cv2.INTER_NEAREST),
        corner,
    )


def crinkled(rng: np.random.Generator, leaf: Sprite, depth: float, gloss: float) -> Sprite:
    """Folds in light and shade, with highlights: what a flat or an enlarged leaf lacks."""
    shape = leaf.alpha.shape
    folds = 0.7 * clouds(rng, shape, rng.uniform(5, 11)) + 0.7 * clouds(rng, shape, 28)
    shine = np.clip(clouds(rng, shape, 3.5) + folds - 1.8, 0, 1.5)
    pixels = leaf.pixels * np.exp(depth * folds)[..., None] + gloss * shine[..., None]
    return Sprite(pixels, leaf.alpha, leaf.parts, leaf.corner)


def veined(rng: np.random.Generator, leaf: Sprite, base: np.ndarray, angle: float) -> Sprite:
    """A grown leaf's pale midrib and side veins, its fine puckering, and halves unequally lit."""
    offsets = np.moveaxis(np.indices(leaf.alpha.shape)[::-1], 0, -1) + leaf.corner - base
    length = (offsets @ heading(angle))[leaf.alpha > 0.5].max(initial=1)
    veins, start = np.zeros_like(leaf.alpha), base - leaf.corner
    midrib = curve(rng, start, angle, 0.9 * length, 0.12, 0.01, steps=10)
    for number, node in enumerate(midrib[1:-1]):
        stroke(veins, curve(rng, node, angle + 0.8 * (-1) ** number, length / 3), [0.4])
    stroke(veins, midrib, [1], length / 55)
    side = np.tanh(offsets @ heading(angle + np.pi / 2) / 3) * rng.normal(0, 0.13)
    light = side + clouds(rng, veins.shape, 3.5) * rng.uniform(0, 0.17)
    light += cv2.GaussianBlur(veins, (0, 0), 0.8) * rng.uniform(0, 0.6)
    return replace(leaf, pixels=leaf.pixels * np.exp(light, dtype=np.float32)[..., None])


def shaded(rng: np.random.Generator, leaf: Sprite) -> Sprite:
    """Now and then, a low leaf lies wholly or partly in a hard shadow, with little blue left."""
    if rng.random() > 0.3:
        return leaf
    shadow = np.clip(4 * (clouds(rng, leaf.alpha.shape, 45) + rng.uniform(-0.3, 1.5)), 0, 1)
    left = (rng.uniform(0.2, 0.6) * np.array([0.95, 1, rng.uniform(0.5, 1)])).astype(np.float32)
    return replace(leaf, pixels=leaf.pixels * (1 - shadow[..., None] * (1 - left)))


def rosette(
    rng: np.random.Generator,
    leaves: Sequence[Cutout],
    centre: np.ndarray,
    radius: float,
    colour: np.ndarray,
    crinkle: tuple[float, float],
    count: int,
    breadth: float,
) -> list[Sprite]:
    """A crop, from its oldest leaf to its youngest. A seedling has only two or four."""
    ages = np.linspace(1, rng.uniform(0.15, 0.5) if count > 2 else 1, count)
    if count > 4 and rng.random() < 0.6:
        ages[2:] /= ages[2]
        ages[:2] = rng.uniform(0.3, 0.6)  # the seed leaves stay small
    angle, sprites = rng.uniform(0, 2 * np.pi), []
    for number, age in enumerate(ages):
        angle += rng.normal(
            (np.pi, np.pi / 2)[number % 2 == 0] if number < 4 else GOLDEN_ANGLE, 0.2
        )
        length = max(radius * age * rng.uniform(0.85, 1.12), 7)
        stalk = length * rng.uniform(0.03, 0.4 if radius > 45 and age > 0.6 else 0.12)
        tone = colour * np.exp(rng.normal(0, 0.13) + (1 - age) * np.array([0.25, 0.2, 0]))
        base = centre + stalk * heading(angle)
        leaf = pick(rng, leaves)
        turn, width = angle + rng.normal(0, 0.12), breadth * rng.uniform(0.8, 1.15)
        blade = crinkled(rng, place(rng, leaf, base, turn, length - stalk, tone, width), *crinkle)
        blade = veined(rng, blade, base, turn) if count > 5 and length > 45 else blade
        sprites.append(_on_stalk(blade, centre, base, tone * rng.uniform(0.6, 1.35), radius / 32))
    return sprites


def grass(
    rng: np.random.Generator, centre: np.ndarray, radius: float, colour: np.ndarray
) -> list[Sprite]:
    sprites, angle = [], rng.uniform(0, 2 * np.pi)
    for _ in range(rng.integers(1, 3 if rng.random() < 0.5 else 10)):
        angle += rng.normal(np.pi, 0.9)
        path = curve(rng, centre, angle, radius * rng.uniform(0.5, 1.2), 0.5)
        widths = np.sin(np.linspace(0.5, np.pi, len(path))) ** 0.6 * rng.uniform(3, 6 + radius / 9)
        blade = _drawn([ribbon(path, np.nan_to_num(widths))], colour * rng.uniform(0.8, 1.25))
        sprites.append(crinkled(rng, blade, 0.2, 20))
    return sprites


def maize(
    rng: np.random.Generator, radius: float, colour: np.ndarray, count: int, breadth: float
) -> list[Sprite]:
    """Long leaves on alternate sides, each with a pale midrib."""
    sprites, angle = [], rng.uniform(0, 2 * np.pi)
    for age in np.r_[0.45, np.linspace(1, 0.4, count - 1)]:
        angle += rng.normal(np.pi, 0.55)
        path = curve(rng, np.zeros(2), angle, radius * age * rng.uniform(0.8, 1.1), 0.45)
        widths = np.sin(np.linspace(0.45, 3.1, len(path))) ** 0.7 * radius * breadth / 5
        blade = _drawn(
            [ribbon(path, widths * rng.uniform(0.7, 1.2))], colour * rng.uniform(0.8, 1.25)
        )
        blade = crinkled(rng, blade, rng.uniform(0.03, 0.13), 10)
        midrib = np.zeros_like(blade.alpha)
        stroke(midrib, path - blade.corner, [rng.uniform(-0.2, 0.5)], 2)
        sprites.append(
            replace(blade, pixels=blade.pixels * (1 + cv2.blur(midrib, (3, 3)))[..., None])
        )
    return sprites


def feathery(
    rng: np.random.Generator, radius: float, colour: np.ndarray, count: int
) -> list[Sprite]:
    """Finely divided leaves, as of mayweed, fumitory or carrot."""
    sprites, angle, width = [], rng.uniform(0, 2 * np.pi), rng.uniform(2.5, 6)
    for _ in range(count):
        angle += rng.normal(GOLDEN_ANGLE, 0.4)
        stalk = curve(rng, np.zeros(2), angle, radius * rng.uniform(0.5, 1), steps=8)
        paths = [stalk]
        for node, side in product(range(rng.integers(2, 6), 9), (-1, 1)):
            turn, length = angle + side * 0.9, radius * (10 - node) / 22
            paths.append(branch := curve(rng, stalk[node], turn, length, steps=3))
            paths += [
                curve(rng, at, turn + rng.choice([-0.7, 0.7]), length / 2, steps=2)
                for at in branch[1:]
            ]
        outlines = [ribbon(path, np.linspace(width, width / 2, len(path))) for path in paths]
        sprites.append(crinkled(rng, _drawn(outlines, colour * rng.uniform(0.8, 1.25)), 0.15, 10))
    return sprites


def compound_leaf(
    rng: np.random.Generator,
    leaves: Sequence[Cutout],
    angle: float,
    length: float,
    colour: np.ndarray,
    leaflets: int,
    breadth: float,
) -> list[Sprite]:
    """Leaflets in pairs along a stalk, as of a legume or a potato. An odd one is at its end."""
    pairs, size = leaflets // 2, length * rng.uniform(0.8, 1.1) / (1.5 + leaflets / 4)
    stalk = curve(rng, np.zeros(2), angle, length - size, 0.3, steps=12)
    sprites, before = [], stalk[0]
    for number in range(leaflets):
        from_tip = max(pairs - 1 - number // 2, 0)
        node = stalk[max(12 - round(from_tip * 9 * size / (length - size)), 2)]
        spread = 0 if number == 2 * pairs else 1.3 if from_tip or leaflets % 2 else 0.45
        turn = angle + spread * (-1) ** number + rng.normal(0, 0.15)
        tone = colour * np.exp(rng.normal(0, 0.1))
        blade = place(rng, pick(rng, leaves), node, turn, size, tone, breadth)
        blade = veined(rng, blade, node, turn) if size > 25 else blade
        sprites.append(_on_stalk(blade, before, node, colour, length / 45))
        before = node
    return sprites


def joined(rng: np.random.Generator, leaves: Sequence[Sprite], has_leaves: bool = True) -> Cutout:
    """Lay the leaves of one plant over each other, from the lowest."""
    first = np.min([leaf.corner for leaf in leaves], 0) - 8
    width, height = np.max([leaf.corner + leaf.alpha.shape[::-1] for leaf in leaves], 0) - first + 8
    pixels, parts = np.zeros((height, width, 3), np.float32), np.zeros((height, width), np.uint8)
    sun, depth = rng.integers(-5, 6, 2), rng.uniform(0.05, 0.6)
    for number, leaf in enumerate(leaves, 1):
        under, there = (
            tuple(
                slice(at, at + side)
                for at, side in zip(corner[::-1], leaf.alpha.shape, strict=True)
            )
            for corner in (leaf.corner - first + sun, leaf.corner - first)
        )
        # A leaf shades those under it, which is often the only sign of its edge.
        pixels[under] *= 1 - depth * cv2.GaussianBlur(leaf.alpha, (0, 0), 2)[..., None]
        alpha = np.where(parts[there] > 0, leaf.alpha, leaf.alpha > 0.5)[..., None]
        pixels[there] += (leaf.pixels - pixels[there]) * alpha
        parts[there][leaf.alpha > 0.5] = number
    return replace(cut(pixels, parts), has_leaves=has_leaves)


def _drawn(outlines: Sequence[np.ndarray], colour: np.ndarray) -> Sprite:
    points = np.vstack(outlines)
    corner = np.floor(points.min(0)).astype(int) - 3
    parts = np.zeros(np.ceil(points.max(0) - corner + 3).astype(int)[::-1], np.uint8)
    for outline in outlines:
        fill(parts, outline - corner, [1])
    alpha = cv2.GaussianBlur(parts.astype(np.float32), (0, 0), 0.6)
    return Sprite(np.full((*parts.shape, 3), colour, np.float32), alpha, parts, corner)


def seedling(
    rng: np.random.Generator,
    leaves: Sequence[Cutout],
    centre: np.ndarray,
    radius: float,
    colour: np.ndarray,
) -> list[Sprite]:
    """A young broad-leaved weed: crossed pairs of smooth leaves, often on red stalks."""
    sprites, angle, breadth = [], rng.uniform(0, 2 * np.pi), rng.uniform(0.4, 1.2)
    stem = colour * ((1.1, 0.75, 0.8) if rng.random() < 0.3 else 0.9)
    for pair in range(rng.integers(1, 3 if radius < 25 else 5)):
        leaf, angle = pick(rng, leaves), angle + rng.normal(np.pi / 2, 0.3)
        for side in (0, np.pi):
            turn = angle + side + rng.normal(0, 0.25)
            length = max(radius * rng.uniform(0.55, 0.9) ** pair * rng.uniform(0.8, 1.1), 7)
            stalk, tone = length * rng.uniform(0.05, 0.4), colour * rng.uniform(0.8, 1.2)
            base = centre + stalk * heading(turn)
            blade = place(rng, leaf, base, turn, length - stalk, tone, breadth)
            sprites.append(_on_stalk(crinkled(rng, blade, 0.07, 8), centre, base, stem, 1.6))
    return sprites


def sprawler(
    rng: np.random.Generator,
    leaves: Sequence[Cutout],
    centre: np.ndarray,
    radius: float,
    colour: np.ndarray,
) -> list[Sprite]:
    """A broad-leaved weed: many small leaves along a few stems."""
    sprites, size = [], min(rng.uniform(7, 22), radius * 0.6 + 3)
    breadth = rng.uniform(0.6, 1.7)
    for _ in range(rng.integers(2, 7)):
        angle = rng.uniform(0, 2 * np.pi)
        stem = curve(rng, centre, angle, radius * rng.uniform(0.3, 1), steps=int(radius / size) + 1)
        for before, node in pairwise(stem):
            for side in (-1, 1)[: rng.integers(1, 3)]:
                leaf, turn = pick(rng, leaves), angle + side * rng.uniform(0, 1.5)
                tone = colour * rng.uniform(0.75, 1.3)
                blade = place(rng, leaf, node, turn, size * rng.uniform(0.7, 1.2), tone, breadth)
                sprites.append(_on_stalk(blade, before, node, tone * 0.8, 1))
    return sprites


def _on_stalk(
    blade: Sprite, start: np.ndarray, end: np.ndarray, colour: np.ndarray, width: float
) -> Sprite:
    size = np.array(blade.alpha.shape[::-1])
    before = np.maximum(blade.corner - start + 6, 0).astype(int)
    after = np.maximum(start + 6 - blade.corner - size, 0).astype(int)
    margins = (before[1], after[1], before[0], after[0], cv2.BORDER_CONSTANT)
    pixels, alpha, parts = (
        cv2.copyMakeBorder(x, *margins) for x in (blade.pixels, blade.alpha, blade.parts)
    )
    corner, stalk = blade.corner - before, np.zeros_like(alpha)
    stroke(stalk, np.array([start, end + (end - start) * 0.2]) - corner, [1], width)
    stalk = cv2.GaussianBlur(stalk, (0, 0), 0.6)
    pixels[(stalk > alpha)] = colour
    return Sprite(pixels, np.maximum(alpha, stalk), np.maximum(parts, stalk > 0), corner)
