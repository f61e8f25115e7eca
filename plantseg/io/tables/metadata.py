"""The user's catalogue or field book, joined to images by path, file name or barcode."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from plantseg.errors import UsageError
from plantseg.io.names import NameIndex, code_key, plain, without_extension
from plantseg.io.tables.user_table import KEY_COLUMNS, Table, find_column, read_user_table
from plantseg.io.text import UTF8

log = logging.getLogger(__name__)

RECORD_IDS = ("gbifID", "occurrenceID")  # downloaded images are often named by these
FILE_COLUMNS = re.compile(r"image|file|photo|path", re.IGNORECASE)
SUBJECT_COLUMNS = re.compile(r"barcode|catalog|accession|specimen|plot", re.IGNORECASE)
# Where a barcode may begin or end within a name: at punctuation, or as in `piperNY0123`.
BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[a-z])(?=[A-Z])")
SHORTEST_BARCODE = 5  # anything shorter would be found inside names by chance
EXTENSION = re.compile(r"\.[a-z]\w{1,3}$")
MAX_FOLDERS = 32
ABSOLUTE = re.compile(r"/|\w+:/")  # on any system, or a URL


class Metadata:
    """A table joined to `images`, which are paths from `root`. Without a file it has no columns."""

    def __init__(
        self,
        path: str | Path | None,
        key: str | None,
        images: Sequence[str],
        root: Path | None = None,
        by_barcode: bool = False,
        encoding: str | None = None,
    ) -> None:
        """With `by_barcode`, an image whose name has no row may yet find one by its barcode."""
        self.by_barcode = by_barcode and path is not None
        self._by_code: NameIndex[dict[str, str]] = NameIndex([])
        self.columns: list[str] = []
        self._rows: dict[str, dict[str, str]] = {}
        if path is None:
            if key:
                raise UsageError("--metadata-key needs --metadata")
            if encoding not in (None, UTF8):
                raise UsageError("--encoding needs --metadata")
            return
        self.path = path = Path(path)
        self._table = table = read_user_table(path, encoding=encoding)
        self.columns = list(table[0])
        keys = [find_column(table, key, path)] if key else _likely_keys(self.columns)
        joins = (_Join(table, name, images, root) for name in keys)
        join = max(joins, key=lambda join: (len(join.matches), len(join.ambiguous)))
        advice = "name the column with --metadata-key"
        if join.ambiguous:
            advice = f"{min(join.ambiguous)} fits images in several folders, so give its folder too"
        if by_barcode:
            self._by_code = NameIndex((code_key(row[k]), row) for k in keys for row in table)
        elif not join.matches:
            raise UsageError(
                f"nothing in {path} ({', '.join(keys)}) is the path, name or barcode of one image, "
                f"such as {images[0]}; {advice}"
            )
        for image, rows in join.matches.items():
            if any(row != rows[0] for row in rows):
                raise UsageError(f"{path} has {len(rows)} different rows for {image}; keep one")
            self._rows[image] = rows[0]
        self._advice = f"; {advice}" if join.ambiguous or not join.matches else ""
        if not by_barcode:
            self.warn_of([name for name in images if name not in join.matches])

    def warn_of(self, missing: Sequence[str]) -> None:
        if missing:
            message = "%s has no row for %d images, such as %s%s."
            log.warning(message, self.path, len(missing), missing[0], self._advice)

    def column(self, name: str) -> str:
        if not self.columns:
            raise UsageError(f"the column {name!r} must come from a --metadata file")
        return find_column(self._table, name, self.path)

    def of(self, image: str, barcodes: Sequence[str] = ()) -> dict[str, str]:
        """An image's row. Barcodes give one only if all that are listed lead to the same row."""
        if image in self._rows:
            return self._rows[image]
        rows = [
            row
            for key in filter(None, map(code_key, barcodes))
            for row in self._by_code.find([key])
        ]
        return rows[0] if rows and all(row == rows[0] for row in rows) else {}

    @property
    def rows_in_use(self) -> Collection[dict[str, str]]:
        """Every row that an image has or may get."""
        return self._table if self.by_barcode else self._rows.values()

    def names_beside(self, taken: Collection[str]) -> dict[str, str]:
        """Output names for the columns, prefixed where they clash with `taken`."""
        return {c: f"metadata_{c}" if c.casefold() in taken else c for c in self.columns}


def _likely_keys(columns: list[str]) -> list[str]:
    likely = [name for name in columns if KEY_COLUMNS.search(name)]
    return likely + [name for name in RECORD_IDS if name in columns] if likely else columns


class _Name(NamedTuple):
    """An image's path or a row's key, normalised."""

    text: str
    folders: list[str]  # the innermost first
    file: str
    stem: str

    @classmethod
    def of(cls, path: str) -> "_Name":
        *folders, file = (text := plain(path)).split("/")
        folders = [name for name in folders[::-1] if name not in ("", ".", "..")]
        stem = without_extension(file) if EXTENSION.search(file) else file
        return cls(text, folders[:MAX_FOLDERS], file, stem)

    def ending(self, depth: int) -> str:
        """The stem, with so many of its folders."""
        return "/".join([self.stem, *self.folders[:depth]])


class _Join:
    """The rows that one column gives each image."""

    def __init__(self, table: Table, column: str, images: Sequence[str], root: Path | None) -> None:
        texts = [plain(row[column]) for row in table]
        self._rows = NameIndex(pair for pair in zip(texts, table, strict=True) if pair[0])
        names = {image: _Name.of(image) for image in images}
        self._above = _Name.of(f"{root.absolute()}/").folders if root else None
        self._namesakes = Counter(name.stem for name in names.values())
        self._siblings = Counter((name.stem, *name.folders) for name in names.values())
        # A catalogue may list a million specimens for a box of scans, so the rest are not parsed.
        keys = [
            _Name.of(row[column])
            for text, row in zip(texts, table, strict=True)
            if (file := text.rpartition("/")[2]) in self._namesakes
            or file.rpartition(".")[0] in self._namesakes
        ]
        keys = list({key.text: key for key in keys}.values())
        self._exactly_in = NameIndex((key.ending(len(key.folders)), key) for key in keys)
        self._ending_in = NameIndex(
            (key.ending(depth), key) for key in keys for depth in range(len(key.folders) + 1)
        )
        places = {text.rpartition("/")[0] for text in texts}
        paths = (_Name.of(f"{place}/").folders for place in places)
        self._known = {tuple(path[:n]) for path in paths for n in range(len(path) + 1)}

        claims = defaultdict(list)
        for image, name in names.items():
            for key in self._keys_for(image, name):
                claims[key].append(image)
        self.matches: dict[str, Table] = {}
        self.ambiguous: list[str] = []
        for key, rivals in claims.items():
            folders = {image.rpartition("/")[0] for image in rivals}
            if len(folders) > 1 and _names_a_file(key, column):
                whole = _Name.of(key).folders
                rivals = [image for image in rivals if names[image].folders == whole]
                if not rivals:
                    self.ambiguous.append(key)
            for image in rivals:
                self.matches.setdefault(image, []).extend(self._rows.find([key]))

    def _keys_for(self, image: str, name: _Name) -> set[str]:
        """The keys that fit an image best: by its path or name, or else by a barcode within it."""
        # Only keys that end alike are compared, as every folder may hold a `001.jpg`.
        depth = len(name.folders) if self._namesakes[name.stem] > 1 else 0
        keys = list(self._ending_in.find([name.ending(depth)]))
        keys += [key for n in range(depth) for key in self._exactly_in.find([name.ending(n)])]
        fits = {key.text: fit for key in keys if (fit := self._fit(key, name))}
        if best := max(fits.values(), default=None):
            return {text for text, fit in fits.items() if fit == best}
        return next(({part} for part in _barcodes(image) if self._rows.find([part])), set())

    def _fit(self, key: _Name, name: _Name) -> tuple[bool, int, bool] | None:
        """How well a key of the same stem fits an image, or None if it means another file."""
        other_format = key.file not in (key.stem, name.file)
        if other_format and self._siblings[name.stem, *name.folders] > 1:
            return None
        folders = name.folders + (self._above or [])
        pairs = zip(key.folders, folders, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if shared < len(key.folders) and not self._is_copy(key, name, shared, other_format):
            return None
        return not other_format, shared, key.file == name.file

    def _is_copy(self, key: _Name, name: _Name, shared: int, other_format: bool) -> bool:
        """Whether a key whose folders are not all the image's means its original elsewhere."""
        if key.file == key.stem and not shared:  # a catalogue number, such as 2024/001
            return False
        folders = name.folders + (self._above or [])
        if shared < len(folders) and tuple(folders[: shared + 1]) in self._known:
            return False  # the table knows the image's own folder, and this row is for another
        if shared >= len(name.folders):  # they differ only above the input folder
            return bool(ABSOLUTE.match(key.text)) or self._above is None
        # A catalogue may list the master TIFF, wherever it is kept, for its JPEG.
        return other_format and bool(ABSOLUTE.match(key.text)) and self._namesakes[name.stem] == 1


def _names_a_file(key: str, column: str) -> bool:
    """A file's name means one image. A barcode or a plot may have images in many folders."""
    if EXTENSION.search(key) or FILE_COLUMNS.search(column):
        return True
    return len(key) < SHORTEST_BARCODE and not SUBJECT_COLUMNS.search(column)


def _barcodes(image: str) -> Iterator[str]:
    """Every part of an image's stem that could be a barcode, longest first."""
    stem = without_extension(image.rpartition("/")[2])
    cuts = sorted({0, len(stem), *(match.start() for match in BOUNDARY.finditer(stem))})
    parts = [stem[a:b] for a in cuts for b in cuts if b - a >= SHORTEST_BARCODE]
    for part in sorted(parts, key=len, reverse=True):
        yield plain(part)
        if len(bare := code_key(part)) >= SHORTEST_BARCODE:
            yield bare
