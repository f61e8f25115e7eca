"""Read users' tables: CSV, tab-separated text, .xlsx workbooks and Darwin Core Archives."""

import logging
import posixpath
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from statistics import median_low
from zipfile import ZipFile

from plantseg.errors import UsageError
from plantseg.io.archives import member_names, open_zip
from plantseg.io.tables.darwin_core import Archive
from plantseg.io.tables.delimited import HEAD, Lines, check_cells, split_rows
from plantseg.io.tables.workbook import WORKBOOK, read_sheets
from plantseg.io.text import decode, read_whole

log = logging.getLogger(__name__)

Table = list[dict[str, str]]

KEY_COLUMNS = re.compile(r"image|file|photo|barcode|catalog|accession|specimen", re.IGNORECASE)
# A cell that is more likely a value than a column's name: a number, a date, a barcode or a file.
VALUE = re.compile(r"^[-+]?[\d.,:/ -]+$|\d{3}|\.(?:jpe?g|png|tiff?)$", re.IGNORECASE)
LONGEST_NAME = 40
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_user_table(
    path: Path, keys: re.Pattern[str] = KEY_COLUMNS, encoding: str | None = None
) -> Table:
    """Rows by column name, without the empty ones. Every value is text, so `007` stays `007`.

    `keys` finds the names of likely key columns, which show the header and the sheet to read.
    `encoding` is the value of `--encoding`, where that option applies to the file.
    """
    table = read_records(path, keys, encoding)
    _check_size(len(table), len(table[0]), path)
    return [row if isinstance(row, dict) else dict(row) for row in table]


def read_records(
    path: Path, keys: re.Pattern[str], encoding: str | None
) -> Sequence[Mapping[str, str]]:
    """As `read_user_table`, but an archive's rows stay packed, and so may be any number."""
    content = read_whole(path)
    if content.startswith(OLD_EXCEL):
        raise UsageError(f"{path} is an .xls workbook, or has a password; save it as plain .xlsx")
    if not content.startswith(ZIP):
        lines = split_rows(decode(content, path, encoding), path)
        return _table(_without_title(_filled(lines), keys), path)
    with open_zip(path) as archive:
        if described := Archive.in_zip(archive, path, encoding):
            return described.records()
        if WORKBOOK not in archive.namelist():
            text = decode(archive.read(_only_table(archive, path)), path, encoding)
            return _table(_filled(split_rows(text, path)), path)
    sheets = {k: _without_title(_filled(x), keys) for k, x in read_sheets(content, path).items()}
    tables = [name for name, lines in sheets.items() if len(lines) > 1]
    name = max(tables, key=lambda name: _sheet_rank(sheets[name][0][1], keys), default="")
    if len(tables) > 1:
        log.warning("Reading only the sheet %r of %s.", name, path)
    return _table(sheets.get(name, []), path)


def find_column(table: Sequence[Mapping[str, str]], wanted: str, path: Path | str) -> str:
    """The column of that name in any letter case."""
    for name in table[0]:
        if name.casefold() == wanted.casefold():
            return name
    raise UsageError(f"{path} has no column {wanted!r}; its columns are {', '.join(table[0])}")


def _only_table(archive: ZipFile, path: Path) -> str:
    """As in GBIF's simple download."""
    tables = [x for x in member_names(archive) if x.lower().endswith((".csv", ".tsv", ".txt"))]
    tables = [name for name in tables if posixpath.basename(name) == "occurrence.txt"] or tables
    if len(tables) != 1:
        raise UsageError(
            f"{path} is not an .xlsx workbook, a Darwin Core Archive or a zip of one table; "
            "save the table as .xlsx or CSV"
        )
    return tables[0]


def _check_size(rows: int, columns: int, path: Path) -> None:
    try:
        check_cells(rows, columns)
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {error}") from error


def _filled(lines: Lines) -> Lines:
    """The rows that hold something. A workbook's cells may hold no-break spaces too."""
    return [
        (number, [cell.replace("\xa0", " ").strip() for cell in cells])
        for number, cells in lines
        if "".join(cells).strip()
    ]


def _without_title(lines: Lines, keys: re.Pattern[str]) -> Lines:
    """Drop any title, notes or group headings above the column names."""
    head = [cells for _, cells in lines[:HEAD]]
    if not head:
        return lines
    filled = [sum(map(bool, cells)) for cells in head]
    ends = [max(column for column, cell in enumerate(cells) if cell) for cells in head]
    usual_filled, usual_end = (median_low(x[len(head) // 2 :]) for x in (filled, ends))
    # The header is the first row that spans the table. A row that names a key column outranks it.
    spanning = [
        index
        for index in range(len(head) - 1)
        if ends[index] >= usual_end and 2 * filled[index] > usual_filled
    ]
    keyed = [i for i in spanning if _names_a_key(head[i], keys) and _are_names(head[i])]
    if keyed and (
        keyed[0] == spanning[0] or not _is_header(head[spanning[0]], head[keyed[0]], keys)
    ):
        return lines[keyed[0] :]
    start = spanning[0] if spanning else 0
    # Where every row has a value too many, the true header must not pass for a title.
    if max(filled[:start], default=0) > 1 and not _are_names(head[start]):
        return lines
    return lines[start:]


def _is_header(cells: list[str], rival: list[str], keys: re.Pattern[str]) -> bool:
    """Whether a row is the header, though a later row could be: it is as full, and is names."""
    as_full = sum(map(bool, cells)) >= sum(map(bool, rival))
    return as_full and (_are_names(cells) or any(map(keys.fullmatch, cells)))


def _are_names(cells: list[str]) -> bool:
    return not any(VALUE.search(cell[:200]) for cell in cells)


def _names_a_key(cells: list[str], keys: re.Pattern[str]) -> bool:
    return any(len(cell) <= LONGEST_NAME and keys.search(cell) for cell in cells)


def _sheet_rank(header: list[str], keys: re.Pattern[str]) -> tuple[bool, bool]:
    """A catalogue outranks a sheet of notes, and one with a key column outranks the rest."""
    return len(header) > 1, _names_a_key(header, keys)


def _table(lines: Lines, path: Path) -> Table:
    if len(lines) < 2:
        raise UsageError(f"{path} needs a line of column names and at least one row")
    (start, header), *rows = lines
    _check_size(len(rows), len(header), path)
    seen = set()
    for name in filter(None, header):
        if name.casefold() in seen:
            raise UsageError(f"{path} has two columns named {name!r}; rename one")
        seen.add(name.casefold())
    for number, cells in rows:
        if any(cells[len(header) :]) or (len(seen) == 1 and any(cells[1:]) and header[0]):
            raise UsageError(
                f"line {number} of {path} has more values than line {start} has names; "
                "name every column, and quote values that hold the separator"
            )
    return [
        {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}
        for _, cells in rows
    ]
