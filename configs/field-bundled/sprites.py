"""Cut-outs turned, scaled and recoloured, and arranged as new crops and weeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from cutouts import Cutout

from plantseg.imaging.drawing import clouds, curve, fill, heading, ribbon, stroke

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
    alpha = inside.astype(np.float32)
    if scale < 0.7:  # warping does not average
        pixels, alpha = (cv2.GaussianBlur(x, (0, 0), 0.3 / scale) for x in (pixels, alpha))
    parts = np.where(inside, cutout.parts, cv2.dilate(cutout.parts, None, iterations=2))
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
    grown: bool,
) -> list[Sprite]:
    """A crop, from its oldest leaf to its youngest. A seedling has only two or four."""
    count = int(np.clip(rng.normal(1.5 + radius / 15, 0.6 + radius / 80), 2, 15))
    breadth = rng.uniform(0.7, 1.25) * (0.7 if radius < 40 else 1)
    ages = np.linspace(1, rng.uniform(0.25, 0.5) if count > 2 else 1, count)
    if count > 5 and rng.random() < 0.5:
        ages[:2] = rng.uniform(0.35, 0.6)  # the seed leaves stay small
    angle, sprites = rng.uniform(0, 2 * np.pi), []
    for number, age in enumerate(ages):
        angle += rng.normal(
            (np.pi, np.pi / 2)[number % 2 == 0] if number < 4 else GOLDEN_ANGLE, 0.2
        )
        length = max(radius * age * rng.uniform(0.85, 1.12), 7)
        stalk = length * rng.uniform(0.03, 0.4 if radius > 45 and age > 0.6 else 0.12)
        tone = colour * np.exp(rng.normal(0, 0.13) + (1 - age) * np.array([0.25, 0.2, 0]))
        base = centre + stalk * heading(angle)
        leaf = leaves[rng.integers(len(leaves))]
        turn, width = angle + rng.normal(0, 0.12), breadth * rng.uniform(0.8, 1.15)
        blade = crinkled(rng, place(rng, leaf, base, turn, length - stalk, tone, width), *crinkle)
        blade = veined(rng, blade, base, turn) if grown and length > 45 else blade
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
        outline = ribbon(path, np.nan_to_num(widths))
        corner = np.floor(outline.min(0)).astype(int) - 3
        parts = np.zeros(np.ceil(outline.max(0) - corner + 3).astype(int)[::-1], np.uint8)
        fill(parts, outline - corner, [1])
        pixels = np.ones((*parts.shape, 3), np.float32) * colour.astype(np.float32)
        alpha = cv2.GaussianBlur(parts.astype(np.float32), (0, 0), 0.6)
        blade = Sprite(pixels * rng.uniform(0.8, 1.25), alpha, parts, corner)
        sprites.append(crinkled(rng, blade, 0.2, 20))
    return sprites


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
        leaf, angle = leaves[rng.integers(len(leaves))], angle + rng.normal(np.pi / 2, 0.3)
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
                leaf, turn = leaves[rng.integers(len(leaves))], angle + side * rng.uniform(0, 1.5)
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
