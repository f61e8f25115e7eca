"""A result over its image, for people to look at."""

import numpy as np

from plantseg.panoptic.result import WHOLE_CLASS, PanopticResult
from plantseg.reports.overlays import outline, shrunk_like, tint

LEGEND = {
    "crop": (0, 190, 140),
    "weed": (230, 80, 0),
    "plant edge": (255, 255, 255),
    "leaf edge": (20, 20, 60),
}


def draw_result(result: PanopticResult, picture: np.ndarray) -> np.ndarray:
    """`picture` (h, w, 3) may be a smaller copy of the image."""
    if result.semantics is not None:
        classes = WHOLE_CLASS[shrunk_like(result.semantics, picture)]
        picture = tint(picture, classes, [LEGEND["crop"], LEGEND["weed"]])
    for ids, meaning in ((result.leaves, "leaf edge"), (result.plants, "plant edge")):
        if ids is not None:
            picture = outline(picture, shrunk_like(ids, picture), LEGEND[meaning])
    return picture
