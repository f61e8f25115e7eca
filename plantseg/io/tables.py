"""CSV tables that are written row by row, and are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Row = dict[str, Any]

IMAGE_COLUMNS = ("image", "status", "error", "width", "height")
PATH_COLUMNS = ("image", "mask", "cutout", "source")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


@contextmanager
def open_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Mapping[str, Any]], Any]]:
    """Yield a function that adds a row. Columns that a row lacks are left empty."""
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        format_row = row_formatter(columns)
        file.write(format_row({column: _cell("", column) for column in columns}))
        yield lambda row: file.write(format_row(row))


def row_formatter(columns: Sequence[str]) -> Callable[[Mapping[str, Any]], str]:
    """Return a function that gives a row's line."""
    # The csv module quotes only the characters of its line ending, so it is given both.
    lines = SimpleNamespace(write=lambda line: line[:-2] + "\n")
    writer = csv.writer(lines, lineterminator="\r\n")
    return lambda row: writer.writerow(_cell(column, row.get(column)) for column in columns)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with open_table(path, columns) as add:
        for row in rows:
            add(row)


def failed_row(image: str, error: object) -> Row:
    return {"image": image, "status": "failed", "error": str(error)}


def ok_row(image: str, size: Sequence[int]) -> Row:
    return {"image": image, "status": "ok", "width": size[1], "height": size[0]}


def _cell(column: str, value: object) -> object:
    if isinstance(value, list):  # of words, such as flags
        value = ";".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        if NUMBER.fullmatch(value):  # a latitude in the user's metadata
            return value
        # `./` keeps a path usable, where the spreadsheets' own escape would not.
        return ("./" if column in PATH_COLUMNS else "'") + value
    return value


def failures(rows: Iterable[Row]) -> list[Row]:
    """For the table of failed images in report.html."""
    return [{"image": r["image"], "error": r["error"]} for r in rows if r["status"] == "failed"]
