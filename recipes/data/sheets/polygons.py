"""Leaves that a model drew by eye, so these polygons are model-labelled.

They are those that neither SAM nor the leaf model outlines: crowded, lobed and compound ones.
"""

from functools import cache
from pathlib import Path

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.imaging.drawing import fill
from plantseg.imaging.morphology import closed
from plantseg.io.documents import read_yaml
from recipes.data.sheets.paper import FAINT, dark_shapes, darkness, paper_colour
from recipes.data.sheets.verdicts import VISIBILITY

POLYGONS = Path(__file__).with_name("polygons.yaml")
TAPE = 8  # pixels; half the width of the widest strip
FEWEST_PIXELS = 100


def with_polygons(sheet: str, pixels: np.ndarray, labels: SheetMask) -> SheetMask:
    """Add a sheet's polygons, less the paper and the labelled leaves and organs in them."""
    if sheet not in _polygons():
        return labels
    plant = labels.plant > 0
    unknown = np.zeros_like(plant) if labels.unknown is None else labels.unknown
    assert labels.leaves and labels.leaves.visibility is not None
    ids, visibility = labels.leaves.ids.copy(), labels.leaves.visibility.copy()
    free = (plant | unknown) & dark_shapes(darkness(pixels))
    if labels.organs:
        free &= ~plant | (labels.organs.ids == 0)
    is_paler = (pixels - paper_colour(pixels)).max(2) > FAINT
    for verdict, *corners in _polygons()[sheet]:
        fill(polygon := np.zeros(plant.shape, np.uint8), np.reshape(corners, (-1, 2)), [1])
        leaf = (polygon > 0) & free & (ids == 0)
        if leaf.sum() >= FEWEST_PIXELS:
            leaf |= closed(leaf, TAPE) & is_paler & (ids == 0)  # it goes under tape
            ids[leaf], visibility[leaf] = ids.max() + 1, VISIBILITY[verdict]
    unknown = unknown & (ids == 0)
    return SheetMask.of(plant | (ids > 0), unknown, Leaves(ids, visibility, unknown), labels.organs)


@cache
def _polygons() -> dict[str, list[list]]:
    return {str(sheet): leaves for sheet, leaves in read_yaml(POLYGONS).items()}
