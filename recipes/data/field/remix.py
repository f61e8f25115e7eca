"""Real plants on another field's ground, and among another field's weeds.

Each set has one crop on one soil, so a network could know the crop by its soil, and the weeds by
heart. Here the plants keep their real shapes, overlaps and rows, and all around them changes.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from plantseg.field.result import CROP, SOIL, UNKNOWN
from recipes.data.field.composites import OVERGROWN, Canvas, Light, ground, weeds
from recipes.data.field.cutouts import COARSELY_OUTLINED
from recipes.data.field.patches import Patch, bent, log_uniform, pick, view
from recipes.data.field.photo import Photo
from recipes.data.field.stock import Stock

FIELDS = {  # with the range of each one's zoom
    "beet-clods": (0.55, 1.8),
    "beet-midseason": (0.5, 1.8),
    "maize-grey": (0.3, 1.4),
    "maize-pale": (0.4, 1.4),
    "bean": (0.6, 2.2),
    "cauliflower": (0.5, 1.7),
    "soy": (0.7, 2),
    "komatsuna": (0.7, 1.8),
    "phenobench": (0.5, 1.5),
    "sesame": (0.35, 1.1),
    "plug-trays": (0.8, 2),
    "maize-straw": (0.7, 1.6),
    "arabidopsis": (0.5, 1.3),
    "potted-leaves": (0.6, 1.3),
    "peanut": (0.4, 1),
    "tobacco": (0.5, 1.2),
    "basil-tray": (0.5, 1.3),
    "maize-red-soil": (0.6, 1.8),
    "plates": (0.6, 2),
}
# Rice is not among them: on soil, its tufts would teach that a wild grass is a crop.
FEW_SHAPES = ("komatsuna", "phenobench", "arabidopsis", "potted-leaves")
NEW_GROUND, NEW_WEEDS = 0.7, 0.6  # chances; a patch that keeps its ground always gets weeds
FIRST_ID = 2048  # of the added plants and leaves, above those of any real patch


def remixes(rng: np.random.Generator, photos: Sequence[Photo], stock: Stock) -> Iterator[Patch]:
    """An endless stream, to which each of the `FIELDS` gives as much."""
    fields = [own for name in FIELDS if (own := [p for p in photos if p.field == name])]
    while fields:
        photo = pick(rng, pick(rng, fields))
        patch = view(rng, photo.pixels, photo.labels, log_uniform(rng, *FIELDS[photo.field]))
        if photo.field in FEW_SHAPES:
            patch = bent(rng, patch)
        yield remixed(rng, patch, stock, photo.field)


def remixed(rng: np.random.Generator, patch: Patch, stock: Stock, field: str) -> Patch:
    pixels, labels = patch
    semantics, side = labels[..., 0], len(pixels)
    if not (crop := semantics == CROP).any():
        return patch
    moved = rng.random() < NEW_GROUND
    kept = semantics != SOIL
    if field in COARSELY_OUTLINED:  # the ground within their outlines stays behind
        green = cv2.blur(cv2.transform(pixels, np.array([[-1.0, 1.3, -0.3, 64]])), (3, 3))
        kept &= green > 64 + 0.3 * (np.median(green[::4, ::4][crop[::4, ::4]].clip(66)) - 64)
    if moved and (semantics[kept] == UNKNOWN).sum() > crop.sum():
        return patch

    light = Light.draw(rng)
    radius = _usual_radius(crop)
    if moved:
        canvas = Canvas(*ground(rng, stock, side, rng.random() < 0.1), FIRST_ID)
        canvas.shade(kept * np.uint8(255), 0, 0, light.direction * min(radius, 40))
    else:
        canvas = Canvas(pixels, labels.copy(), FIRST_ID)
    if not moved or rng.random() < NEW_WEEDS:
        colour = np.array(cv2.mean(pixels, crop.view(np.uint8))[:3]) + 1
        if rng.random() < OVERGROWN:
            canvas.overgrow(rng, stock, radius, colour, light.direction)
        for weed in weeds(rng, stock, side, radius, colour):
            canvas.paste(rng, weed, light.direction)
    mixed, mixed_labels = canvas.finish(light)
    cv2.copyTo(labels, kept.view(np.uint8), mixed_labels)
    alpha = cv2.GaussianBlur(kept.astype(np.float32), (3, 3), pick(rng, (0.5, 0.8)))
    return cv2.blendLinear(pixels, mixed, alpha, 1 - alpha), mixed_labels


def _usual_radius(crop: np.ndarray) -> float:
    """Of the crop's larger patches, which may each be several plants."""
    stats = cv2.connectedComponentsWithStats(crop[::2, ::2].astype(np.uint8))[2]
    return float(np.clip(1.6 * np.sqrt(stats[1:, cv2.CC_STAT_AREA].max(initial=0)), 15, 120))
