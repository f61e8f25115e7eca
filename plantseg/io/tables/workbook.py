"""Read the sheets of an .xlsx workbook as text, as the user typed it."""

import datetime
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from plantseg.errors import UsageError
from plantseg.io.documents import MAX_DEPTH, TOO_DEEP
from plantseg.io.tables.delimited import Lines, check_cells

WORKBOOK = "xl/workbook.xml"
SHARED_STRINGS = "xl/sharedStrings.xml"
MAX_TEXT = 10**9  # characters in a sheet, with each use of a shared string counted
CELL_NAME = re.compile(r"([A-Za-z]{1,3})(\d+)")
ZERO_PADDED = re.compile(r"00+")

Cell = tuple[int, int]  # row and column, from 0


def read_sheets(archive: ZipFile, path: Path) -> Iterator[tuple[str, Lines]]:
    """The name and rows of each visible sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if damaged := archive.testzip():  # calamine would unpack past a member's stated size
            raise ValueError(f"{damaged} is damaged")
        widths, lengths = _padded_styles(archive), _string_lengths(archive)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name, member in _visible_sheets(archive).items():
                with archive.open(member) as stream:
                    padding = _SheetScan(stream, widths, lengths).padding
                sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                rows = [
                    [_text(value, padding.get((y, x), 0)) for x, value in enumerate(row)]
                    if row.count("") < len(row)
                    else []
                    for y, row in enumerate(sheet.to_python(skip_empty_area=False))
                ]
                _fill_down(rows, sheet.merged_cell_ranges or [])
                yield name, list(enumerate(rows, 1))
    except (CalamineError, ElementTree.ParseError, expat.ExpatError, LookupError) as error:
        raise UsageError(f"cannot read {path} as a workbook: {error}") from error


def _visible_sheets(archive: ZipFile) -> dict[str, str]:
    """The member that holds each worksheet."""
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    members = {
        relation.get("Id"): posixpath.join("/xl", relation.get("Target", "")).lstrip("/")
        for relation in relations
        if relation.get("Type", "").endswith("/worksheet")
    }
    return {
        sheet.get("name", ""): members[value]
        for sheet in ElementTree.fromstring(archive.read(WORKBOOK)).iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in members and sheet.get("state", "visible") == "visible"
    }


def _padded_styles(archive: ZipFile) -> dict[str, int]:
    """The digits of each style with a format such as 0000000, which keeps a barcode's zeros."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    digits = {
        code.get("numFmtId"): len(zeros[0])
        for code in styles.iterfind("{*}numFmts/{*}numFmt")
        if (zeros := ZERO_PADDED.fullmatch(code.get("formatCode", "")[:255]))
    }
    formats = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): digits[code] for index, code in enumerate(formats) if code in digits}


def _string_lengths(archive: ZipFile) -> list[int]:
    if SHARED_STRINGS not in archive.namelist():
        return []
    with archive.open(SHARED_STRINGS) as stream:
        strings = ElementTree.parse(stream).iterfind("{*}si")
        return [sum(len(part.text or "") for part in string.iter()) for string in strings]


class _SheetScan:
    """Check a sheet's limits, and find its zero-padded cells, as calamine reads no formats."""

    def __init__(self, stream: IO[bytes], widths: dict[str, int], lengths: list[int]) -> None:
        self.padding: dict[Cell, int] = {}
        self._widths, self._lengths = widths, lengths
        self._is_shared, self._text = False, 0
        self._index: str | None = None  # of a shared string, while it is being read
        self._depth = self._row = self._column = self._height = self._width = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.ParseFile(stream)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        tag = tag.rpartition(":")[2]
        if tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "c":
            self._column += 1
            self._is_shared = attributes.get("t") == "s"
            if "r" in attributes:
                self._row, self._column = _place(attributes["r"])
            if width := self._widths.get(attributes.get("s", "0")):
                self.padding[self._row - 1, self._column - 1] = width
        elif tag in ("v", "is"):
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)
            check_cells(self._height, self._width)  # calamine allocates that whole rectangle
            self._index = "" if self._is_shared else None

    def _characters(self, text: str) -> None:
        if self._index is not None:
            self._index += text

    def _end(self, _: str) -> None:
        self._depth -= 1
        if self._index:
            self._text += self._lengths[int(self._index)]
            if self._text > MAX_TEXT:
                raise ValueError(f"a sheet is over the limit of {MAX_TEXT:,} characters")
        self._index = None


def _place(name: str) -> tuple[int, int]:
    """The row and column of a cell such as B7, from 1."""
    if not (match := CELL_NAME.fullmatch(name)):
        raise ValueError(f"{name[:20]!r} is not the name of a cell")
    column = 0
    for letter in match[1].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column


def _fill_down(rows: list[list[str]], merged: list[tuple[Cell, Cell]]) -> None:
    """A value in a merged cell belongs to every row that the cell spans."""
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < min(len(row), len(rows[top])):
                row[left] = rows[top][left]


def _text(value: object, digits: int) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        whole = float(value).is_integer() and abs(value) < 1e20
        return f"{int(value):0{digits}d}" if whole else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
