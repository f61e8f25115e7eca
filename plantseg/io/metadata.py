"""The user's catalogue or field book, joined to images by file name or barcode."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.names import NameIndex, name_keys, plain, without_extension
from plantseg.io.user_table import find_column, read_user_table

log = logging.getLogger(__name__)

KEY_COLUMNS = re.compile(r"image|file|photo|barcode|catalog|accession|specimen", re.IGNORECASE)
# Where a barcode may begin or end within a name: at punctuation, or as in `piperNY0123`.
BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[a-z])(?=[A-Z])")
EXTENSION = re.compile(r"\.[a-z]\w{1,3}$")
SHORTEST_BARCODE = 5  # anything shorter would be found inside names by chance


class Metadata:
    """A table joined to `images`. Without a file it has no columns."""

    def __init__(self, path: str | Path | None, key: str | None, images: Sequence[str]) -> None:
        self.columns: list[str] = []
        self._rows: dict[str, dict[str, str]] = {}
        if path is None:
            if key:
                raise UsageError("--metadata-key needs --metadata")
            return
        self.path = path = Path(path)
        self._table = table = read_user_table(path)
        self.columns = list(table[0])
        likely = [name for name in self.columns if KEY_COLUMNS.search(name)] or self.columns
        keys = [find_column(table, key, path)] if key else likely
        matches = max((_match(table, name, images) for name in keys), key=len)
        if not matches:
            raise UsageError(
                f"nothing in {path} ({', '.join(keys)}) is the name or barcode of an image, "
                f"such as {images[0]}; name the column with --metadata-key"
            )
        for image, rows in matches.items():
            if any(row != rows[0] for row in rows):
                raise UsageError(f"{path} has {len(rows)} different rows for {image}; keep one")
            self._rows[image] = rows[0]
        if missing := [image for image in images if image not in matches]:
            log.warning("%s has no row for %d images, such as %s.", path, len(missing), missing[0])

    def column(self, name: str) -> str:
        if not self.columns:
            raise UsageError(f"the column {name!r} must come from a --metadata file")
        return find_column(self._table, name, self.path)

    def of(self, image: str) -> dict[str, str]:
        return self._rows.get(image, {})

    def names_beside(self, taken: Collection[str]) -> dict[str, str]:
        """Output names for the columns, prefixed where they clash with `taken`."""
        return {c: f"metadata_{c}" if c.casefold() in taken else c for c in self.columns}


def _match(
    table: Sequence[dict[str, str]], column: str, images: Sequence[str]
) -> dict[str, list[dict[str, str]]]:
    rows = [(plain(row[column]), row) for row in table]
    by_key = NameIndex(rows)
    # A catalogue may list full paths, or the master TIFF of a JPEG. Those match by a unique stem.
    by_stem = NameIndex((name_keys(key)[-1], row) for key, row in rows if EXTENSION.search(key))
    uses = Counter(name_keys(image)[-1] for image in images)
    matches = {
        image: by_key.find(_keys(image))
        or by_stem.find(stem for stem in name_keys(image)[-1:] if uses[stem] == 1)
        for image in images
    }
    return {image: found for image, found in matches.items() if found}


def _keys(image: str) -> Iterator[str]:
    """The image's names, then every part of its stem that could be a barcode, longest first."""
    yield from name_keys(image)
    stem = without_extension(image.rpartition("/")[2])
    cuts = sorted({0, len(stem), *(match.start() for match in BOUNDARY.finditer(stem))})
    parts = [plain(stem[a:b]) for a in cuts for b in cuts if b - a >= SHORTEST_BARCODE]
    yield from sorted(parts, key=len, reverse=True)
