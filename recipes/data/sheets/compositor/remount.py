"""Move a whole plant to other paper, and a whole sheet to a table."""

import cv2
import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.imaging.drawing import clouds
from plantseg.imaging.morphology import grown
from recipes.data.sheets.compositor.canvas import Canvas
from recipes.data.sheets.compositor.colours import DRIED, FRESH, recoloured, with_petals
from recipes.data.sheets.compositor.grounds import table
from recipes.data.sheets.paper import paper_colour
from recipes.data.sheets.shapes import pieces_touching

DARK = 60  # a plant on ground below this level may not show at all
PAPER = 230  # the level of the old paper, once it is divided out


def remount(canvas: Canvas, image: np.ndarray, labels: SheetMask) -> None:
    """Lay the plant of another sheet (H, W, 3) on the canvas, turned, scaled and recoloured.

    A cut-out would have a halo of its old paper, and a network would learn to find that. So the
    plant's surroundings are carried over as a ratio to the old paper: soft edges, hairs and real
    shadows then darken the new paper as they did the old.
    """
    rng, plant = canvas.rng, labels.plant > 0
    if not plant.any():
        return
    carried = plant
    if labels.unknown is not None:  # what lies close to the plant may be part of it
        carried = pieces_touching(plant | (labels.unknown & grown(plant, 12)), plant)
    # Stalks that run along the sheet are the ones that look like folds and rulers.
    angle = rng.uniform(0, 360) if rng.random() < 0.5 else rng.choice([0, 180]) + rng.normal(0, 3)
    scale = rng.uniform(0.7, 1.25) * canvas.size.max() / max(plant.shape)
    matrix = cv2.getRotationMatrix2D((0, 0), angle, scale)
    centre = np.argwhere(plant).mean(0)[::-1]
    matrix[:, 2] = rng.uniform(0.3, 0.7, 2) * canvas.size - matrix[:, :2] @ centre
    size = canvas.size.tolist()

    cover = cv2.warpAffine(plant.astype(np.float32), matrix, size)
    if not (mask := cover > 0.5).any():
        return
    doubt = cv2.warpAffine((carried & ~plant).astype(np.float32), matrix, size) > 0.5
    neutral = cv2.convertScaleAbs(image / (paper_colour(image, carried) + 1), alpha=PAPER)
    body = cv2.warpAffine(neutral, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(PAPER,) * 3)
    near = cv2.blur(grown(mask | doubt, 2).astype(np.float32), (3, 3))[..., None]
    ratio = np.minimum(body / np.float32(PAPER), 1.1)
    lit = cv2.convertScaleAbs(canvas.image * (1 + (ratio - 1) * near) * _light(rng, cover))

    if rng.random() < 0.5:
        body = recoloured(rng, body, mask, rng.choice(np.vstack([DRIED, FRESH])))
    if rng.random() < 0.35:
        body = with_petals(rng, body, mask)
    is_lost = mask & (canvas.plant == 0) & (cv2.blur(canvas.image[..., 1], (9, 9)) < DARK)
    canvas.unknown[mask] = 0
    canvas.unknown[is_lost | (doubt & (canvas.plant == 0))] = 1
    canvas.plant[mask] = 1
    opacity = cover * cv2.GaussianBlur(cover, (0, 0), 0.6)
    canvas.image = cv2.blendLinear(body, lit, opacity, 1 - opacity)


def on_table(sheet: Canvas) -> Canvas:
    """The sheet as photographed on a table, where it is easily taken for one large leaf."""
    rng, (width, height) = sheet.rng, sheet.size
    canvas = Canvas(rng, table(rng, height, int(rng.uniform(width, height))))
    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 2), rng.uniform(0.66, 0.95))
    matrix[:, 2] = rng.uniform(0.42, 0.58, 2) * canvas.size - matrix[:, :2] @ sheet.size / 2
    size = canvas.size.tolist()
    cv2.warpAffine(sheet.image, matrix, size, canvas.image, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    canvas.plant = cv2.warpAffine(sheet.plant, matrix, size)
    canvas.unknown = cv2.warpAffine(sheet.unknown, matrix, size)
    return canvas


def _light(rng: np.random.Generator, cover: np.ndarray) -> np.ndarray:
    """The share of light (H, W, 3) that reaches the paper past a plant, from up to two lamps."""
    shade = np.zeros_like(cover)
    lift = rng.uniform(1, 4) if rng.random() < 0.65 else rng.uniform(4, 10)
    offset = rng.normal(0, lift, 2)
    for side in (1, -1)[: rng.choice(3, p=[0.3, 0.45, 0.25])]:
        shadow = cv2.GaussianBlur(cover, (0, 0), lift * rng.uniform(0.25, 0.9))
        shade += rng.uniform(0.1, 0.55) * np.roll(shadow, (side * offset).astype(int), (0, 1))
    shade *= (1 + 0.4 * clouds(rng, cover.shape, 120)).clip(0, 1.4)  # parts of it lie flat
    warmth = np.array([0.88, 1, 1.14], np.float32) ** rng.uniform(-0.3, 1.3)
    return 1 - np.minimum(shade, 0.7)[..., None] * warmth
