"""A trial's field book: which of its columns say where a plot is, and what each row means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import product
from operator import itemgetter
from pathlib import Path
from string import ascii_lowercase

from plantseg.errors import UsageError
from plantseg.io.tables.user_table import find_column, read_user_table

# The usual headings, the likeliest first, without their spaces and punctuation.
_NO = "(number|num|no|nr|n)"
PLOT_NUMBER = (f"plot{_NO}", "plots?", f"{_NO}?(parcel+[ea]?|parz(ellen?)?){_NO}?", "plotid")
PLOT_NAME = (*PLOT_NUMBER, "plot(name|code|label)", "name", "id", "label")
POT_NAME = (f"(pot|well|cell|position|roi)({_NO}|id|name|label)?", *PLOT_NAME)
TRAY = f"(tray|plate|flat|dish|image|photo|file)({_NO}|id|name|label)?"
RANGE, ROW, COLUMN = (
    f"(field)?({words}){_NO}?"
    for words in (
        "range|rng",
        "row|linha|fila|reihe|positioncoordinatey",  # the last is BrAPI's
        "col|columna?|colonne|coluna|spalte|pass|positioncoordinatex",
    )
)
BLOCK = f"(rep|replicate|replication|block|bloc|blk){_NO}?"
TREATMENT = (
    "(treatment|treat|trt|variety|cultivar|genotype|entry|hybrid|line|accession|germplasm"
    f"|tratami?ento|traitement|variété|variedade?|sorte)(name|code|id|{_NO})?"
)
# A whole cell, so that neither `Plot size` in a sheet of notes nor `Col 1` in a map is taken.
HEADINGS = (
    r"(n[o°º]|field)?[\W_]*(plots?|parcel+[ea]?|parz(ellen?)?|range|rng|row|col(umn)?|pass)"
    rf"[\W_]*({_NO}|id|name|code|label)?\W*"
)
THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. ']\d{3})+")
EXPONENT = re.compile(r"\d(\.\d+)?e\+\d\d")
WHOLE_NUMBER = re.compile(r"(|.{0,40}?\D)(\d{1,15})(?:[.,]00?)?")  # with any prefix
USUAL = 0.8  # of the rows must share a prefix; in `A1` to `B9` it is part of the plot's place
LETTERS = {letter: number for number, letter in enumerate(ascii_lowercase, 1)}
_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
ROMAN = {"x" * (number // 10) + _UNITS[number % 10]: number for number in range(1, 40)}


def named_like(columns: Iterable[str], *patterns: str) -> list[str]:
    """The columns that fit a pattern, in the patterns' order."""
    plain = {name: re.sub(r"[\W_º]", "", name.casefold()) for name in columns}
    return [name for x in patterns for name, heading in plain.items() if re.fullmatch(x, heading)]


class FieldBook:
    def __init__(self, path: Path, key: str | None, encoding: str | None = None) -> None:
        """`key` names the column of plot numbers, or those of range and column, with a comma."""
        named = [re.escape(name.strip()) for name in (key, *key.split(","))] if key else []
        headings = re.compile(f"^({'|'.join(named) or HEADINGS})$", re.IGNORECASE)
        self.path, self.rows = path, read_user_table(path, headings, encoding)
        self.columns = list(self.rows[0])
        filled = [name for name in self.columns if self._is_mostly_filled(name)]
        names = named_like(filled, *PLOT_NAME[: len(PLOT_NUMBER) + 1])
        self.is_key_named = bool(key)
        self.keys = self._named(key) if key else self._places(filled) or names[:1]
        if not self.keys:
            raise UsageError(
                f"{path} has no column named like plot, nor like range and column; name it with "
                f"--field-book-key. Its columns are {', '.join(self.columns)}"
            )
        self.name_column = next(iter(names), None) if self.by_place else self.keys[0]

    @property
    def by_place(self) -> bool:
        return len(self.keys) == 2

    def numbers(self, column: str) -> list[int | None]:
        """Each row's number: 7 for `7`, `007`, `7.0`, or `P007` where nearly all are written so.

        A range or a column may also be a letter or a Roman numeral, if most of them are.
        """
        cells = [unicodedata.normalize("NFKC", row[column]).casefold() for row in self.rows]
        readings = [_in_digits(cells)]
        if self.by_place:
            readings += [list(map(notation.get, cells)) for notation in (ROMAN, LETTERS)]
        unread = [numbers.count(None) for numbers in readings]
        slips = 1 if len(cells) > 2 else 0  # `I` is a letter too, and one slip must not decide
        return next(x for x, n in zip(readings, unread, strict=True) if n <= min(unread) + slips)

    def grid_columns(self, ranges: int, columns: int) -> list[tuple[str, str]]:
        """Pairs of columns with unknown headings, whose numbers could be each plot's place."""
        known = named_like(self.columns, *PLOT_NAME, TREATMENT, BLOCK)
        numbers = {name: self.numbers(name) for name in self.columns if name not in known}
        along, across = (
            [name for name, own in numbers.items() if len(set(own) - {None}) == count]
            for count in (ranges, columns)
        )
        return [
            (a, b)
            for a, b in product(along, across)
            if len(set(zip(numbers[a], numbers[b], strict=True))) >= ranges * columns
        ]

    def _is_mostly_filled(self, column: str) -> bool:
        return 2 * sum(bool(row[column]) for row in self.rows) >= len(self.rows)

    def _named(self, key: str) -> list[str]:
        names = [key] if key in self.columns else [name.strip() for name in key.split(",")]
        if len(names) > 2:
            raise UsageError("--field-book-key takes one column, or two as RANGE,COLUMN")
        return [find_column(self.rows, name, self.path) for name in names]

    def _places(self, columns: list[str]) -> list[str]:
        """A book's `row` is a column beside `range`, and is a range beside `column`.

        Of a book that has all three, the pair that tells most plots apart is taken.
        """
        ranges, rows, across = (named_like(columns, x)[:1] for x in (RANGE, ROW, COLUMN))
        pairs = [x for x in (ranges + across, ranges + rows, rows + across) if len(x) == 2]
        apart = [len(set(map(itemgetter(*pair), self.rows))) for pair in pairs]
        # One plot more or fewer may be a slip, which must not change the pair.
        return next((x for x, n in zip(pairs, apart, strict=True) if n >= max(apart) - 1), [])


def _in_digits(cells: list[str]) -> list[int | None]:
    cells = [re.sub(r"\D", "", x) if THOUSANDS.fullmatch(x) else x for x in cells]
    cells = [f"{float(x):.15g}" if EXPONENT.fullmatch(x) else x for x in cells]
    found = [WHOLE_NUMBER.fullmatch(cell.lstrip("'")) for cell in cells]
    prefixes = Counter(match[1] for match in found if match)
    usual, count = max(prefixes.items(), key=itemgetter(1), default=("", 0))
    if count < USUAL * prefixes.total() and not 2 < count == prefixes.total() - 1:
        usual = ""
    return [int(match[2]) if match and match[1] == usual else None for match in found]
