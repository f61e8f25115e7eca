"""Read the sheets of an .xlsx workbook as text, as the user sees it."""

import datetime
import logging
import re
import warnings
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from plantseg.errors import UsageError
from plantseg.io.tables.delimited import Lines, check_cells

log = logging.getLogger(__name__)

WORKBOOK = "xl/workbook.xml"
MAX_TEXT = 10**9  # characters in a sheet, with each use of a shared string counted
# Number formats that are part of a label: `0.00` as in plot 1.10, and `"NY"00000` or `000-000`.
DECIMALS = re.compile(r"0\.(0+)")
LITERAL = re.compile(r'"([^"]*)"|\\(.)|([-/ ])')
FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')


def read_sheets(content: bytes, path: Path) -> dict[str, Lines]:
    """The rows of each visible sheet, by its name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about the styles that it drops
            book = _open(content, values=True)
            if not book.worksheets:
                raise ValueError("it has no sheet that can be read; save it as a plain .xlsx")
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _lines(sheet, content, path) for sheet in visible}
    except Exception as error:  # openpyxl trips over a damaged file in many ways
        raise UsageError(f"cannot read {path} as a workbook: {error.__cause__ or error}") from error


def _open(content: bytes, values: bool) -> Any:
    """With its formulas' stored values, or else with the formulas."""
    import openpyxl  # slow to import, and most runs read no workbook

    return openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=values)


def _lines(sheet: Any, content: bytes, path: Path) -> Lines:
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
    with sheet._get_source() as source:
        xml = source.read()
    if FORMULA.search(xml) and (cell := _uncalculated(sheet, content)):
        log.warning(
            "%s has formulas with no stored value, as in %s of %r, and they are read as empty. "
            "Open it in a spreadsheet and save it.",
            *(path, cell, sheet.title),
        )
    _fill_merged_cells(rows, xml)
    return list(enumerate(rows, 1))


def _uncalculated(sheet: Any, content: bytes) -> str | None:
    """The first such cell. A script that writes a formula does not work it out."""
    formulas = _open(content, values=False)[sheet.title]
    formulas.reset_dimensions()
    cells = (chain.from_iterable(own.rows) for own in (sheet, formulas))
    for value, formula in zip(*cells, strict=True):
        if formula.data_type == "f" and value.value is None and value.data_type == "n":
            return str(formula.coordinate)
    return None


def _fill_merged_cells(rows: list[list[str]], xml: bytes) -> None:
    """A value in a merged cell belongs to every row that the cell spans."""
    from openpyxl.utils import range_boundaries

    # A sheet that is streamed does not list them, and one that is loaded makes each of their cells.
    for name in MERGED.findall(xml):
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
        return _number(value, cell.number_format.partition(";")[0])
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _number(value: float, form: str) -> str:
    """A format may add to a number, but never rounds it."""
    if not abs(value) < 1e20:
        return f"{value:.15g}"
    if decimals := DECIMALS.fullmatch(form):
        padded = f"{value:.{len(decimals[1])}f}"
        return padded if float(padded) == value else f"{value:.15g}"
    if value != int(value):
        return f"{value:.15g}"
    zeros = LITERAL.sub("", form)
    # After a single digit, a word is a unit, as in `0" dpi"`.
    if value < 0 or set(zeros) != {"0"} or (zeros == "0" and form.startswith("0")):
        return str(int(value))
    digits = f"{int(value):0{len(zeros)}d}"
    surplus = len(digits) - len(zeros)
    places = iter([digits[: surplus + 1], *digits[surplus + 1 :]])
    return re.sub(
        f"{LITERAL.pattern}|0", lambda x: x[x.lastindex] if x.lastindex else next(places), form
    )
