"""The images that addresses, tables of them and Darwin Core Archives stand for."""

import re
from collections import defaultdict
from collections.abc import Collection, ItemsView, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.addresses import WEB_ADDRESS, is_address, without_queries
from plantseg.io.archives import member_names, open_zip
from plantseg.io.images.read import is_image_name
from plantseg.io.tables.darwin_core import BETWEEN, MAX_STREAMED, addresses_in, open_archive
from plantseg.io.tables.joining import MEDIA_COLUMNS, Cells
from plantseg.io.tables.user_table import KEY_COLUMNS, find_column, read_records
from plantseg.io.text import decode, read_bytes, read_whole
from plantseg.remote.address import Address, names_of
from plantseg.remote.buckets import is_bucket, list_objects

Source = Path | str  # a file on this machine, or an address

LIST_SUFFIXES = (".zip", ".csv", ".tsv", ".txt", ".xlsx")
HEADINGS = re.compile(rf"{KEY_COLUMNS.pattern}|ur[li]|link|media", re.IGNORECASE)
IMAGE_COLUMNS = re.compile(r"image|photo|picture|scan|media|accessURI|^identifier$", re.IGNORECASE)
PAGE_COLUMNS = re.compile(r"ID$|(?i:licen[cs]e|rights|references)")  # these lead to no image
# Beside the address that is fetched, an archive may give those of the same image at other sizes.
ADDRESS_COLUMNS = re.compile(rf"{MEDIA_COLUMNS.pattern}|.*accessURI$", re.IGNORECASE)
BARE_LIST = re.compile(r"(?:\s*#.*\n)*\s*https?://", re.IGNORECASE)


class ListedRow(Mapping[str, str]):
    """An image's cells. If several rows list it, as for two specimens on a sheet, it has all."""

    __slots__ = ("_columns", "_rows")

    def __init__(self, columns: Mapping[str, bool], rows: Sequence[Cells]) -> None:
        """`columns` says of each whether it holds the addresses of images."""
        self._columns, self._rows = columns, rows

    def __getitem__(self, name: str) -> str:
        return self._cell(name, self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def items(self) -> ItemsView[str, str]:
        rows = [dict(row.items()) for row in self._rows]
        return {name: self._cell(name, rows) for name in self._columns}.items()

    def _cell(self, name: str, rows: Sequence[Cells]) -> str:
        cells = [row.get(name, "") for row in rows]
        if self._columns[name]:
            cells = list(map(without_queries, cells))
        return cells[0] if len(cells) == 1 else BETWEEN.join(filter(None, dict.fromkeys(cells)))


@dataclass(frozen=True)
class Listing:
    addresses: dict[str, Address]  # by the image's name, sorted
    rows: dict[str, Cells]  # of those that a table or an archive lists


def read_listing(sources: Sequence[Source], url_column: str | None) -> Listing:
    given = [source for source in sources if isinstance(source, str)]
    found = [_given(text) for text in given if not is_bucket(text)]
    found += list_objects(list(filter(is_bucket, given)))
    columns: dict[str, bool] = {}
    rows = defaultdict(list)  # by the address's version
    for path in (source for source in sources if isinstance(source, Path)):
        listed, column = _read_list(path, url_column)
        if not listed:
            raise UsageError(
                f"{path} is no image, and lists the address of none. From GBIF, download a Darwin "
                "Core Archive.\nIf you have the images, give their folder, and this as --metadata."
            )
        for name in listed[0][1]:
            is_media = name == column or bool(ADDRESS_COLUMNS.match(name))
            columns[name] = columns.get(name) or is_media
        for text, row in listed:
            found.append(address := Address.on_web(text))
            rows[address.version].append(row)
    names = names_of(found)
    # Of two spellings the first is kept, which is the user's own if they gave one.
    addresses = {names[address.version]: address for address in reversed(found)}
    return Listing(
        dict(sorted(addresses.items())),
        {names[k]: ListedRow(columns, own) for k, own in rows.items() if columns},
    )


def _given(text: str) -> Address:
    address = Address.on_web(text, is_own=True)
    if not (WEB_ADDRESS.match(text) and address.host):
        raise UsageError(f"{address.shown} is not a valid http, https, s3 or gs address")
    if address.shown.partition("?")[0].lower().endswith(LIST_SUFFIXES):
        raise UsageError(f"{address.shown} is no image; download it, and give that file")
    return address


def _read_list(path: Path, url_column: str | None) -> tuple[list[tuple[str, Cells]], str | None]:
    """Each address with its row, and a column that may have held them."""
    with open_archive(path) as archive:
        if archive:
            return list(archive.images()), "identifier" if archive.is_of_images else None
    if path.suffix.lower() == ".zip":
        with open_zip(path, MAX_STREAMED) as packed:
            if any(map(is_image_name, member_names(packed))):
                raise UsageError(f"{path} holds images; unzip it, and give their folder")
    headless = UsageError(f"{path} has several columns, so it needs a first line of their names")
    if BARE_LIST.match(_start_of(path)):
        lines = map(str.strip, decode(read_whole(path), path).splitlines())
        words = [line for line in lines if line and not line.startswith("#")]
        if any("\t" in line for line in words):
            raise headless
        return [(line, {}) for line in words], None
    table = read_records(path, HEADINGS, None)
    if any(map(is_address, table[0])):
        raise headless
    column = find_column(table, url_column, path) if url_column else _address_column(table, path)
    if column is None:
        return [], None
    return [(text, row) for row in table for text in addresses_in(row[column])], column


def _start_of(path: Path) -> str:
    """Addresses are ASCII, so this does for UTF-16 too."""
    return read_bytes(path, 10_000).replace(b"\0", b"").decode("ascii", "ignore")


def _address_column(table: Sequence[Cells], path: Path) -> str | None:
    names = (name for name in table[0] if not PAGE_COLUMNS.search(name))
    found: Collection[str] = [x for x in names if any(is_address(row[x]) for row in table)]
    found = [name for name in found if IMAGE_COLUMNS.search(name)] or found
    if len(found) > 1:
        raise UsageError(f"{path} has addresses under {' and '.join(found)}; give --url-column")
    return next(iter(found), None)
