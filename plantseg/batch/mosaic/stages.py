"""The stages for a mosaic, in memory that does not grow with its area.

Its tiles are predicted and kept on disk, and then stitched. The labels are written and measured
block by block, on the mosaic's own pixels. The `geo` extra is imported on use.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.batch.batch import Batch
from plantseg.batch.mosaic.by_block import ByBlock
from plantseg.batch.mosaic.tile_pass import TilePass
from plantseg.batch.mosaic.tiles import overview_name
from plantseg.batch.plan import Plan
from plantseg.batch.stages import Stages
from plantseg.batch.stored_tables import predicted_of, save_tables
from plantseg.errors import BadFileError
from plantseg.imaging.false_colour import is_false_colour
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Grid, Window
from plantseg.io.images.read import Resolution
from plantseg.io.tables.write import ok_row
from plantseg.reports.overview import Overview
from plantseg.runtime.files import write_atomically
from plantseg.runtime.hardware import cpu_count
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.folder import Draft
from plantseg.store.identity import FileIdentity
from plantseg.store.records import ImageRecord
from plantseg.task.classify import Guidance
from plantseg.task.measure import PLOTS, Measurement
from plantseg.task.types import Arrays
from plantseg.tasks import mosaic_analysis

if TYPE_CHECKING:
    from plantseg.batch.mosaic.label_store import LabelStore
    from plantseg.batch.mosaic.reviewed_plots import ReviewedPlots
    from plantseg.geo.analysis import MosaicAnalysis
    from plantseg.geo.mosaic import Mosaic

BLOCK = 1024  # pixels; a multiple of the blocks that label rasters are stored in
MERGE_THREADS = 4  # more would only wait for the one that measures


class MosaicStages(Stages):
    plan: Plan

    def __init__(self, batch: Batch, image: str, stop: StopRequest) -> None:
        super().__init__(batch, image)
        self._stop = stop
        self._stitched = False
        self._new: Mapping[str, str] = {}  # the files of the layers that are to be written

    @cached_property
    def mosaic(self) -> "Mosaic":
        from plantseg.geo.mosaic import open_mosaic

        bands, resampling = self.plan.request.band_list, self.plan.resampling(self.image)
        return self.enter_context(open_mosaic(self.path, bands, resampling))

    @cached_property
    def plots(self) -> "ReviewedPlots | None":
        from plantseg.batch.mosaic.context import plots_on

        said = self.batch.verdicts.remarks_on(self.identify(None).digests)
        return plots_on(self.batch, self.image, self.mosaic, said)

    @cached_property
    def analysis(self) -> "MosaicAnalysis[Any]":
        from plantseg.batch.mosaic.context import mosaic_context

        context = mosaic_context(self.batch, self.mosaic, self.plots, self._measured_at())
        return mosaic_analysis(self.batch.task)(context)

    @cached_property
    def tile_pass(self) -> TilePass:
        source = self.plan.identities.of(self.image)
        return TilePass(self.plan, self.image, source, self.analysis)

    def identify(self, known: FileIdentity | None) -> FileIdentity:
        return self.plan.identities.of(self.image, known)

    def guidance(self) -> Guidance:
        """With the examples in the pixels of the tiles' grid."""
        own, examples = self.plan.guidance(self.image), []
        sizes = self.analysis.context.mosaic.size, self.tile_pass.grid.size
        for example in own.examples:
            spans = (slice(place, place + 1) for place in example[:2])
            row, column = (int(found[0]) for found in map(nearest, spans, *sizes))
            examples.append(example._replace(row=row, column=column))
        return replace(own, examples=examples)

    def predict(self, record: ImageRecord, draft: Draft) -> None:
        """Predict any tiles that are missing, whoever was to do them."""
        context = self.analysis.context
        if not (context.mosaic.bands.is_stated or self.plan.request.force):
            _check_colours(context.mosaic)
        record.resolution = context.resolution
        if context.mosaic.scale_source:
            self.plan.predictor.resampling.explain(self.image, context.mosaic.millimetres)
        if context.resolution is not Resolution.TOO_COARSE:
            self.tile_pass.run(self.tile_pass.grid.tiles, self._stop)
            self.tile_pass.tiles.discard_others()

    def has_prediction(self, record: ImageRecord) -> bool:
        is_too_coarse = self.analysis.context.resolution is Resolution.TOO_COARSE
        is_this_models = record.model.hash == self.plan.model.identity.hash
        return is_this_models and not is_too_coarse and not self.tile_pass.tiles.missing()

    def classify(self, record: ImageRecord, draft: Draft, layers: Mapping[str, str]) -> None:
        """The files are written as they are measured."""
        self._new = layers
        if self.analysis.context.resolution is not Resolution.TOO_COARSE:
            self.analysis.stitch(self.tile_pass.grid, self.tile_pass.tiles.labels)
            self.analysis.classify(self.guidance())
            self._stitched = True
            record.grid = [self.tile_pass.grid.cuts, self.tile_pass.grid.margin]

    def measure(
        self, record: ImageRecord, draft: Draft, measurements: Sequence[Measurement[Any]]
    ) -> None:
        """All that is asked for is measured in one pass, which also writes any new layers."""
        from plantseg.batch.mosaic.label_store import LabelStore

        batch, analysis, names = self.batch, self.analysis, self.batch.outputs.of(self.image)
        mosaic, plots = analysis.context.mosaic, analysis.context.plots
        saved = {k: draft.folder / name for k, name in record.layers.items() if k not in self._new}
        new = {layer: draft.path(name) for layer, name in self._new.items()}
        if saved:
            analysis.restore(predicted_of(record, draft.folder))
        overview, by_block = Overview(mosaic.size, mosaic.millimetres), ByBlock(batch, analysis)
        with LabelStore(mosaic, saved, new) as store:
            self._merge(store, overview, by_block)
        for name in self._new.values():
            draft.add_label_raster(name)

        def place(kind: str) -> Path | None:
            return draft.path(names[kind]) if kind in names else None

        record.drop_derived_files()
        record.resolution = analysis.context.resolution
        record.plots_on_map = overview.outline(plots.rings if plots else [])
        said = batch.remarks(record)
        of_plots = self.plots.flags(said) if self.plots else {}
        analysis.overrule(said.flags, of_plots)
        by_block.add_to(tables := analysis.finish(place))
        if self.plots:
            self.plots.mark(tables[PLOTS], of_plots)
        record.placement = batch.placement(self.image).to_json() if self.plots else None
        record.plots = batch.plot_table.plots.digest if batch.plot_table else None
        save_tables(record, draft, tables)
        record.row.update(ok_row(self.image, mosaic.size))
        record.measurements = {m.name: batch.measurement_key(m, record) for m in batch.asked}
        for lines in analysis.lines():
            overview.trace(*lines)
        write_atomically(draft.folder / overview_name(self.image), overview.jpeg())
        for name in draft.partials:  # a GIS would go on showing pyramids of the old labels
            (draft.folder / f"{name}.ovr").unlink(missing_ok=True)

    def _measured_at(self) -> Resolution:
        own = self.plan.predictor.resampling.resolution(self.mosaic.millimetres)
        return max(own, self.labelled_at)

    def _merge(self, store: "LabelStore", overview: Overview, by_block: ByBlock) -> None:
        """Other threads make and compress the blocks, while this one measures them in order."""
        analysis, valid_in = self.analysis, self._validity(overview)
        size = analysis.context.mosaic.size

        def prepare(window: Window) -> tuple[Window, np.ndarray, Arrays, Any]:
            labels, valid = store.read(window), valid_in(window)
            if self._stitched:
                rows, columns = map(nearest, window, size, self.tile_pass.grid.size)
                labels = {**analysis.labels(rows, columns), **labels}
            labels = analysis.from_pixels(window, labels)
            if not valid.all():
                labels = {name: array * valid for name, array in labels.items()}
            analysis.add_pixels(window, labels, valid)
            by_block.add(window, labels)
            return window, valid, labels, store.compress(window, labels, valid)

        grid, threads = Grid.blocks(size, BLOCK), min(cpu_count(), MERGE_THREADS)
        with closing(prefetch_map(prepare, map(grid.core, grid.tiles), threads)) as blocks:
            for window, valid, labels, packed in track(blocks, len(grid.tiles), "Measured block"):
                if self._stop:
                    raise Stopped
                store.write(packed)
                analysis.add(window, labels, valid)
                overview.mark(window, valid, partial(analysis.draw, labels))

    def _validity(self, overview: Overview) -> Callable[[Window], np.ndarray]:
        """Say what was imaged, and fill in the overview: from the tiles, or else the mosaic."""

        def read(window: Window) -> np.ndarray:
            pixels, valid = self.analysis.context.mosaic.read(window)
            overview.paste(window, pixels)
            return valid

        if not self.plan or self.analysis.context.resolution is Resolution.TOO_COARSE:
            return read
        grid, tiles = self.tile_pass.grid, self.tile_pass.tiles
        if tiles.missing():
            return read
        for tile in grid.tiles:
            if (thumbnail := tiles.thumbnail(tile)) is None:
                return read
            overview.paste(grid.core(tile), thumbnail)
        return tiles.valid


def _check_colours(mosaic: "Mosaic") -> None:
    if is_false_colour(mosaic.sample()):
        raise BadFileError(
            f"{mosaic.path} is not in true colour, as its plants are crimson or blue. If its "
            "bands are infrared, red and green, pass --bands 2,3,3,1 (--force takes it as it is)"
        )
