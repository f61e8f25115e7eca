"""Split CSV or tab-separated text into rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path

from plantseg.errors import UsageError

Lines = list[tuple[int, list[str]]]  # each row's line number, and its cells

DELIMITERS = "\t;,|"  # the first wins a tie: commas are also decimal marks and punctuation
MAX_CELLS = 50_000_000
HEAD = 50  # rows among which the header must be
QUOTED = re.compile(r'"[^"]*"')

csv.field_size_limit(2**31 - 1)  # an outline in WKT, or a label's text, passes the default 128 kB


def check_cells(rows: int, columns: int) -> None:
    """Short rows are padded, so a small file can make a large table."""
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"it spans {rows:,} rows and {columns:,} columns, over the limit of {MAX_CELLS:,} "
            "cells; keep only the rows and columns that you need, and delete any stray cell"
        )


def split_rows(text: str, path: Path) -> Lines:
    """Cells may be quoted. The delimiter is the one that most rows have."""
    if text.startswith("gbifID\t"):  # GBIF quotes nothing, so `"Long Acre` is plain text
        return list(enumerate((line.split("\t") for line in text.split("\n")), 1))
    text = StringIO(text, newline=None).read()
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's
        text, delimiter = text[hint.end() - 1 :], hint[1]
    else:
        head = QUOTED.sub("", text[:200_000]).split("\n")[:HEAD]
        delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in head))
    return list(quoted_rows(StringIO(text), path, delimiter))


def quoted_rows(
    lines: Iterable[str], path: Path, delimiter: str, quote: str = '"'
) -> Iterator[tuple[int, list[str]]]:
    last = 0
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("it takes in the rows below")
            last = reader.line_num
            yield last, row
    except csv.Error as error:
        raise UsageError(
            f"line {last + 1} of {path} has a stray quotation mark "
            f"({error}); save the file again from a spreadsheet"
        ) from error
