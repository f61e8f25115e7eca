"""The size of the plant on a sheet, and the number of its leaves."""

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.leaves import estimate_leaves
from plantseg.instances.hulls import convex_hull, hull_area
from plantseg.io.images import LoadedImage
from plantseg.task import Measurement, RealUnit, Tables

REAL_UNITS = {
    "plant_pixels": RealUnit("area_cm2", 2),
    "plant_height_px": RealUnit("plant_height_cm", 1),
    "plant_width_px": RealUnit("plant_width_cm", 1),
    "hull_area_px": RealUnit("hull_area_cm2", 2),
}


def _plant_size(image: LoadedImage, result: SheetMask) -> Tables:
    pixels = int(np.count_nonzero(result.plant))
    sheet = result.plant.size if image.opaque is None else np.count_nonzero(image.opaque)
    hull = convex_hull(result.plant)
    width, height = np.ptp(hull, axis=0).tolist() if pixels else (0, 0)
    row = {
        "plant_pixels": pixels,
        "plant_fraction": pixels / max(int(sheet), 1),
        "confidence": result.confidence,
        "plant_height_px": height,
        "plant_width_px": width,
        "hull_area_px": hull_area(hull),
    }
    return {"images": [row]}


def _leaf_count(image: LoadedImage, result: SheetMask) -> Tables:
    row = {"leaves_estimated": estimate_leaves(result.plant), "confidence": result.confidence}
    return {"images": [row]}


PLANT_SIZE = Measurement(
    "plant size", {"images": ("plant_fraction", "confidence", *REAL_UNITS)}, _plant_size, REAL_UNITS
)
LEAF_COUNT = Measurement(
    "leaf count",
    {"images": ("leaves_estimated", "confidence")},
    _leaf_count,
    totals=("leaves_estimated",),
)
