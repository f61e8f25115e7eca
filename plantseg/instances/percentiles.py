"""A high percentile of each instance's values, which come a block at a time."""

import numpy as np

from plantseg.instances.contingency import ContingencyTable

KEPT = 5  # times as many of a block's highest values as the percentile needs


class UpperPercentile:
    """It is exact unless an instance's highest values crowd into a small piece of it."""

    def __init__(self, share: float, precision: float) -> None:
        """`share` of the values are at or below the percentile."""
        self._share, self._precision = share, precision
        self._known: list[ContingencyTable] = []  # of ids, and of levels
        self._all: list[ContingencyTable] = []

    def add(self, ids: np.ndarray, values: np.ndarray) -> None:
        """Both are (N,). A value may be NaN."""
        if len(ids):
            self._all.append(ContingencyTable.of(ids))
        if (known := np.isfinite(values)).any():
            table = ContingencyTable.of(ids[known], np.rint(values[known] / self._precision))
            self._known.append(_raised_to(table, 1 - KEPT * (1 - self._share)))

    def of(self, ids: np.ndarray, least: float) -> np.ma.MaskedArray:
        """(N,), masked for an instance with under `least` known values, or under half of them."""
        if not self._known:
            return np.ma.masked_array(np.zeros(len(ids)), True)
        joined, every = map(ContingencyTable.joined, (self._known, self._all))
        table = _raised_to(joined.grouped(*joined.columns), self._share)
        found, first = np.unique(table.columns[0], return_index=True)
        counts, every = np.add.reduceat(table.pixels, first), every.grouped(every.columns[0])
        is_enough = counts >= np.maximum(
            every.pixels[every.columns[0].searchsorted(found)] / 2, least
        )
        index = found.searchsorted(ids).clip(max=len(found) - 1)
        values = table.columns[1][first[index]] * self._precision
        return np.ma.masked_array(values, (found[index] != ids) | ~is_enough[index])


def _raised_to(table: ContingencyTable, share: float) -> ContingencyTable:
    """A sorted table, with each id's levels below that percentile counted as equal to it."""
    ids, levels = table.columns
    _, first, group = np.unique(ids, return_index=True, return_inverse=True)
    so_far = table.pixels.cumsum()
    own = so_far - (so_far - table.pixels)[first][group]
    kept = own >= share * np.add.reduceat(table.pixels, first)[group]
    return ContingencyTable([ids[kept], levels[kept]], np.diff(so_far[kept], prepend=0))
