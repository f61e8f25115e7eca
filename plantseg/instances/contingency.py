"""Several label maps of one image, reduced to how many pixels have each combination of values.

A megapixel image has a few thousand combinations at most, so whatever is asked of the maps
afterwards costs next to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

MIXER = 1_000_003  # any large odd number


@dataclass(frozen=True)
class ContingencyTable:
    columns: Sequence[np.ndarray]  # one (N,) for each map
    pixels: np.ndarray  # (N,)

    @classmethod
    def of(cls, *maps: np.ndarray) -> "ContingencyTable":
        """Labels come in long runs along the rows, so only the start of each run is looked at."""
        flat = [array.ravel() for array in maps]
        changes = np.zeros(len(flat[0]), bool)
        changes[0] = True
        for array in flat:
            changes[1:] |= array[1:] != array[:-1]
        starts = np.flatnonzero(changes)
        columns = [array.take(starts).astype(np.int64) for array in flat]
        # Sorting by one hash is far quicker than by every column, and leaves few rows for that.
        hashes = reduce(lambda mixed, column: mixed * MIXER + column, columns)
        runs = cls(columns, np.diff(starts, append=len(changes)))._merged(columns, hashes.argsort())
        return runs.grouped(*runs.columns)

    @classmethod
    def joined(cls, tables: Sequence["ContingencyTable"]) -> "ContingencyTable":
        """The table of a whole image, from those of its parts."""
        columns = zip(*(table.columns for table in tables), strict=True)
        pixels = np.concatenate([table.pixels for table in tables])
        return cls([np.concatenate(parts) for parts in columns], pixels)

    def grouped(self, *columns: np.ndarray) -> "ContingencyTable":
        """The table of these columns alone, sorted by the first, then the second, and so on."""
        return self._merged(columns, np.lexsort(columns[::-1]))

    def _merged(self, columns: Sequence[np.ndarray], order: np.ndarray) -> "ContingencyTable":
        """The table of these columns in that order, with equal neighbours as one row."""
        rows, changes = np.array(columns).take(order, 1), np.ones(len(order), bool)
        changes[1:] = (rows[:, 1:] != rows[:, :-1]).any(0)
        starts = np.flatnonzero(changes)
        pixels = np.add.reduceat(self.pixels.take(order), starts)
        return ContingencyTable(list(rows.take(starts, 1)), pixels)

    def areas(self, ids: np.ndarray) -> dict[int, int]:
        """The pixels of each instance in a column."""
        table = self.grouped(ids)
        return {
            i: n for i, n in zip(table.columns[0].tolist(), table.pixels.tolist(), strict=True) if i
        }

    def shared(self, first: np.ndarray, second: np.ndarray) -> list[tuple[int, int, int]]:
        """Each pair of values that meet, 0 included, with their pixels in common."""
        table = self.grouped(first, second)
        return list(zip(*(x.tolist() for x in (*table.columns, table.pixels)), strict=True))

    def majority(self, ids: np.ndarray, values: np.ndarray) -> dict[int, int]:
        """For each instance, the value that most of its pixels have; the lowest, in a tie."""
        return dict(zip(*(x.tolist() for x in self.majorities(ids, values)), strict=True))

    def majorities(self, ids: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`majority` as two arrays: the instances in order, and their values."""
        table = self.grouped(ids, values)
        ids, values = table.columns
        order = np.lexsort((-table.pixels, ids))
        best = order[np.diff(ids[order], prepend=0) != 0]
        return ids[best], values[best]

    def ious(self, first: np.ndarray, second: np.ndarray) -> dict[tuple[int, int], float]:
        """For each pair of instances that overlap."""
        one, other = self.areas(first), self.areas(second)
        pairs = self.shared(first, second)
        return {(a, b): n / (one[a] + other[b] - n) for a, b, n in pairs if a and b}

    def matches(self, first: np.ndarray, second: np.ndarray) -> dict[tuple[int, int], float]:
        """The pairs with IoU over a half. No instance can be in two."""
        return {pair: iou for pair, iou in self.ious(first, second).items() if iou > 0.5}
