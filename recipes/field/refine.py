"""Fill in what each set's labels leave out, where colour and shape leave little doubt."""

from dataclasses import replace

import cv2
import numpy as np

from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED
from plantseg.instances.regions import instances
from recipes.field.sources import Photo

LARGEST_WEED = 1500  # pixels; a larger patch is usually several plants
# In these images, some plants of the crop are labelled as weeds. They are among the largest.
MISLABELLED = (
    *(f"weeds-only_{number:02}" for number in (1, 6, 7, 8, 9, 10, 11, 13, 14)),
    *("maize-grey_03", "maize-grey_04"),
)


def greenness(pixels: np.ndarray) -> np.ndarray:
    """(H, W): excess green as a share of brightness. Soil and straw are near 0."""
    red, green, blue = cv2.split(cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.8))
    return (2 * green - red - blue) / (red + green + blue + 20) + (green - red) / (green + red + 20)


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), disc) > 0


def refine(photo: Photo) -> Photo:
    """The labels come back in 8 bits, to halve their memory. A higher id becomes unknown."""
    semantics, plants, leaves = (layer.copy() for layer in cv2.split(photo.labels))
    if photo.name in MISLABELLED:
        semantics[_lone_plants(semantics == WEED, 3, 700, np.inf) > 0] = UNKNOWN
    green = greenness(photo.pixels)
    green -= min(np.median(green), 0.03)
    if photo.boxes is not None:
        _fill_boxes(semantics, plants, green, photo.boxes)
    elif photo.field == "soy":  # its polygons take in ground, and miss many weeds
        semantics[(semantics == SOIL) & grown(green > 0.17, 1)] = UNKNOWN
        semantics[(plants > 0) & ~grown(green > 0.08, 1)] = UNKNOWN
    elif photo.field == "cauliflower":
        _find_weeds(semantics, photo.pixels)
        plants = _lone_plants(semantics == CROP, 6, 200, np.inf)
    elif not plants.any():
        # Grown beet is round, so a long patch of it is several plants.
        crops = _typical_crops(semantics == CROP, 1.55 if photo.field == "beet-midseason" else 3.2)
        weeds = _lone_plants(semantics == WEED, 2, 0, LARGEST_WEED)
        plants = np.where(weeds > 0, weeds + crops.max(), crops)
    plants = plants * np.isin(semantics, (CROP, WEED))
    return replace(
        photo, labels=np.dstack([semantics, plants * (plants < 256), leaves]).astype(np.uint8)
    )


def _fill_boxes(
    semantics: np.ndarray, plants: np.ndarray, green: np.ndarray, boxes: np.ndarray
) -> None:
    """The greenest part of each box is its crop. Green outside the boxes may be a weed."""
    semantics[:] = np.where(green > 0.15, NOT_CROP, SOIL)
    for number, (_, x, y, width, height) in enumerate(boxes, 1):
        box = tuple(
            slice(max(round(middle - side / 2), 0), round(middle + side / 2))
            for middle, side in ((y, height), (x, width))
        )
        own, free = green[box], plants[box] == 0
        if not own.size:
            continue
        leaf = free & (own >= min(0.35 * own.max(), 0.15))
        semantics[box][leaf], plants[box][leaf] = CROP, number
    semantics[(plants == 0) & grown(plants > 0, 4)] = SOIL


def _find_weeds(semantics: np.ndarray, pixels: np.ndarray) -> None:
    """Split NOT_CROP into soil and weed by Otsu's threshold, but for a margin on either side."""
    rest = semantics == NOT_CROP
    redness = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)[..., 1], (0, 0), 0.7)
    threshold = min(cv2.threshold(redness[rest], 0, 1, cv2.THRESH_OTSU)[0], 121)
    semantics[rest & (redness > threshold + 3)] = SOIL
    semantics[rest & (redness < threshold - 2) & ~grown(semantics == CROP, 2)] = WEED


def _lone_plants(mask: np.ndarray, gap: int, least: float, most: float) -> np.ndarray:
    """Number the patches whose area is in range. Parts under 2 × `gap` apart are one patch."""
    patches = cv2.connectedComponents(grown(mask, gap).view(np.uint8))[1] * mask
    areas = np.bincount(patches.ravel())
    return patches * ((areas >= least) & (areas <= most))[patches]


def _typical_crops(mask: np.ndarray, elongation: float) -> np.ndarray:
    """Number the patches of crop that are too small and too round to be two plants."""
    patches = _lone_plants(mask, 3, 30, np.inf)
    found = list(instances(patches))
    if not found:
        return patches
    typical = np.median([own.sum() for _, _, own in found])
    for _, box, own in found:
        sides = cv2.minAreaRect(cv2.findNonZero(own.view(np.uint8)))[1]
        if not 0.2 < own.sum() / typical < 1.6 or max(sides) > elongation * min(sides):
            patches[box][own] = 0
    return patches
