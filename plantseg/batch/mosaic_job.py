"""One mosaic of a batch, in memory that does not grow with its area.

Its tiles are predicted and kept on disk. The merge then stitches them, and writes and measures the
labels block by block, on the mosaic's own pixels. The `geo` extra is imported on use.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.batch.plan import Plan
from plantseg.batch.tile_pass import TilePass
from plantseg.batch.tiles import overview_name
from plantseg.errors import BadFileError
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Grid, Window
from plantseg.io.images.geotiff import sidecars
from plantseg.io.images.read import Resolution
from plantseg.io.tables.write import ok_row
from plantseg.reports.gallery import Card
from plantseg.reports.overview import CAPTION, COVER_ONLY, Overview
from plantseg.runtime.files import file_digest, json_digest, write_atomically
from plantseg.runtime.pipeline import cpu_count, prefetch_map
from plantseg.runtime.progress import track
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.folder import Draft
from plantseg.store.images import IMAGE, FileIdentity, ImageData
from plantseg.store.journal import Unit
from plantseg.task.types import Arrays
from plantseg.tasks import mosaic_analysis

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis

BLOCK = 1024  # pixels; a multiple of the blocks that label rasters are stored in
MAX_MAPS = 6  # in report.html
MERGE_THREADS = 4  # more would only wait for the one that measures

Labels = Callable[[Window], Arrays]
Validity = Callable[[Window], np.ndarray]
Place = Callable[[str], Path | None]  # where to write a kind of file, if it is wanted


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

    @contextmanager
    def tile_pass(self, image: str, source: FileIdentity) -> Iterator[TilePass]:
        """For a worker that predicts only its share of the tiles."""
        with self._open(image) as analysis:
            yield TilePass(self._plan, image, source, analysis)

    def make(self, image: str, draft: Draft, data: ImageData, corrected: bool) -> None:
        """Predict any tiles that are missing, whoever was to do them, and merge them all."""
        plan, names = self._plan, self._plan.outputs.of(image)

        def place(kind: str) -> Path | None:
            wanted = kind in names and names[kind] not in draft.kept
            return draft.path(names[kind]) if wanted else None

        with self._open(image) as analysis:
            mosaic, plots = analysis.context.mosaic, analysis.context.plots
            overview, tile_pass = Overview(mosaic.size, mosaic.millimetres), None
            kept = {k: name for k, name in data["layers"].items() if name in draft.kept}
            data["resolution"] = analysis.context.resolution
            if mosaic.scale_source:
                plan.predictor.resampling.explain(image, mosaic.millimetres)
            if analysis.context.resolution is Resolution.TOO_COARSE:
                data["model"] = plan.made_by(Resolution.TOO_COARSE)
            elif not (corrected and len(kept) == len(data["layers"])):
                tile_pass = TilePass(plan, image, data["source"], analysis)
                tile_pass.run(tile_pass.grid.tiles, self._stop)
                tile_pass.tiles.discard_others()
                data["model"] = data["model"] | plan.made_by(analysis.context.resolution)
                analysis.stitch(tile_pass.grid, tile_pass.tiles.labels)
            with self._labels(analysis, tile_pass, kept) as labels:
                self._merge(
                    analysis, labels, _validity(analysis, tile_pass, overview), overview, place
                )
            data["plots_on_map"] = overview.outline(plots.rings if plots else [])
            data["tables"] = analysis.finish(place)
            for lines in analysis.lines():
                overview.trace(*lines)
        data["tables"]["images"][0] |= ok_row(image, mosaic.size)
        data["measurements"] = [measurement.name for measurement in plan.outputs.measurements]
        write_atomically(self._overview(image), overview.jpeg())
        for name in draft.partials:  # a GIS would go on showing pyramids of the old labels
            (draft.folder / f"{name}.ovr").unlink(missing_ok=True)

    def cards(self, images: Sequence[str]) -> list[Card]:
        """Plots are named only now, as they may have been renamed since the map was drawn."""
        plan, cards = self._plan, []
        names = plan.plot_table.names if plan.plot_table else []
        for image in images[:MAX_MAPS]:
            record, path = plan.store.get(Unit(IMAGE, image)), self._overview(image)
            if record and path.exists():
                places = record.data.get("plots_on_map", ()) if names else ()
                labels = [
                    (x, y, names[n - 1]) for n, x, y, fit in places if len(names[n - 1]) <= fit
                ]
                coarse = record.data.get("resolution") == Resolution.TOO_COARSE
                cards.append(Card(image, CAPTION + COVER_ONLY * coarse, path.read_bytes(), labels))
        return cards

    def _overview(self, image: str) -> Path:
        return self._plan.store.folder / overview_name(image)

    @contextmanager
    def _open(self, image: str) -> Iterator["MosaicAnalysis[Any]"]:
        from plantseg.geo.analysis import MosaicContext
        from plantseg.geo.mosaic import open_mosaic

        plan = self._plan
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
                plan.predictor.resampling.resolution(mosaic.millimetres),
            )
            yield mosaic_analysis(plan.task)(context)

    @contextmanager
    def _labels(
        self, analysis: "MosaicAnalysis[Any]", tile_pass: TilePass | None, kept: Mapping[str, str]
    ) -> Iterator[Labels]:
        """The layers that are kept, corrections included, come from their files."""
        from plantseg.geo.rasters import open_labels

        size = analysis.context.mosaic.size

        def labels(window: Window) -> Arrays:
            saved = {layer: read(window) for layer, read in readers.items()}
            if tile_pass is None:
                return saved
            return {**analysis.labels(*map(nearest, window, size, tile_pass.grid.size)), **saved}

        with ExitStack() as held:
            readers = {
                layer: held.enter_context(open_labels(self._plan.store.folder / name, size))
                for layer, name in kept.items()
            }
            yield labels

    def _merge(
        self,
        analysis: "MosaicAnalysis[Any]",
        labels_in: Labels,
        valid_in: Validity,
        overview: Overview,
        place: Place,
    ) -> None:
        """Other threads make and compress the blocks, while this one measures them in order."""
        from plantseg.geo.rasters import Compressed, LabelWriter

        def prepare(window: Window) -> tuple[Window, np.ndarray, Arrays, list[Compressed]]:
            labels, valid = analysis.from_pixels(window, labels_in(window)), valid_in(window)
            if not valid.all():
                labels = {name: array * valid for name, array in labels.items()}
            analysis.add_pixels(window, labels, valid)
            packed = [to.compress(window, labels[name], valid) for name, to in writers.items()]
            return window, valid, labels, packed

        mosaic = analysis.context.mosaic
        grid = Grid.blocks(mosaic.size, BLOCK)
        with ExitStack() as held:
            writers = {
                layer.name: held.enter_context(LabelWriter(path, mosaic))
                for layer in self._plan.outputs.layers
                if (path := place(layer.name))
            }
            threads = min(cpu_count(), MERGE_THREADS)
            blocks = prefetch_map(prepare, map(grid.core, grid.tiles), threads)
            held.enter_context(closing(blocks))
            for window, valid, labels, packed in track(blocks, len(grid.tiles), "Measured block"):
                if self._stop:
                    raise Stopped
                for writer, compressed in zip(writers.values(), packed, strict=True):
                    writer.write(compressed)
                analysis.add(window, labels, valid)
                overview.mark(window, valid, partial(analysis.draw, labels))


def _validity(
    analysis: "MosaicAnalysis[Any]", tile_pass: TilePass | None, overview: Overview
) -> Validity:
    """Say what was imaged, and fill in the overview: from the tiles, or else from the mosaic."""

    def read(window: Window) -> np.ndarray:
        pixels, valid = analysis.context.mosaic.read(window)
        overview.paste(window, pixels)
        return valid

    if tile_pass is None:
        return read
    for tile in tile_pass.grid.tiles:
        if (thumbnail := tile_pass.tiles.thumbnail(tile)) is None:
            return read
        overview.paste(tile_pass.grid.core(tile), thumbnail)
    return tile_pass.tiles.valid
