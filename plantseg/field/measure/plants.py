"""The rows of images.csv, plants.csv and leaves.csv for one result."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from plantseg.errors import BadFileError, UsageError
from plantseg.field.measure.cover import corrected, set_cover, share_kept
from plantseg.field.measure.quality import (
    ADVICE,
    COVER_ONLY,
    PLANTS_WITHOUT_IDS,
    REASONS,
    SUPPRESSED_BY,
    TOO_COARSE,
    Doubt,
    judged_resolution,
    resolution_flags,
    withheld,
)
from plantseg.field.measure.traits import RATIOS, TRAITS, traits
from plantseg.field.measure.unmixing import cover_fractions
from plantseg.field.result import CLASS_NAMES, CROP, WEED, WHOLE_CLASS, PanopticResult
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.regionprops import RegionProps, RegionTable
from plantseg.instances.table import agrees, rows_for
from plantseg.io.images.read import Resolution, Size
from plantseg.io.tables.columns import Columns, plain_rows
from plantseg.io.tables.write import Row
from plantseg.task.measure import (
    FLAGS,
    PLOT_INDEX,
    FullSizeImage,
    Measurement,
    MosaicOutputs,
    Predicted,
    RealUnit,
    overruled,
)
from plantseg.task.options import Option, Options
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
        "kind",
    ),
    "leaves": ("leaf_id", "plant_id", "score", "area_px", "length_px", "width_px", "x", "y"),
}
FROM_THE_MODEL = ("score", "crop_probability", "kind")  # the columns that labels alone cannot give
UNPARTED = "unparted_px"  # kept with an image's figures: the foliage that belongs to no one plant
REAL_UNITS = {
    "area_px": RealUnit("area_cm2", 2),
    "hull_area_px": RealUnit("hull_area_cm2", 2),
    **{f"{x}_px": RealUnit(f"{x}_cm", 1) for x in ("diameter", "length", "width", "perimeter")},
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


class MapOptions(Options):
    weed_cell: Annotated[
        float, Option("The side of a cell of the weed map.", "METRES", "Mosaics")
    ] = 0.5

    @model_validator(mode="after")
    def _cell_has_a_size(self) -> Self:
        if not 0 < self.weed_cell < math.inf:
            raise UsageError("--weed-cell takes a number of metres above 0")
        return self


def measure(image: FullSizeImage, result: PanopticResult, tables: Collection[str]) -> Tables:
    visible = None if image.opaque is None else int(np.count_nonzero(image.opaque))
    resolution = judged_resolution(image, result)
    if result.cover_fraction is None and resolution is Resolution.TOO_COARSE:
        fractions = cover_fractions(image.pixels, image.opaque)
        result = replace(result, cover_fraction=corrected(fractions, result))
    elif result.cover_fraction is None and resolution:
        fractions = cover_fractions(image.pixels, image.opaque) * _share_kept(result)
        result = replace(result, cover_fraction=fractions)
    measures = Measures(result.size, tables, resolution=resolution)
    measures.add(result, visible)
    measured = plain_rows(measures.tables())
    for name, ids in (("plants", result.plants), ("leaves", result.leaves)):
        if name in tables and ids is not None:
            found = traits(image, ids, measures.regions(name))
            measured[name] = [row | own for row, own in zip(measured[name], found, strict=True)]
    return measured


def _share_kept(result: PanopticResult) -> float:
    if not (result.predicted and result.predicted.edited) or result.plants is None:
        return 1
    found = result.predicted.table("plants", ["area_px"]).column("area_px").filled(0).sum()
    return share_kept(int(np.count_nonzero(result.plants)), float(found))


def _add_scores(result: PanopticResult, plants: Columns, leaves: Columns) -> None:
    """From a result that is fresh from the model."""
    ids = plants.column("plant_id").data
    plants.set("score", _scores(ids, result.plant_scores))
    leaves.set("score", _scores(leaves.column("leaf_id").data, result.leaf_scores))
    if result.crop_probabilities is not None:
        plants.set("crop_probability", result.crop_probabilities[ids - 1].astype(float))
    if result.plant_kinds is not None and any(result.plant_kinds):
        plants.set("kind", np.ma.masked_equal(result.plant_kinds[ids - 1], ""))


def _restore_scores(predicted: Predicted, name: str, key: str, rows: Columns) -> None:
    """Each instance that no person has touched keeps what the model said of it."""
    compared: list[str] = [column for column in ("area_px", "class") if column in rows.names]
    table = predicted.table(name, [key, *compared, *FROM_THE_MODEL])
    known, touched = rows_for(table, key, rows.column(key).data), np.zeros(len(rows), bool)
    for column in compared if predicted.edited else ():
        touched |= ~agrees(known, column, rows.column(column).data)
    for column in FROM_THE_MODEL:
        if column in known.names:
            rows.set(column, np.ma.masked_where(touched, known.column(column)))


def _judge(summary: Row, plants: Columns, leaves: Columns, has_classes: bool, pixels: int) -> None:
    """Add the confidence and flags of a model's own labels, over so many imaged `pixels`."""
    scores = np.concatenate([rows.column("score").compressed() for rows in (plants, leaves)])
    if len(scores):
        summary["confidence"] = fmean(scores)
    if has_classes:
        areas, scores, leaf_areas, leaf_scores = (
            rows.column(name).data for rows in (plants, leaves) for name in ("area_px", "score")
        )
        probabilities = plants.column("crop_probability").data
        doubt = Doubt(areas, scores, probabilities, leaf_areas, leaf_scores)
        summary["confidence"] = doubt.confidence()
        summary[FLAGS] = doubt.flags(summary["crop_cover"], summary["plant_cover"], pixels)


def _add_doubt(
    result: PanopticResult, summary: Row, plants: Columns, leaves: Columns, pixels: int
) -> None:
    """An edit lifts none of the model's flags. A person does, by name or by accepting them all."""
    predicted = result.predicted
    if predicted is None:
        _add_scores(result, plants, leaves)
        _judge(summary, plants, leaves, result.crop_probabilities is not None, pixels)
        return
    _restore_scores(predicted, "plants", "plant_id", plants)
    _restore_scores(predicted, "leaves", "leaf_id", leaves)
    doubts = SUPPRESSED_BY.keys() - {COVER_ONLY, TOO_COARSE}  # those two follow from the scale
    summary[FLAGS] = [flag for flag in predicted.row.get(FLAGS, ()) if flag in doubts]
    if not predicted.edited:
        _judge(summary, plants, leaves, "crop_probability" in plants.names, pixels)
    if predicted.accepted:
        summary[FLAGS] = []
    summary[FLAGS] = overruled(summary[FLAGS], predicted.flags)
    has_more = summary.get(UNPARTED, 0) > predicted.row.get(UNPARTED, math.inf)
    if has_more and "semantics" in predicted.edited:
        summary[FLAGS].append(PLANTS_WITHOUT_IDS)
    if predicted.edited:  # a crop that a person made, and gave no leaves, has an unknown number
        counts, is_theirs = plants.column("leaf_count"), np.ma.getmaskarray(plants.column("score"))
        is_unknown = is_theirs & (counts.filled(1) == 0)
        plants.set("leaf_count", np.ma.masked_where(is_unknown, counts))
        if is_unknown.any():  # and then so is the total
            summary["leaves"] = None


def withhold(summary: Row, plants: Columns, of_plots: Mapping[int, Collection[str]] = {}) -> None:
    """Empty what the flags spoil. A plant in a plot goes by the columns withheld `of_plots`."""
    columns = withheld(summary.get(FLAGS, ()))
    for column in columns:
        summary.pop(column, None)
    is_uncounted = np.full(max(of_plots, default=0) + 1, "leaf_count" in columns)
    is_uncounted[list(of_plots)] = ["leaf_count" in own for own in of_plots.values()]
    uncounted = is_uncounted[plants.column(PLOT_INDEX).filled(0)]
    plants.set("leaf_count", np.ma.masked_where(uncounted, plants.column("leaf_count")))


def _scores(ids: np.ndarray, scores: Mapping[int, float]) -> np.ndarray:
    """(N,), masked for an instance that has none."""
    return np.ma.masked_invalid(np.array(list(map(scores.get, ids.tolist())), float))


def _measurement(name: str, *tables: str) -> Measurement[PanopticResult]:
    return Measurement(
        name,
        {table: COLUMNS[table] + (() if table == "images" else TRAITS) for table in tables},
        partial(measure, tables=tables),
        REAL_UNITS,
        headline=("crops", "weeds", "leaves"),
        flags=REASONS,
        advice=ADVICE,
        hidden=(UNPARTED,),
        ratios=RATIOS,
        mosaics=MosaicOutputs(MAP_COLUMNS, MAPS),
    )


# `count-leaves` keeps no labels to measure again, so its older rows stay, with empty traits.
PLANTS = _measurement("plants", "images", "plants")
PLANTS_AND_LEAVES = replace(_measurement("plants and leaves", *COLUMNS), version=2)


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
        self._cover = self._squared_cover = 0.0

    def add(self, result: PanopticResult, visible: int | None, top: int = 0, left: int = 0) -> None:
        """`visible` counts the pixels that were imaged; None is all of them."""
        blank = np.zeros(result.size, np.uint8)
        maps = [blank if x is None else x for x in (result.semantics, result.plants, result.leaves)]
        self._overlaps.append(ContingencyTable.of(*maps))
        self._plants.add(maps[1], top, left)
        if "leaves" in self._tables:
            self._leaves.add(maps[2], top, left)
        self._visible += blank.size if visible is None else visible
        if result.cover_fraction is not None:
            self._cover += float(result.cover_fraction.sum(dtype=float))
            self._squared_cover += float(np.square(result.cover_fraction).sum(dtype=float))
        self._latest = result  # every block has the same layers and scores

    def regions(self, table: str) -> RegionTable:
        """In the order of the rows of `plants` or of `leaves`."""
        return (self._plants if table == "plants" else self._leaves).regions()

    def tables(self) -> dict[str, Any]:
        """`images` is a list of one row, and the others are `Columns`."""
        tables = self.unchecked_tables()
        withhold(tables["images"][0], tables["plants"])
        return {name: tables[name] for name in self._tables if name in tables}

    def unchecked_tables(self) -> dict[str, Any]:
        """With the leaves, and with the figures that the flags are to leave empty."""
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
        if result.plants is not None and self._resolution is not Resolution.TOO_COARSE:
            summary[UNPARTED] = int(table.pixels[(semantics > 0) & (plants == 0)].sum())

        leaf_counts = np.bincount(plant_ids.searchsorted(owners[owners > 0]), None, len(plant_ids))
        plant_rows = Columns(len(plant_ids))
        plant_rows.set("plant_id", plant_ids)
        plant_rows.set("class", np.array(CLASS_NAMES)[classes])
        uncounted = (classes != CROP) | (result.leaves is None)  # only a crop is parted into leaves
        plant_rows.set("leaf_count", np.ma.masked_where(uncounted, leaf_counts))
        self._add_place(plant_rows, regions := self._plants.regions())
        plant_rows.set("touches_edge", regions.reach_edge(self._size))
        self._add_sizes(plant_rows, regions, ["diameter"])

        leaf_rows = Columns(len(leaf_ids))
        leaf_rows.set("leaf_id", leaf_ids)
        leaf_rows.set("plant_id", np.ma.masked_equal(owners, 0))
        if "leaves" in self._tables:
            self._add_sizes(leaf_rows, regions := self._leaves.regions(), ["length", "width"])
            self._add_place(leaf_rows, regions)
        else:
            by_leaf = table.grouped(leaves)
            leaf_rows.set("area_px", by_leaf.pixels[by_leaf.columns[0] > 0])

        _add_doubt(result, summary, plant_rows, leaf_rows, self._visible)
        if self._resolution:
            self._allow_for_resolution(summary)
        return {"images": [summary], "plants": plant_rows, "leaves": leaf_rows}

    def _allow_for_resolution(self, summary: Row) -> None:
        labelled = cover = summary.get("plant_cover", 0.0)
        if summary.get("crops") == 0 and summary.get("weeds") == 0:  # as in `judged_resolution`
            labelled = 0.0
        if self._latest.cover_fraction is not None:
            set_cover(summary, cover := self._cover / max(self._visible, 1))
        if self._resolution is Resolution.TOO_COARSE and self._cover:
            # The mean share of a pixel, weighted by its share: the more soil, the more guesswork.
            summary["confidence"] = self._squared_cover / self._cover
        flags = *summary.get(FLAGS, ()), *resolution_flags(self._resolution, labelled, cover)
        summary[FLAGS] = list(dict.fromkeys(flags))

    def _add_place(self, rows: Columns, regions: RegionTable) -> None:
        for name, values in zip("xy", regions.centres.T, strict=True):
            rows.set(name, values.round(2))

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
