"""The size and shape of a mask, in pixels. A pixel is a unit square, not a point."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.int32)


def convex_hull(mask: np.ndarray) -> np.ndarray:
    """The corners (N, 2) of the hull of all that is nonzero in (H, W); none if nothing is."""
    return hull_of(outlines_of(mask))


def outlines_of(mask: np.ndarray) -> Sequence[np.ndarray]:
    """The outer outline (N, 1, 2) of each piece of (H, W), through the middles of its pixels."""
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def hull_of(outlines: Sequence[np.ndarray]) -> np.ndarray:
    if not outlines:
        return np.zeros((0, 2), np.int32)
    centres = cv2.convexHull(np.concatenate(outlines)).reshape(-1, 1, 2)
    return cv2.convexHull((centres + CORNERS).reshape(-1, 2).astype(np.int32)).reshape(-1, 2)


def hull_area(hull: np.ndarray) -> float:
    return float(cv2.contourArea(hull)) if len(hull) else 0.0


def length_and_width(hull: np.ndarray) -> tuple[float, float]:
    """The longest line across a hull, and its extent at right angles to that line."""
    length, width = lengths_and_widths(hull[None].astype(float))[:, 0].tolist()
    return length, width


def lengths_and_widths(hulls: np.ndarray) -> np.ndarray:
    """`length_and_width` (2, N) of float hulls (N, K, 2), which have the same number of corners."""
    x, y = hulls[..., 0], hulls[..., 1]
    one, other = _pairs(hulls.shape[1])
    across, down = x[:, one] - x[:, other], y[:, one] - y[:, other]
    longest = np.arange(len(hulls)), (across * across + down * down).argmax(1)
    dx, dy = across[longest], down[longest]
    lengths = np.hypot(dx, dy)
    return np.stack([lengths, np.ptp(y * dx[:, None] - x * dy[:, None], axis=1) / lengths])


@cache
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)
