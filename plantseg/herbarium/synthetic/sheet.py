"""A whole sheet: paper, furniture, plants, their shadows, and the tape that holds them."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.herbarium.synthetic.furniture import Furniture
from plantseg.herbarium.synthetic.plants import Specimen
from plantseg.herbarium.synthetic.tape import tape_down
from plantseg.imaging.drawing import clouds, texture

PAPERS = np.array([(246, 245, 240), (236, 230, 212), (222, 206, 174), (214, 214, 210),
                   (204, 180, 146), (232, 218, 204)])  # fmt: skip
SHEET_ASPECT = 0.68  # width over height of a standard mounting sheet
SUPERSAMPLING = 2  # drawn larger, so that thin stems blend with the paper as they do in a scan


@dataclass(frozen=True)
class Sheet:
    image: np.ndarray  # (H, W, 3) uint8 RGB
    mask: np.ndarray  # (H, W) bool
    leaves: int
    habit: str  # `shoot`, `grass` or `frond`
    blades: np.ndarray  # (H, W) uint16: the id of each blade or leaflet. Grasses have none.
    visible: np.ndarray  # by id: the share of the blade that no other blade or flower hides


def generate_sheet(rng: np.random.Generator, height: int = 1024) -> Sheet:
    width = round(height * SHEET_ASPECT)
    paper = empty_sheet(rng, height, width).astype(np.float32)
    specimen = _grow(rng, height * SUPERSAMPLING, width * SUPERSAMPLING)

    layer = _shrink(specimen.layer).astype(np.float32)
    plant, cover = layer[..., :3], layer[..., 3] / 255  # `plant` is already weighted by `cover`
    mottle = texture(rng, cover.shape, {cell: rng.uniform(0.01, 0.07) for cell in (1.5, 6, 30)})
    lit = paper * _shadow(rng, cover)[..., None]
    image = plant * mottle + lit * (1 - cover)[..., None]
    # A pixel that is half covered follows its neighbours.
    mask = cover + 0.1 * cv2.blur(cover, (3, 3)) > 0.54
    image, hidden = tape_down(rng, image.clip(0, 255).astype(np.uint8), mask)
    shown = np.bincount(specimen.blades.ravel(), minlength=len(specimen.blade_areas))
    return Sheet(
        cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.7)),
        mask & ~hidden,
        specimen.leaves,
        specimen.habit,
        specimen.blades[::SUPERSAMPLING, ::SUPERSAMPLING].copy(),
        np.minimum(shown / np.maximum(specimen.blade_areas, 1), 1),
    )


def empty_sheet(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Aged paper with its furniture and no plant: (H, W, 3) uint8."""
    canvas = np.empty((height * SUPERSAMPLING, width * SUPERSAMPLING, 3), np.uint8)
    canvas[:] = np.clip(rng.choice(PAPERS) + rng.normal(0, 3, 3), 0, 255)
    furniture = Furniture(rng, canvas)
    for draw, chance in [
        (furniture.surround, 0.6),
        (furniture.packet, 0.5),
        (furniture.label, 1),
        (furniture.label, 0.5),
        (furniture.note, 0.6),
        (furniture.stamp, 0.7),
        (furniture.barcode, 0.8),
        (furniture.ruler, 0.8),
        (furniture.colour_chart, 0.8),
    ]:
        if rng.random() < chance:
            draw()
    deepest = {1.5: 0.012, 40: 0.01, height / 2: 0.04}
    stains = texture(rng, (height, width), {cell: rng.uniform(0, d) for cell, d in deepest.items()})
    blots = clouds(rng, (height, width), rng.uniform(8, 40)) - rng.uniform(1.6, 3.5)
    foxing = (
        1 - blots.clip(0, 0.4)[..., None] * np.array([0.2, 0.4, 0.8], np.float32) * rng.random()
    )
    return (_shrink(canvas) * foxing * stains).clip(0, 255).astype(np.uint8)


def _grow(rng: np.random.Generator, height: int, width: int) -> Specimen:
    specimen = Specimen(rng, height, width)
    plants = rng.integers(1, 4)
    for index in range(plants):
        across = (index + 1) / (plants + 1) + rng.normal(0, 0.04)
        base = np.array([across * width, rng.uniform(0.65, 0.82) * height])
        if rng.random() < 0.6:
            specimen.roots(base, rng.uniform(0.06, 0.17) * height)
        getattr(specimen, specimen.habit)(base, rng.uniform(0.35, 0.62) * height)
    return specimen


def _shadow(rng: np.random.Generator, cover: np.ndarray) -> np.ndarray:
    """The share of light (H, W) that reaches the paper beside a plant."""
    soft = cv2.GaussianBlur(cover, (0, 0), rng.uniform(1, 4))
    return 1 - rng.uniform(0, 0.6) * np.roll(soft, rng.integers(-4, 5, 2), axis=(0, 1))


def _shrink(canvas: np.ndarray) -> np.ndarray:
    scale = 1 / SUPERSAMPLING
    return cv2.resize(canvas, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
