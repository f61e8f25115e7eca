"""A colour for each leaf, as `review` shows the leaves of either task."""

import numpy as np

from plantseg.reports.overlays import inner_edges

WHITE = (255, 255, 255)
SHADES = [
    (255, 80, 200),
    (0, 200, 255),
    (255, 225, 0),
    (150, 100, 255),
    (255, 90, 70),
    (0, 255, 200),
    (60, 120, 255),
    (255, 170, 220),
    (255, 160, 40),
    (200, 0, 120),
]
LEAF_PALETTE = [*((*shade, alpha) for alpha in (105, 255) for shade in SHADES), (*WHITE, 110)]
LEAF_LEGEND = {"a colour for each leaf": SHADES[0], "other plant": WHITE}


def shade_leaves(leaves: np.ndarray, plant: np.ndarray) -> np.ndarray:
    """Two maps (h, w) -> 0 for clear, or a colour of LEAF_PALETTE from 1 up."""
    shades = 1 + leaves % len(SHADES) + inner_edges(leaves) * len(SHADES)
    return np.where(leaves > 0, shades, (plant > 0) * len(LEAF_PALETTE))
