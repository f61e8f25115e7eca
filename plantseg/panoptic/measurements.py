"""The rows of images.csv, plants.csv and leaves.csv for one result."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from plantseg.errors import BadFileError
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.hulls import length_and_width
from plantseg.instances.regionprops import Outline, RegionProps
from plantseg.io.images import LoadedImage, Size
from plantseg.io.tables import Row
from plantseg.panoptic.doubt import SPOILT, Doubt
from plantseg.panoptic.result import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.task import FLAGS, Measurement, RealUnit, Tables

COLUMNS = {
    "images": ("crops", "weeds", "leaves", "crop_cover", "weed_cover", "confidence", "plant_cover"),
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
        "crop_probability",
    ),
    "leaves": ("leaf_id", "plant_id", "score", "area_px", "length_px", "width_px"),
}
REAL_UNITS = {
    "area_px": RealUnit("area_cm2", 2),
    **{f"{name}_px": RealUnit(f"{name}_cm", 1) for name in ("diameter", "length", "width")},
}
# What a mosaic adds.
MAP_COLUMNS = {
    "images": ("crs", "mm_per_pixel", "imaged_m2"),
    "plants": ("map_x", "map_y", "plot_index"),
    "plots": (
        "imaged_fraction",
        "imaged_m2",
        "stand_count",
        "plants_per_m2",
        "weeds",
        "crop_cover",
        "weed_cover",
        "mean_leaves_per_plant",
        "median_leaves_per_plant",
        "flags",
        "plant_cover",
    ),
}
PLANT_MAP, WEED_MAP = MAPS = ("plants.gpkg", "weed_cover.tif")


def measure(image: LoadedImage, result: PanopticResult, tables: Collection[str]) -> Tables:
    visible = None if image.opaque is None else int(np.count_nonzero(image.opaque))
    measures = Measures(result.size, tables)
    measures.add(result, visible)
    return measures.tables()


def _add_doubt(
    result: PanopticResult, summary: Row, plants: list[Row], leaf_areas: dict[int, int]
) -> None:
    """Add the field network's confidence and flags, and take out the figures that they spoil."""
    assert result.crop_probabilities is not None
    for plant in plants:
        plant["crop_probability"] = float(result.crop_probabilities[plant["plant_id"] - 1])
    keys = ("area_px", "score", "crop_probability")
    areas, scores, probabilities = (np.array([plant[key] for plant in plants]) for key in keys)
    leaf_scores = np.array([result.leaf_scores[leaf] for leaf in leaf_areas])
    doubt = Doubt(areas, scores, probabilities, np.array(list(leaf_areas.values())), leaf_scores)
    summary["confidence"] = doubt.confidence()
    summary[FLAGS] = doubt.flags(summary["crop_cover"], summary["plant_cover"])
    for column in {column for flag in summary[FLAGS] for column in SPOILT[flag]}:
        summary.pop(column, None)
        if column == "leaf_count":
            for plant in plants:
                plant[column] = None


def _measurement(name: str, *tables: str) -> Measurement[PanopticResult]:
    columns, totals = {table: COLUMNS[table] for table in tables}, ("crops", "weeds", "leaves")
    return Measurement(name, columns, partial(measure, tables=tables), REAL_UNITS, totals)


PLANTS = _measurement("plants", "images", "plants")
PLANTS_AND_LEAVES = _measurement("plants and leaves", "images", "plants", "leaves")


class Measures:
    """Takes a result whole or block by block. What a model never learnt is left empty, not zero."""

    def __init__(
        self, size: Size, tables: Collection[str], pixel: np.ndarray | None = None
    ) -> None:
        """`pixel` (2, 2) turns steps in x and y into metres on the ground, for sizes in cm."""
        self._size, self._tables, self._pixel = size, tables, pixel
        self._overlaps: list[ContingencyTable] = []
        self._plants, self._leaves = RegionProps(), RegionProps()
        self._visible = 0

    def add(self, result: PanopticResult, visible: int | None, top: int = 0, left: int = 0) -> None:
        """`visible` counts the pixels that were imaged; None is all of them."""
        blank = np.zeros(result.size, np.uint8)
        maps = [blank if x is None else x for x in (result.semantics, result.plants, result.leaves)]
        self._overlaps.append(ContingencyTable.of(*maps))
        self._plants.add(maps[1], top, left)
        if "leaves" in self._tables:
            self._leaves.add(maps[2], top, left)
        self._visible += blank.size if visible is None else visible
        self._latest = result  # every block has the same layers and scores

    def tables(self) -> Tables:
        result, table = self._latest, ContingencyTable.joined(self._overlaps)
        semantics, plants, leaves = WHOLE_CLASS[table.columns[0]], *table.columns[1:]
        if semantics.max() > WEED:
            raise BadFileError(
                f"the semantics have the value {semantics.max()}, which cannot be measured; "
                "paint soil as 0, crop as 1 and weed as 2"
            )
        classes = table.majority(plants, semantics)
        owners = table.majority(leaves, plants * (semantics == CROP))
        leaf_counts = Counter(owners.values())

        summary: Row = {}
        for value in (CROP, WEED):
            name = CLASS_NAMES[value]
            if result.plants is not None:
                summary[f"{name}s"] = list(classes.values()).count(value)
            if result.semantics is not None:
                covered = int(table.pixels[semantics == value].sum())
                summary[f"{name}_cover"] = covered / max(self._visible, 1)
        if result.semantics is not None:
            summary["plant_cover"] = summary["crop_cover"] + summary["weed_cover"]
        if result.leaves is not None:
            summary["leaves"] = len(owners)
        scores = [*map(result.plant_scores.get, classes), *map(result.leaf_scores.get, owners)]
        if known := [score for score in scores if score is not None]:
            summary["confidence"] = fmean(known)
        plant_rows = [
            {
                "plant_id": plant,
                "class": CLASS_NAMES[classes[plant]],
                "score": result.plant_scores.get(plant),
                "leaf_count": None if result.leaves is None else leaf_counts[plant],
                **self._place(outline),
                **self._sizes(outline, ["diameter"]),
            }
            for plant, outline in sorted(self._plants.items())
        ]
        leaf_rows = [
            {
                "leaf_id": leaf,
                "plant_id": owners[leaf] or None,
                "score": result.leaf_scores.get(leaf),
                **self._sizes(outline, ["length", "width"]),
            }
            for leaf, outline in sorted(self._leaves.items())
        ]
        if result.crop_probabilities is not None:
            _add_doubt(result, summary, plant_rows, table.areas(leaves))
        rows: Tables = {"images": [summary], "plants": plant_rows, "leaves": leaf_rows}
        return {name: rows[name] for name in self._tables}

    def _place(self, outline: Outline) -> Row:
        x, y = outline.centre
        at_edge = not outline.hull.all() or (outline.hull == self._size[::-1]).any()
        return {"x": round(x, 2), "y": round(y, 2), "touches_edge": bool(at_edge)}

    def _sizes(self, outline: Outline, lengths: Sequence[str]) -> Row:
        """`lengths` name the longest line across it and, if there are two, its width."""
        row: Row = {"area_px": outline.area}
        for name, length in zip(lengths, length_and_width(outline.hull), strict=False):
            row[f"{name}_px"] = round(length, 2)
        if self._pixel is not None:
            row["area_cm2"] = outline.area * abs(float(np.linalg.det(self._pixel * 100)))
            on_ground = length_and_width(outline.hull @ self._pixel.T * 100)
            row |= {f"{name}_cm": cm for name, cm in zip(lengths, on_ground, strict=False)}
        return row
