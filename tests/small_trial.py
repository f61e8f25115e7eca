"""A small mosaic of two plots, painted for the stand-in, and what its tables should hold."""

from pathlib import Path

import numpy as np
from helpers import by_image, rows
from mosaic_files import band, write_mosaic, write_plots
from stand_in import paint

import plantseg

SIZE = 300, 700  # the label rasters' second block starts at 512
PLOTS = {"west": (0, 0, 340, 300), "east": (340, 0, 690, 300)}
LAYERS = ("semantics", "plant_instances", "leaf_instances")
# The left and top of each crop, whose two leaves of 30×40 lie side by side.
CROPS = [(40, 40), (140, 40), (300, 140), (400, 40), (490, 40), (600, 40)]
WEED, MISSED = (150, 230), (512, 230)  # their middles


def write_trial():
    """The third crop lies across the plots' edge, and the fifth across the blocks'."""
    labels = np.zeros((*SIZE, 3), np.uint8)
    for plant, (left, top) in enumerate(CROPS, 1):
        labels[top : top + 40, left : left + 30] = 1, plant, 2 * plant - 1
        labels[top : top + 40, left + 30 : left + 60] = 1, plant, 2 * plant
    labels[220:240, 140:160] = 2, 7, 13
    pixels = paint(labels)
    pixels[215:245, 497:527] = 10, 220, 5  # green, but not in the stand-in's paint
    Path("in").mkdir()
    write_mosaic(pixels, "in/m.tif")
    write_plots(PLOTS.values(), name=list(PLOTS), variety=["A", "A"])


def predict(**options):
    return plantseg.predict("in", "out", plots="plots.gpkg", align=False, tile=512, **options)


def layers():
    return [band(f"out/{layer}/m.tif") for layer in LAYERS]


def plots():
    return {row["name"]: row for row in rows("out/plots.csv")}


def stand_counts(boxes=PLOTS):
    """Those of plots.csv, once all the tables are seen to agree with the label rasters."""
    semantics, plants, leaves = layers()
    for table, key, ids in (("plants", "plant_id", plants), ("leaves", "leaf_id", leaves)):
        listed = {int(row[key]): int(row["area_px"]) for row in rows(f"out/{table}.csv")}
        assert listed == dict(zip(*np.unique(ids[ids > 0], return_counts=True), strict=True))
    crops = np.unique(plants[(semantics == 1) & (plants > 0)])
    centres = [np.argwhere(plants == crop).mean(0) + 0.5 for crop in crops]
    assert int(by_image()["m.tif"]["crops"]) == len(crops)
    counts, listed = {}, plots()
    for name, (left, top, right, bottom) in boxes.items():
        counts[name] = sum(left < x <= right and top < y <= bottom for y, x in centres)
        cover = (semantics[top:bottom, left:right] == 1).mean()
        assert int(listed[name]["stand_count"]) == counts[name]
        assert abs(float(listed[name]["crop_cover"]) - cover) < 1e-5
    return list(counts.values())
