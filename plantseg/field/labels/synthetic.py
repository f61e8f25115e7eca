"""Generated fields: rows of rosettes among weeds, with exact labels and visibility."""

import cv2
import numpy as np

from plantseg.field.result import CROP, WEED, PanopticResult
from plantseg.imaging.drawing import curve, fill, ribbon, stroke, texture

SOILS = np.array([(122, 98, 72), (150, 124, 96), (86, 70, 56), (138, 104, 70)])
GREENS = {CROP: np.array([82, 138, 58]), WEED: np.array([112, 142, 84])}
MARGIN = 160  # drawn beyond the view, to know how much of each plant is cut off
SPACING = (210, 150)  # between rows and along them, in pixels of about a millimetre


class Field:
    def __init__(self, rng: np.random.Generator, side: int) -> None:
        self.rng = rng
        shape = (side + 2 * MARGIN,) * 2
        clods = texture(rng, shape, {2: 0.08, 9: 0.08, 70: 0.06})
        self.image = (rng.choice(SOILS) * clods).clip(0, 255).astype(np.uint8)
        self.plants = np.zeros(shape, np.int32)
        self.leaves = np.zeros(shape, np.int32)
        self.classes = [0]  # by plant id
        self.leaf_count = 0

    def grow(self, kind: int, centre: np.ndarray, radius: float, leaves: int) -> None:
        """A rosette whose leaves spiral inwards, the youngest on top. Only crops' are labelled."""
        rng = self.rng
        self.classes.append(kind)
        angle, aspect = rng.uniform(0, 2 * np.pi), rng.uniform(0.35, 0.5) if kind == CROP else 0.16
        along = np.linspace(0, 1, 25)
        profile = np.maximum(np.sin(np.pi * along**1.8) ** 0.7, 0.14 * (along < 0.9))
        for age in np.linspace(1, 0.5, leaves):
            angle += 2.4 + rng.normal(0, 0.15)  # the golden angle
            midrib = curve(rng, centre, angle, radius * age, 0.2, 0.005)
            outline = ribbon(midrib, profile * radius * age * aspect)
            colour = GREENS[kind] * rng.uniform(0.8, 1.25)
            fill(self.image, outline, colour)
            stroke(self.image, outline, colour * 0.7)
            stroke(self.image, midrib[:-3], colour * 1.25)
            fill(self.plants, outline, [len(self.classes) - 1])
            self.leaf_count += kind == CROP
            fill(self.leaves, outline, [self.leaf_count * (kind == CROP)])


def generate_field(rng: np.random.Generator, side: int) -> tuple[np.ndarray, PanopticResult]:
    field = Field(rng, side)
    view = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
    for _ in range(rng.poisson(0.5 + side**2 / 90_000)):
        field.grow(
            WEED, MARGIN + rng.uniform(0, side, 2), rng.uniform(12, 32), int(rng.integers(4, 9))
        )
    radius = rng.uniform(35, 85)
    xs, ys = (np.arange(rng.uniform(0, min(gap, side)), side + 30, gap) for gap in SPACING)
    for centre in np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2):
        size = radius * rng.uniform(0.75, 1.15)
        field.grow(CROP, MARGIN + centre + rng.normal(0, 8, 2), size, 1 + round(size / 14))

    def visibility(ids: np.ndarray) -> np.ndarray:
        whole = np.bincount(ids.ravel())
        share = np.bincount(ids[view].ravel(), minlength=len(whole)) / np.maximum(whole, 1)
        return (share[ids[view]] * 255 * (ids[view] > 0)).round().astype(np.uint8)

    plants, shown = field.plants[view], visibility(field.plants)
    partial = (plants > 0) & (shown < 128)
    semantics = np.array(field.classes, np.uint8)[plants] + partial * np.uint8(2)
    result = PanopticResult(semantics, plants, field.leaves[view], shown, visibility(field.leaves))
    return cv2.GaussianBlur(field.image[view], (0, 0), 0.6), result
