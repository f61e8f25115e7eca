"""The user's catalogue or field book, joined to images by file name or barcode."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.discovery import plain, without_extension
from plantseg.io.user_table import find_column, read_user_table

log = logging.getLogger(__name__)

KEY_COLUMNS = re.compile(r"image|file|photo|barcode|catalog|accession|specimen", re.IGNORECASE)
# Where a barcode may begin or end within a name: at punctuation, or as in `piperNY0123`.
BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[a-z])(?=[A-Z])")
SHORTEST_BARCODE = 5  # anything shorter would be found inside names by chance


class Metadata:
    """With no file, it has no columns and adds nothing."""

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
        if unmatched := [image for image in images if image not in matches]:
            log.warning(
                "%s has no row for %d images, such as %s.", path, len(unmatched), unmatched[0]
            )

    def column(self, name: str) -> str:
        if not self.columns:
            raise UsageError(f"the column {name!r} must come from a --metadata file")
        return find_column(self._table, name, self.path)

    def of(self, image: str) -> dict[str, str]:
        return self._rows.get(image, {})

    def names_beside(self, taken: Collection[str]) -> dict[str, str]:
        """What to call each column in a table that has `taken` already."""
        return {c: f"metadata_{c}" if c.casefold() in taken else c for c in self.columns}


def _match(
    table: Sequence[dict[str, str]], column: str, images: Sequence[str]
) -> dict[str, list[dict[str, str]]]:
    by_key = defaultdict(list)
    for row in table:
        by_key[plain(row[column])].append(row)
    # A catalogue may give full paths, or the master TIFF's name for its JPEG.
    # A name that several images share says too little for that.
    uses = Counter(plain(Path(image).stem) for image in images)
    by_stem: dict[str, list[dict[str, str]]] = defaultdict(list)
    for key, rows in by_key.items():
        if re.search(r"\.[a-z]\w{1,3}$", key):
            by_stem[without_extension(key.rpartition("/")[2])] += rows
    matches = {}
    for image in images:
        rows = next((by_key[k] for k in map(plain, _keys(image)) if k in by_key), [])
        stem = plain(Path(image).stem)
        if rows := rows or (by_stem[stem] if uses[stem] == 1 else []):
            matches[image] = rows
    return matches


def _keys(image: str) -> Iterator[str]:
    """What a row might call this image, the most exact first."""
    filename = image.rpartition("/")[2]
    stem = without_extension(filename)
    yield from (image, without_extension(image), filename, stem)
    cuts = sorted({0, len(stem), *(match.start() for match in BOUNDARY.finditer(stem))})
    parts = [stem[a:b] for a in cuts for b in cuts if b - a >= SHORTEST_BARCODE]
    yield from sorted(parts, key=len, reverse=True)
