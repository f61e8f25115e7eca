"""The results of overlapping tiles as one, in which each plant and leaf is there once and whole.

A pixel takes its labels from the tile whose core holds it. Instances are joined where two tiles see
the same ones in their overlap. No more than two tiles are ever needed at once.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from plantseg.imaging.tiling import Grid, Tile, Window, within
from plantseg.instances.linking import InstanceLinker
from plantseg.panoptic.result import CLASS_NAMES, PLACE, PanopticResult


class Stitched:
    def __init__(self, grid: Grid, load: Callable[[Tile], PanopticResult]) -> None:
        self.grid, self._load = grid, load
        self._levels = {name: InstanceLinker(len(CLASS_NAMES)) for name in ("plants", "leaves")}
        self._features: dict[Tile, np.ndarray] = {}
        for tile in grid.tiles:
            self._take_in(tile)
        for linker in self._levels.values():
            linker.resolve()
        self.scores = [linker.scores for linker in self._levels.values()]
        self.features = self._levels["plants"].merged(self._features) if self._features else None

    def result(self, rows: np.ndarray, columns: np.ndarray) -> PanopticResult:
        """The labels at these rows and columns, which are in rising order."""
        layers: dict[str, np.ndarray] = {}
        down, across = map(self._by_core, self.grid.cuts, (rows, columns))
        for (row, these_rows), (column, these_columns) in product(down, across):
            tile, window = self._load((row, column)), self.grid.window((row, column))
            for name in ("semantics", *self._levels):
                if (labels := getattr(tile, name)) is None:
                    continue
                labels = labels.take(rows[these_rows] - window[0].start, 0)
                labels = labels.take(columns[these_columns] - window[1].start, 1)
                if name in self._levels:
                    labels = self._levels[name].renamed((row, column), labels)
                if name not in layers:
                    layers[name] = np.empty((len(rows), len(columns)), labels.dtype)
                layers[name][these_rows, these_columns] = labels

        semantics, plants, leaves = map(layers.get, ("semantics", "plants", "leaves"))
        if semantics is not None and plants is not None:
            on_plant = plants > 0
            semantics[on_plant] = self._levels["plants"].classes[plants[on_plant]]
        return PanopticResult(
            semantics,
            plants,
            leaves,
            plant_scores=self.scores[0],
            leaf_scores=self.scores[1],
            plant_features=self.features,
        )

    def _take_in(self, tile: Tile) -> None:
        result, window = self._load(tile), self.grid.window(tile)
        core = within(window, self.grid.core(tile))
        classes = _part(result, "semantics", core)
        if result.plant_features is not None:
            self._features[tile] = result.plant_features.astype(float)
            self._features[tile][:, PLACE] += window[1].start, window[0].start
        for (name, linker), scores in zip(
            self._levels.items(), (result.plant_scores, result.leaf_scores), strict=True
        ):
            linker.add(tile, _part(result, name, core), classes, scores)
        for earlier in ((tile[0], tile[1] - 1), (tile[0] - 1, tile[1])):
            if min(earlier) >= 0:
                neighbour, theirs = self._load(earlier), self.grid.window(earlier)
                for name, linker in self._levels.items():
                    seen = _part(neighbour, name, within(theirs, window))
                    linker.link(earlier, seen, tile, _part(result, name, within(window, theirs)))

    @staticmethod
    def _by_core(cuts: list[int], pixels: np.ndarray) -> list[tuple[int, slice]]:
        """Along one side: each core that holds any of `pixels`, and which of them."""
        ends = np.searchsorted(pixels, cuts).tolist()
        return [(i, slice(*ends[i : i + 2])) for i in range(len(cuts) - 1) if ends[i] < ends[i + 1]]


def _part(result: PanopticResult, name: str, window: Window) -> np.ndarray:
    """A layer that is unknown has nothing to join."""
    labels = getattr(result, name)
    return (np.broadcast_to(np.uint8(0), result.size) if labels is None else labels)[window]
