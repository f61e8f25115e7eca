"""Link the instances of overlapping tiles, so that each has one id in the whole image."""

from collections.abc import Mapping

import numpy as np

from plantseg.imaging.tiling import Tile
from plantseg.instances.components import components
from plantseg.instances.contingency import ContingencyTable

SAME_ACROSS_SEAM = 0.25  # IoU within the overlap; low, as each side sees the instance cut off


class InstanceLinker:
    """Each tile's instances are pieces. Pieces that match across a seam get the same id."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._first: dict[Tile, int] = {}  # a tile's instance i is the piece `first + i`
        self._counts: dict[Tile, int] = {}
        self._count = 0
        self._scores: list[np.ndarray] = []
        self._votes: list[np.ndarray] = []  # (pieces, classes): pixels in the tile's core
        self._links = [np.zeros((0, 2), int)]  # pairs of pieces

    def add(self, tile: Tile, core: ContingencyTable, scores: dict[int, float]) -> None:
        """`core` has the ids and the classes of the tile's core."""
        count, (ids, classes) = max(scores, default=0) + 1, core.columns
        votes = np.bincount(ids * self._classes + classes, core.pixels, count * self._classes)
        votes[: self._classes] = 0
        self._first[tile], self._count = self._count, self._count + count
        self._counts[tile] = count
        self._scores.append(np.array([scores.get(i, 0.0) for i in range(count)]))
        self._votes.append(votes.reshape(count, self._classes))

    def link(self, one: Tile, other: Tile, overlap: ContingencyTable) -> None:
        """`overlap` has both tiles' ids on the ground that they share. Best matches go first."""
        table = overlap.grouped(*overlap.columns)
        (a, b), shared = table.columns, table.pixels
        ious = shared / (np.bincount(a, shared)[a] + np.bincount(b, shared)[b] - shared)
        alike = np.flatnonzero((a > 0) & (b > 0) & (ious > SAME_ACROSS_SEAM))
        alike = alike[np.argsort(-ious[alike], kind="stable")]
        pairs = np.column_stack([a[alike] + self._first[one], b[alike] + self._first[other]])
        taken, chosen = set[int](), []
        for pair in pairs.tolist():
            if taken.isdisjoint(pair):
                taken.update(pair)
                chosen.append(pair)
        self._links.append(np.array(chosen, int).reshape(-1, 2))

    def resolve(self) -> None:
        """Number the instances from 1, and give each one class and one score."""
        groups = components(self._count, *np.concatenate(self._links).T)
        votes = np.concatenate(self._votes)
        totals = np.column_stack([np.bincount(groups, column) for column in votes.T])
        shown = totals.any(1)
        self._ids = (np.cumsum(shown) * shown)[groups].astype(np.int32)
        self.classes = np.r_[0, totals[shown].argmax(1)].astype(np.uint8)  # by id
        self._pixels = votes.sum(1)
        self.scores = dict(enumerate(self._mean(np.concatenate(self._scores)).tolist(), 1))

    def merged(self, rows: Mapping[Tile, np.ndarray]) -> np.ndarray:
        """Each tile's rows (n, F) for its ids from 1 -> the whole image's, as means by area."""
        pieces = np.zeros((self._count, next(iter(rows.values())).shape[1]))
        for tile, own in rows.items():
            own = own[: self._counts[tile] - 1]
            pieces[self._first[tile] + 1 :][: len(own)] = own
        return np.column_stack([self._mean(column) for column in pieces.T])

    def renamed(self, tile: Tile, ids: np.ndarray) -> np.ndarray:
        return self._ids[self._first[tile] :].take(ids)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """(pieces,) -> (instances,), weighted by the pixels that each piece has in its core."""
        sums, pixels = (np.bincount(self._ids, self._pixels * x)[1:] for x in (values, 1))
        return sums / pixels
