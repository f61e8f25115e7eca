"""One mosaic of a batch, in memory that does not grow with its area.

Its tiles are segmented and kept on disk, which is what a stopped run goes on from. They are then
stitched, and the labels are written and measured block by block, on the mosaic's own pixels.
"""

import json
import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.errors import BadFileError
from plantseg.geo.analysis import Arrays, MosaicAnalysis, MosaicContext
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Grid, Tile, Window, window_size
from plantseg.io.geotiff import sidecars
from plantseg.io.images import LoadedImage, Size
from plantseg.io.tables import ok_row
from plantseg.jobs.outputs import Draft
from plantseg.jobs.tile_store import TileStore
from plantseg.reports.gallery import Card
from plantseg.reports.overview import CAPTION, Overview
from plantseg.runtime.files import digest, stamp, write_atomically
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import Meter, track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.journal import Entry

if TYPE_CHECKING:
    from plantseg.jobs.plan import Plan

BLOCK = 1024  # pixels; a multiple of the blocks that label rasters are stored in
MAX_MAPS = 6  # in report.html
OVERVIEW_NAME = "overview.jpg"

Block = tuple[Window, np.ndarray, np.ndarray, Arrays]  # with its pixels, validity and labels
Blocks = Generator[Block, None, None]


class MosaicJob:
    def __init__(self, plan: "Plan", stop: StopRequest) -> None:
        self._plan, self._stop = plan, stop
        self._plots = plan.plot_table.plots if plan.plot_table else None

    def key(self, image: str) -> str | None:
        """Changes with whatever alters a mosaic's rows and maps, but not its tiles."""
        plan = self._plan
        if image not in plan.outputs.mosaics:
            return None
        facts = [
            self._plots and self._plots.digest,
            plan.request.weed_cell,
            plan.scale.mm_per_pixel,
        ]
        return digest(json.dumps([*facts, *map(stamp, sidecars(plan.root / image))]).encode())

    def make(self, entry: Entry, draft: Draft, by_hand: bool) -> Entry:
        from plantseg.geo.mosaic import open_mosaic  # needs the geo extra

        plan, image = self._plan, entry.image
        assert plan.engine.mosaics
        with open_mosaic(plan.root / image, plan.request.bands, plan.resampling) as mosaic:
            if self._plots and not mosaic.georeferenced:
                raise BadFileError(
                    f"{mosaic.path} has no map grid to lay plots on; "
                    "if it has only control points, warp it first"
                )
            plots = self._plots.in_pixels_of(mosaic) if self._plots else None
            site = MosaicContext(
                mosaic, plots, plan.request.weed_cell, plan.outputs.product.columns
            )
            survey: MosaicAnalysis[Any] = import_module(plan.engine.mosaics.module).SURVEY(site)
            blocks = self._saved(image, site) if by_hand else self._found(entry, survey)
            with closing(blocks):
                overview = self._measure(survey, blocks, draft)
            tables = survey.finish(draft)
        tables["images"][0] |= ok_row(image, mosaic.size)
        write_atomically(self._folder(image) / OVERVIEW_NAME, overview.jpeg())
        return replace(entry, tables=tables, survey=self.key(image))

    def cards(self, images: Sequence[str]) -> list[Card]:
        paths = {image: self._folder(image) / OVERVIEW_NAME for image in images[:MAX_MAPS]}
        return [Card(image, CAPTION, p.read_bytes()) for image, p in paths.items() if p.exists()]

    def _folder(self, image: str) -> Path:
        return self._plan.folder.bookkeeping / "mosaics" / digest(os.fsencode(image))

    def _found(self, entry: Entry, survey: MosaicAnalysis[Any]) -> Blocks:
        plan, mosaic = self._plan, survey.site.mosaic
        size = plan.resampling.size_for(mosaic.path, mosaic.size, mosaic.millimetres)
        grid = plan.segmenter.model.tiles(size)
        masks = [stamp(path) for path in sidecars(mosaic.path) if path.suffix.lower() == ".msk"]
        identity = [entry.source, masks, plan.folder.job, grid.cuts]
        store = TileStore(self._folder(entry.image), identity, afresh=plan.request.overwrite)
        self._segment(entry.image, survey, grid, store)
        survey.stitch(grid, store.load)

        def block(window: Window) -> Block:
            labels = survey.labels(*map(nearest, window, mosaic.size, size))
            return window, *mosaic.read(window), labels

        yield from prefetch_map(block, _blocks(mosaic.size), workers=2)

    def _saved(self, image: str, site: MosaicContext) -> Blocks:
        """What the label rasters hold now, corrections included."""
        from plantseg.geo.rasters import open_labels

        outputs = self._plan.outputs
        with ExitStack() as held:
            readers = {
                layer.name: held.enter_context(
                    open_labels(outputs.folder / outputs.of(image)[layer.name], site.mosaic.size)
                )
                for layer in outputs.product.layers
            }
            for window in _blocks(site.mosaic.size):
                labels = {name: read(window) for name, read in readers.items()}
                yield window, *site.mosaic.read(window), labels

    def _segment(
        self, image: str, survey: MosaicAnalysis[Any], grid: Grid, store: TileStore
    ) -> None:
        segmenter, mosaic = self._plan.segmenter, survey.site.mosaic

        def segment(tile: Tile) -> None:
            window = grid.window(tile)
            pixels, valid = mosaic.read(window, resampled_to=grid.size)
            picture = LoadedImage(pixels, window_size(window), None if valid.all() else valid)
            store.save(tile, survey.pack(segmenter.segment(picture)) if valid.any() else {})

        total, missing = len(grid.tiles), [tile for tile in grid.tiles if tile not in store]
        meter = Meter(1 - len(missing) / total)
        done = segmenter.map(segment, takewhile(lambda _: not self._stop, missing), len(missing))
        for count, _ in enumerate(done, total - len(missing) + 1):
            meter.report(f"{image}: segmented {count:,} of {total:,} tiles", count / total)
        if self._stop:
            raise Stopped

    def _measure(
        self, survey: MosaicAnalysis[Any], blocks: Iterable[Block], draft: Draft
    ) -> Overview:
        from plantseg.geo.rasters import LabelWriter

        mosaic, plots = survey.site.mosaic, survey.site.plots
        overview = Overview(mosaic.size, mosaic.millimetres)
        with ExitStack() as held:
            writers = {
                layer.name: held.enter_context(LabelWriter(path, mosaic))
                for layer in self._plan.outputs.product.layers
                if (path := draft(layer.name))
            }
            total = len(_blocks(mosaic.size))
            for window, pixels, valid, found in track(blocks, total, "Measured block"):
                if self._stop:
                    raise Stopped
                labels = {name: array * valid for name, array in found.items()}
                for name, writer in writers.items():
                    writer.write(window, labels[name], valid)
                survey.add(window, labels, valid)
                overview.add(window, pixels, valid, partial(survey.draw, labels))
        overview.outline(plots.rings if plots else [])
        return overview


def _blocks(size: Size) -> list[Window]:
    grid = Grid.blocks(size, BLOCK)
    return [grid.core(tile) for tile in grid.tiles]
