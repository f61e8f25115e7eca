"""Leaves of real crops, drawn by SAM. It misses some, and those stay unknown."""

from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np

from plantseg.field.result import CROP
from plantseg.imaging.morphology import grown
from recipes.data.field.cutouts import solidity
from recipes.data.field.photo import Photo

PROMPTS, ROUNDS, LEAST_SCORE = 14, 2, 0.7
# By field: the side of the square that SAM sees enlarged, and of how many photos it labels one.
WINDOWS = {
    "beet-midseason": (320, 1),
    "cauliflower": (320, 4),
    "bean": (320, 4),
    "soy": (256, 14),
    "sesame": (480, 10),
    "arabidopsis": (440, 2),
    "plug-trays": (230, 3),
    "tobacco": (400, 12),
    "basil-tray": (400, 2),
    "plates": (256, 3),
}
SAM_SIDE, QUICKLY = 1024, {"tobacco": 512, "basil-tray": 512, "plates": 512}


def with_leaves(photo: Photo) -> Photo:
    """Label the leaves in the square of the photo that holds the most crop."""
    crop = photo.labels[..., 0] == CROP
    side = min(WINDOWS[photo.field][0], *crop.shape)
    cover = cv2.blur(crop.astype(np.float32), (side * 3 // 4,) * 2, borderType=cv2.BORDER_CONSTANT)
    middle = np.argwhere(cover >= 0.99 * cover.max())
    corner = (middle[len(middle) // 2] - side // 2).clip(0, np.array(crop.shape) - side)
    window = tuple(slice(at, at + side) for at in corner)

    pixels, crop, leaves = photo.pixels[window], crop[window], np.zeros((side, side), np.uint8)
    untried, sam = crop.copy(), teacher(QUICKLY.get(photo.field, SAM_SIDE))
    for _ in range(ROUNDS):
        if not (points := _deepest_points(untried)):
            break
        masks, scores = sam.masks(pixels, points=np.array(points))
        masks, scores = masks.reshape(-1, side, side), scores.ravel()
        for best in np.argsort(-scores)[: np.count_nonzero(scores > LEAST_SCORE)]:
            if _is_leaf(mask := masks[best], crop) and (leaves[mask] > 0).mean() < 0.15:
                leaves[mask & (leaves == 0)] = leaves.max() + 1
        untried &= ~grown(leaves > 0, 2)
    labels = photo.labels.copy()
    widened = np.where(leaves > 0, leaves, cv2.dilate(leaves, np.ones((3, 3))))
    labels[window][..., 2] = widened * crop
    return replace(photo, labels=labels)


@cache
def teacher(side: int) -> Any:
    from recipes.data.teacher import Teacher  # slow to import

    return Teacher(side)


def _deepest_points(untried: np.ndarray) -> list[list[int]]:
    """Pick prompts far inside the mask and apart from each other, and take them out of it."""
    points: list[list[int]] = []
    depth = cv2.distanceTransform(untried.view(np.uint8), cv2.DIST_L2, 3).clip(max=14)
    depth = cv2.blur(depth, (5, 5))
    while len(points) < PROMPTS and (peak := cv2.minMaxLoc(depth))[1] > 2:
        points.append(list(peak[3]))
        cv2.circle(depth, peak[3], int(6 + 2 * peak[1]), [0], cv2.FILLED)
        cv2.circle(untried.view(np.uint8), peak[3], 5, [0], cv2.FILLED)
    return points


def _is_leaf(mask: np.ndarray, crop: np.ndarray) -> bool:
    """A leaf is nearly convex, within the crop and the window, and less than a whole plant."""
    at_edge = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    if at_edge or not 30 < mask.sum() < 0.45 * crop.sum() or crop[mask].mean() < 0.85:
        return False
    return solidity(mask) > 0.87
