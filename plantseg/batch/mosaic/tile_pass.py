"""The first pass over a mosaic, which any number of workers may share: predict its tiles."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from plantseg.batch.mosaic.tiles import Ground, Tiles
from plantseg.batch.plan import Plan
from plantseg.imaging.greenest import greenest_spot
from plantseg.imaging.tiling import Grid, Tile, window_size, within
from plantseg.io.images.geotiff import sidecars
from plantseg.io.images.read import LoadedImage
from plantseg.reports.overview import Overview
from plantseg.runtime.files import file_digest, json_digest
from plantseg.runtime.progress import Meter
from plantseg.runtime.stopping import Stopped, StopRequest
from plantseg.store.identity import FileIdentity
from plantseg.task.classify import Example
from plantseg.task.types import Arrays

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis

SEARCHED = 4096  # the side of the square at a mosaic's middle in which its anchor is sought


def examples_by_tile(grid: Grid, examples: Sequence[Example]) -> dict[Tile, list[Example]]:
    """In each tile's own pixels."""
    by_tile = defaultdict(list)
    for row, column, name, offered in examples:
        tile = grid.under(np.s_[row : row + 1, column : column + 1])[0]
        top, left = (side.start for side in grid.window(tile))
        by_tile[tile].append(Example(row - top, column - left, name, offered))
    return by_tile


class TilePass:
    def __init__(
        self, plan: Plan, image: str, source: FileIdentity, analysis: "MosaicAnalysis[Any]"
    ) -> None:
        self._image, self._analysis, self._predictor = image, analysis, plan.predictor_of(image)
        mosaic, model = analysis.context.mosaic, plan.model.identity.hash
        size = plan.predictor.resampling.size_for(mosaic.size, mosaic.millimetres)
        self.grid = grid = Grid.for_network(size, plan.predictor.processor.input.tile or max(size))
        masks = [path for path in sidecars(mosaic.path) if path.suffix.lower() == ".msk"]
        made_by = [*map(file_digest, masks), plan.key, model, grid.cuts]
        made_by += plan.mosaic_inputs.calibration(image)
        keys = [json_digest([content, *made_by]) for content in source.digests]
        self.tiles = Tiles(plan.store, image, grid, keys)
        self._store = plan.store
        self._unrecorded = partial(plan.store.legacy.tiles, mosaic.path, model, grid.cuts)
        self._overview = Overview(mosaic.size, mosaic.millimetres)

    def run(self, wanted: Sequence[Tile], stop: StopRequest) -> None:
        """Predict those of the `wanted` tiles that no run has finished."""
        for unit, path in self._unrecorded(map(self.tiles.unit, self.tiles.missing(wanted))):
            with self._store.write(unit, self.tiles.key) as draft:
                shutil.copyfile(path, draft.path(unit.name))
        if not (todo := self.tiles.missing(wanted)):
            return
        total, meter = len(wanted), Meter(1 - len(todo) / len(wanted))
        predict = partial(self._save, self._anchor())
        done = self._predictor.map(predict, takewhile(lambda _: not stop, todo), len(todo))
        for count, _ in enumerate(done, total - len(todo) + 1):
            meter.report(f"{self._image}: segmented {count:,} of {total:,} tiles", count / total)
        if stop:
            raise Stopped

    def marked(self, examples: Sequence[Example]) -> Iterator[tuple[Arrays, list[Example]]]:
        """Each tile that has examples, with those in its own pixels. It saves no tile."""
        by_tile = examples_by_tile(self.grid, examples)
        missing = self.tiles.missing(by_tile)
        anchor = self._anchor() if missing else (0, 0)
        for tile, own in by_tile.items():
            labels = self._predict(anchor, tile)[0] if tile in missing else self.tiles.labels(tile)
            yield labels, own

    def _anchor(self) -> tuple[int, int]:
        """A spot on which every tile can lay its network's strides, so that seams matter less."""
        top, left = (max(side - SEARCHED, 0) // 2 for side in self.grid.size)
        middle = slice(top, self.grid.size[0] - top), slice(left, self.grid.size[1] - left)
        pixels, _ = self._analysis.context.mosaic.read(middle, resampled_to=self.grid.size)
        row, column = greenest_spot(pixels)
        return top + row, left + column

    def _save(self, anchor: tuple[int, int], tile: Tile) -> None:
        self.tiles.save(tile, *self._predict(anchor, tile))

    def _predict(self, anchor: tuple[int, int], tile: Tile) -> tuple[Arrays, Ground | None]:
        window, core, mosaic = (
            self.grid.window(tile),
            self.grid.core(tile),
            self._analysis.context.mosaic,
        )
        pixels, valid = mosaic.read(window, resampled_to=self.grid.size)
        labels: Arrays = {}
        ground = None
        if valid.any():
            opaque, resolution = None if valid.all() else valid, self._analysis.context.resolution
            loaded = LoadedImage(pixels, window_size(window), opaque, resolution=resolution)
            anchor = anchor[0] - window[0].start, anchor[1] - window[1].start
            labels = self._analysis.pack(self._predictor.predict(loaded, anchor=anchor))
        if self.grid.size == mosaic.size:
            own = within(window, core)
            ground = Ground(self._overview.shrunk(core, pixels[own]), valid[own])
        return labels, ground
