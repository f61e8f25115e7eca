"""One mosaic of a batch, in memory that does not grow with its area.

Its tiles are predicted and kept on disk. They are then stitched, and the labels are written and
measured block by block, on the mosaic's own pixels. The `geo` extra is imported on use.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.errors import BadFileError
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Grid, Tile, Window, window_size
from plantseg.io.geotiff import sidecars
from plantseg.io.images import LoadedImage, Size
from plantseg.io.tables import ok_row
from plantseg.jobs.plan import Plan
from plantseg.jobs.tiles import Tiles, overview_name
from plantseg.reports.gallery import Card
from plantseg.reports.overview import CAPTION, Overview
from plantseg.runtime.files import file_digest, json_digest, write_atomically
from plantseg.runtime.pipeline import prefetch_map
from plantseg.runtime.progress import Meter, track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.folder import Draft
from plantseg.store.images import ImageData
from plantseg.store.migrations import format_1_tile_key
from plantseg.task import Arrays
from plantseg.tasks import mosaic_analysis

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis

BLOCK = 1024  # pixels; a multiple of the blocks that label rasters are stored in
MAX_MAPS = 6  # in report.html

Block = tuple[Window, np.ndarray, np.ndarray, Arrays]  # with its pixels, validity and labels
Blocks = Generator[Block, None, None]


class MosaicJob:
    def __init__(self, plan: Plan, stop: StopRequest) -> None:
        self._plan, self._stop = plan, stop
        self._plots = plan.plot_table.plots if plan.plot_table else None

    def key(self, image: str) -> str | None:
        """A digest of whatever alters a mosaic's rows and maps, but not its tiles."""
        plan = self._plan
        if image not in plan.outputs.mosaics:
            return None
        plots, scale = self._plots and self._plots.digest, plan.resampling(image).scale.mm_per_pixel
        beside = map(file_digest, sidecars(plan.root / image))
        return json_digest([plots, plan.request.weed_cell, scale, *beside])

    def make(self, image: str, draft: Draft, data: ImageData, corrected: bool) -> None:
        from plantseg.geo.analysis import MosaicContext
        from plantseg.geo.mosaic import open_mosaic

        plan, names = self._plan, self._plan.outputs.of(image)

        def place(kind: str) -> Path | None:
            wanted = kind in names and names[kind] not in draft.kept
            return draft.path(names[kind]) if wanted else None

        with open_mosaic(plan.root / image, plan.request.bands, plan.resampling(image)) as mosaic:
            if self._plots and not mosaic.georeferenced:
                raise BadFileError(
                    f"{mosaic.path} has no map grid to lay plots on; "
                    "if it has only control points, warp it first"
                )
            plots = self._plots.in_pixels_of(mosaic) if self._plots else None
            context = MosaicContext(
                mosaic,
                plots,
                plan.request.weed_cell,
                plan.outputs.tables,
                plan.predictor.spec.settings,
            )
            analysis = mosaic_analysis(plan.task)(context)
            kept = {k: name for k, name in data["layers"].items() if name in draft.kept}
            if corrected and len(kept) == len(data["layers"]):
                found: Blocks = ((w, *mosaic.read(w), {}) for w in _blocks(mosaic.size))
            else:
                found = self._stitch(image, analysis, data)
            blocks = self._with_saved(found, kept, mosaic.size)
            with closing(blocks):
                overview = self._measure(analysis, blocks, place)
            data["tables"] = analysis.finish(place)
        data["tables"]["images"][0] |= ok_row(image, mosaic.size)
        data["measurements"] = [measurement.name for measurement in plan.outputs.measurements]
        write_atomically(self._overview(image), overview.jpeg())
        for name in draft.partials:  # a GIS would go on showing pyramids of the old labels
            (draft.folder / f"{name}.ovr").unlink(missing_ok=True)

    def cards(self, images: Sequence[str]) -> list[Card]:
        paths = {image: self._overview(image) for image in images[:MAX_MAPS]}
        return [Card(image, CAPTION, p.read_bytes()) for image, p in paths.items() if p.exists()]

    def _overview(self, image: str) -> Path:
        return self._plan.store.folder / overview_name(image)

    def _stitch(self, image: str, analysis: "MosaicAnalysis[Any]", data: ImageData) -> Blocks:
        plan, mosaic, predictor = self._plan, analysis.context.mosaic, self._plan.predictor
        size = predictor.resampling.size_for(mosaic.path, mosaic.size, mosaic.millimetres)
        grid = Grid.for_network(size, predictor.processor.input.tile or max(size))
        masks = [path for path in sidecars(mosaic.path) if path.suffix.lower() == ".msk"]
        model = plan.model.identity
        facts = [
            data["source"]["digest"],
            *map(file_digest, masks),
            plan.key,
            model.hash,
            grid.cuts,
        ]
        tiles = Tiles(plan.store, image, json_digest(facts))
        old = format_1_tile_key(plan.store.format_1_job, model.hash, mosaic.path, masks, grid.cuts)
        if missing := tiles.missing(grid, old):
            self._predict(image, analysis, grid, tiles, missing)
        data["model"] = data["model"] | model.model_dump() | predictor.hardware
        analysis.stitch(grid, tiles.load)

        def block(window: Window) -> Block:
            labels = analysis.labels(*map(nearest, window, mosaic.size, size))
            return window, *mosaic.read(window), labels

        yield from prefetch_map(block, _blocks(mosaic.size), workers=2)

    def _with_saved(self, blocks: Blocks, kept: Mapping[str, str], size: Size) -> Blocks:
        """Take the layers that are kept, corrections included, from their files."""
        from plantseg.geo.rasters import open_labels

        with ExitStack() as held:
            readers = {
                layer: held.enter_context(open_labels(self._plan.store.folder / name, size))
                for layer, name in kept.items()
            }
            for window, pixels, valid, labels in held.enter_context(closing(blocks)):
                saved = {layer: read(window) for layer, read in readers.items()}
                yield window, pixels, valid, {**labels, **saved}

    def _predict(
        self,
        image: str,
        analysis: "MosaicAnalysis[Any]",
        grid: Grid,
        tiles: Tiles,
        todo: list[Tile],
    ) -> None:
        predictor, total = self._plan.predictor, len(grid.tiles)

        def predict(tile: Tile) -> None:
            window = grid.window(tile)
            pixels, valid = analysis.context.mosaic.read(window, resampled_to=grid.size)
            loaded = LoadedImage(pixels, window_size(window), None if valid.all() else valid)
            tiles.save(
                tile,
                analysis.pack(predictor.predict(loaded, of_mosaic=True)) if valid.any() else {},
            )

        meter = Meter(1 - len(todo) / total)
        done = predictor.map(predict, takewhile(lambda _: not self._stop, todo), len(todo))
        for count, _ in enumerate(done, total - len(todo) + 1):
            meter.report(f"{image}: segmented {count:,} of {total:,} tiles", count / total)
        if self._stop:
            raise Stopped

    def _measure(
        self,
        analysis: "MosaicAnalysis[Any]",
        blocks: Iterable[Block],
        place: Callable[[str], Path | None],
    ) -> Overview:
        from plantseg.geo.rasters import LabelWriter

        mosaic, plots = analysis.context.mosaic, analysis.context.plots
        overview, total = Overview(mosaic.size, mosaic.millimetres), len(_blocks(mosaic.size))
        with ExitStack() as held:
            writers = {
                layer.name: held.enter_context(LabelWriter(path, mosaic))
                for layer in self._plan.outputs.layers
                if (path := place(layer.name))
            }
            for window, pixels, valid, found in track(blocks, total, "Measured block"):
                if self._stop:
                    raise Stopped
                labels = {name: array * valid for name, array in found.items()}
                for name, writer in writers.items():
                    writer.write(window, labels[name], valid)
                analysis.add(window, labels, valid)
                overview.add(window, pixels, valid, partial(analysis.draw, labels))
        overview.outline(plots.rings if plots else [])
        return overview


def _blocks(size: Size) -> list[Window]:
    grid = Grid.blocks(size, BLOCK)
    return [grid.core(tile) for tile in grid.tiles]
