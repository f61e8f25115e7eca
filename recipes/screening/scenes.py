"""Whole plants and loose leaves, cut out and laid on the same drawn grounds.

In the photographs nearly every plant is on soil and every leaf on paper, so the ground alone
would tell them apart.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from plantseg.field.labels.synthetic import generate_field
from plantseg.field.result import UNKNOWN
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.imaging.drawing import texture
from plantseg.io.images.labels import read_ids
from plantseg.io.images.read import image_size, read_image
from recipes.data.field.cutouts import solidity
from recipes.data.field.grounds import drawn_ground
from recipes.data.field.patches import log_uniform, pick
from recipes.data.sheets.compositor.colours import DRIED, FRESH, recoloured
from recipes.data.sheets.compositor.grounds import loose_ground
from recipes.screening.sources import FIELD, SHEET, SOURCES, files

SIDE = 384
# Leaves are laid out to be measured, so they are large and mostly on card. Seedlings may be tiny.
ON_CARD, SMALLEST = {FIELD: 0.35, SHEET: 0.7}, {FIELD: 0.2, SHEET: 0.55}
COMPOUND, EATEN = 0.2, 0.25  # of the leaves in close-up, and of the other scenes of leaves
LEAST_AREA = 0.002  # of a scan, for a dark shape to be a leaf
LEAST_PIXELS = 400
DRAWN = 40  # generated images of each task
IN_POTS = 0.5  # of the pages of plants
# The folder of labels, for each source that is cut out by them.
PLANTS = dict.fromkeys(("bean", "maize-beet", "potato", "rice"), "semantics") | {
    "cauliflower": "crop_masks",
    "komatsuna": "labels",
}
LEAVES = {"komatsuna": "labels", "potted": "leaves", "strawberry": "leaves"}
SCANS = ("oaks", "leafbyte", "eaten-leaves")


def cutouts(root: Path) -> dict[tuple[str, str], list[Image.Image]]:
    """RGBA plants and leaves, by their source and the task that they are for."""

    def cut(name: str, cutter: Callable[[Path], list[Image.Image]]) -> list[Image.Image]:
        return [thing for path in files(root, SOURCES[name]) for thing in cutter(path)]

    found = {(name, FIELD): cut(name, partial(_plants, layer)) for name, layer in PLANTS.items()}
    found |= {(name, SHEET): cut(name, partial(_leaves, layer)) for name, layer in LEAVES.items()}
    found |= {(name, SHEET): cut(name, _dark_leaves) for name in SCANS}
    found["seedlings", FIELD] = cut("seedlings", lambda path: [Image.open(path).convert("RGBA")])
    rng, oaks = np.random.default_rng(0), found["oaks", SHEET]
    found["kew", SHEET] = cut("kew", lambda path: [_filled(path, pick(rng, oaks))])
    found["drawn", FIELD], found["drawn", SHEET] = [], []
    for _ in range(DRAWN):
        (pixels, labels), sheet = generate_field(rng, SIDE), generate_sheet(rng, 2 * SIDE)
        assert labels.plants is not None
        found["drawn", FIELD] += _largest(pixels, labels.plants, _is_plant)
        found["drawn", SHEET] += _largest(sheet.image, sheet.blades, _is_leaf)
    return found


def scene(rng: np.random.Generator, things: Sequence[Image.Image], task: str) -> np.ndarray:
    """(SIDE, SIDE, 3) uint8: one of the cut-outs, or up to 49 in a loose grid."""
    ground = Image.fromarray(_ground(rng, task))
    across = int(log_uniform(rng, 1, 8))
    pitch = SIDE / across
    size, tint = pitch * log_uniform(rng, SMALLEST[task], 1.1), np.exp(rng.normal(0, 0.15, 3))
    is_eaten = task == SHEET and rng.random() < EATEN
    for cell in rng.permutation(across**2)[: rng.integers(across**2 // 2, across**2) + 1]:
        thing = _holed(rng, pick(rng, things)) if is_eaten else pick(rng, things)
        zoom = size * rng.uniform(0.7, 1.1) / max(thing.size)
        thing = thing.resize((int(thing.width * zoom) + 1, int(thing.height * zoom) + 1))
        thing = thing.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        tinted = cv2.transform(np.asarray(thing)[..., :3], np.diag(tint))
        centre = (np.array(divmod(cell, across)) + rng.normal(0.5, 0.1, 2)) * pitch
        x, y = (centre - np.array(thing.size) / 2).astype(int).tolist()
        ground.paste(Image.fromarray(tinted), (x, y), thing)
    return np.asarray(ground)


def close_up(rng: np.random.Generator, things: Sequence[Image.Image], task: str) -> np.ndarray:
    """(h, w, 3) uint8: one cut-out that nearly fills the frame. A leaf may be dry, or compound."""
    thing = pick(rng, things)
    if task == SHEET:
        thing = _recoloured(rng, _pinnate(rng, thing) if rng.random() < COMPOUND else thing)
    angle = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4) + rng.normal(0, 5)
    thing = thing.rotate(angle, Image.Resampling.BILINEAR, expand=True)
    thing = ImageOps.contain(thing.crop(thing.getbbox()), (int(0.7 * SIDE),) * 2)
    margin = int(SIDE * log_uniform(rng, 0.005, 0.15))
    ground = Image.fromarray(_ground(rng, task))
    ground.paste(thing, (margin, margin), thing)
    return np.asarray(ground)[: thing.height + 2 * margin, : thing.width + 2 * margin]


def page(rng: np.random.Generator, things: Sequence[Image.Image], task: str) -> np.ndarray:
    """(h, w, 3) uint8: a few fresh leaves in a scanner, or a few plants or pots on a bench."""
    width, across = int(SIDE * rng.uniform(0.65, 1)), int(rng.integers(1, 4))
    colour = pick(rng, (*rng.uniform(225, 255, 2), rng.uniform(0, 30), rng.uniform(30, 240, 3)))
    ground = Image.fromarray(np.full((SIDE, width, 3), colour, np.uint8))
    pitch, in_pots = width / across, task == FIELD and rng.random() < IN_POTS
    size, compost = pitch * rng.uniform(0.3, 0.95), rng.uniform(25, 100) * rng.uniform(0.8, 1.1, 3)
    cells, green = across * int(SIDE / pitch), pick(rng, [*FRESH]) * rng.uniform(0.7, 1.3)
    for cell in range(rng.integers(cells // 2, cells) + 1):
        centre = (np.array(divmod(cell, across)[::-1]) + rng.normal(0.5, 0.06, 2)) * pitch
        thing = _in_colour(rng, pick(rng, things), green)
        thing = thing.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        side = size * (rng.uniform(0.4, 1) if in_pots else rng.uniform(0.85, 1.1))
        thing = ImageOps.contain(thing.crop(thing.getbbox()), (int(side),) * 2)
        if in_pots:
            ImageDraw.Draw(ground).circle(centre.tolist(), size / 2, tuple(map(int, compost)))
        x, y = (centre - np.array(thing.size) / 2).astype(int).tolist()
        ground.paste(thing, (x, y), thing)
    return np.rot90(np.asarray(ground), int(rng.integers(4))).copy()


def _ground(rng: np.random.Generator, task: str) -> np.ndarray:
    if rng.random() > ON_CARD[task]:
        return drawn_ground(rng, SIDE)
    return loose_ground(rng, SIDE, SIDE) if rng.random() < 0.2 else _card(rng)


def _recoloured(rng: np.random.Generator, leaf: Image.Image) -> Image.Image:
    colour = pick(rng, [*pick(rng, (FRESH, DRIED))]) * rng.uniform(0.3, 1.1)
    return _in_colour(rng, leaf, colour) if rng.random() < 0.7 else leaf


def _in_colour(rng: np.random.Generator, thing: Image.Image, colour: np.ndarray) -> Image.Image:
    pixels = np.array(thing)
    pixels[..., :3] = recoloured(rng, pixels[..., :3], pixels[..., 3] > 0, colour)
    return Image.fromarray(pixels)


def _holed(rng: np.random.Generator, leaf: Image.Image) -> Image.Image:
    holed = leaf.copy()
    for _ in range(rng.integers(2, 12)):
        centre, radius = (
            rng.uniform(0.2, 0.8, 2) * leaf.size,
            rng.uniform(0.02, 0.1) * min(leaf.size),
        )
        ImageDraw.Draw(holed).circle(centre.tolist(), radius, (0, 0, 0, 0))
    return holed


def _pinnate(rng: np.random.Generator, leaflet: Image.Image) -> Image.Image:
    """Pairs of copies of a leaflet along a stalk."""
    pairs, leaf = int(log_uniform(rng, 1, 12)), Image.new("RGBA", (SIDE, 2 * SIDE))
    step, middle = min(SIDE // pairs, SIDE // 3), SIDE // 2
    size = int(step * rng.uniform(0.6, 1.1)), int(min(step * rng.uniform(1.5, 4), 0.45 * SIDE))
    leaflet = (
        leaflet.rotate(90, expand=True) if leaflet.width > leaflet.height else leaflet
    ).resize(size)
    ends = middle, size[1], middle, size[1] + step * pairs + SIDE // 5
    ImageDraw.Draw(leaf).line(ends, (90, 100, 50, 255), 3)
    leaf.alpha_composite(leaflet, (middle - size[0] // 2, 0))
    left = leaflet.rotate(rng.uniform(50, 85), Image.Resampling.BILINEAR, expand=True)
    left = left.crop(left.getbbox())
    for top in (size[1] * 2 // 3 + step * pair for pair in range(pairs)):
        leaf.alpha_composite(left, (max(middle - left.width, 0), top))
        leaf.alpha_composite(ImageOps.mirror(left), (middle, top))
    return leaf.crop(leaf.getbbox())


def _card(rng: np.random.Generator) -> np.ndarray:
    """White, black or coloured, and unevenly lit."""
    colour = pick(rng, (rng.uniform(190, 255), rng.uniform(0, 40), rng.uniform(30, 240, 3)))
    light = texture(rng, (SIDE, SIDE), {300: rng.uniform(0, 0.1), 2: rng.uniform(0, 0.03)})
    return (light * colour * np.ones(3)).clip(0, 255).astype(np.uint8)


def _dark_leaves(path: Path) -> list[Image.Image]:
    """Leaves reflect little blue. Rulers are thin, and the table under a page meets the edge."""
    pixels = read_image(path, fit=(768, 768)).pixels
    _, dark = cv2.threshold(pixels[..., 2], 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(dark)
    at_edge = np.r_[pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()]
    return [
        _cut(pixels, pieces == piece)
        for piece, (_, _, width, height, area) in enumerate(stats)
        if piece not in at_edge and area > max(LEAST_AREA * dark.size, 0.25 * width * height)
    ]


def _filled(silhouette: Path, leaf: Image.Image) -> Image.Image:
    """A silhouette, with the middle of another leaf's blade in it."""
    inside = read_image(silhouette, fit=(SIDE, SIDE)).pixels[..., 0] > 127
    depth = cv2.distanceTransform(np.asarray(leaf.getchannel("A")), cv2.DIST_C, 3)
    _, reach, _, (x, y) = cv2.minMaxLoc(depth)
    blade = leaf.convert("RGB").crop((x - reach + 1, y - reach + 1, x + reach, y + reach))
    return _cut(np.asarray(blade.resize(inside.shape[::-1])), inside)


def _plants(layer: str, path: Path) -> list[Image.Image]:
    ids = _labels(layer, path)
    vegetation = (ids > 0) & (ids != UNKNOWN) if layer == "semantics" else ids > 0
    pieces = cv2.connectedComponents(vegetation.view(np.uint8))[1]
    return _largest(read_image(path).pixels, pieces, _is_plant)


def _leaves(layer: str, path: Path) -> list[Image.Image]:
    return _largest(read_image(path).pixels, _labels(layer, path), _is_leaf)


def _is_plant(piece: np.ndarray) -> bool:
    """A convex piece of vegetation may be one leaf."""
    return solidity(piece) < 0.8


def _is_leaf(piece: np.ndarray) -> bool:
    """A leaf that is not convex is partly hidden."""
    return solidity(piece) > 0.9


def _labels(layer: str, path: Path) -> np.ndarray:
    file = path.parents[1] / layer / f"{path.stem.replace('rgb', 'label')}.png"
    return read_ids(file, image_size(path), colours=layer == "labels")


def _largest(
    pixels: np.ndarray, ids: np.ndarray, keep: Callable[[np.ndarray], bool]
) -> list[Image.Image]:
    areas = np.bincount(ids.ravel())
    largest = [n for n in np.argsort(-areas[1:])[:3] + 1 if areas[n] > LEAST_PIXELS]
    return [_cut(pixels, piece) for n in largest if keep(piece := ids == n)]


def _cut(pixels: np.ndarray, inside: np.ndarray) -> Image.Image:
    whole = Image.fromarray(np.dstack([pixels, inside * np.uint8(255)]))
    thing = whole.crop(whole.getbbox())
    thing.thumbnail((SIDE, SIDE))
    return thing
