"""Read the occurrences of a Darwin Core Archive (https://dwc.tdwg.org/text/)."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from plantseg.errors import UsageError
from plantseg.io.archives import member_names
from plantseg.io.documents import parse_xml
from plantseg.io.tables.delimited import quoted_rows
from plantseg.io.text import UTF8, decode

NUL = "\0"  # between the cells of a packed row; decoded text has none
OCCURRENCE = "Occurrence"


class Field(NamedTuple):
    table: int  # which of a record's rows holds it
    column: int  # -1 for a term that has only a default
    default: str


class Record(Mapping[str, str]):
    """An occurrence, as its row in each table. A row is one text, since a download has millions."""

    __slots__ = ("_fields", "_rows")

    def __init__(self, fields: Mapping[str, list[Field]], rows: list[str]) -> None:
        self._fields, self._rows = fields, rows

    def __getitem__(self, name: str) -> str:
        cells = (_cell(self._rows[x.table], x.column) or x.default for x in self._fields[name])
        return next(filter(None, cells), "")

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def find_descriptor(archive: ZipFile) -> str | None:
    return next((x for x in member_names(archive) if posixpath.basename(x) == "meta.xml"), None)


def read_archive(
    archive: ZipFile, descriptor: str, path: Path, encoding: str | None
) -> list[Record]:
    """Each occurrence, with the columns of its event and of the extensions."""
    root = parse_xml(archive.read(descriptor), path / descriptor)
    if (core := root.find("{*}core")) is None:
        raise UsageError(f"meta.xml in {path} describes no core table")
    extensions = root.findall("{*}extension")
    # In an archive of sampling events, the occurrences are an extension.
    main = next((table for table in (core, *extensions) if _kind(table) == OCCURRENCE), core)
    # GBIF adds each occurrence again as it was sent, which says nothing new.
    others = [x for x in (core, *extensions) if x is not main and _kind(x) != OCCURRENCE]

    def rows(table: Element) -> Iterator[tuple[str, str]]:
        """Each row, after the id of its row in the core."""
        key = table.find("{*}id" if table is core else "{*}coreid")
        column = -1 if key is None else int(key.get("index", -1))
        for name in dict.fromkeys(x.text or "" for x in table.findall("{*}files/{*}location")):
            content = archive.read(posixpath.join(posixpath.dirname(descriptor), name.strip()))
            yield from ((_cell(row, column), row) for row in _rows(table, content, path, encoding))

    fields: dict[str, list[Field]] = {}
    try:
        for index, table in enumerate([main, *others]):
            prefix = "" if table in (main, core) else f"{_kind(table).casefold()}_"
            for name, field in _fields(table, index).items():
                fields.setdefault(prefix + name, []).append(field)
        joined = [_by_id(rows(table)) for table in others]
        records = [
            Record(fields, [row, *(own.get(key, "") for own in joined)]) for key, row in rows(main)
        ]
    except LookupError as error:
        raise UsageError(f"cannot use meta.xml in {path}: {error}") from error
    if not (records and fields):
        raise UsageError(f"{path} holds no records")
    return records


def _kind(table: Element) -> str:
    return _last_word(table.get("rowType", ""))


def _last_word(term: str) -> str:
    return re.split("[/#]", term)[-1]


def _fields(table: Element, index: int) -> dict[str, Field]:
    fields = {}
    for field in [*table.findall("{*}id"), *table.findall("{*}field")]:
        name = _last_word(field.get("term", "id"))
        # dc:type and dcterms:type, for example, end alike.
        name = field.get("term", "") if name in fields else name
        fields[name] = Field(index, int(field.get("index", -1)), field.get("default", ""))
    return fields


def _rows(table: Element, content: bytes, path: Path, encoding: str | None) -> Iterator[str]:
    """Packed, without the header and the empty ones."""
    delimiter = table.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
    quote = table.get("fieldsEnclosedBy", '"')
    if len(delimiter) != 1 or delimiter in f"{quote}\r\n" or len(quote) > 1:
        raise ValueError(f"{delimiter!r} cannot separate fields that are enclosed by {quote!r}")
    if encoding in (None, UTF8):  # only the user's own choice outranks the archive's word
        encoding = table.get("encoding") or encoding
    text = decode(content, path, encoding)
    if table.get("linesTerminatedBy") == "\\r":
        text = text.replace("\r", "\n")
    if quote:  # the csv module would end a row at any carriage return
        text = text.replace("\r\n", "\n").replace("\r", " ")
        rows = (NUL.join(cells) for _, cells in quoted_rows(text, path, delimiter, quote))
    else:
        rows = (line.replace(delimiter, NUL) for line in text.split("\n"))
    data = islice(rows, int(table.get("ignoreHeaderLines", 0)), None)
    return (row for row in data if row.strip(f"{NUL} \r"))


def _by_id(rows: Iterator[tuple[str, str]]) -> dict[str, str]:
    """Several rows for one id become one, with ` | ` between values, as Darwin Core lists them."""
    grouped = defaultdict(list)
    for key, row in rows:
        if key:
            grouped[key].append(row)
    return {key: own[0] if len(own) == 1 else _listed(own) for key, own in grouped.items()}


def _listed(rows: list[str]) -> str:
    columns = zip_longest(*(row.split(NUL) for row in rows), fillvalue="")
    return NUL.join(" | ".join(cells) if "".join(cells).strip() else "" for cells in columns)


def _cell(row: str, column: int) -> str:
    cells = row.split(NUL, column + 1) if 0 <= column <= len(row) else []
    return cells[column].strip() if 0 <= column < len(cells) else ""
