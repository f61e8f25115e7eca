"""Split CSV or tab-separated text into rows of cells."""

import csv
import re
from collections import Counter
from io import StringIO
from pathlib import Path

from plantseg.errors import UsageError

Lines = list[tuple[int, list[str]]]  # each row's line number, and its cells

DELIMITERS = "\t;,|"  # the first wins a tie: commas are also decimal marks and punctuation
MAX_CELLS = 50_000_000
HEAD = 50  # rows that the delimiter and the header are found from
QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')

csv.field_size_limit(2**31 - 1)  # an outline in WKT, or a label's text, passes the default 128 kB


def check_cells(rows: int, columns: int) -> None:
    """Short rows are padded, so a small file can make a large table."""
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"it spans {rows:,} rows and {columns:,} columns, over the limit of {MAX_CELLS:,} "
            "cells; keep only the rows and columns that you need, and delete any stray cell"
        )


def split_rows(text: str, path: Path, delimiter: str = "", quoted: bool | None = None) -> Lines:
    """The delimiter and the quoting are detected unless they are given."""
    text = StringIO(text, newline=None).read()
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's
        text, delimiter = text[hint.end() - 1 :], hint[1]
    delimiter = delimiter or max(DELIMITERS, key=lambda mark: _regularity(text, mark))
    if quoted is False or (quoted is None and delimiter == "\t" and _is_one_line_a_row(text)):
        rows = [line.split(delimiter) for line in text.split("\n")]
        if quoted is None and "gbifID" not in rows[0] and _is_quoted(rows):
            rows = [[_unquoted(cell.strip()) for cell in row] for row in rows]
        return list(enumerate(rows, 1))
    reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines: Lines = []
    try:
        for row in reader:
            lines.append((reader.line_num, row))
    except csv.Error as error:
        raise UsageError(
            f"line {lines[-1][0] + 1 if lines else 1} of {path} has a stray quotation mark "
            f"({error}); save the file again from a spreadsheet"
        ) from error
    return lines


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows this delimiter splits at all, and how many into equal numbers."""
    head = QUOTED.sub("", text[:200_000]) if delimiter != "\t" else text[:200_000]
    counts = Counter(line.count(delimiter) for line in head.split("\n", HEAD)[:HEAD])
    del counts[0]
    return counts.total(), max(counts.values(), default=0)


def _is_one_line_a_row(text: str) -> bool:
    """Whether every line has the same number of tabs, after any title."""
    counts = [line.count("\t") for line in text.split("\n") if line.strip()]
    start = next((index for index, count in enumerate(counts) if count), 0)
    return len(set(counts[start:])) == 1


def _is_quoted(rows: list[list[str]]) -> bool:
    """GBIF and many databases write no quoting, so that `"Long Acre` is plain text."""
    cells = (cell.strip() for row in rows for cell in row)
    return all(QUOTED.fullmatch(cell) for cell in cells if cell.startswith('"'))


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
