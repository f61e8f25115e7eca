"""Morphology on boolean masks (H, W), and the parting of a leaf's blade from its stalk."""

import cv2
import numpy as np

from plantseg.imaging.morphology import disc, filled_hull

STALK_RADIUS = 0.018  # of a leaf's length; a part that is thicker than this is no stalk


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    """The parts of a mask that hold a disc of that radius."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc(radius)) > 0


def pieces_touching(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return mask & np.isin(pieces, pieces[seeds & mask])


def solidity(mask: np.ndarray) -> float:
    """The share of its convex hull that a mask covers."""
    return float(mask.sum() / filled_hull(mask).sum())


def without_stalk(leaf: np.ndarray, is_compound: bool = False) -> np.ndarray:
    """Cut off the thin part that reaches farthest from the rest, if it is long enough.

    A compound leaf keeps its rachis, which is the part of its stalk among the leaflets.
    """
    length = max(cv2.boundingRect(leaf.astype(np.uint8))[2:])
    radius = round(1 + STALK_RADIUS * length)
    body = opened(leaf, radius)
    if body.sum() < 0.5 * leaf.sum():  # it is thin all over
        return leaf
    if is_compound:
        body = filled_hull(body)
    reach = cv2.distanceTransform((~body).astype(np.uint8), cv2.DIST_L2, 5) * leaf
    if reach.max() < 3 * radius:
        return leaf
    stalk = pieces_touching(reach > 1.5, reach == reach.max())
    # A pointed tip is thin too, but it tapers, so little of it lies in its outer half.
    if np.mean(reach[stalk] > reach.max() / 2) < 0.38:
        return leaf
    return leaf & ~stalk
