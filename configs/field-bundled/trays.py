"""Indoor plants side by side. One alone has too few leaves to count for much beside a field."""

from collections.abc import Sequence

import numpy as np
from litter import strew

from plantseg.panoptic.result import PanopticResult

SIDE, MARGIN = 768, 10


def tray(
    rng: np.random.Generator, frames: Sequence[tuple[np.ndarray, PanopticResult]]
) -> tuple[np.ndarray, PanopticResult]:
    """Random frames, each cut down to its plant, and put wherever they still fit."""
    bench = np.full((SIDE, SIDE, 3), 255, np.float32)
    strew(rng, bench, rng.integers(4))
    image = bench.clip(0, 255).astype(np.uint8)
    plants, leaves = np.zeros((2, SIDE, SIDE), np.int32)
    skyline = np.zeros(SIDE, int)
    for number, index in enumerate(rng.permutation(len(frames))[:24], 1):
        pixels, scene = frames[index]
        box = tuple(
            slice(max(x.min() - MARGIN, 0), x.max() + MARGIN) for x in scene.leaves.nonzero()
        )
        own = scene.leaves[box].astype(np.int32)
        height, width = own.shape
        tops = np.lib.stride_tricks.sliding_window_view(skyline, width).max(1)
        left, top = tops.argmin(), tops.min()
        if top + height <= SIDE:
            place = np.s_[top : top + height, left : left + width]
            image[place], skyline[place[1]] = pixels[box], top + height
            plants[place], leaves[place] = (own > 0) * number, (own > 0) * (own + leaves.max())
    return image, PanopticResult((plants > 0).astype(np.uint8), plants, leaves)
