"""Drawn plants, whose masks are exact down to the finest root."""

import cv2
import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.synthetic.plants import UP, Specimen
from plantseg.imaging.drawing import curve, fill, ribbon, stroke, texture

PAPER = 250
FINER = 2  # drawn larger, so that thin stems blend with the paper as they do in a scan


def drawn_plant(rng: np.random.Generator, height: int, width: int) -> tuple[np.ndarray, SheetMask]:
    """One to three plants on plain paper (H, W, 3), and their mask."""
    specimen = Specimen(rng, height * FINER, width * FINER)
    has_straps, plants = rng.random() < 0.4, rng.integers(1, 4)
    for index in range(plants):
        across = (index + 1) / (plants + 1) + rng.normal(0, 0.04)
        base = np.array([across * width, rng.uniform(0.7, 0.85) * height]) * FINER
        length = rng.uniform(0.4, 0.7) * height * FINER
        if rng.random() < 0.7:
            specimen.roots(base, rng.uniform(0.06, 0.17) * height * FINER)
        if has_straps:
            _straps(rng, specimen, base, length)
        else:
            getattr(specimen, specimen.habit)(base, length)
    layer = cv2.resize(specimen.layer, (width, height), interpolation=cv2.INTER_AREA)
    mottle = texture(rng, layer.shape, {cell: rng.uniform(0.01, 0.08) for cell in (1.5, 6, 30)})
    image = layer[..., :3] * mottle + PAPER * (1 - layer[..., 3:] / np.float32(255))
    return cv2.convertScaleAbs(image), SheetMask.of(layer[..., 3] > 120)


def _straps(rng: np.random.Generator, specimen: Specimen, base: np.ndarray, length: float) -> None:
    """Straight leaves with parallel veins, as of an iris, a reed or a palm. Many are cut square."""
    width, lean = np.exp(rng.uniform(1, 4)) * specimen.unit, rng.choice([0.01, 0.06, 0.2])
    for _ in range(rng.integers(1, 6)):
        start = base + rng.normal(0, 40 * specimen.unit, 2)
        path = curve(rng, start, UP + rng.normal(0, lean), length * rng.uniform(0.6, 1.2), lean, 0)
        tip = np.linspace(rng.uniform(2, 8), 0.02, len(path)).clip(0, 1) ** rng.choice([0, 0.7])
        widths = width * tip * rng.normal(1, 0.025, len(path))
        colour = specimen.leaf_colour * rng.uniform(0.75, 1.3)
        fill(specimen.layer, ribbon(path, widths), [*colour, 255])
        for share in rng.uniform(0, 0.85, int(width / specimen.unit / 2)):
            vein = ribbon(path, widths * share).reshape(2, -1, 2)[rng.integers(2)]
            stroke(specimen.layer, vein, [*colour * rng.uniform(0.75, 1.25), 255], width / 20)
