"""Find a model's rows again for the instances that a map of ids has now."""

from collections.abc import Iterable

import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row


def scores_by(key: str, rows: Iterable[Row]) -> dict[int, float]:
    """The scores that a table has, by the ids in its column `key`."""
    return {row[key]: row["score"] for row in rows if row.get("score") is not None}


def rows_for(table: Columns, key: str, ids: np.ndarray) -> Columns:
    """A row of `table` for each of `ids` (N,), by its column `key`. It is empty for a new id."""
    found, own = Columns(len(ids)), table.column(key).data
    if len(table):
        order = np.argsort(own)
        nearest = order[np.searchsorted(own, ids, sorter=order).clip(max=len(own) - 1)]
        for name in table.names:
            values = table.column(name)[nearest]
            found.set(name, np.ma.masked_where(own[nearest] != ids, values))
    return found


def agrees(rows: Columns, name: str, values: np.ndarray) -> np.ndarray:
    """(N,) bool: where a column still holds `values` (N,)."""
    if name not in rows.names:
        return np.zeros(len(rows), bool)
    return np.asarray(np.ma.filled(rows.column(name) == values, False))
