"""The scenes of overlapping tiles as one, in which each plant and leaf is there once and whole.

A pixel takes its labels from the tile whose core holds it. Instances are joined where two tiles see
the same ones in their overlap. No more than two tiles are ever needed at once.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from plantseg.imaging.tiling import Grid, Tile, Window, within
from plantseg.instances.contingency import ContingencyTable
from plantseg.panoptic.result import CLASS_NAMES, PanopticResult

SAME_ACROSS_SEAM = 0.25  # IoU within the overlap; low, as each side sees the instance cut off


class InstanceLinker:
    """For plants or for leaves: every tile's instances are pieces, and each piece gets an id."""

    def __init__(self) -> None:
        self._first: dict[Tile, int] = {}  # a tile's instance i is the piece `first + i`
        self._count = 0
        self._scores: list[np.ndarray] = []
        self._votes: list[np.ndarray] = []  # (pieces, classes): pixels in the tile's core
        self._links: list[tuple[int, int]] = []

    def add(
        self, tile: Tile, ids: np.ndarray, classes: np.ndarray, scores: dict[int, float]
    ) -> None:
        """`ids` and `classes` are those of the tile's core."""
        count = max(scores, default=0) + 1
        table, votes = (
            ContingencyTable.of(ids, classes),
            np.zeros((count, len(CLASS_NAMES)), np.int64),
        )
        votes[*table.columns] = table.pixels
        votes[0] = 0
        self._first[tile], self._count = self._count, self._count + count
        self._scores.append(np.array([scores.get(i, 0.0) for i in range(count)]))
        self._votes.append(votes)

    def link(self, one: Tile, ids: np.ndarray, other: Tile, other_ids: np.ndarray) -> None:
        """The two maps of ids show the same ground. The best matches go first."""
        table = ContingencyTable.of(ids, other_ids)
        taken: set[int] = set()
        for (a, b), iou in sorted(table.ious(*table.columns).items(), key=lambda item: -item[1]):
            pair = self._first[one] + a, self._first[other] + b
            if iou > SAME_ACROSS_SEAM and taken.isdisjoint(pair):
                taken.update(pair)
                self._links.append(pair)

    def settle(self) -> None:
        """Number the instances from 1, and give each one class and one score."""
        from scipy.sparse import coo_array  # slow to import, and most images are one tile
        from scipy.sparse.csgraph import connected_components

        ends = tuple(np.array(self._links, int).reshape(-1, 2).T)
        links = coo_array((np.ones(len(self._links)), ends), shape=(self._count,) * 2)
        count, groups = connected_components(links, directed=False)
        votes = np.concatenate(self._votes)
        totals = np.column_stack([np.bincount(groups, column, count) for column in votes.T])
        shown = totals.any(1)
        self._ids = (np.cumsum(shown) * shown)[groups].astype(np.int32)
        self.classes = np.r_[0, totals[shown].argmax(1)].astype(np.uint8)  # by id
        weighted = np.bincount(groups, votes.sum(1) * np.concatenate(self._scores), count)
        self.scores = dict(enumerate((weighted[shown] / totals[shown].sum(1)).tolist(), 1))

    def renamed(self, tile: Tile, ids: np.ndarray) -> np.ndarray:
        return self._ids[self._first[tile] :].take(ids)


class Stitched:
    def __init__(self, grid: Grid, load: Callable[[Tile], PanopticResult]) -> None:
        self.grid, self._load = grid, load
        self._levels = {"plants": InstanceLinker(), "leaves": InstanceLinker()}
        for tile in grid.tiles:
            self._take_in(tile)
        for identities in self._levels.values():
            identities.settle()
        self.scores = [identities.scores for identities in self._levels.values()]

    def scene(self, rows: np.ndarray, columns: np.ndarray) -> PanopticResult:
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
        return PanopticResult(semantics, plants, leaves, None, None, self.scores[0], self.scores[1])

    def _take_in(self, tile: Tile) -> None:
        scene, window = self._load(tile), self.grid.window(tile)
        core = within(window, self.grid.core(tile))
        classes = _part(scene, "semantics", core)
        for (name, identities), scores in zip(
            self._levels.items(), (scene.plant_scores, scene.leaf_scores), strict=True
        ):
            identities.add(tile, _part(scene, name, core), classes, scores)
        for earlier in ((tile[0], tile[1] - 1), (tile[0] - 1, tile[1])):
            if min(earlier) >= 0:
                neighbour, theirs = self._load(earlier), self.grid.window(earlier)
                for name, identities in self._levels.items():
                    seen = _part(neighbour, name, within(theirs, window))
                    identities.link(earlier, seen, tile, _part(scene, name, within(window, theirs)))

    @staticmethod
    def _by_core(cuts: list[int], pixels: np.ndarray) -> list[tuple[int, slice]]:
        """Along one side: each core that holds any of `pixels`, and which of them."""
        ends = np.searchsorted(pixels, cuts).tolist()
        return [(i, slice(*ends[i : i + 2])) for i in range(len(cuts) - 1) if ends[i] < ends[i + 1]]


def _part(scene: PanopticResult, name: str, window: Window) -> np.ndarray:
    """A layer that is unknown has nothing to join."""
    labels = getattr(scene, name)
    return (np.broadcast_to(np.uint8(0), scene.size) if labels is None else labels)[window]
