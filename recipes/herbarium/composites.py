"""New labelled sheets: a plant moved to other paper, and a sheet laid on a table."""

import cv2
import numpy as np

from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, STEM_COLOURS
from plantseg.imaging.drawing import clouds, curve, fill, stroke, texture
from recipes.herbarium.labelled import Labelled

DARK = 60  # a plant on ground below this level may not show at all
PETALS = np.array([(232, 226, 200), (222, 208, 170), (236, 232, 220), (232, 190, 50),
                   (226, 206, 110), (110, 84, 160), (176, 160, 204), (214, 160, 170),
                   (170, 50, 60), (96, 120, 180), (216, 130, 50)])  # fmt: skip
PALE_PLANTS = np.array([(206, 192, 150), (186, 190, 160), (190, 186, 176), (200, 170, 120)])
FRESH_LEAVES = np.array([(70, 120, 50), (110, 150, 70), (50, 90, 50)])
SURFACES = np.array([(14, 14, 14), (45, 45, 45), (75, 75, 78), (70, 48, 30), (125, 90, 55),
                     (176, 136, 88), (40, 60, 50), (50, 60, 100), (150, 150, 146)])  # fmt: skip


def remount(rng: np.random.Generator, source: Labelled, target: Labelled) -> Labelled:
    """Lay the plant of `source` on `target`, turned, scaled and recoloured.

    A cut-out would have a halo of its old paper, and a network would learn to find that. So the
    plant's surroundings are carried over as a ratio to the old paper: soft edges, hairs and real
    shadows then darken the new paper as they did the old.
    """
    height, width = target.mask.shape
    moments = cv2.moments(source.mask)
    centre = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)
    # Stalks that run along the sheet are the ones that look like folds and rulers.
    angle = rng.uniform(0, 360) if rng.random() < 0.5 else rng.choice([0, 180]) + rng.normal(0, 3)
    matrix = cv2.getRotationMatrix2D((0, 0), angle, rng.uniform(0.7, 1.25))
    matrix[:, 2] = rng.uniform(0.3, 0.7, 2) * (width, height) - matrix[:, :2] @ centre

    def place(array: np.ndarray, kind: int = cv2.INTER_LINEAR) -> np.ndarray:
        return cv2.warpAffine(array, matrix, (width, height), flags=kind)

    mask, unknown = place(source.mask), place(source.unknown)
    if mask.max() < 128:
        return target
    ratio = place(cv2.divide(source.image, source.paper, scale=200), cv2.INTER_CUBIC)
    ratio = ratio / np.float32(200)
    cover, new = mask / np.float32(255), target.image.astype(np.float32)
    near = cv2.dilate(np.maximum(mask, unknown), np.ones((5, 5))) / np.float32(255)
    near *= cv2.erode(place(np.full_like(source.mask, 1)), np.ones((5, 5)))
    lit = new * (1 + (np.minimum(ratio, 1.1) - 1) * cv2.blur(near, (3, 3))[..., None])
    lit *= _light(rng, cover)

    tint = (np.median(new[::16, ::16], axis=(0, 1)) / 255) ** rng.uniform(0.1, 1)
    body = _recoloured(rng, ratio * 255, mask > 127) * tint.astype(np.float32)
    opacity = cover * cv2.GaussianBlur(cover, (0, 0), 0.6)
    image = cv2.blendLinear(body, lit, opacity, 1 - opacity).clip(0, 255).astype(np.uint8)
    unknown[(mask > 0) & (target.mask == 0) & (cv2.blur(target.image[..., 1], (9, 9)) < DARK)] = 255
    return Labelled(image, np.maximum(target.mask, mask), np.maximum(target.unknown, unknown))


def on_table(rng: np.random.Generator, sheet: Labelled) -> Labelled:
    """The sheet as photographed on a table or copy stand, which is easily taken for one leaf."""
    side = max(sheet.mask.shape)
    size = np.array([rng.choice([side * 11 // 16, side * 3 // 4, side]), side])
    colour = rng.choice(SURFACES) * rng.uniform(0.7, 1.3)
    table = np.full((*size[::-1], 3), colour.clip(0, 255), np.uint8)
    for _ in range(rng.integers(0, 4)):  # boards and folders under the sheet
        box = (rng.uniform(0.3, 0.7, 2) * size, rng.uniform(0.6, 1, 2) * size, rng.normal(0, 2))
        fill(table, cv2.boxPoints(box), rng.choice([colour, *SURFACES]) * rng.uniform(0.6, 1.4))
    for _ in range(rng.integers(0, 30)):
        start, length = rng.random(2) * size, rng.uniform(20, 500)
        scratch = curve(rng, start, rng.uniform(0, 7), length, 0.1, 0.01)
        stroke(table, scratch, colour * rng.uniform(0.6, 1.6), rng.uniform(1, 3))
    wear = texture(rng, table.shape, {cell: rng.uniform(0, 0.12) for cell in (2, 7, 30, 200)})
    if rng.random() < 0.4:  # the grain of wood
        grain = cv2.resize(clouds(rng, (side // 30, side), rng.uniform(2, 8)), (side, side))
        wear += np.rot90(grain, int(rng.integers(2)))[:, : size[0], None] * rng.uniform(0.04, 0.2)
    table = cv2.GaussianBlur(cv2.convertScaleAbs(table * wear), (0, 0), rng.uniform(0.4, 1.8))

    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 2), rng.uniform(0.66, 0.95))
    matrix[:, 2] = rng.uniform(0.42, 0.58, 2) * size - matrix[:, :2] @ sheet.mask.shape[::-1] / 2
    shape = size.tolist()
    cv2.warpAffine(sheet.image, matrix, shape, table, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    return Labelled(table, *(cv2.warpAffine(x, matrix, shape) for x in (sheet.mask, sheet.unknown)))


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


def _recoloured(rng: np.random.Generator, image: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """Give a plant (H, W, 3) other colours, and perhaps make parts of it petals."""
    mean = image[plant].mean(0)
    shading = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] + 20) / (mean.mean() + 20)
    if np.ptp(mean) > 6 and rng.random() < 0.6:
        body = image * np.exp(rng.normal(0, 0.04, 3) + rng.normal(-0.05, 0.14)).astype(np.float32)
    else:
        is_pale = rng.random() < 0.25
        first = rng.choice(PALE_PLANTS if is_pale else np.vstack([LEAF_COLOURS, FRESH_LEAVES]))
        second = rng.choice(np.vstack([LEAF_COLOURS, STEM_COLOURS, PALE_PLANTS]))
        blend = (0.2 + 0.25 * clouds(rng, plant.shape, 60)).clip(0, 1)[..., None]
        depth = rng.uniform(0.2, 0.45) if is_pale else rng.uniform(0.5, 1)
        body = first.astype(np.float32) + (second - first).astype(np.float32) * blend
        body = np.minimum(body * shading**depth, 240)
    if rng.random() < 0.35:
        patches = clouds(rng, plant.shape, rng.uniform(25, 90)) - rng.uniform(0.6, 1.3)
        share = (patches * rng.uniform(2, 10)).clip(0, 1)
        petal = rng.choice(PETALS).astype(np.float32) * shading ** rng.uniform(0.1, 0.35)
        body = cv2.blendLinear(np.minimum(petal, 246), body, share, 1 - share)
    return body
