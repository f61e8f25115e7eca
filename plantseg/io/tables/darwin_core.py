"""Read the occurrences and images of a Darwin Core Archive (https://dwc.tdwg.org/text/).

Its tables are streamed, since a download may have millions of rows and only a few images.
"""

import logging
import marshal
import posixpath
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, ItemsView, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple, Self
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from plantseg.errors import UsageError
from plantseg.io.archives import member_names, open_zip
from plantseg.io.documents import parse_xml
from plantseg.io.tables.delimited import quoted_rows
from plantseg.io.text import MAX_BYTES, MISSING, UTF8, decode_lines

log = logging.getLogger(__name__)

DESCRIPTOR = "meta.xml"
NUL = "\0"  # between the cells of a packed row; decoded text has none
BETWEEN = " | "  # several values in one cell
OCCURRENCE_ID = "occurrenceID"
OCCURRENCE, MEDIA = "Occurrence", ("Multimedia", "Image")
# In Audiovisual Core, the identifier need not be an address.
ADDRESS_TERMS, LISTED_MEDIA = ("accessURI", "goodQualityAccessURI", "identifier"), "associatedMedia"
# Audiovisual Core has both terms in two namespaces. The later of a pair keeps its whole name.
DUBLIN_CORE = "", "http://purl.org/dc/terms/", "http://purl.org/dc/elements/1.1/"
KIND_TERMS = [space + term for space in DUBLIN_CORE for term in ("type", "format")]
NO_IMAGE = re.compile(
    r"(^|[/+])(sound|audio|video|movingimage|interactiveresource|json)\b", re.IGNORECASE
)
NEXT_ADDRESS = re.compile(r"(?:[|;,] ?|\s)(?=https?://)| \| ", re.IGNORECASE)
MAX_STREAMED = 10**12  # bytes
BLOCK = 64  # records that are compressed together


class Field(NamedTuple):
    table: int  # which of a record's rows holds it
    column: int  # -1 for a term that has only a default
    default: str


class Record(Mapping[str, str]):
    """An occurrence, as its row in each table. It stays compressed, as a download has millions."""

    __slots__ = ("_block", "_fields", "_index")

    def __init__(self, fields: Mapping[str, list[Field]], block: bytes, index: int) -> None:
        self._fields, self._block, self._index = fields, block, index

    def __getitem__(self, name: str) -> str:
        return _value(_unpacked(self._block)[self._index], self._fields[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def items(self) -> ItemsView[str, str]:
        """Each row is split only once."""
        rows = [dict(enumerate(row.split(NUL))) for row in _unpacked(self._block)[self._index]]
        cells = dict.fromkeys(self._fields, "")
        for name, fields in self._fields.items():
            for table, column, default in fields:
                cells[name] = cells[name] or rows[table].get(column, "").strip() or default
        return cells.items()


class Archive:
    """A record has the columns of its occurrence, of its event and of the extensions."""

    def __init__(
        self, member: Callable[[str], IO[bytes]], path: Path, encoding: str | None = None
    ) -> None:
        """`member` opens a file by its path from meta.xml, or raises `KeyError`."""
        self._member, self._path, self._encoding = member, path, encoding
        with member(DESCRIPTOR) as file:
            root = parse_xml(file.read(MAX_BYTES), path / DESCRIPTOR)
        if (core := root.find("{*}core")) is None:
            raise UsageError(f"meta.xml in {path} describes no core table")
        tables = [core, *root.findall("{*}extension")]
        # In an archive of sampling events, the occurrences are an extension.
        main = next((table for table in tables if _kind(table) == OCCURRENCE), core)
        # GBIF adds each occurrence again as it was sent, which says nothing new.
        others = [table for table in tables if table is not main and _kind(table) != OCCURRENCE]
        self._core, self._tables = core, [main, *others]
        self.is_of_images = _kind(main) in MEDIA  # and has no occurrences
        self._fields: dict[str, list[Field]] = {}
        for index, table in enumerate(self._tables):
            prefix = "" if table in (main, core) else f"{_kind(table).casefold()}_"
            for name, field in _fields(table, index).items():
                self._fields.setdefault(prefix + name, []).append(field)

    @classmethod
    def in_zip(cls, archive: ZipFile, path: Path, encoding: str | None = None) -> Self | None:
        found = (x for x in member_names(archive) if posixpath.basename(x) == DESCRIPTOR)
        if (descriptor := next(found, None)) is None:
            return None
        folder = posixpath.dirname(descriptor)
        return cls(lambda name: archive.open(posixpath.join(folder, name)), path, encoding)

    def records(self) -> list[Record]:
        records = [record for _, record in self._packed(self._joined())]
        if not (records and self._fields):
            raise UsageError(f"{self._path} holds no records")
        return records

    def images(self) -> Iterator[tuple[str, Record]]:
        """Each address with its record, which has only that image's row of the media."""
        return self._packed(self._images())

    def _packed(self, items: Iterator[tuple[str, list[str]]]) -> Iterator[tuple[str, Record]]:
        while some := list(islice(items, BLOCK)):
            block = zlib.compress(marshal.dumps([rows for _, rows in some]), level=1)
            yield from ((key, Record(self._fields, block, n)) for n, (key, _) in enumerate(some))

    def _images(self) -> Iterator[tuple[str, list[str]]]:
        media = [index for index, table in enumerate(self._tables) if _kind(table) in MEDIA]
        by_id = defaultdict(list)
        for index in media:
            fields = _fields(self._tables[index], index)
            for key, row in self._read(self._tables[index]):
                if address := _image_address(row, fields):
                    by_id[key].append((address, index, row))
        if not by_id:
            yield from self._listed_media()
            return
        if self.is_of_images:
            joined = [_by_id(self._read(table, by_id)) for table in self._tables[1:]]
            for key, own_rows in by_id.items():
                for address, _, row in (x for x in own_rows if x[1] == 0):
                    yield address, [row, *(x.get(key, "") for x in joined)]
            return
        orphans = set(by_id)
        for key, rows in self._joined(by_id.keys() - {""}, without=media):
            orphans.discard(key)
            for address, index, row in by_id[key]:
                yield address, [*rows[:index], row, *rows[index + 1 :]]
        if orphans:
            count = sum(len(by_id[key]) for key in orphans)
            log.warning("Images of no record in %s are left out: %d.", self._path, count)

    def _listed_media(self) -> Iterator[tuple[str, list[str]]]:
        for _, rows in self._joined() if LISTED_MEDIA in self._fields else ():
            yield from ((x, rows) for x in addresses_in(_value(rows, self._fields[LISTED_MEDIA])))

    def _joined(
        self, ids: Container[str] | None = None, without: Container[int] = ()
    ) -> Iterator[tuple[str, list[str]]]:
        """Each record's id in the core, and its row of each table."""
        joined = [
            {} if index in without else _by_id(self._read(table, ids))
            for index, table in enumerate(self._tables[1:], 1)
        ]
        for key, row in self._read(self._tables[0], ids):
            yield key, [row, *(own.get(key, "") for own in joined)]

    def _read(self, table: Element, ids: Container[str] | None = None) -> Iterator[tuple[str, str]]:
        """Each row, or those of these records, after the id of its row in the core."""
        index = table.find("{*}id" if table is self._core else "{*}coreid")
        column = -1 if index is None else int(index.get("index", -1))
        for name in dict.fromkeys(x.text or "" for x in table.findall("{*}files/{*}location")):
            try:
                stream = self._member(name.strip())
            except KeyError as error:
                raise UsageError(f"cannot use meta.xml in {self._path}: {error}") from error
            with stream:
                for row in _rows(table, stream, self._path, self._encoding):
                    key = _cell(row, column)
                    if ids is None or key in ids:
                        yield key, row


@contextmanager
def open_archive(path: Path) -> Iterator[Archive | None]:
    """A zip, or one that was unpacked, by its folder or its meta.xml. None for any other file."""
    if path.is_dir() or path.name == DESCRIPTOR:
        folder = path if path.is_dir() else path.parent
        try:
            yield Archive(partial(_open_within, folder), folder)
        except (OSError, LookupError, ValueError) as error:
            raise UsageError(f"cannot read {folder}: {error}") from error
    elif path.suffix.lower() == ".zip":
        with open_zip(path, MAX_STREAMED) as archive:
            yield Archive.in_zip(archive, path)
    else:
        yield None


def addresses_in(cell: str) -> list[str]:
    """Darwin Core has `|` between them, and older databases have other marks."""
    parts = (part.strip(" |") for part in NEXT_ADDRESS.split(cell))
    return [part for part in parts if not MISSING.fullmatch(part)]


def _open_within(folder: Path, name: str) -> IO[bytes]:
    path = folder / name
    if not (path.resolve().is_relative_to(folder.resolve()) and path.is_file()):
        raise KeyError(f"there is no file {name} in that folder")
    return path.open("rb")


@lru_cache(maxsize=16)
def _unpacked(block: bytes) -> list[list[str]]:
    return marshal.loads(zlib.decompress(block))


def _value(rows: list[str], fields: Iterable[Field]) -> str:
    for table, column, default in fields:
        if cell := _cell(rows[table], column) or default:
            return cell
    return ""


def _image_address(row: str, fields: Mapping[str, Field]) -> str:
    """Empty for a recording, a film or a IIIF manifest."""

    def cells(*terms: str) -> Iterator[str]:
        return (_cell(row, fields[x].column) or fields[x].default for x in terms if x in fields)

    if any(map(NO_IMAGE.search, cells(*KIND_TERMS))):
        return ""
    return next(filter(None, cells(*ADDRESS_TERMS)), "")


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


def _rows(table: Element, stream: IO[bytes], path: Path, encoding: str | None) -> Iterator[str]:
    """Packed, without the header and the empty ones."""
    delimiter = table.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
    quote = table.get("fieldsEnclosedBy", '"')
    if len(delimiter) != 1 or delimiter in f"{quote}\r\n" or len(quote) > 1:
        raise ValueError(f"{delimiter!r} cannot separate fields that are enclosed by {quote!r}")
    if encoding in (None, UTF8):  # only the user's own choice outranks the archive's word
        encoding = table.get("encoding") or encoding
    newline = None if table.get("linesTerminatedBy") == "\\r" else "\n"
    lines = decode_lines(stream, path, encoding, newline)
    if quote:  # the csv module would end a row at any carriage return
        lines = (line.replace("\r\n", "\n").replace("\r", " ") for line in lines)
        rows = (NUL.join(cells) for _, cells in quoted_rows(lines, path, delimiter, quote))
    else:
        rows = (line.rstrip("\r\n").replace(delimiter, NUL) for line in lines)
    data = islice(rows, int(table.get("ignoreHeaderLines", 0)), None)
    return (row for row in data if row.strip(f"{NUL} \r"))


def _by_id(rows: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Several rows for one id become one, with ` | ` between values, as Darwin Core lists them."""
    grouped = defaultdict(list)
    for key, row in rows:
        if key:
            grouped[key].append(row)
    return {key: own[0] if len(own) == 1 else _listed(own) for key, own in grouped.items()}


def _listed(rows: list[str]) -> str:
    columns = zip_longest(*(row.split(NUL) for row in rows), fillvalue="")
    return NUL.join(BETWEEN.join(cells) if "".join(cells).strip() else "" for cells in columns)


def _cell(row: str, column: int) -> str:
    cells = row.split(NUL, column + 1) if 0 <= column <= len(row) else []
    return cells[column].strip() if 0 <= column < len(cells) else ""
