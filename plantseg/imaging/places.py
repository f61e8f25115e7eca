"""Points as complex numbers, which are easy to turn and to measure."""

import numpy as np


def as_points(places: np.ndarray) -> np.ndarray:
    """(N,) complex -> (N, 2)."""
    return np.ascontiguousarray(places, complex).view(float).reshape(-1, 2)


def as_places(points: np.ndarray) -> np.ndarray:
    """(N, 2) -> (N,) complex."""
    return np.ascontiguousarray(points, float).view(complex).ravel()
