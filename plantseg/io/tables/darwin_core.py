"""Read the occurrences of a Darwin Core Archive (https://dwc.tdwg.org/text/)."""

import posixpath
import re
from pathlib import Path
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from plantseg.errors import UsageError
from plantseg.io.archives import member_names
from plantseg.io.documents import parse_xml
from plantseg.io.tables.delimited import Lines, check_cells, split_rows, split_unquoted
from plantseg.io.text import UTF8, decode


def read_archive(archive: ZipFile, path: Path, encoding: str | None) -> Lines:
    """The rows under a header. A zip of one table, as GBIF's simple download is, is read too."""
    names = member_names(archive)
    if descriptor := next((n for n in names if posixpath.basename(n) == "meta.xml"), None):
        try:
            return _read_described(archive, descriptor, path, encoding)
        except LookupError as error:
            raise UsageError(f"cannot use meta.xml in {path}: {error}") from error
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv", ".txt"))]
    tables = [name for name in tables if posixpath.basename(name) == "occurrence.txt"] or tables
    if len(tables) != 1:
        raise UsageError(
            f"{path} is not an .xlsx workbook, a Darwin Core Archive or a zip of one table; "
            "save the table as .xlsx or CSV"
        )
    return split_rows(decode(archive.read(tables[0]), path, encoding), path)


def _read_described(archive: ZipFile, descriptor: str, path: Path, encoding: str | None) -> Lines:
    root = parse_xml(archive.read(descriptor), path / descriptor)
    tables = [*root.findall("{*}core"), *root.findall("{*}extension")]
    if not tables:
        raise ValueError("it describes no table")
    # In an archive of sampling events, the occurrences are an extension.
    table = max(tables, key=lambda table: table.get("rowType", "").endswith("Occurrence"))
    fields = _fields(table)
    delimiter = table.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError(f"{delimiter!r} cannot separate fields")
    line_end = "\r" if table.get("linesTerminatedBy") == "\\r" else "\n"
    if encoding in (None, UTF8):  # only the user's own choice outranks the archive's word
        encoding = table.get("encoding") or encoding
    lines = [(0, list(fields))]
    locations = table.findall("{*}files/{*}location")
    for name in dict.fromkeys((location.text or "").strip() for location in locations):
        content = archive.read(posixpath.join(posixpath.dirname(descriptor), name))
        text = decode(content, path, encoding)
        if table.get("fieldsEnclosedBy", '"'):
            rows = split_rows(text, path, delimiter)
        else:
            rows = split_unquoted(text, delimiter, line_end)
        check_cells(len(lines) + len(rows), len(fields))
        for number, cells in rows[int(table.get("ignoreHeaderLines", 0)) :]:
            if "".join(cells).strip():
                values = dict(enumerate(cells))
                lines.append((number, [values.get(i) or default for i, default in fields.values()]))
    return lines


def _fields(table: Element) -> dict[str, tuple[int, str]]:
    """Each term's column and default. A term that has only a default is in column -1."""
    fields = {}
    for field in [*table.findall("{*}id"), *table.findall("{*}field")]:
        name = re.split("[/#]", field.get("term", "id"))[-1]
        # dc:type and dcterms:type, for example, end alike.
        name = field.get("term", "") if name in fields else name
        fields[name] = int(field.get("index", -1)), field.get("default", "")
    return fields
