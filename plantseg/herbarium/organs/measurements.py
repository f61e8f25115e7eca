"""The rows of leaves.csv for a sheet, and what they add to its row of images.csv."""

from statistics import median
from typing import Annotated

import cv2
import numpy as np

from plantseg.herbarium.labels import LEAF_INSTANCES, SheetMask
from plantseg.herbarium.leaves import COMPOUND, NARROW, Leaves
from plantseg.instances.hulls import hull_of, length_and_width
from plantseg.instances.regions import instances
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, Measurement, RealUnit
from plantseg.task.options import Option, Options
from plantseg.task.types import Tables

COUNT, LEAF_MODEL = "leaves_estimated", "leaf_model"
UNCOUNTED = {COMPOUND: "compound_leaves", NARROW: "narrow_leaves"}  # the flag, by foliage
SIZES = {
    "area_px": RealUnit("area_cm2", 2),
    **{f"{name}_px": RealUnit(f"{name}_cm", 1) for name in ("length", "width", "perimeter")},
}
MEDIANS = {
    f"median_leaf_{name}": RealUnit(f"median_leaf_{unit.column}", unit.dimensions)
    for name, unit in SIZES.items()
}
SMOOTHING = 5  # pixels of an outline; a chain of pixel steps is a twentieth too long


class LeafOptions(Options):
    leaves: Annotated[bool, Option("Find and measure each leaf on a sheet.")] = False


def _count(image: LoadedImage, result: SheetMask) -> Tables:
    leaves = result.leaves
    assert leaves is not None
    if flag := UNCOUNTED.get(leaves.foliage):
        return {"images": [{COUNT: None, FLAGS: [flag]}]}
    return {"images": [{COUNT: len(leaves.scores)}]}


def _measure(image: LoadedImage, result: SheetMask) -> Tables:
    leaves = result.leaves
    assert leaves is not None
    rows = leaf_rows(leaves)
    if flag := UNCOUNTED.get(leaves.foliage):
        return {"images": [{FLAGS: [flag]}], "leaves": rows}
    whole = [row for row in rows if row["whole"]]
    summary: Row = {COUNT: len(rows), "whole_leaves": len(whole)}
    if whole:
        summary |= {f"median_leaf_{name}": median(row[name] for row in whole) for name in SIZES}
    return {"images": [summary], "leaves": rows}


def leaf_rows(leaves: Leaves) -> list[Row]:
    whole, rows = leaves.wholeness(), []
    for leaf, (down, across), mask in instances(leaves.ids):
        pixels = mask.view(np.uint8)
        outlines, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        moments = cv2.moments(pixels, binaryImage=True)
        length, width = length_and_width(hull_of(outlines))
        rows.append(
            {
                "leaf_id": leaf,
                "score": leaves.scores.get(leaf),
                "whole": whole[leaf],
                "x": across.start + moments["m10"] / moments["m00"],
                "y": down.start + moments["m01"] / moments["m00"],
                "area_px": round(moments["m00"]),
                "length_px": length,
                "width_px": width,
                "perimeter_px": sum(map(_perimeter, outlines)),
            }
        )
    return rows


def _perimeter(outline: np.ndarray) -> float:
    """An outline (N, 1, 2) runs through the middles of pixels, half a pixel inside the edge."""
    reach = range(-(SMOOTHING // 2), SMOOTHING // 2 + 1)
    smooth = np.mean([np.roll(outline, shift, 0) for shift in reach], 0)
    return cv2.arcLength(smooth.astype(np.float32), closed=True) + np.pi


LEAF_COUNT = Measurement[SheetMask](
    "counted blades",
    {"images": (COUNT, LEAF_MODEL)},
    _count,
    totals=(COUNT,),
    layer=LEAF_INSTANCES.name,
    flags=tuple(UNCOUNTED.values()),
)
LEAF_SIZES = Measurement[SheetMask](
    "leaf sizes",
    {
        "images": (COUNT, "whole_leaves", *MEDIANS, LEAF_MODEL),
        "leaves": ("leaf_id", "score", "whole", "x", "y", *SIZES),
    },
    _measure,
    SIZES | MEDIANS,
    totals=(COUNT, "whole_leaves"),
    options=LeafOptions,
    switch="leaves",
    layer=LEAF_INSTANCES.name,
    flags=tuple(UNCOUNTED.values()),
)
