"""The rows of images.csv, plants.csv and leaves.csv for one scene."""

from collections import Counter
from statistics import fmean

import numpy as np

from plantseg.data.traits import convex_hull, length_and_width
from plantseg.engine import RealSize, Tables
from plantseg.panoptic.overlaps import Overlaps
from plantseg.panoptic.regions import instances
from plantseg.panoptic.scene import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, Scene
from plantseg.reports.tables import Row

COLUMNS = {
    "images": ("crops", "weeds", "leaves", "crop_cover", "weed_cover", "confidence"),
    "plants": (
        "plant_id",
        "class",
        "score",
        "leaf_count",
        "area_px",
        "x",
        "y",
        "touches_edge",
        "diameter_px",
    ),
    "leaves": ("leaf_id", "plant_id", "score", "area_px", "length_px", "width_px"),
}
SIZES = {
    "area_px": RealSize("area_cm2", 2),
    **{f"{name}_px": RealSize(f"{name}_cm", 1) for name in ("diameter", "length", "width")},
}
TOTALS = ("crops", "weeds", "leaves")


def measure(scene: Scene) -> Tables:
    """What a model never learnt to find is left empty, not given as zero."""
    blank = np.zeros(scene.size, np.uint8)
    maps = [blank if x is None else x for x in (scene.semantics, scene.plants, scene.leaves)]
    table = Overlaps.of(*maps)
    semantics, plants, leaves = WHOLE_CLASS[table.columns[0]], *table.columns[1:]
    classes = table.majority(plants, semantics)
    owners = table.majority(leaves, plants * (semantics == CROP))
    leaf_counts = Counter(owners.values())

    summary: dict[str, float] = {}
    pixels = blank.size if scene.visible_pixels is None else max(scene.visible_pixels, 1)
    for value in (CROP, WEED):
        if scene.plants is not None:
            summary[f"{CLASS_NAMES[value]}s"] = list(classes.values()).count(value)
        if scene.semantics is not None:
            summary[f"{CLASS_NAMES[value]}_cover"] = (
                int(table.pixels[semantics == value].sum()) / pixels
            )
    if scene.leaves is not None:
        summary["leaves"] = len(owners)
    if scores := [*scene.plant_scores.values(), *scene.leaf_scores.values()]:
        summary["confidence"] = fmean(scores)
    plant_rows = [
        {
            "plant_id": plant,
            "class": CLASS_NAMES[classes[plant]],
            "score": scene.plant_scores.get(plant),
            "leaf_count": None if scene.leaves is None else leaf_counts[plant],
            **_plant_shape(box, mask, scene.size),
        }
        for plant, box, mask in instances(maps[1])
    ]
    leaf_rows = [
        {
            "leaf_id": leaf,
            "plant_id": owners[leaf] or None,
            "score": scene.leaf_scores.get(leaf),
            **_leaf_shape(mask),
        }
        for leaf, _, mask in instances(maps[2])
    ]
    return {"images": [summary], "plants": plant_rows, "leaves": leaf_rows}


def _plant_shape(box: tuple[slice, slice], mask: np.ndarray, size: tuple[int, int]) -> Row:
    y, x = np.nonzero(mask)
    return {
        "area_px": len(x),
        "x": round(box[1].start + float(x.mean()), 2),
        "y": round(box[0].start + float(y.mean()), 2),
        "touches_edge": any(s.start == 0 or s.stop == n for s, n in zip(box, size, strict=True)),
        "diameter_px": round(length_and_width(convex_hull(mask))[0], 2),
    }


def _leaf_shape(mask: np.ndarray) -> Row:
    length, width = length_and_width(convex_hull(mask))
    return {"area_px": int(mask.sum()), "length_px": round(length, 2), "width_px": round(width, 2)}
