"""The pixels of a polygon. GDAL takes a millisecond to start, and OpenCV takes in its outline."""

import numpy as np


def centres_inside(edges: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(H, W) bool, by the even-odd rule, from the ends (E, 2, 2) of its rings' edges as x, y.

    A centre that lies on the edge between two polygons is in just one of them.
    """
    height, width = size
    downwards = edges[:, 0, 1] <= edges[:, 1, 1]
    (x0, y0), (x1, y1) = np.where(downwards, edges.T, edges.T[:, ::-1]).swapaxes(0, 1)
    first, end = np.ceil(np.array([y0, y1]) - 0.5).clip(0, height).astype(int)
    counts = end - first
    edge = np.repeat(np.arange(len(edges)), counts)
    rows = np.arange(len(edge)) + (end - counts.cumsum())[edge]
    x = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    crossings = np.sort(np.floor(x + 0.5).clip(0, width).astype(int) + rows * width)
    lengths = np.diff(np.concatenate([[0], crossings, [height * width]]))
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size)
