"""New labelled sheets made from real plants and real or generated paper."""

from dataclasses import dataclass

import cv2
import numpy as np

from plantseg.herbarium.synthetic.plants import LEAF_COLOURS, STEM_COLOURS
from plantseg.imaging.drawing import clouds

PAPER_TOLERANCE = 18  # distance in RGB levels


@dataclass(frozen=True)
class Labelled:
    image: np.ndarray  # (H, W, 3) uint8 RGB
    mask: np.ndarray  # (H, W) uint8, 255 for plant; soft where it has been resampled

    def resized(self, height: int, width: int) -> "Labelled":
        shrinking = height < len(self.mask)
        kinds = [cv2.INTER_AREA] * 2 if shrinking else [cv2.INTER_CUBIC, cv2.INTER_LINEAR]
        return Labelled(
            cv2.resize(self.image, (width, height), interpolation=kinds[0]),
            cv2.resize(self.mask, (width, height), interpolation=kinds[1]),
        )


def mosaic(rng: np.random.Generator, crops: list[Labelled], side: int) -> Labelled:
    """Close-ups shrunk to the scale of a whole sheet and laid edge to edge."""
    count = rng.integers(5, 11)
    cell = side // count
    tiles = [crops[i].resized(cell, cell) for i in rng.integers(len(crops), size=count**2)]

    def grid(arrays: list[np.ndarray]) -> np.ndarray:
        turned = [np.rot90(array, index) for index, array in enumerate(arrays)]
        return np.vstack([np.hstack(turned[row::count]) for row in range(count)])

    return Labelled(grid([tile.image for tile in tiles]), grid([tile.mask for tile in tiles]))


def paper_behind(sheet: Labelled) -> np.ndarray:
    """The sheet (H, W, 3) with its plant, and the shadow around it, painted out."""
    height, width = sheet.mask.shape
    hole = cv2.dilate((sheet.mask > 0).astype(np.uint8), np.ones((13, 13), np.uint8))
    small = cv2.resize(sheet.image, (width // 8, height // 8), interpolation=cv2.INTER_AREA)
    unknown = cv2.resize(hole * 255, small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    if not unknown.all():  # ink and rulers beside the plant would smear into the hole
        grey = small.mean(2)
        unknown |= grey < 0.85 * np.median(grey[~unknown])
    filled = cv2.inpaint(small, unknown.astype(np.uint8), 3, cv2.INPAINT_TELEA)
    filled = cv2.resize(cv2.GaussianBlur(filled, (0, 0), 1.5), (width, height))
    share = cv2.GaussianBlur(hole.astype(np.float32), (0, 0), 1.5)
    return cv2.blendLinear(filled, sheet.image, share, 1 - share)


def tighten(sheet: Labelled) -> Labelled:
    """Take off the mask what is plainly paper, and edge pixels more like paper than plant.

    Drawn outlines and the first stage's both run a little wide, and close the gaps in a tangle.
    """
    plant = (sheet.mask > 127).astype(np.float32)
    contrast = np.linalg.norm(paper_behind(sheet).astype(np.float32) - sheet.image, axis=2)
    around = cv2.blur(contrast * plant, (5, 5)) / (cv2.blur(plant, (5, 5)) + 1e-6)
    edge = cv2.erode(plant, np.ones((5, 5))) == 0
    paper = (contrast < PAPER_TOLERANCE) | (edge & (contrast < 0.55 * around))
    return Labelled(sheet.image, sheet.mask * ~paper)


def remount(
    rng: np.random.Generator, source: Labelled, old_paper: np.ndarray, target: Labelled
) -> Labelled:
    """Lay the plant of `source` on `target`, turned, scaled and recoloured.

    A cut-out would have a halo of its old paper, and a network would learn to find that. So the
    plant's surroundings are carried over as a ratio to the old paper: soft edges, hairs and real
    shadows then darken the new paper as they did the old.
    """
    height, width = target.mask.shape
    moments = cv2.moments(source.mask)
    centre = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.8, 1.25))
    matrix[:, 2] = rng.uniform(0.3, 0.7, 2) * (width, height) - matrix[:, :2] @ centre

    def place(array: np.ndarray, kind: int) -> np.ndarray:
        return cv2.warpAffine(array, matrix, (width, height), flags=kind).astype(np.float32)

    image, old = place(source.image, cv2.INTER_CUBIC), place(old_paper, cv2.INTER_LINEAR)
    cover = place(source.mask, cv2.INTER_LINEAR) / 255
    plant = cover > 0.5
    if not plant.any():
        return target
    new = target.image.astype(np.float32)
    ratio = np.minimum((image + 4) / (old + 4), 1.15)
    near = cv2.GaussianBlur(cv2.dilate(cover, np.ones((5, 5))), (0, 0), 1)[..., None]
    lit = new * (1 + (ratio - 1) * near)
    if rng.random() < 0.5:
        shadow = cv2.GaussianBlur(cover, (0, 0), rng.uniform(1, 4))
        lit *= (
            1 - rng.uniform(0.1, 0.4) * np.roll(shadow, rng.integers(-4, 5, 2), (0, 1))[..., None]
        )

    tint = np.median(new[::16, ::16], axis=(0, 1)) / 255
    body = _recolour(rng, ratio * 255, plant) * tint ** rng.uniform(0.5, 1)
    opacity = (cv2.GaussianBlur(cover, (0, 0), 0.6) ** 1.5)[..., None]
    mask = np.maximum(target.mask, (cover * 255).astype(np.uint8))
    return Labelled((lit + (body - lit) * opacity).clip(0, 255).astype(np.uint8), mask)


def _recolour(rng: np.random.Generator, image: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """Give a grey plant the colours of a dried one; shift a coloured plant's only a little."""
    mean = image[plant].mean(0)
    if np.ptp(mean) > 6 and rng.random() < 0.7:
        return image * np.exp(rng.normal(0, 0.04, 3) + rng.normal(-0.08, 0.12)).astype(np.float32)
    first, second = rng.choice(LEAF_COLOURS), rng.choice(np.vstack([LEAF_COLOURS, STEM_COLOURS]))
    blend = (0.3 + 0.25 * clouds(rng, plant.shape, 60)).clip(0, 1)[..., None]
    shading = ((image.mean(2, keepdims=True) + 20) / (mean.mean() + 20)) ** rng.uniform(0.5, 1)
    return np.minimum((first + (second - first) * blend).astype(np.float32) * shading, 240)
