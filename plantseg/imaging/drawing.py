"""Shapes and noise for generated scenes. Points are (N, 2) arrays of x, y in pixels."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

Colour = Sequence[float] | np.ndarray


def heading(angle: float | np.ndarray) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


def curve(
    rng: np.random.Generator,
    start: np.ndarray,
    angle: float,
    length: float,
    bend: float = 0.5,
    wiggle: float = 0.02,
    steps: int = 24,
) -> np.ndarray:
    """A path that turns by about `bend` radians in all, and `wiggle` at random with each step."""
    angles = angle + np.cumsum(rng.normal(rng.normal(0, bend) / steps, wiggle, steps))
    moves = np.column_stack([np.cos(angles), np.sin(angles)]) * length / steps
    return np.vstack([start, start + np.cumsum(moves, axis=0)])


def ribbon(path: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The outline of a path that is `widths[i]` wide at its i-th point."""
    tangent = np.gradient(path, axis=0)
    normal = tangent[:, ::-1] * (1, -1) / (np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-9)
    offset = normal * widths[:, None] / 2
    return np.vstack([path + offset, (path - offset)[::-1]])


def fill(canvas: np.ndarray, outline: np.ndarray, colour: Colour) -> None:
    cv2.fillPoly(canvas, [outline.round().astype(np.int32)], [float(c) for c in colour])


def stroke(canvas: np.ndarray, path: np.ndarray, colour: Colour, width: float = 1) -> None:
    points = [path.round().astype(np.int32)]
    cv2.polylines(canvas, points, False, [float(c) for c in colour], max(1, round(width)))


def clouds(rng: np.random.Generator, shape: Sequence[int], cell: float) -> np.ndarray:
    """Smooth noise (H, W) with a deviation near 1 and blobs about `cell` pixels across."""
    height, width = shape[:2]
    coarse = rng.standard_normal((int(height / cell) + 2, int(width / cell) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def texture(
    rng: np.random.Generator, shape: Sequence[int], depths: Mapping[float, float]
) -> np.ndarray:
    """Factors (H, W, 1) around one, with clouds of each size in `depths` as deep as it says."""
    layers = [clouds(rng, shape, cell) * depth for cell, depth in depths.items()]
    return 1 + np.sum(layers, axis=0)[..., None]
