"""Outlines and paths as arrays of points. A point is the complex number x + iy, in pixels."""

import cv2
import numpy as np

SMOOTHING = 5  # pixels of an outline; a chain of pixel steps is a twentieth too long


def smooth_outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The outer outline of each piece of a boolean mask (H, W), the largest first.

    Each runs anticlockwise as the image is seen, through the middles of the outermost pixels.
    """
    chains, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outlines = []
    for chain in sorted(chains, key=cv2.contourArea, reverse=True):
        around = np.arange(-(SMOOTHING // 2), len(chain) + SMOOTHING // 2)
        ring = as_points(chain).take(around, mode="wrap")  # np.pad takes ten times as long
        outlines.append(np.convolve(ring, np.full(SMOOTHING, 1 / SMOOTHING), "valid"))
    return outlines


def as_points(pairs: np.ndarray) -> np.ndarray:
    """(..., 2) -> (N,)."""
    return np.ascontiguousarray(pairs, float).view(complex).ravel()


def as_pairs(points: np.ndarray) -> np.ndarray:
    """(N,) -> (N, 2) float32, as OpenCV takes them."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(-1, 2)


def as_pixels(points: np.ndarray) -> np.ndarray:
    """(N,) -> (N, 2) int32: the x and y of the pixels that they lie in."""
    return as_pairs(points).round().astype(np.int32)


def path_length(path: np.ndarray) -> float:
    return float(np.abs(np.diff(path)).sum())


def evenly(path: np.ndarray, count: int) -> np.ndarray:
    """That many points at equal steps along a path, from its first point to its last."""
    along = np.r_[0, np.abs(np.diff(path)).cumsum()]
    return np.interp(np.linspace(0, along[-1], count), along, path)


def round_from(outline: np.ndarray, point: complex) -> np.ndarray:
    """The path round an outline, which starts and ends where that is nearest to `point`."""
    first = int(np.abs(outline - point).argmin())
    return np.r_[outline[first:], outline[: first + 1]]


def runs_round(is_true: np.ndarray) -> list[np.ndarray]:
    """The indices of each run of true values in a ring (N,), which may pass its end."""
    order = np.roll(np.arange(len(is_true)), -int(is_true.argmin()))
    edges = np.flatnonzero(np.diff(is_true[order], prepend=False, append=False))
    return [order[start:stop] for start, stop in edges.reshape(-1, 2)]


def filled(outline: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """(H, W) bool: the pixels inside an outline and on it."""
    return cv2.fillPoly(np.zeros(size, np.uint8), [as_pixels(outline)], [1]).view(bool)
