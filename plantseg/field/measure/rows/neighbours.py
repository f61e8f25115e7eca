"""Nearest neighbours among places that are complex numbers."""

import numpy as np

from plantseg.imaging.places import as_points


class Neighbours:
    def __init__(self, places: np.ndarray) -> None:
        from scipy.spatial import cKDTree  # slow to import

        self._tree = cKDTree(as_points(places), 24, compact_nodes=False, balanced_tree=False)

    def of(self, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and indices (N, count), nearest first; or fewer, if there are no more."""
        shape = len(places), min(count, self._tree.n)
        distances, nearest = self._tree.query(as_points(places), shape[1])
        return distances.reshape(shape), nearest.reshape(shape)
