"""A table that is held as arrays, since a mosaic's million plants would not fit as dicts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from plantseg.io.arrays import open_arrays, save_arrays

KNOWN, DECIMALS = "known/", "decimals/"  # prefixes of the arrays in a saved table


class Columns:
    """Whole columns are quick to get and set. It also gives rows, which act as dicts do."""

    def __init__(self, length: int, columns: Mapping[str, Any] = {}) -> None:
        self._length = length
        self._values: dict[str, np.ndarray] = {}
        self._known: dict[str, np.ndarray] = {}
        self.decimals: dict[str, int] = {}  # of the columns that are written with a fixed number
        for name, values in columns.items():
            self.set(name, values)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> "RowView":
        return RowView(self, range(self._length)[index])

    def __iter__(self) -> Iterator["RowView"]:
        return (RowView(self, index) for index in range(self._length))

    @property
    def names(self) -> list[str]:
        return list(self._values)

    def dtype(self, name: str) -> np.dtype:
        return self._values[name].dtype

    def column(self, name: str) -> np.ma.MaskedArray:
        """(N,), masked where a cell is empty. A column that was never set is all empty."""
        if name not in self._values:
            return np.ma.masked_array(np.zeros(self._length, np.uint8), True)
        return np.ma.masked_array(self._values[name], ~self._known[name])

    def set(self, name: str, values: Any, decimals: int | None = None) -> None:
        """`values` are (N,) and may be masked, or one value for every row, or None for none."""
        values = np.ma.masked_array(0, True) if values is None else values
        known = ~np.ma.getmask(values)
        self._values[name] = np.broadcast_to(np.ma.getdata(values), self._length)
        self._known[name] = np.broadcast_to(known, self._length)
        if decimals is not None:
            self.decimals[name] = decimals

    def rows(self) -> list[dict[str, Any]]:
        """Plain rows, for a table that is short."""
        cells = [self.cells(name) for name in self._values]
        return [dict(zip(self._values, row, strict=True)) for row in zip(*cells, strict=True)]

    def cells(self, name: str, part: slice = slice(None)) -> list[Any]:
        """Python's own values, with None for an empty cell. Fixed decimals come as text."""
        values, known = self._values[name][part].tolist(), self._known[name][part]
        if name in self.decimals:
            values = list(map(f"%.{self.decimals[name]}f".__mod__, values))
        for index in np.flatnonzero(~known).tolist():
            values[index] = None
        return values

    def cell(self, name: str, index: int) -> Any:
        if name in self.decimals:
            return self.cells(name, slice(index, index + 1))[0]
        return self._values[name].item(index) if self._known[name][index] else None

    def put(self, name: str, index: int, value: Any) -> None:
        """Set one cell, and widen the column's type if it needs that."""
        if name not in self._values:
            self.set(name, None)
        values, known = self._values[name], self._known[name]
        if not known.flags.writeable:
            self._values[name], self._known[name] = values, known = values.copy(), known.copy()
        if value is not None:
            kind = np.asarray(value).dtype
            if kind != values.dtype:
                kind = np.result_type(kind, values.dtype) if known.any() else kind
                self._values[name] = values = values.astype(kind, copy=False)
            values[index] = value
        known[index] = value is not None

    def save(self, path: Path) -> None:
        known = {KNOWN + name: x for name, x in self._known.items() if not x.all()}
        decimals = {DECIMALS + name: np.array(digits) for name, digits in self.decimals.items()}
        save_arrays(path, self._values | known | decimals, compress=False)

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> Self:
        """Some columns of plain rows."""
        table = cls(len(rows))
        for name in names:
            cells = [row.get(name) for row in rows]
            if known := [cell for cell in cells if cell is not None]:
                values = [known[0] if cell is None else cell for cell in cells]
                table.set(name, np.ma.masked_array(values, [cell is None for cell in cells]))
        return table

    @classmethod
    def load(cls, path: Path, only: Collection[str] | None = None) -> Self:
        with open_arrays(path) as file:
            wanted = (n for n in file if only is None or n.rpartition("/")[2] in only)
            arrays = {name: file[name] for name in wanted}
        names = [name for name in arrays if not name.startswith((KNOWN, DECIMALS))]
        table = cls(len(arrays[names[0]]))
        for name in names:
            values = np.ma.masked_array(arrays[name], ~arrays.get(KNOWN + name, np.True_))
            decimals = arrays.get(DECIMALS + name)
            table.set(name, values, None if decimals is None else int(decimals))
        return table


class RowView(MutableMapping[str, Any]):
    """One row of `Columns`. What is set in it is set in them."""

    def __init__(self, table: Columns, index: int) -> None:
        self._table, self._index = table, index

    def __getitem__(self, name: str) -> Any:
        return self._table.cell(name, self._index)

    def __setitem__(self, name: str, value: Any) -> None:
        self._table.put(name, self._index, value)

    def __delitem__(self, name: str) -> None:
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.names)

    def __len__(self) -> int:
        return len(self._table.names)


def plain_rows(tables: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The tables, with each one that is `Columns` as a list of dicts."""
    return {name: x.rows() if isinstance(x, Columns) else x for name, x in tables.items()}
