"""The columns that the user's catalogues or field books add to each image."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.addresses import without_credentials
from plantseg.io.tables.catalogue import Catalogue, Joined
from plantseg.io.tables.darwin_core import OCCURRENCE_ID
from plantseg.io.tables.joining import Cells
from plantseg.io.tables.user_table import KEY_COLUMNS, find_column, read_records
from plantseg.io.text import UTF8

log = logging.getLogger(__name__)

Files = str | Path | Sequence[str | Path] | None
UNUSED, UNUSED_COLUMNS = "unmatched.csv", ("file", "column", "key")


def listed_files(files: Files) -> list[Path]:
    named = [files] if isinstance(files, str | Path) else files or []
    return list(dict.fromkeys(map(Path, named)))


class Metadata:
    """Tables joined to `images`, which are paths from `root`. Without a file it has no columns.

    A column that several tables have is one column, so a catalogue may come in parts.
    """

    def __init__(
        self,
        files: Files,
        key: str | None,
        images: Sequence[str],
        root: Path | None = None,
        by_barcode: bool = False,
        encoding: str | None = None,
        fetched: Joined | None = None,
    ) -> None:
        """With `by_barcode`, an image whose name has no row may yet find one by its barcode.

        `fetched` is given for images that have addresses, with any rows that listed those.
        """
        tables = {path: read_records(path, KEY_COLUMNS, encoding) for path in listed_files(files)}
        if key and not tables:
            raise UsageError("--metadata-key needs --metadata")
        if encoding not in (None, UTF8) and not tables:
            raise UsageError("--encoding needs --metadata")
        listed = [fetched] if fetched and fetched.table else []
        self._are_fetched = fetched is not None
        self._files = " or ".join(map(str, [*(own.path for own in listed), *tables]))
        self.by_barcode = by_barcode and bool(tables)
        self._names: dict[str, str] = {}  # the first spelling of each column's
        every = *(own.table for own in listed), *tables.values()
        for name in (name for table in every for name in table[0]):
            self._names.setdefault(name.casefold(), name)
        self.columns = list(self._names.values())
        key = key and self.column(key)
        self._catalogues: list[Catalogue] = [*listed]
        self._catalogues += [
            Catalogue(path, table, _own_name(table[0], key), images, root, by_barcode)
            for path, table in tables.items()
        ]
        for image in images if len(self._catalogues) > 1 else ():
            if column := next(self._conflicts(self._rows(image)), None):
                files = " and ".join(str(own.path) for own in self._catalogues)
                raise UsageError(f"{files} differ in the {column} of {image}; rename one column")
        if not by_barcode:
            self.warn_of(dict.fromkeys(images, ()))

    def column(self, name: str) -> str:
        if not self.columns:
            raise UsageError(f"the column {name!r} must come from a --metadata file")
        return find_column([dict.fromkeys(self.columns, "")], name, self._files)

    def of(self, image: str, barcodes: Sequence[str] = ()) -> dict[str, str]:
        """An image's cells. One on which the tables differ is empty."""
        rows = self._rows(image, barcodes)
        cells: dict[str, str] = {}
        for row in reversed(rows):
            cells |= {name: cell for name, cell in row.items() if cell or name not in cells}
        return cells | dict.fromkeys(self._conflicts(rows), "")

    def cells_in_use(self, column: str) -> Iterator[tuple[Path, str]]:
        """Each cell of a column that an image has or may get, after its file."""
        for own in self._catalogues:
            if name := _own_name(own.table[0], column):
                rows = own.table if self.by_barcode else own.by_name.values()
                yield from ((own.path, row[name]) for row in rows)

    def warn_of(self, barcodes: Mapping[str, Sequence[str]]) -> None:
        """Of the images that lack a table's columns. `barcodes` has every image's."""
        for own in self._catalogues:
            columns = {self._names[name.casefold()] for name in own.table[0]} - {own.key}
            missing = [
                image
                for image, codes in barcodes.items()
                if own.row(image, codes) is None
                and not (columns and columns <= self.of(image, codes).keys())
            ]
            if missing:
                advice = own.advice and f"; {own.advice}"
                message = "%s has no row for %d images, such as %s%s."
                log.warning(message, own.path, len(missing), missing[0], advice)

    def unused(self, barcodes: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
        """The rows that none of the images has, with `UNUSED_COLUMNS`."""
        left = []
        for own in self._catalogues:
            rows = filter(None, (own.row(image, codes) for image, codes in barcodes.items()))
            used = {tuple(row[key] for key in own.keys) for row in rows}
            left += [
                {
                    "file": own.path.name,
                    "column": own.key,
                    "key": self._shown(own.key, row[own.key]),
                }
                for row in own.table
                if tuple(row[key] for key in own.keys) not in used
            ]
        return left

    def names_beside(self, taken: Collection[str]) -> dict[str, str]:
        """Output names for the columns, prefixed where they clash with `taken`."""
        return {c: f"metadata_{c}" if c.casefold() in taken else c for c in self.columns}

    def _rows(self, image: str, barcodes: Sequence[str] = ()) -> list[dict[str, str]]:
        rows = filter(None, (own.row(image, barcodes) for own in self._catalogues))
        return [
            {self._names[name.casefold()]: self._shown(name, cell) for name, cell in row.items()}
            for row in rows
        ]

    def _shown(self, column: str, cell: str) -> str:
        is_id = column.casefold() == OCCURRENCE_ID.casefold()
        return without_credentials(cell, is_id) if self._are_fetched else cell

    def _conflicts(self, rows: Sequence[Cells]) -> Iterator[str]:
        """Keys may differ, as `a.jpg` and `a` do."""
        keys = {own.key.casefold() for own in self._catalogues}
        for name in self.columns if len(rows) > 1 else ():
            if name.casefold() not in keys and len({x.get(name, "") for x in rows} - {""}) > 1:
                yield name


def _own_name(row: Cells, column: str | None) -> str | None:
    return next((name for name in row if column and name.casefold() == column.casefold()), None)
