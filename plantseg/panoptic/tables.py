"""The rows of images.csv, plants.csv and leaves.csv for one scene."""

from collections import Counter

import numpy as np

from plantseg.engine import Tables
from plantseg.panoptic.overlaps import Overlaps
from plantseg.panoptic.scene import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, Scene

COLUMNS = {
    "images": ("crops", "weeds", "leaves", "crop_cover", "weed_cover"),
    "plants": ("plant_id", "class", "score", "leaf_count", "area_px", "x", "y", "touches_edge"),
    "leaves": ("leaf_id", "plant_id", "score", "area_px"),
}


def measure(scene: Scene) -> Tables:
    """What a model never learnt to find is left empty, not given as zero."""
    blank = np.zeros(scene.size, np.uint8)
    maps = [blank if x is None else x for x in (scene.semantics, scene.plants, scene.leaves)]
    table = Overlaps.of(*maps)
    semantics, plants, leaves = WHOLE_CLASS[table.columns[0]], *table.columns[1:]
    classes = table.majority(plants, semantics)
    owners = table.majority(leaves, plants * (semantics == CROP))
    leaf_counts = Counter(owners.values())
    centres, on_edge = _centres(maps[1]), _on_edge(maps[1])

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
    plant_rows = [
        {
            "plant_id": plant,
            "class": CLASS_NAMES[classes[plant]],
            "score": scene.plant_scores.get(plant),
            "leaf_count": None if scene.leaves is None else leaf_counts[plant],
            "area_px": area,
            "x": round(float(centres[0][plant] / area), 2),
            "y": round(float(centres[1][plant] / area), 2),
            "touches_edge": plant in on_edge,
        }
        for plant, area in table.areas(plants).items()
    ]
    leaf_rows = [
        {
            "leaf_id": leaf,
            "plant_id": owners[leaf] or None,
            "score": scene.leaf_scores.get(leaf),
            "area_px": area,
        }
        for leaf, area in table.areas(leaves).items()
    ]
    return {"images": [summary], "plants": plant_rows, "leaves": leaf_rows}


def _centres(ids: np.ndarray) -> list[np.ndarray]:
    """The sums of x and of y over each instance, by id."""
    y, x = np.nonzero(ids)
    return [np.bincount(ids[y, x], weights=axis) for axis in (x, y)]


def _on_edge(ids: np.ndarray) -> set[int]:
    return set(np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]]).tolist())
