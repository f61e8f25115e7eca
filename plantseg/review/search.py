"""Find images by what a person types, whatever its case and however its accents are encoded."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from plantseg.review.listing import Listing


class Search:
    """Each word must be in the image's name, in one of the columns `texts`, or a whole cell.

    Part of a figure is not a match, since any few digits are somewhere in a row.
    """

    def __init__(self, typed: str, table: Listing, texts: Collection[str]) -> None:
        self._typed, self._table, self._texts = _folded(typed).strip(), table, texts

    def finds(self, image: str) -> bool:
        name = _folded(image)
        if not (words := [word for word in self._typed.split() if word not in name]):
            return True
        line = _folded(self._table.lines.get(image, ([], ""))[1]).replace('""', '"')
        if not all(word in line for word in words):  # which spares parsing most rows
            return False
        cells = {column: _folded(cell) for column, cell in self._table.row(image).items()}
        text = " ".join(cells.get(column, "") for column in self._texts)
        return all(word in text or word in cells.values() for word in words)

    def is_exactly(self, image: str) -> bool:
        """Whether what was typed is the image's whole name, or one of its barcodes or texts."""
        path, row = PurePosixPath(image), self._table.row(image)
        parts = (part for column in self._texts for part in row.get(column, "").split(";"))
        return self._typed in map(_folded, (image, path.name, path.stem, *parts))


def with_value(cells: Mapping[str, str], typed: str) -> set[str]:
    """`1` should not bring in plot 12, but `Viola` should bring in every species."""
    typed, cells = _folded(typed), {image: _folded(cell) for image, cell in cells.items()}
    pattern = re.escape(typed)
    if typed in cells.values():
        pattern = rf"(?<![\w.]){pattern}(?!\w|\.\d)"
    return {image for image, cell in cells.items() if re.search(pattern, cell)}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())
