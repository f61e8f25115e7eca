"""Instances one at a time, each as a box and a mask, so that hundreds fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Region:
    category: str
    box: tuple[slice, slice]
    mask: np.ndarray  # bool, of the box's size


def instances(ids: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice], np.ndarray]]:
    """Yield each id of a map (H, W) with its box, and its mask within the box."""
    from scipy.ndimage import find_objects  # slow to import, and `eval` can do without

    for number, box in enumerate(find_objects(ids), 1):
        if box is not None:
            yield number, box, ids[box] == number
