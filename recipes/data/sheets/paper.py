"""What a sheet's paper looks like, and what differs from it."""

import cv2
import numpy as np

from plantseg.imaging.morphology import grown

FAINT, CLEAR = 16, 40  # distances from the paper's colour, in RGB levels
CELL = 8  # pixels; the paper's colour varies more slowly than this


def paper_colour(image: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
    """The colour (H, W, 3) float32 of the bare paper at each pixel, even under a plant.

    `hidden` (H, W) marks what is known not to be paper.
    """
    small = image[::CELL, ::CELL].astype(np.float32)
    shown = np.ones(small.shape[:2], bool) if hidden is None else ~hidden[::CELL, ::CELL]
    if not shown.any():
        shown = ~shown
    # Plants and rulers are darker than the paper, and labels are often lighter.
    grey = small.mean(2)
    low, high = np.percentile(grey[shown], [50, 80])
    usual = np.median(small[shown & (grey >= low) & (grey <= high)], axis=0)
    is_bare = shown & (np.linalg.norm(small - usual, axis=2) < CLEAR)
    weight = is_bare.astype(np.float32)
    total = cv2.GaussianBlur(small * weight[..., None], (0, 0), 4) + 1e-3 * usual
    local = total / (cv2.GaussianBlur(weight, (0, 0), 4)[..., None] + 1e-3)
    return cv2.resize(local, image.shape[1::-1])


def darkness(image: np.ndarray) -> np.ndarray:
    """How much darker than its paper each pixel (H, W) is, in RGB levels."""
    return np.linalg.norm((paper_colour(image) - image).clip(0), axis=2)


def dark_shapes(dark: np.ndarray) -> np.ndarray:
    """Threshold `darkness` (H, W). An outline runs where it is half of the darkest nearby."""
    return (dark > CLEAR) & (dark > 0.5 * cv2.dilate(dark, np.ones((5, 5))))


def painted_out(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The sheet (H, W, 3) with bare paper in place of `mask` (H, W) and the shadow around it."""
    hole = grown(mask, 6)
    share = cv2.GaussianBlur(hole.astype(np.float32), (0, 0), 1.5)
    paper = cv2.convertScaleAbs(paper_colour(image, hole))
    return cv2.blendLinear(paper, image, share, 1 - share)
