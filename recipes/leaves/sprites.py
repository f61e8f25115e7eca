"""Blades and other organs to compose plants from: cut from real sheets, or drawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, PETAL_COLOURS
from plantseg.imaging.drawing import clouds, curve, fill, heading, ribbon, stroke, texture

FRESH_COLOURS = np.array([(60, 110, 40), (40, 80, 36), (110, 150, 60), (30, 50, 28), (170, 60, 36)])


@dataclass(frozen=True)
class Sprite:
    """An organ that points along x from its `base`."""

    pixels: np.ndarray  # (h, w, 4) uint8 RGBA, with the organ's colours beyond its outline too
    base: tuple[float, float]

    @property
    def length(self) -> int:
        return max(self.pixels.shape[:2])

    @property
    def colour(self) -> np.ndarray:
        return np.array(cv2.mean(self.pixels, self.pixels[..., 3] // 128)[:3])


def cut_out(image: np.ndarray, mask: np.ndarray, base: np.ndarray | None = None) -> Sprite:
    """Cut `mask` (H, W) from `image`. Without a `base`, it lies along its longest axis."""
    points = cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2).astype(np.float32)
    centre = points.mean(0)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, 1] if base is None else centre - base
    if base is None and np.mean(((points - centre) @ axis) ** 3) < 0:
        axis = -axis  # most blades taper to their tip
    cos, sin = axis / (np.linalg.norm(axis) + 1e-6)
    turn = np.array([[cos, sin], [-sin, cos]])
    turned = points @ turn.T
    matrix = np.column_stack([turn, 3 - turned.min(0)])
    size = (np.ptp(turned, axis=0) + 7).astype(int).tolist()
    colours = cv2.warpAffine(image, matrix, size, flags=cv2.INTER_CUBIC)
    alpha = cv2.warpAffine(mask * np.uint8(255), matrix, size)
    # The outermost pixels are part paper, and would give each overlap a pale seam.
    inside = cv2.erode((alpha > 250).astype(np.float32), np.ones((3, 3)))
    spread = cv2.GaussianBlur(colours * inside[..., None], (0, 0), 2) + 1e-3 * np.array(
        cv2.mean(colours, alpha // 128)[:3]
    )
    spread /= cv2.GaussianBlur(inside, (0, 0), 2)[..., None] + 1e-3
    colours = np.where(inside[..., None] > 0, colours, spread.clip(0, 255).astype(np.uint8))
    x, y = matrix @ [*(centre if base is None else base), 1]
    return Sprite(np.dstack([colours, alpha]), (4 if base is None else x, y))


def draw_blades(rng: np.random.Generator, length: float, real: Sprite | None) -> list[Sprite]:
    """Draw two blades of one species, with the surface of a `real` blade if one is given."""
    palette = FRESH_COLOURS if rng.random() < 0.25 else LEAF_COLOURS
    colour = rng.choice(palette) + rng.normal(0, 8, 3)
    outline_of = _palmate if rng.random() < 0.3 else _pinnate
    species, plain = rng.integers(2**31), rng.random() < 0.15
    veining = 1 if plain and rng.random() < 0.5 else np.exp(rng.normal(0.05, 0.25))
    sprites = []
    for _ in range(2):
        outline, veins = outline_of(np.random.default_rng(species))
        sway = rng.normal(0, [0.1, 0.02, 0.008])
        outline, *veins = (_bent(path, sway) * min(length, 300) for path in (outline, *veins))
        base = 3 - outline.min(0)
        width, height = (np.ptp(outline, axis=0) + 7).astype(int)
        large = np.zeros((2 * height, 2 * width), np.uint8)
        fill(large, 2 * (outline + base), [255])
        alpha = cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA)
        lines = np.zeros_like(large)
        for index, vein in enumerate(veins):
            thickness = 1 + width / 60 * (rng.uniform(0.5, 1.5) if index == 0 else 0.3)
            stroke(lines, 2 * (vein + base), [255], thickness)
        lines = cv2.resize(lines, (width, height), interpolation=cv2.INTER_AREA)
        shade = 1 + (np.float32(veining) - 1) / 255 * lines[..., None]
        if not plain:
            depths = {cell: rng.uniform(0, 0.07) for cell in (1.5, 6, width / 3)}
            shade = shade * texture(rng, alpha.shape, depths)
            shade[: int(base[1])] *= 1 + rng.normal(0, 0.04)  # the two halves dry differently
        surface = colour.astype(np.float32) if real is None else _middle(real, width, height)
        pixels = (surface * shade).clip(0, 255).astype(np.uint8)
        sprites.append(Sprite(np.dstack([pixels, alpha]), (base[0], base[1])))
    return sprites


def draw_flower(rng: np.random.Generator) -> Sprite:
    """Draw a flower, or a head of berries or florets."""
    canvas, centre = np.zeros((128, 128, 4), np.uint8), np.array([64.0, 64.0])
    colour = rng.choice([*PETAL_COLOURS, (70, 40, 40), (120, 80, 50)]) + rng.normal(0, 12, 3)
    canvas[..., :3] = colour.clip(0, 255)
    if rng.random() < 0.4:
        for angle in np.linspace(0, rng.uniform(3, 6.3), rng.integers(5, 18)):
            petal = curve(rng, centre, angle, rng.uniform(40, 58), steps=8)
            widths = rng.uniform(8, 22) * np.sin(np.linspace(0.2, 3, 9))
            fill(canvas, ribbon(petal, widths), [*colour * rng.uniform(0.7, 1.15), 255])
    else:
        radius = int(rng.integers(2, 9))
        for spot in rng.normal(centre, 19, (240 // radius, 2)).clip(10, 118):
            stroke(canvas, np.array([(2, 64), spot]), [*colour * 0.7, 255])
            stroke(canvas, np.array([spot] * 2), [*colour * rng.uniform(0.5, 1.3), 255], 2 * radius)
    canvas[..., :3] = (canvas[..., :3] * (1 + 0.12 * clouds(rng, (128, 128), 3))[..., None]).clip(
        0, 255
    )
    return Sprite(canvas, (20, 64))


def _middle(real: Sprite, width: int, height: int) -> np.ndarray:
    rows, columns = real.pixels.shape[:2]
    patch = real.pixels[rows // 5 : -rows // 5, columns // 5 : -columns // 5, :3]
    return cv2.resize(patch, (width, height)).astype(np.float32)


def _bent(path: np.ndarray, sway: np.ndarray) -> np.ndarray:
    x, y = path.T
    return np.column_stack(
        [x + sway[2] * np.sin(11 * y), y + sway[0] * x * x + sway[1] * np.sin(5 * x)]
    )


def _teeth(rng: np.random.Generator, along: np.ndarray) -> np.ndarray:
    return 1 - rng.choice([0, 0, 0.04, 0.08, 0.18]) * (along * rng.integers(8, 28) % 1)


def _pinnate(rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the outline and veins of a blade with one midrib, from (0, 0) to (1, 0)."""
    along = (1 - np.cos(np.linspace(0, np.pi, 140))) / 2
    profile = along ** rng.uniform(0.35, 1.3) * (1 - along) ** rng.uniform(0.4, 1.4)
    half = profile / profile.max() * rng.uniform(0.07, 0.42) * _teeth(rng, along)
    lean = 0.0
    if rng.random() < 0.22:
        half *= 1.2 - rng.uniform(0.2, 0.85) * np.sin(along * np.pi * rng.integers(3, 7)) ** 2
        lean = rng.uniform(0, 0.5)
    heart = rng.uniform(0.3, 1.2) * (rng.random() < 0.3) * (1 - along) ** 4
    side = np.column_stack([along + half * (lean - heart), half])
    veins = [np.column_stack([along, 0 * along])]
    for node in range(15, 110, rng.integers(7, 16)):
        veins.append(np.array([side[node + 16], (along[node], 0), side[node + 19] * (1, -1)]))
    return np.vstack([side, side[::-1] * (1, -1)]), veins


def _palmate(rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the outline and veins of a round, heart-shaped or lobed blade, stalked at (0, 0)."""
    along = np.linspace(0, 1, 160)
    reach, lobes = rng.uniform(2, 3.1), rng.choice([1.5, 2.5, 3.5])
    radius = 1 - rng.uniform(0.2, 0.65) * along ** rng.uniform(0.6, 1.6)
    depth = rng.choice([0, rng.uniform(0.1, 0.6)])
    radius *= 1 - depth * np.abs(np.sin(along * np.pi * lobes)) ** rng.uniform(0.8, 3)
    radius *= _teeth(rng, along) * (1 - along**14) ** 0.5 * 0.75
    side = (radius * heading(along * reach)).T  # type: ignore[arg-type]
    ends = side[(np.arange(lobes) / lobes * 159).astype(int)]
    veins = [np.array([end, (0, 0), end * (1, -1)]) for end in ends]
    return np.vstack([side, side[::-1] * (1, -1)]), veins
