"""One of the user's tables, joined to images by path, file name or barcode."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.names import NameIndex, code_key
from plantseg.io.tables.joining import MEDIA_COLUMNS, Cells, Join, codes_within
from plantseg.io.tables.user_table import KEY_COLUMNS

RECORD_IDS = ("gbifID", "occurrenceID")  # downloaded images are often named by these
CODE_39 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-. $/+%"  # in the order of their values


class Catalogue:
    def __init__(
        self,
        path: Path,
        table: Sequence[Cells],
        key: str | None,
        images: Sequence[str],
        root: Path | None,
        by_barcode: bool,
    ) -> None:
        """With `by_barcode`, an image whose name has no row may yet find one by its barcode."""
        self.path, self.table = path, table
        self.keys = [key] if key else _likely_keys(list(table[0]))
        join = _best_join(path, (Join(table, name, images, root) for name in self.keys))
        self.key = join.column
        advice = "name the column with --metadata-key"
        if join.ambiguous:
            advice = f"{min(join.ambiguous)} fits images in several folders, so give its folder too"
        elif join.doubtful:
            advice = f"several rows fit the name {join.doubtful[0]}, so list it by its whole name"
        if not (join.matches or by_barcode):
            raise UsageError(
                f"nothing in {path} ({', '.join(self.keys)}) is the path, name or barcode of one "
                f"image, such as {images[0]}; {advice}"
            )
        self.advice = advice if join.ambiguous or join.doubtful or not join.matches else ""
        for image, rows in join.matches.items():
            if not _are_equal(rows):
                raise UsageError(f"{path} has {len(rows)} different rows for {image}; keep one")
        self.by_name = {image: rows[0] for image, rows in join.matches.items()}

        codes = [(code_key(row[k]), row) for k in self.keys for row in table] if by_barcode else []
        self._by_code = NameIndex(pair for pair in codes if pair[0])
        self._forms = {_form(code) for code, _ in codes}

    def row(self, image: str, barcodes: Sequence[str] = ()) -> Cells | None:
        """Barcodes give one only if all that are listed lead to the same row."""
        if image in self.by_name:
            return self.by_name[image]
        rows = [row for text in barcodes for row in self._rows_of(text)]
        return rows[0] if rows and _are_equal(rows) else None

    def _rows_of(self, barcode: str) -> list[Cells]:
        """A label may add a check character, or the herbarium's name or web address."""
        find = self._by_code.find
        if rows := find([code_key(barcode)]):
            return rows
        # If the catalogue has numbers of this form, the last digit is more likely the number's own.
        is_longer = _form(code_key(barcode)) not in self._forms
        if is_longer and _ends_in_check(barcode) and (rows := find([code_key(barcode[:-1])])):
            return rows
        codes = codes_within(barcode, lambda key: find([key]))
        return [row for code in codes if re.search(r"\d", code) for row in find([code])]


class Joined(Catalogue):
    """A table whose rows are known to be these images', as it gave their addresses."""

    def __init__(self, path: Path, by_name: Mapping[str, Cells]) -> None:
        self.path, self.by_name, self.table = path, dict(by_name), list(by_name.values())
        self.keys, self.key, self.advice = [], "", ""

    def row(self, image: str, barcodes: Sequence[str] = ()) -> Cells | None:
        return self.by_name.get(image)


def _likely_keys(columns: list[str]) -> list[str]:
    media = [name for name in columns if MEDIA_COLUMNS.fullmatch(name)]
    likely = [name for name in columns if KEY_COLUMNS.search(name) and name not in media]
    return likely + [x for x in RECORD_IDS if x in columns] + media if likely or media else columns


def _best_join(path: Path, joins: Iterator[Join]) -> Join:
    """The one that fits most images. Another that fits them as well must give the same rows."""
    best, rival = next(joins), None
    for join in joins:
        if _fit(join) > _fit(best):
            best, rival = join, None
        elif join.matches.keys() == best.matches.keys() and _contradicts(join, best):
            rival = join
    if rival:
        raise UsageError(
            f"{best.column} and {rival.column} in {path} both fit the images, but give them "
            "different rows; name one with --metadata-key"
        )
    return best


def _fit(join: Join) -> tuple[int, int]:
    return len(join.matches), len(join.ambiguous) + len(join.doubtful)


def _contradicts(join: Join, other: Join) -> bool:
    """A column that gives some image several rows, as a species does, is no key."""
    matches = join.matches.items()
    is_key = all(_are_equal(rows) for _, rows in matches)
    return is_key and not all(_are_equal([*rows, *other.matches[x]]) for x, rows in matches)


def _are_equal(rows: Sequence[Cells]) -> bool:
    return all(row is rows[0] or row == rows[0] for row in rows)


def _form(code: str) -> str:
    return re.sub(r"\d", "0", code)


def _ends_in_check(text: str) -> bool:
    """Code 39's modulo 43, or the modulo 10 of ITF. Both are optional, so readers leave them in."""
    if not text or not set(text) <= set(CODE_39):
        return False
    *values, check = map(CODE_39.index, text)
    weighted = 3 * sum(values[::-2]) + sum(values[-2::-2])
    return sum(values) % 43 == check or (text.isdigit() and -weighted % 10 == check)
