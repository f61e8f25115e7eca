"""A whole sheet: paper, furniture, plants, their shadows, and the tape that holds them."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.data.drawing import clouds, fill, heading, ribbon
from plantseg.herbarium.synthetic.furniture import Furniture
from plantseg.herbarium.synthetic.plants import Specimen

PAPERS = np.array([(246, 245, 240), (236, 230, 212), (222, 206, 174), (214, 214, 210),
                   (204, 180, 146), (232, 218, 204)])  # fmt: skip
SHEET_ASPECT = 0.68  # width over height of a standard mounting sheet
SUPERSAMPLING = 2  # drawn larger, so that thin stems blend with the paper as they do in a scan


@dataclass(frozen=True)
class Sheet:
    image: np.ndarray  # (H, W, 3) uint8 RGB
    mask: np.ndarray  # (H, W) bool
    leaves: int


def generate_sheet(rng: np.random.Generator, height: int = 1024) -> Sheet:
    width = round(height * SHEET_ASPECT)
    paper = empty_sheet(rng, height, width).astype(np.float32)
    specimen = _grow(rng, height * SUPERSAMPLING, width * SUPERSAMPLING)
    tape = _tape(rng, specimen)
    specimen.layer[tape > 0] = 0

    layer = _shrink(specimen.layer).astype(np.float32)
    plant, cover = layer[..., :3], layer[..., 3] / 255  # `plant` is already weighted by `cover`
    mottle = sum(clouds(rng, cover.shape, cell) * rng.uniform(0.01, 0.07) for cell in (1.5, 6, 30))
    lit = paper * _shadow(rng, cover)[..., None]
    image = plant * (1 + mottle)[..., None] + lit * (1 - cover)[..., None]
    tape_colour = rng.choice(PAPERS) * rng.uniform(0.9, 1.03)
    image += (tape_colour - image) * (_shrink(tape) / np.float32(255))[..., None]

    image = cv2.GaussianBlur(image.astype(np.float32), (0, 0), rng.uniform(0.3, 0.7))
    return Sheet(image.clip(0, 255).astype(np.uint8), cover > 0.45, specimen.leaves)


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
    stains = sum(
        clouds(rng, (height, width), cell) * rng.uniform(0, strength)
        for cell, strength in ((1.5, 0.012), (40, 0.01), (height / 2, 0.04))
    )
    return (_shrink(canvas) * (1 + stains)[..., None]).clip(0, 255).astype(np.uint8)


def _grow(rng: np.random.Generator, height: int, width: int) -> Specimen:
    specimen = Specimen(rng, height, width)
    habit = [specimen.shoot, specimen.grass, specimen.frond][rng.choice(3, p=[0.6, 0.3, 0.1])]
    plants = rng.integers(1, 4)
    for index in range(plants):
        across = (index + 1) / (plants + 1) + rng.normal(0, 0.04)
        base = np.array([across * width, rng.uniform(0.65, 0.82) * height])
        if rng.random() < 0.6:
            specimen.roots(base, rng.uniform(0.06, 0.17) * height)
        habit(base, rng.uniform(0.35, 0.62) * height)
    return specimen


def _tape(rng: np.random.Generator, specimen: Specimen) -> np.ndarray:
    """Opaque strips across the stems: (H, W) uint8, 255 under tape."""
    tape = np.zeros(specimen.layer.shape[:2], np.uint8)
    for point in rng.choice(specimen.stem_points, rng.integers(0, 6)):
        reach = heading(rng.normal(0, 0.5)) * rng.uniform(15, 35) * specimen.unit
        widths = np.full(2, rng.uniform(5, 12) * specimen.unit)
        fill(tape, ribbon(np.array([point - reach, point + reach]), widths), [255])
    return tape


def _shadow(rng: np.random.Generator, cover: np.ndarray) -> np.ndarray:
    """The share of light (H, W) that reaches the paper beside a plant."""
    soft = cv2.GaussianBlur(cover, (0, 0), rng.uniform(1, 4))
    return 1 - rng.uniform(0, 0.45) * np.roll(soft, rng.integers(-4, 5, 2), axis=(0, 1))


def _shrink(canvas: np.ndarray) -> np.ndarray:
    scale = 1 / SUPERSAMPLING
    return cv2.resize(canvas, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
