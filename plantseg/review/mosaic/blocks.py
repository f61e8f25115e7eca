"""A mosaic's labels, by the blocks that its rasters are stored in."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

import numpy as np

from plantseg.batch.mosaic.label_store import LabelStore
from plantseg.errors import BadFileError
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.rasters import LabelWriter, stored_blocks
from plantseg.imaging.resampling import resized_labels
from plantseg.imaging.tiling import Grid, Tile, Window, window_size, within
from plantseg.instances.contingency import ContingencyTable
from plantseg.io.images.label_tiles import BLOCK
from plantseg.io.images.read import Size
from plantseg.review.cache import Cache
from plantseg.review.mosaic.reduced import Reduced
from plantseg.runtime.memory import release_freed_memory
from plantseg.task.types import Arrays

IN_MEMORY = 160  # blocks, of 2.4 MB each


class Blocks:
    """It reads the rasters once, to learn which blocks hold each id. Any thread may then read."""

    def __init__(
        self,
        mosaic: Mosaic,
        paths: Mapping[str, Path],
        dtypes: Mapping[str, str],
        id_layers: Collection[str],
    ) -> None:
        self._mosaic, self._paths, self.dtypes = mosaic, paths, dtypes
        self.grid, self.id_layers = Grid.blocks(mosaic.size, BLOCK), id_layers
        self._cache, self._edits = Cache[Arrays](IN_MEMORY), Counter[Tile]()
        self._reduced = {layer: Reduced(mosaic.size, dtypes[layer]) for layer in paths}
        self._ids: dict[str, dict[Tile, np.ndarray]] = {layer: {} for layer in id_layers}
        self.highest = dict.fromkeys(id_layers, 0)  # of all the ids that it has ever had
        # Row by row, as GDAL keeps what it has read of a file until that is closed.
        for _, row in groupby(self.grid.tiles, itemgetter(0)):
            for tile, block in self.each(row):
                self._take_in(tile, block)
            release_freed_memory()

    def each(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, Arrays]]:
        """The arrays are shared, and so must not be changed."""
        # These are taken before a file is opened, so that an old block is never kept as new.
        versions = {tile: self._edits[tile] for tile in tiles}
        with ExitStack() as held:
            store = cache(lambda: held.enter_context(LabelStore(self._mosaic, self._paths, {})))

            def read(tile: Tile) -> Arrays:
                found = store().read(self.grid.core(tile))
                return {layer: self._typed(layer, values) for layer, values in found.items()}

            for tile, version in versions.items():
                yield tile, self._cache.get(tile, version, partial(read, tile))

    def read(self, window: Window) -> Arrays:
        layers = {k: np.empty(window_size(window), dtype) for k, dtype in self.dtypes.items()}
        for tile, block in self.each(self.grid.under(window)):
            core = self.grid.core(tile)
            for layer, values in block.items():
                layers[layer][within(window, core)] = values[within(core, window)]
        return layers

    def view(self, window: Window, size: Size) -> Arrays:
        """A window, picked at `size` pixels."""
        layers: Arrays = {layer: own[window] for layer, own in self._reduced.items()}
        if not all(own.serves(window, size) for own in self._reduced.values()):
            layers = self.read(window)
        return {layer: resized_labels(values, size) for layer, values in layers.items()}

    def with_whole_instances(self, windows: Collection[Window]) -> list[Tile]:
        """The blocks under some windows, and those that hold the rest of any instance in them."""
        under = [(tile, window) for window in windows for tile in self.grid.under(window)]
        tiles = {tile for tile, _ in under}
        present: dict[str, list[np.ndarray]] = {layer: [] for layer in self._ids}
        for tile, block in self.each(sorted(tiles)):
            core = self.grid.core(tile)
            for window, layer in product([x for own, x in under if own == tile], present):
                present[layer].append(_ids_in(block[layer][within(core, window)]))
        for layer, by_tile in self._ids.items() if under else ():
            wanted = np.concatenate(present[layer])
            owners, ids = list(by_tile), list(by_tile.values())
            found = np.flatnonzero(np.isin(np.concatenate(ids), wanted))
            ends = np.cumsum([len(own) for own in ids])
            tiles |= {owners[index] for index in np.unique(ends.searchsorted(found, "right"))}
        return sorted(tiles)

    def changed(self, window: Window, layers: Arrays) -> dict[Tile, Arrays]:
        """The blocks that these layers would change. The window is made of whole blocks."""
        found: dict[Tile, Arrays] = {}
        for tile, old in self.each(self.grid.under(window)):
            new = {k: values[within(window, self.grid.core(tile))] for k, values in layers.items()}
            if not all(np.array_equal(new[layer], old[layer]) for layer in new):
                found[tile] = {layer: values.copy() for layer, values in new.items()}
        return found

    def write(self, layer: str, changed: Mapping[Tile, Arrays], path: Path, is_ours: bool) -> None:
        """Write a layer's raster anew. One that `is_ours` has its other blocks copied undecoded."""
        tiles = self.grid.tiles
        with LabelWriter(path, self._mosaic) as writer:

            def write(tile: Tile, block: Arrays) -> None:
                core = self.grid.core(tile)
                writer.write(writer.compress(core, block[layer], self._mosaic.read(core)[1]))

            if not is_ours:
                for tile, block in self.each(tiles):
                    write(tile, changed.get(tile, block))
                return
            for tile, stored in zip(tiles, stored_blocks(self._paths[layer]), strict=True):
                if tile in changed:
                    write(tile, changed[tile])
                else:
                    writer.write(stored)

    def replace(self, changed: Mapping[Tile, Arrays]) -> None:
        """Take in blocks that are now in the files."""
        for tile, block in changed.items():
            self._edits[tile] += 1
            self._cache.get(tile, self._edits[tile], partial(dict, block))
            self._take_in(tile, block)

    def _take_in(self, tile: Tile, block: Arrays) -> None:
        for layer, reduced in self._reduced.items():
            reduced[self.grid.core(tile)][:] = block[layer][:: reduced.step, :: reduced.step]
        for layer, by_tile in self._ids.items():
            by_tile[tile] = ids = _ids_in(block[layer])
            self.highest[layer] = int(ids.max(initial=self.highest[layer]))

    def _typed(self, layer: str, values: np.ndarray) -> np.ndarray:
        """A GIS may have saved the raster with another type."""
        typed = values.astype(self.dtypes[layer], copy=False)
        if typed is not values and not np.array_equal(typed, values):
            most = np.iinfo(typed.dtype).max
            raise BadFileError(f"{self._paths[layer]} must hold numbers from 0 to {most:,}")
        return typed


def _ids_in(ids: np.ndarray) -> np.ndarray:
    found = ContingencyTable.of(ids).columns[0]
    return found[found > 0]
