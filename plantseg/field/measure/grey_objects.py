"""What the network may take for a seedling in an empty pot: a plug, a pebble or a grain of perlite.

Such a thing is both much greyer and much more doubtful than the plants beside it. Either alone may
be true of a pale mutant or a new seedling.
"""

from collections.abc import Collection, Mapping
from statistics import median

import cv2
import numpy as np

from plantseg.io.tables.write import Row

GREYER, MORE_DOUBTFUL = 0.5, 2  # times the saturation, and the doubt, of the median plant


def greyest(pixels: np.ndarray, ids: np.ndarray) -> list[int]:
    """The plants of `ids` (H, W) that have far less colour in `pixels` (H, W, 3) than most."""
    if not len(owners := ids[inside := ids > 0]):
        return []
    saturations = cv2.cvtColor(pixels[inside][None], cv2.COLOR_RGB2HSV)[0, :, 1]
    plants = np.flatnonzero(areas := np.bincount(owners))
    means = np.bincount(owners, saturations)[plants] / areas[plants]
    return list(plants[means < GREYER * np.median(means)].tolist())


def grey_objects(grey: Collection[int], plants: Mapping[int, Row]) -> set[int]:
    """Those of the `grey` plants that the model doubts. One that a person drew has no score."""
    doubts = {own: 1 - row["score"] for own, row in plants.items() if row.get("score") is not None}
    limit = MORE_DOUBTFUL * median(doubts.values() or [0])
    return {own for own in grey if doubts.get(own, 0) > limit}
