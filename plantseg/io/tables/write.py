"""CSV tables that are written row by row, and are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from plantseg.io.tables.columns import Columns

Row = dict[str, Any]

IMAGE_COLUMNS = ("image", "status", "error", "width", "height")
PATH_COLUMNS = ("image", "mask", "cutout", "source")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
FLOAT = "%.8g"
ROWS_AT_ONCE = 10_000


class TableWriter:
    """Call it with a row to add that. Columns that a row lacks are left empty."""

    def __init__(self, file: IO[str], columns: Sequence[str]) -> None:
        self._file, self._columns, self._format = file, columns, row_formatter(columns)
        self({column: _cell("", column) for column in columns})

    def __call__(self, row: Mapping[str, Any]) -> None:
        self._file.write(self._format(row))

    def extend(self, rows: Iterable[Row] | Columns, common: Row) -> None:
        """Add rows, which take from `common` the cells that they lack."""
        if not isinstance(rows, Columns):
            self._file.writelines(self._format(common | row) for row in rows)
            return
        for first in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            cells = (
                _texts(rows, name, part)
                if name in rows.names
                else repeat(_quoted(name, common.get(name)))
                for name in self._columns
            )
            self._file.write("\n".join(map(",".join, zip(*cells, strict=False))) + "\n")


@contextmanager
def open_table(path: Path, columns: Sequence[str]) -> Iterator[TableWriter]:
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield TableWriter(file, columns)


def row_formatter(columns: Sequence[str]) -> Callable[[Mapping[str, Any]], str]:
    """Return a function that gives a row's line."""
    # The csv module quotes only the characters of its line ending, so it is given both.
    lines = SimpleNamespace(write=lambda line: line[:-2] + "\n")
    writer = csv.writer(lines, lineterminator="\r\n")
    return lambda row: writer.writerow(map(_cell, columns, map(row.get, columns)))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with open_table(path, columns) as add:
        for row in rows:
            add(row)


def failed_row(image: str, error: object) -> Row:
    return {"image": image, "status": "failed", "error": str(error)}


def ok_row(image: str, size: Sequence[int]) -> Row:
    return {"image": image, "status": "ok", "width": size[1], "height": size[0]}


def _texts(table: Columns, name: str, part: slice) -> list[str]:
    """Part of a column, as its rows would be written one by one."""
    cells, kind = table.cells(name, part), table.dtype(name).kind
    if kind not in "iuf":
        return list(map({cell: _quoted(name, cell) for cell in set(cells)}.__getitem__, cells))
    spelt = FLOAT.__mod__ if kind == "f" and name not in table.decimals else str
    return ["" if cell is None else spelt(cell) for cell in cells]


def _quoted(column: str, value: object) -> str:
    # Alone on its line, an empty cell would be given quotes.
    return row_formatter([column, ""])({column: value}).removesuffix(",\n")


def _cell(column: str, value: object) -> object:
    if isinstance(value, float):  # the commonest come first
        return FLOAT % value
    if value is None or type(value) is int:
        return value
    if isinstance(value, list):  # of words, such as flags
        value = ";".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        if NUMBER.fullmatch(value):  # a latitude in the user's metadata
            return value
        # `./` keeps a path usable, where the spreadsheets' own escape would not.
        return ("./" if column in PATH_COLUMNS else "'") + value
    return value


def failures(rows: Iterable[Row]) -> list[Row]:
    """For the table of failed images in report.html."""
    return [{"image": r["image"], "error": r["error"]} for r in rows if r["status"] == "failed"]
