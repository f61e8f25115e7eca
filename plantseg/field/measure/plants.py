"""The rows of images.csv, plants.csv and leaves.csv for one result."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from plantseg.errors import BadFileError
from plantseg.field.measure.cover import corrected, set_cover
from plantseg.field.measure.quality import SUPPRESSED_BY, Doubt, resolution_flags
from plantseg.field.measure.unmixing import cover_fractions
from plantseg.field.result import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regionprops import RegionProps, RegionTable
from plantseg.io.images.read import LoadedImage, Resolution, Size
from plantseg.io.tables.columns import Columns, plain_rows
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, Measurement, RealUnit
from plantseg.task.types import Tables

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
        *("exg", "gli", "ngrdi", "vari", "ndvi"),
    ),
}
PLANT_MAP, WEED_MAP = MAPS = ("plants.gpkg", "weed_cover.tif")


def measure(image: LoadedImage, result: PanopticResult, tables: Collection[str]) -> Tables:
    visible = None if image.opaque is None else int(np.count_nonzero(image.opaque))
    if image.resolution is Resolution.TOO_COARSE and result.shares is None:
        result = replace(
            result, shares=corrected(cover_fractions(image.pixels, image.opaque), result)
        )
    measures = Measures(result.size, tables, resolution=image.resolution)
    measures.add(result, visible)
    return plain_rows(measures.tables())


def _add_doubt(result: PanopticResult, summary: Row, plants: Columns, leaves: Columns) -> None:
    """Add the field network's confidence and flags."""
    assert result.crop_probabilities is not None
    probabilities = result.crop_probabilities[plants.column("plant_id").data - 1].astype(float)
    plants.set("crop_probability", probabilities)
    areas, scores, leaf_areas, leaf_scores = (
        table.column(name).data for table in (plants, leaves) for name in ("area_px", "score")
    )
    doubt = Doubt(areas, scores, probabilities, leaf_areas, leaf_scores)
    summary["confidence"] = doubt.confidence()
    summary[FLAGS] = doubt.flags(summary["crop_cover"], summary["plant_cover"])


def _empty_spoilt(summary: Row, plants: Columns) -> None:
    for column in {column for flag in summary.get(FLAGS, ()) for column in SUPPRESSED_BY[flag]}:
        summary.pop(column, None)
        if column == "leaf_count":
            plants.set(column, None)


def _scores(ids: np.ndarray, scores: Mapping[int, float]) -> np.ndarray:
    """(N,), masked for an instance that a person drew."""
    return np.ma.masked_invalid(np.array(list(map(scores.get, ids.tolist())), float))


def _measurement(name: str, *tables: str) -> Measurement[PanopticResult]:
    columns, totals = {table: COLUMNS[table] for table in tables}, ("crops", "weeds", "leaves")
    return Measurement(name, columns, partial(measure, tables=tables), REAL_UNITS, totals)


PLANTS = _measurement("plants", "images", "plants")
PLANTS_AND_LEAVES = _measurement("plants and leaves", "images", "plants", "leaves")


class Measures:
    """Takes a result whole or block by block. What a model never learnt is left empty, not zero."""

    def __init__(
        self,
        size: Size,
        tables: Collection[str],
        pixel: np.ndarray | None = None,
        resolution: Resolution = Resolution.FINE,
    ) -> None:
        """`pixel` (2, 2) turns steps in x and y into metres on the ground, for sizes in cm."""
        self._size, self._tables, self._pixel = size, tables, pixel
        self._overlaps: list[ContingencyTable] = []
        self._plants, self._leaves = RegionProps(), RegionProps()
        self._visible, self._resolution = 0, resolution
        self._shares = self._squared_shares = 0.0

    def add(self, result: PanopticResult, visible: int | None, top: int = 0, left: int = 0) -> None:
        """`visible` counts the pixels that were imaged; None is all of them."""
        blank = np.zeros(result.size, np.uint8)
        maps = [blank if x is None else x for x in (result.semantics, result.plants, result.leaves)]
        self._overlaps.append(ContingencyTable.of(*maps))
        self._plants.add(maps[1], top, left)
        if "leaves" in self._tables:
            self._leaves.add(maps[2], top, left)
        self._visible += blank.size if visible is None else visible
        if result.shares is not None:
            self._shares += float(result.shares.sum(dtype=float))
            self._squared_shares += float(np.square(result.shares).sum(dtype=float))
        self._latest = result  # every block has the same layers and scores

    def tables(self) -> dict[str, Any]:
        """`images` is a list of one row, and the others are `Columns`."""
        result, table = self._latest, ContingencyTable.joined(self._overlaps)
        semantics, plants, leaves = WHOLE_CLASS[table.columns[0]], *table.columns[1:]
        if semantics.max() > WEED:
            raise BadFileError(
                f"the semantics have the value {semantics.max()}, which cannot be measured; "
                "paint soil as 0, crop as 1 and weed as 2"
            )
        plant_ids, classes = table.majorities(plants, semantics)
        leaf_ids, owners = table.majorities(leaves, plants * (semantics == CROP))

        summary: Row = {}
        for value in (CROP, WEED):
            name = CLASS_NAMES[value]
            if result.plants is not None:
                summary[f"{name}s"] = int((classes == value).sum())
            if result.semantics is not None:
                covered = int(table.pixels[semantics == value].sum())
                summary[f"{name}_cover"] = covered / max(self._visible, 1)
        if result.semantics is not None:
            summary["plant_cover"] = summary["crop_cover"] + summary["weed_cover"]
        if result.leaves is not None:
            summary["leaves"] = len(owners)

        leaf_counts = np.bincount(plant_ids.searchsorted(owners[owners > 0]), None, len(plant_ids))
        plant_rows = Columns(len(plant_ids))
        plant_rows.set("plant_id", plant_ids)
        plant_rows.set("class", np.array(CLASS_NAMES)[classes])
        plant_rows.set("score", _scores(plant_ids, result.plant_scores))
        plant_rows.set("leaf_count", None if result.leaves is None else leaf_counts)
        self._add_place(plant_rows, regions := self._plants.regions())
        self._add_sizes(plant_rows, regions, ["diameter"])

        leaf_rows = Columns(len(leaf_ids))
        leaf_rows.set("leaf_id", leaf_ids)
        leaf_rows.set("plant_id", np.ma.masked_equal(owners, 0))
        leaf_rows.set("score", _scores(leaf_ids, result.leaf_scores))
        if "leaves" in self._tables:
            self._add_sizes(leaf_rows, self._leaves.regions(), ["length", "width"])
        else:
            by_leaf = table.grouped(leaves)
            leaf_rows.set("area_px", by_leaf.pixels[by_leaf.columns[0] > 0])

        scores = np.concatenate([x.column("score").compressed() for x in (plant_rows, leaf_rows)])
        if len(scores):
            summary["confidence"] = fmean(scores)
        if result.crop_probabilities is not None:
            _add_doubt(result, summary, plant_rows, leaf_rows)
        if self._resolution:
            self._allow_for_resolution(summary)
        _empty_spoilt(summary, plant_rows)
        rows = {"images": [summary], "plants": plant_rows, "leaves": leaf_rows}
        return {name: rows[name] for name in self._tables if name in rows}

    def _allow_for_resolution(self, summary: Row) -> None:
        labelled = cover = summary.get("plant_cover", 0.0)
        if self._latest.shares is not None:
            set_cover(summary, cover := self._shares / max(self._visible, 1))
        if self._resolution is Resolution.TOO_COARSE and self._shares:
            # The mean share of a pixel, weighted by its share: the more soil, the more guesswork.
            summary["confidence"] = self._squared_shares / self._shares
        flags = *summary.get(FLAGS, ()), *resolution_flags(self._resolution, labelled, cover)
        summary[FLAGS] = list(dict.fromkeys(flags))

    def _add_place(self, rows: Columns, regions: RegionTable) -> None:
        for name, values in zip("xy", regions.centres.T, strict=True):
            rows.set(name, values.round(2))
        rows.set("touches_edge", regions.reach_edge(self._size))

    def _add_sizes(self, rows: Columns, regions: RegionTable, lengths: Sequence[str]) -> None:
        """`lengths` name the longest line across each and, if there are two, its width."""
        rows.set("area_px", regions.areas.copy())
        for name, values in zip(lengths, regions.lengths_and_widths(), strict=False):
            rows.set(f"{name}_px", values.round(2))
        if self._pixel is not None:
            rows.set("area_cm2", regions.areas * abs(float(np.linalg.det(self._pixel * 100))))
            on_ground = regions.lengths_and_widths(self._pixel * 100)
            for name, values in zip(lengths, on_ground, strict=False):
                rows.set(f"{name}_cm", values)
