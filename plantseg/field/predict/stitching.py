"""The results of overlapping tiles as one, in which each plant and leaf is there once and whole.

A pixel takes its labels from the tile whose core holds it. Instances are joined where two tiles see
the same ones in their overlap. All of it works on runs, so bare soil costs next to nothing.
"""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from plantseg.field.predict.rle import EncodedResult
from plantseg.field.result import CLASS_NAMES, PLACE, PanopticResult
from plantseg.imaging.tiling import Grid, Tile, Window, within
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.linking import InstanceLinker
from plantseg.instances.runs import RunLengths

LEVELS = ("plants", "leaves")


def stitch(grid: Grid, tiles: Mapping[Tile, PanopticResult]) -> PanopticResult:
    """For an image that fits in memory."""
    encoded = {tile: EncodedResult.of(result) for tile, result in tiles.items()}
    return Stitched(grid, encoded.__getitem__).result(*map(np.arange, grid.size)).decode()


class Stitched:
    """No more than two tiles are ever needed at once."""

    def __init__(self, grid: Grid, load: Callable[[Tile], EncodedResult]) -> None:
        self.grid, self._load = grid, load
        self._levels = {name: InstanceLinker(len(CLASS_NAMES)) for name in LEVELS}
        features = {tile: own for tile in grid.tiles if (own := self._take_in(tile)) is not None}
        for linker in self._levels.values():
            linker.resolve()
        self.scores = [linker.scores for linker in self._levels.values()]
        self.features = self._levels["plants"].merged(features) if features else None

    def result(self, rows: np.ndarray, columns: np.ndarray) -> EncodedResult:
        """The labels at these rows and columns, which are in rising order."""
        parts, layers = [], dict[str, list[np.ndarray]]()
        down, across = map(self._by_core, self.grid.cuts, (rows, columns))
        for (row, these_rows), (column, these_columns) in product(down, across):
            top, left = (side.start for side in self.grid.window((row, column)))
            part = self._load((row, column)).pick(
                rows[these_rows] - top, columns[these_columns] - left
            )
            parts.append((part.runs, these_rows.start, these_columns.start))
            for name in ("semantics", *LEVELS):
                if (labels := getattr(part.values, name)) is not None:
                    if name in LEVELS:
                        labels = self._levels[name].renamed((row, column), labels)
                    layers.setdefault(name, []).append(labels)

        runs, order = RunLengths.joined((len(rows), len(columns)), parts)
        semantics, plants, leaves = (
            np.hstack(layers[name]).take(order, 1) if name in layers else None
            for name in ("semantics", *LEVELS)
        )
        if semantics is not None and plants is not None:
            semantics = np.where(plants > 0, self._levels["plants"].classes[plants], semantics)
        values = PanopticResult(
            semantics,
            plants,
            leaves,
            plant_scores=self.scores[0],
            leaf_scores=self.scores[1],
            plant_features=self.features,
        )
        return EncodedResult(runs, values)

    def _take_in(self, tile: Tile) -> np.ndarray | None:
        """Link a tile to those before it, and return its plants' features in the whole image."""
        whole, window = self._load(tile), self.grid.window(tile)
        core, result = _cropped(whole, within(window, self.grid.core(tile))), whole.values
        for name, scores in zip(LEVELS, (result.plant_scores, result.leaf_scores), strict=True):
            columns = [_values(core, name), _values(core, "semantics")]
            self._levels[name].add(tile, ContingencyTable(columns, core.runs.lengths), scores)
        for earlier in ((tile[0], tile[1] - 1), (tile[0] - 1, tile[1])):
            if min(earlier) >= 0 and (result.plant_scores or result.leaf_scores):
                beside = self.grid.window(earlier)
                theirs = _cropped(self._load(earlier), within(beside, window))
                ours = _cropped(whole, within(window, beside))
                runs, in_theirs, in_ours = theirs.runs.meet(ours.runs)
                for name, linker in self._levels.items():
                    columns = [_values(theirs, name)[in_theirs], _values(ours, name)[in_ours]]
                    linker.link(earlier, tile, ContingencyTable(columns, runs.lengths))
        if result.plant_features is None:
            return None
        features = result.plant_features.astype(float)
        features[:, PLACE] += window[1].start, window[0].start
        return features

    @staticmethod
    def _by_core(cuts: list[int], pixels: np.ndarray) -> list[tuple[int, slice]]:
        """Along one side: each core that holds any of `pixels`, and which of them."""
        ends = np.searchsorted(pixels, cuts).tolist()
        return [(i, slice(*ends[i : i + 2])) for i in range(len(cuts) - 1) if ends[i] < ends[i + 1]]


def _cropped(result: EncodedResult, window: Window) -> EncodedResult:
    return result.pick(*(np.arange(side.start, side.stop) for side in window))


def _values(result: EncodedResult, name: str) -> np.ndarray:
    """(N,), for each run. A layer that is unknown has nothing to join."""
    labels = getattr(result.values, name)
    return np.zeros(len(result.runs.starts), int) if labels is None else labels[0].astype(int)
