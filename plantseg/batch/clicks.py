"""The tables in which `review` keeps a person's clicks.

Each is an ordinary table of points, whose images are paths from its own folder. A row also has its
image's digest, so that it follows a renamed image, and is never taken for another of that name.
"""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from plantseg.errors import BadFileError, UsageError
from plantseg.io.tables.delimited import split_rows
from plantseg.io.tables.write import Row, write_table
from plantseg.io.text import decode, parse_number, read_bytes
from plantseg.runtime.files import partial_path, put_in_place, relative, stamp, sync
from plantseg.store.folder import Store
from plantseg.store.identity import identify
from plantseg.store.records import ImageRecord, image_root
from plantseg.store.verdicts import CONTENT

log = logging.getLogger(__name__)

EXAMPLES_TABLE = "examples.csv"
COLUMNS = ("image", "class", "x", "y")
BOX_COLUMNS = ("width", "height")
OFFERED = "offered"


class Click(NamedTuple):
    """A pixel with a class, or the top left pixel of a box."""

    name: str
    x: int
    y: int
    width: int = 0
    height: int = 0
    offered: bool = False  # as in an `Example`

    def holds(self, x: float, y: float) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class ClickTable:
    """It is read again whenever its file has changed. A person's own columns are kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read: tuple[list[int] | None, list[str], list[Row]] = None, [], []

    @property
    def rows(self) -> list[Row]:
        return self._current()[1]

    @property
    def is_from_review(self) -> bool:
        """A person may have put a table of their own under this name."""
        return CONTENT in self._current()[0]

    def of(self, record: ImageRecord, path: Path) -> list[Click]:
        """The clicks on one image, which lies at `path`."""
        return [self._click(row) for row in self._rows_of(record, path)]

    def change(
        self, record: ImageRecord, path: Path, removed: Collection[Click], added: Sequence[Click]
    ) -> None:
        """The caller holds the folder's lock."""
        own = self._rows_of(record, path)
        gone = {id(row) for row in own if self._click(row) in removed}
        kept = {self._click(row) for row in own if id(row) not in gone}
        new = [self.row(path, x, record.source.digest) for x in added if x not in kept]
        self.write([*(row for row in self.rows if id(row) not in gone), *new])

    def row(self, image: Path, click: Click, digest: str = "") -> Row:
        row = dict(zip(COLUMNS, (self.name_of(image), *map(str, click)), strict=False))
        box = dict(zip(BOX_COLUMNS, map(str, click[3:]), strict=False)) if click.width else {}
        return row | box | ({OFFERED: "true"} if click.offered else {}) | {CONTENT: digest}

    def name_of(self, image: Path) -> str:
        return relative(image, self.path.parent)

    def write(self, rows: Sequence[Row]) -> None:
        names = *COLUMNS, *self._current()[0], *(name for row in rows for name in row), CONTENT
        write_table(partial := partial_path(self.path), list(dict.fromkeys(names)), rows)
        sync(partial)
        put_in_place(partial, self.path)

    def _rows_of(self, record: ImageRecord, path: Path) -> list[Row]:
        keys = {*record.source.digests, record.image, self.name_of(path)}
        return [row for row in self.rows if (row.get(CONTENT) or row.get("image")) in keys]

    def _click(self, row: Row) -> Click:
        cells = [row.get(name) or "0" for name in (*COLUMNS[2:], *BOX_COLUMNS)]
        try:
            x, y, width, height = (math.floor(parse_number(cell) + 0.5) for cell in cells)
        except (ValueError, OverflowError) as error:
            raise UsageError(f"{self.path} has a bad number: {error}") from None
        return Click(row.get("class", ""), x, y, width, height, was_offered(row))

    def _current(self) -> tuple[list[str], list[Row]]:
        if (now := stamp(self.path)) != self._read[0]:
            rows = split_rows(decode(read_bytes(self.path), self.path), self.path) if now else []
            lines = [cells for _, cells in rows if any(cells)]
            header = [x.casefold() if x.casefold() in COLUMNS else x for x in (lines or [[]])[0]]
            self._read = now, header, [dict(zip(header, x, strict=False)) for x in lines[1:]]
        return self._read[1:]


def was_offered(row: Mapping[str, str]) -> bool:
    return row.get(OFFERED, "").casefold() == "true"


def taught_in(path: Path) -> ClickTable | None:
    """The examples that `review` saved, given their file or their output folder."""
    table = ClickTable(path / EXAMPLES_TABLE if path.is_dir() else path)
    is_named = table.path.name == EXAMPLES_TABLE and table.path.is_file()
    return table if is_named and table.is_from_review else None


def located(table: ClickTable, root: Path | None) -> list[Row]:
    """The rows with their images' present paths. `root` is where the folder's images are now."""
    store = Store(table.path.parent, images=root)
    wanted, records = {row.get(CONTENT) for row in table.rows}, dict[str | None, ImageRecord]()
    if store.job and "inputs" in store.job:
        root = root or image_root(store)
        for record in ImageRecord.load_all(store):
            records |= dict.fromkeys(wanted & {*record.source.digests}, record)

    @cache
    def place(name: str, digest: str) -> str | None:
        record = records.get(digest)
        for path in (table.path.parent / name, *([root / record.image] if root and record else [])):
            try:
                if digest in identify(path, record.source if record else None).digests:
                    return table.name_of(path)
            except BadFileError:
                continue
        return None

    rows = [dict.fromkeys((*COLUMNS, CONTENT), "") | row for row in table.rows]
    names = [place(x["image"], x[CONTENT]) if x[CONTENT] else x["image"] for x in rows]
    if gone := [row["image"] for row, name in zip(rows, names, strict=True) if name is None]:
        log.warning(
            "%d examples of %s are left out, as images such as %s have moved or changed.",
            len(gone),
            table.path,
            gone[0],
        )
    return [row | {"image": x} for row, x in zip(rows, names, strict=True) if x is not None]
