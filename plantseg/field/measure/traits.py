"""The shape and colour of each plant or leaf in a photograph."""

from collections.abc import Iterator

import cv2
import numpy as np

from plantseg.field.measure.colours import COLOURS, colours_of
from plantseg.instances.hulls import hull_area
from plantseg.instances.regionprops import RegionTable, Shape
from plantseg.io.tables.write import Row
from plantseg.task.measure import FullSizeImage

RATIOS = ("solidity", "circularity")
TRAITS = ("perimeter_px", "hull_area_px", *RATIOS, *COLOURS)


def traits(image: FullSizeImage, ids: np.ndarray, regions: RegionTable) -> Iterator[Row]:
    """For each of the `regions` of `ids` (H, W), in order.

    Colours that a missing chart was to correct are left out, as they would not fit the others.
    """
    for number, hull in zip(regions.ids.tolist(), regions.hulls(), strict=True):
        left, top, width, height = cv2.boundingRect(hull)
        box = np.s_[top : top + height - 1, left : left + width - 1]  # the hull is of corners
        shape = Shape.of(mask := ids[box] == number)
        row: Row = {"perimeter_px": round(shape.perimeter, 2), "hull_area_px": hull_area(hull)}
        row |= {"solidity": round(shape.solidity, 4), "circularity": round(shape.circularity, 4)}
        if not image.lacks_chart:
            pixels = image.pixels[box]
            row |= colours_of(image.correction.apply(pixels) if image.correction else pixels, mask)
        yield row
