"""A mosaic's plants and leaves: stitched, measured, and placed on the map."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plantseg.errors import BadFileError
from plantseg.field.classifier import apply, decide
from plantseg.field.labels.drawing import draw_result
from plantseg.field.measure.cover import corrected, cover_alone
from plantseg.field.measure.heights import HEIGHT
from plantseg.field.measure.plants import PLANT_MAP, WEED_MAP, Measures, withhold
from plantseg.field.measure.quality import CLOSED_CANOPY, MIN_CROP_AREA, SMALL_PLANTS
from plantseg.field.measure.rows.measurement import COLOURS
from plantseg.field.measure.rows.tables import ROW_ID, ROWS, RowTables
from plantseg.field.measure.unmixing import cover_fractions_in
from plantseg.field.mosaic.heights import Heights
from plantseg.field.mosaic.kept_cover import lower_cover
from plantseg.field.mosaic.plot_colours import PlotColours
from plantseg.field.mosaic.plot_edges import PlotEdges
from plantseg.field.mosaic.plot_sums import JUDGED_BY, PlotSums, centres_of
from plantseg.field.mosaic.row_maps import add_rows, map_rows
from plantseg.field.mosaic.weed_grid import WeedGrid
from plantseg.field.predict.classify import Classification
from plantseg.field.predict.rle import EncodedResult
from plantseg.field.predict.stitching import Stitched
from plantseg.field.result import (
    COVER_FRACTION,
    LAYER_FIELDS,
    PARTIAL_WEED,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
)
from plantseg.geo.analysis import MosaicAnalysis, MosaicContext
from plantseg.geo.ground import to_map
from plantseg.geo.layers import write_layer
from plantseg.imaging.scale import NO_SCALE, SCALE_MISMATCH
from plantseg.imaging.tiling import Grid, Tile, Window, window_size
from plantseg.io.images.read import Resolution
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.runtime.memory import release_freed_memory
from plantseg.task.classify import Guidance
from plantseg.task.measure import FLAGS, PLOT_INDEX, PLOTS, Predicted, overruled
from plantseg.task.types import Arrays

MAPPED_TRAITS = {
    **dict.fromkeys(["plant_id", PLOT_INDEX, "leaf_count", "area_px"], "Int64"),
    **dict.fromkeys(["score", "area_cm2", "diameter_cm"], "float64"),
    "class": "string",
    "touches_edge": "bool",
}
SMALLEST_DRAWN_EDGES = 0.5  # of full size; below it, outlines would hide the plants


class FieldAnalysis(MosaicAnalysis[PanopticResult]):
    def __init__(self, context: MosaicContext) -> None:
        super().__init__(context)
        mosaic = context.mosaic
        self._measures = Measures(mosaic.size, context.tables, mosaic.pixel, context.resolution)
        self._plots = PlotSums(context.plots, mosaic) if context.plots else None
        self._colours = PlotColours(context.plots, mosaic) if context.plots else None
        cover_only = context.resolution is Resolution.TOO_COARSE
        self._edges = PlotEdges(context.plots) if context.plots and cover_only else None
        self._weeds = WeedGrid(mosaic, context.options.weed_cell) if mosaic.millimetres else None
        self._scores: list[dict[int, float]] = [{}, {}]
        self._stitched: Stitched | None = None  # or else the labels are saved ones
        self._guidance = Guidance(context.options)
        self._predicted: Predicted | None = None
        self._said: Mapping[str, bool] = {}  # the flags that a person set or cleared
        self._said_of_plots: Mapping[int, Mapping[str, bool]] = {}
        self._classes: Classification | None = None
        self._rows: RowTables | None = None
        self._heights: Heights | None = None  # it opens files, so it waits for the first block
        self._cut_off: set[int] = set()  # plants beside ground that was not imaged
        self._imaged, self._has_plants = 0, False

    def pack(self, result: PanopticResult) -> Arrays:
        return EncodedResult.of(result).to_arrays()

    def unpack(self, packed: Arrays) -> Arrays:
        return EncodedResult.from_arrays(packed).decode().layers

    def stitch(self, grid: Grid, load: Callable[[Tile], Arrays]) -> None:
        """A tile that was not imaged has no arrays, and is bare."""
        known = next(filter(None, map(load, grid.tiles)), None)
        if known is None:
            raise BadFileError(f"all of {self.context.mosaic.path} is nodata or transparent")

        def of_tile(tile: Tile) -> EncodedResult:
            bare = np.broadcast_to(np.uint8(0), window_size(grid.window(tile)))
            arrays = load(tile) or {name: bare for name in LAYER_FIELDS if name in known}
            return EncodedResult.from_arrays(arrays)

        self._stitched = Stitched(grid, of_tile)
        self._scores = self._stitched.scores

    def classify(self, guidance: Guidance) -> None:
        stitched, self._guidance = self._stitched, guidance
        assert stitched
        release_freed_memory()
        size = stitched.grid.size
        self._classes = decide(stitched.features, guidance, stitched.result, size)

    def restore(self, predicted: Predicted) -> None:
        self._predicted = predicted

    def overrule(
        self, flags: Mapping[str, bool], of_plots: Mapping[int, Mapping[str, bool]]
    ) -> None:
        self._said, self._said_of_plots = flags, of_plots

    def labels(self, rows: np.ndarray, columns: np.ndarray) -> Arrays:
        assert self._stitched
        result = self._stitched.result(rows, columns)
        return apply(self._classes, result, self._guidance).decode().layers

    def from_pixels(self, window: Window, labels: Arrays) -> Arrays:
        """The fractions of a coarse mosaic. A person's outlines outrank them."""
        mosaic, resolution = self.context.mosaic, self.context.resolution
        if resolution is Resolution.TOO_COARSE:
            fractions = cover_fractions_in(window, mosaic.size, mosaic.read)
            result = PanopticResult.from_arrays({**cover_alone(fractions).layers, **labels})
            return result.layers | {COVER_FRACTION: corrected(fractions, result)}
        if resolution >= Resolution.COARSE:
            return {**labels, COVER_FRACTION: cover_fractions_in(window, mosaic.size, mosaic.read)}
        return labels

    def add_pixels(self, window: Window, labels: Arrays, valid: np.ndarray) -> None:
        if self._colours:
            self._colours.add(window, self.result(labels), valid)

    def add(self, window: Window, labels: Arrays, valid: np.ndarray) -> None:
        result, imaged = self.result(labels), int(np.count_nonzero(valid))
        if any(x.min() < 0 for x in labels.values()) or (
            result.semantics is not None and result.semantics.max() > PARTIAL_WEED
        ):
            raise BadFileError(
                f"the edited labels of {self.context.mosaic.path} have unknown values"
            )
        self._measures.add(result, imaged, window[0].start, window[1].start)
        self._imaged, self._has_plants = self._imaged + imaged, result.plants is not None
        if result.plants is not None and imaged < valid.size:
            rim = cv2.dilate((~valid).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & valid
            self._cut_off.update(np.unique(result.plants[rim]).tolist())
        classes = result.semantics
        if classes is not None and classes.max() > WEED:  # only labels that a person edited
            classes = WHOLE_CLASS[classes]
        if self._plots:
            self._plots.add(window, classes, result.plants, valid)
        if self._edges and result.cover_fraction is not None:
            self._edges.add(window, result.cover_fraction, valid)
        if self.context.surface and classes is not None:
            self._heights = self._heights or Heights(self.context)
            self._heights.add(window, classes, result.plants, valid)
        if self._weeds and classes is not None:
            self._weeds.add(window, classes, valid)

    def draw(self, labels: Arrays, picture: np.ndarray) -> np.ndarray:
        result = self.result(labels)
        if len(picture) < SMALLEST_DRAWN_EDGES * result.size[0] and result.semantics is not None:
            result = PanopticResult(result.semantics)
        return draw_result(result, picture)

    def finish(self, place_for: Callable[[str], Path | None]) -> dict[str, Any]:
        # A million plants leave too little memory to keep what is no longer needed.
        self._stitched = None
        release_freed_memory()
        mosaic, tables = self.context.mosaic, self._measures.unchecked_tables()
        tables = {name: rows for name, rows in tables.items() if name in self.context.tables}
        del self._measures, self._scores
        release_freed_memory()
        summary, plants = tables["images"][0], tables["plants"]
        if not self._imaged:
            raise BadFileError(f"all of {mosaic.path} is nodata or transparent")
        summary |= self._ground()
        self._flag_scale(summary, plants)
        summary[FLAGS] = overruled(summary[FLAGS], self._said)
        cut_off = np.isin(plants.column("plant_id").data, list(self._cut_off))
        plants.set("touches_edge", plants.column("touches_edge") | cut_off)
        if self._plots:
            edited = self._predicted if self._predicted and self._predicted.edited else None
            predicted = edited.table("plants", JUDGED_BY) if edited else None
            tables[PLOTS] = self._plots.rows(plants, summary, predicted, self._said_of_plots)
            if any(CLOSED_CANOPY in row[FLAGS] for row in tables[PLOTS]):  # so its total is unknown
                summary[FLAGS] = overruled([*summary[FLAGS], CLOSED_CANOPY], self._said)
        withhold(summary, plants, self._plots.withheld if self._plots else {})
        self._rows = add_rows(self.context, tables) if ROWS in self.context.tables else None
        if self._heights:
            with self._heights:
                self._heights.add_to(summary, plants, tables.get(PLOTS, ()))
        if self._colours:
            self._colours.add_to(tables[PLOTS])
        self._lower_cover(tables)
        if not mosaic.georeferenced:
            return tables

        places = to_map(mosaic.transform, centres_of(plants))
        digits = 9 if mosaic.crs and mosaic.crs.is_geographic else 4
        for name, values in zip(("map_x", "map_y"), places.T, strict=True):
            plants.set(name, values, digits)
        if self._rows:
            map_rows(self.context, self._rows, tables, place_for)
        if self._edges:
            self._edges.flag(tables[PLOTS])
        has_plants = self._has_plants and self.context.resolution is not Resolution.TOO_COARSE
        if has_plants and (path := place_for(PLANT_MAP)):
            traits = MAPPED_TRAITS | ({ROW_ID: "Int64"} if self._rows else {})
            traits |= {"kind": "string"} if "kind" in plants.names else {}
            traits |= {HEIGHT: "float64"} if self._heights else {}
            write_layer(path, "plants", "Point", places, mosaic.crs, plants, traits)
        self._map_weeds(tables, place_for)
        return tables

    def _lower_cover(self, tables: dict[str, Any]) -> None:
        is_coarse = self.context.resolution in (Resolution.COARSE, Resolution.FORCED)
        if is_coarse and self._predicted and self._predicted.edited:
            rows, predicted = tables.get(PLOTS, ()), self._predicted.table("plants", JUDGED_BY)
            lower_cover(tables["images"][0], rows, self.context.plots, tables["plants"], predicted)

    def _flag_scale(self, summary: Row, plants: Columns) -> None:
        """Without a scale, only the plants' size shows that the imagery is fine enough."""
        mosaic, flags = self.context.mosaic, list(summary.get(FLAGS, ()))
        if mosaic.scales_disagree:
            flags.append(SCALE_MISMATCH)
        if not mosaic.millimetres:
            flags.append(NO_SCALE)
            if self._has_plants and plants.column("area_px").data.max(initial=0) < MIN_CROP_AREA:
                flags.append(SMALL_PLANTS)
                summary.pop("plant_cover", None)
        summary[FLAGS] = list(dict.fromkeys(flags))

    def _map_weeds(self, tables: dict[str, Any], place_for: Callable[[str], Path | None]) -> None:
        """Each plot goes by its own flags, and the ground between them by the whole mosaic's."""
        plots, is_sure = tables.get(PLOTS, ()), "weed_cover" in tables["images"][0]
        shapes = self.context.plots.shapes if self.context.plots else np.zeros(0, object)
        sure = shapes[[row[PLOT_INDEX] - 1 for row in plots if "weed_cover" in row]]
        unsure = shapes[[row[PLOT_INDEX] - 1 for row in plots if "weed_cover" not in row]]
        if self._weeds and (is_sure or len(sure)) and (path := place_for(WEED_MAP)):
            self._weeds.write(path, None if is_sure else sure, unsure)

    def lines(self) -> Iterator[tuple[list[np.ndarray], tuple[int, ...], float]]:
        if self._rows:
            for strokes, colour in zip(self._rows.strokes(), COLOURS, strict=True):
                yield strokes, colour, self._rows.rows.pitch

    def result(self, labels: Arrays) -> PanopticResult:
        plants, leaves = self._scores
        return replace(
            PanopticResult.from_arrays(labels),
            plant_scores=plants,
            leaf_scores=leaves,
            crop_probabilities=self._classes.probabilities if self._classes else None,
            plant_kinds=self._classes.kinds if self._classes else None,
            predicted=self._predicted,
        )

    def _ground(self) -> Row:
        mosaic = self.context.mosaic
        code = mosaic.crs and mosaic.crs.to_authority()
        row: Row = {"crs": ":".join(code) if code else mosaic.crs and mosaic.crs.name}
        if mosaic.pixel_m2:
            row["mm_per_pixel"] = 1000 * mosaic.pixel_m2**0.5
            row["imaged_m2"] = self._imaged * mosaic.pixel_m2
        return row | ({"scale_source": mosaic.scale_source} if mosaic.scale_source else {})


ANALYSIS = FieldAnalysis
