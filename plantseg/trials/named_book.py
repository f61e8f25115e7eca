"""`--field-book` with `predict`: a layout, joined by name to plots that already have names."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.names import without_extension
from plantseg.io.tables.user_table import find_column, read_user_table
from plantseg.trials.field_book import COLUMN, POT_NAME, ROW, TRAY, named_like
from plantseg.trials.plot_attributes import Cells
from plantseg.trials.tray import MOST_POTS, pot_name

log = logging.getLogger(__name__)

HEADINGS = r"(plot|pot|well|cell|position|row|col(umn)?|tray)[\W_]*(number|no|id|name|label)?\W*"
WORD = re.compile(r"[0-9]+|[^\W0-9_]+")
MOST_WORDS = 60  # of a path, from its end
Words = tuple[str, ...]


class NamedBook:
    """Where a pot has several rows, a column of trays may tell them apart."""

    def __init__(
        self, path: Path, key: str | None, names: Sequence[str], has_trays: bool = False
    ) -> None:
        """`names` are the plots'. `key` names the book's column of them, or its row and column."""
        named = "|".join(re.escape(name.strip()) for name in key.split(",")) if key else HEADINGS
        self.path, self._names = path, names
        self._wanted = [_words(name) for name in names]
        self._rows = read_user_table(path, re.compile(f"^({named})$", re.IGNORECASE))
        self._keys = self._find_keys(key)
        self._places = self._places_by(self._keys)
        self.tray_column = self._find_tray_column() if has_trays else None
        self._by_tray: dict[Words, dict[Words, Cells]] = {}
        for row, place in zip(self._rows, self._places, strict=True):
            own = self._by_tray.setdefault(_words(row.get(self.tray_column or "", "")), {})
            if place in self._wanted and own.setdefault(place, row) != row:
                advice = ", or add a column named tray" if has_trays else ""
                raise UsageError(
                    f"{path} has different rows for {' '.join(row[x] for x in self._keys)}; "
                    f"keep one{advice}"
                )
        self.trays = len(self._by_tray)
        self._tray_index = {tray: index for index, tray in enumerate(self._by_tray) if tray}

    def joined_to(self, plots: Sequence[Cells], tray: int | None = 0) -> list[Cells]:
        """The plots' own cells, and then the book's for one of its trays, or else empty ones."""
        found = {} if tray is None else list(self._by_tray.values())[tray]
        taken, names = set(map(str.casefold, plots[0])), {}
        for column in self._rows[0]:
            if [column] != self._keys:
                names[column] = f"book_{column}" if column.casefold() in taken else column
        return [
            own | {name: found.get(place, {}).get(column, "") for column, name in names.items()}
            for own, place in zip(plots, self._wanted, strict=True)
        ]

    def tray_of(self, image: str, metadata: Mapping[str, str]) -> int | None:
        """The tray that an image's metadata names under the same heading, or else its path."""
        if not self.tray_column:
            return 0
        cells, heading = {k.casefold(): x for k, x in metadata.items()}, self.tray_column.casefold()
        if heading != "image" and (stated := cells.get(f"metadata_{heading}", cells.get(heading))):
            return self._tray_index.get(_words(stated))

        words, noun = _words(image)[-MOST_WORDS:], _words(heading)[0]
        parts = set(map(_words, without_extension(image).split("/")))
        spans = [
            (start, stop)
            for stop in range(len(words) + 1)
            for start in range(stop)
            if (tray := words[start:stop]) in self._tray_index
            # A bare number or letter may be anything, so it must follow `tray`, or stand alone.
            and (not _is_bare(tray) or tray in parts or words[start - 1 : start] == (noun,))
        ]
        found = {
            words[start:stop]
            for start, stop in spans
            if not any(a <= start and stop <= b and b - a > stop - start for a, b in spans)
        }
        return self._tray_index[found.pop()] if len(found) == 1 else None

    def warn_of_unmatched(self) -> None:
        rows, known = zip(self._rows, self._places, strict=True), set(self._wanted)
        if unknown := [" ".join(row[x] for x in self._keys) for row, at in rows if at not in known]:
            message = "Rows of %s that name no plot: %d (%.100s)."
            log.warning(message, self.path, len(unknown), ", ".join(unknown))
        listed = set(self._places)
        if lacking := [name for name in self._names if _words(name) not in listed]:
            message = "Plots that have no row in %s: %d (%.100s)."
            log.warning(message, self.path, len(lacking), ", ".join(lacking))

    def _find_keys(self, key: str | None) -> list[str]:
        """Under an unknown heading only names such as `A1` will do; numbers may be anything's."""
        columns, known = list(self._rows[0]), set(self._wanted)
        if key:
            named = [key] if key in columns else [name.strip() for name in key.split(",", 1)]
            candidates = [[find_column(self._rows, name, self.path) for name in named]]
        else:
            candidates = [[name] for name in named_like(columns, *POT_NAME)]
            place = named_like(columns, ROW)[:1] + named_like(columns, COLUMN)[:1]
            candidates += [place] if len(place) == 2 else []
            candidates += [] if all(map(_is_bare, known)) else [[name] for name in columns]
        matches = [len(known.intersection(self._places_by(keys))) for keys in candidates]
        if not any(matches):
            raise UsageError(
                f"{self.path} needs a row for each plot, with a name such as {self._names[0]} "
                f"under `plot` or --field-book-key; its columns are {', '.join(columns):.200}"
            )
        return candidates[matches.index(max(matches))]

    def _places_by(self, keys: Sequence[str]) -> list[Words]:
        """Each row's plot. A grid's row may be given as a letter or as a number."""
        if len(keys) == 1:
            return [_words(row[keys[0]]) for row in self._rows]
        letters = {_words(str(n + 1)): _words(pot_name(n, 0))[:1] for n in range(MOST_POTS)}
        pairs = ([_words(row[key]) for key in keys] for row in self._rows)
        return [letters.get(row, row) + column for row, column in pairs]

    def _find_tray_column(self) -> str | None:
        """It is only needed, and so only used, where a pot's name recurs."""
        places = list(filter(None, self._places))
        named = named_like(self._rows[0], TRAY) if len(set(places)) < len(places) else []
        return next((x for x in named if len({row[x] for row in self._rows}) > 1), None)


def _words(text: str) -> Words:
    """So that `A1`, `a01` and `A-1` are one name, and so are `7`, `007` and `7.0`."""
    plain = unicodedata.normalize("NFKC", text).casefold().removesuffix(".0")
    return tuple(word.lstrip("0") or "0" for word in WORD.findall(plain))


def _is_bare(words: Words) -> bool:
    return len(words) == 1 and (words[0].isdigit() or len(words[0]) == 1)
