"""Read the sheets of an .xlsx workbook as text, as the user sees it."""

import datetime
import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

from plantseg.errors import UsageError
from plantseg.io.tables.delimited import Lines, check_cells

WORKBOOK = "xl/workbook.xml"
MAX_TEXT = 10**9  # characters in a sheet, with each use of a shared string counted
ZERO_PADDED = re.compile("00+")  # a number format that keeps a barcode's leading zeros
MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')


def read_sheets(content: bytes, path: Path) -> dict[str, Lines]:
    """The rows of each visible sheet, by its name."""
    import openpyxl  # slow to import, and most runs read no workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about the styles that it drops
            book = openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=True)
            if not book.worksheets:
                raise ValueError("it has no sheet that can be read; save it as a plain .xlsx")
            return {x.title: _lines(x) for x in book.worksheets if x.sheet_state == "visible"}
    except Exception as error:  # openpyxl trips over a damaged file in many ways
        raise UsageError(f"cannot read {path} as a workbook: {error.__cause__ or error}") from error


def _lines(sheet: Any) -> Lines:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    rows: list[list[str]] = []
    width, characters = 1, 0
    for cells in sheet.iter_rows():
        width = max(width, len(cells))
        check_cells(len(rows) + 1, width)
        rows.append([_text(cell) for cell in cells])
        characters += sum(map(len, rows[-1]))
        if characters > MAX_TEXT:
            raise ValueError(f"a sheet is over the limit of {MAX_TEXT:,} characters")
    _fill_merged_cells(rows, sheet)
    return list(enumerate(rows, 1))


def _fill_merged_cells(rows: list[list[str]], sheet: Any) -> None:
    """A value in a merged cell belongs to every row that the cell spans."""
    from openpyxl.utils import range_boundaries

    # A sheet that is streamed does not list them, and one that is loaded makes each of their cells.
    with sheet._get_source() as source:
        merged = MERGED.findall(source.read())
    for name in merged:
        left, top, _, bottom = range_boundaries(name.decode())
        for row in rows[top:bottom]:
            if any(row) and left <= len(rows[top - 1]):
                row.extend([""] * (left - len(row)))
                row[left - 1] = rows[top - 1][left - 1]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if not (abs(value) < 1e20 and float(value).is_integer()):
            return f"{value:.15g}"
        digits = len(cell.number_format) if ZERO_PADDED.fullmatch(cell.number_format) else 0
        return f"{int(value):0{digits}d}"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
