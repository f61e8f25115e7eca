"""Connected components of a graph."""

import numpy as np


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The group (count,) of each item, where each of `first` is linked to that of `second`.

    Groups count from 0, in the order of their first items. This is union-find on all links at once.
    SciPy's search takes ten times as long to check a small graph, and is slow to import.
    """
    root = np.arange(count)
    while (apart := root[first] != root[second]).any():
        first, second = root[first[apart]], root[second[apart]]
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while ((above := root[root]) != root).any():
            root = above
    return (np.cumsum(root == np.arange(count)) - 1)[root]
