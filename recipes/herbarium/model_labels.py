"""Labels for a colour sheet, from the teacher's probabilities, a review, and the paper's colour."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from recipes.herbarium.labelled import Labelled

FAINT, CLEAR = 16, 38  # distances from the paper's colour, in RGB levels
SPECK, SPECK_APART = 120, 25  # pixels of area, and of distance
LEVELS = 4  # steps of a pixel's share of plant; more would only store noise


def model_labelled(image: np.ndarray, teacher: np.ndarray, review: Mapping[str, Any]) -> Labelled:
    """`teacher` (H, W) is out of 255, and `review` is the sheet's entry in review.yaml."""
    shape = teacher.shape
    allowed = _inside(shape, [review.get("within", (0, 0, 100, 100))])
    allowed &= ~_inside(shape, [*review.get("not", ()), *review.get("photographs", ())])
    missed, unsure = (_inside(shape, review.get(key, ())) for key in ("missed", "unsure"))
    chance = teacher * allowed / np.float32(255)
    plant = chance > 0.5

    paper = Labelled.known(image, (chance > 0.1) * np.uint8(255)).paper
    contrast = np.linalg.norm(paper.astype(np.float32) - image, axis=2)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    is_line = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _square(5)) > FAINT
    apart = ~_grown(plant, 3)
    # The teacher doubts fine roots and stalks. A shadow is as dark, but is no line.
    likely = (is_line & (chance > 0.15)) | (missed & allowed & (apart | (chance > 0.15)))
    plant |= _joined(likely & (contrast > CLEAR), plant)
    plant |= missed & (contrast > CLEAR) & ~_grown(~_grown(plant, 3), 3)  # the seam between them

    share = _matte(image, plant, np.maximum(chance, plant * np.float32(0.6)))
    apart = ~_grown(share > 0.5, 3)
    doubted = (chance > 0.12) | (missed & (contrast > 1.5 * FAINT))
    doubted |= _joined(is_line & apart & _grown(plant, 21), ~apart)
    unknown = apart & doubted & (contrast > FAINT)
    unknown |= ~_grown(share < 0.5, 3) & (contrast < FAINT)  # a gap, or a white petal
    unknown |= _like_shadow(image, paper, share > 0.5)
    unknown |= unsure & _grown(contrast > FAINT, 3)
    mask = np.round(share * LEVELS) * (255 / LEVELS) * allowed
    sheet = Labelled(image, mask.round().astype(np.uint8), (unknown & allowed) * np.uint8(255))
    return without_specks(sheet)


def without_specks(sheet: Labelled) -> Labelled:
    """Small marks far from the plant are dirt, or parts of stamps, and too many to review."""
    near = _grown((sheet.mask | sheet.unknown) > 0, SPECK_APART)
    kept = _in_piece(near, sheet.mask > 127) >= SPECK
    return Labelled(sheet.image, sheet.mask * kept, sheet.unknown * kept)


def tightened(sheet: Labelled) -> Labelled:
    """With a drawn outline, which runs a little wide, moved to where the colour changes."""
    share = sheet.mask / np.float32(255)
    for _ in range(2):
        share = _matte(sheet.image, share > 0.5, share)
    return Labelled(sheet.image, cv2.convertScaleAbs(share, alpha=255), sheet.unknown)


def box_slices(shape: Sequence[int], box: Sequence[int]) -> tuple[slice, slice]:
    left, top, right, bottom = np.multiply(box, (shape[1], shape[0]) * 2) // 100
    return slice(top, bottom), slice(left, right)


def _matte(image: np.ndarray, plant: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each pixel's share of plant (H, W), by its colour between the plant and ground beside it.

    Where those two are alike, `prior` decides.
    """
    pixels, inner, outer = image.astype(np.float32), ~_grown(~plant, 3), _grown(plant, 3)

    def nearby(weights: np.ndarray) -> np.ndarray:
        weights = weights.astype(np.float32)
        sums = cv2.GaussianBlur(pixels * weights[..., None], (0, 0), 1.6)
        return sums / (cv2.GaussianBlur(weights, (0, 0), 1.6)[..., None] + 1e-9)

    # A stalk has no inner pixels, and a narrow gap no outer ones.
    ground = nearby(~outer + 0.02 * ~plant)
    step = nearby(inner + 0.05 * plant * prior**2) - ground
    size = (step**2).sum(2)
    by_colour = (((pixels - ground) * step).sum(2) / (size + 1)).clip(0, 1)
    trust = 0.75 * size / (size + CLEAR**2)
    share = trust * by_colour + (1 - trust) * prior
    return np.where(inner, 1, share * outer).astype(np.float32)


def _like_shadow(image: np.ndarray, paper: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """The patches of a mask that are only dimmer than the paper, on a plant of another hue."""
    red, green, blue = cv2.split(np.log((image + np.float32(8)) / (paper + np.float32(8))))
    hue = cv2.blur(abs(red - green) + abs(green - blue), (3, 3))
    usual = np.median(hue[plant]) if plant.any() else 0
    is_neutral = plant & (hue < 0.35 * usual) & (green > np.log(0.4)) & (usual > 0.15)
    return _grown(~_grown(~is_neutral, 3), 5)


def _joined(candidates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Those of the `candidates` (H, W) that lead to one of the `seeds`."""
    return candidates & (_in_piece(_grown(candidates | seeds, 3), seeds) > 0)


def _in_piece(mask: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each pixel (H, W), how many of the `counted` lie in its piece of `mask`."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    return np.bincount(pieces[counted], minlength=count)[np.asarray(pieces, np.int32)]


def _inside(shape: Sequence[int], boxes: Sequence[Sequence[int]]) -> np.ndarray:
    inside = np.zeros(shape, bool)
    for box in boxes:
        inside[box_slices(shape, box)] = True
    return inside


def _grown(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _square(side)) > 0


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
