"""Match file names to labels, annotations and table rows. Each caller supplies its own keys."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from itertools import takewhile
from typing import Generic, TypeVar

T = TypeVar("T")

# Names that a camera or a database made up, whose digits are no catalogue number.
MADE_UP = re.compile(r"_?(img|dsc[nf]?|pxl|scan)[\W_]?\d+|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
CODE = re.compile(r"(?<![a-z])([a-z]*)[\W_]?(\d{5,})")  # any letters before a number, and that
# 2026-05-15 or 20260515, which may run on into a time, as in 202605151030.
YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)"
    r"(?:[-_./](\d\d?)[-_./](\d\d?)|(\d\d)(\d\d)(?:(?:[01]\d|2[0-3])(?:[0-5]\d){1,2})?)(?!\d)"
)


class NameIndex(Generic[T]):
    """Values by key. A key may have several."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._values: dict[str, list[T]] = {}
        for key, value in entries:
            self._values.setdefault(key, []).append(value)

    def find(self, keys: Iterable[str]) -> list[T]:
        """The values of the first of `keys` that has any, so list the most exact key first."""
        return next((self._values[key] for key in keys if key in self._values), [])


def name_keys(path: str) -> list[str]:
    """The keys of a relative path: itself, then its file name, each with and without extension."""
    names = plain(path), plain(path.rpartition("/")[2])
    return [key for name in names for key in (name, without_extension(name))]


def plain(name: str) -> str:
    """Normalise letter case, slashes and accents, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")


def without_extension(name: str) -> str:
    return posixpath.splitext(name)[0]


def code_key(barcode: str) -> str:
    """Catalogues write `NY 00499088` or `NY-00499088` where the bars say `NY00499088`."""
    return re.sub(r"(?<!\d)[\s_-]|[\s_-](?!\d)", "", plain(barcode).strip())


def names_another_code(path: str, barcodes: Iterable[str]) -> bool:
    """Whether a file's name holds a code of the same form as a barcode, and is none of them."""
    stem = MADE_UP.sub("", plain(without_extension(path.rpartition("/")[2])))
    alike = False
    for letters, digits in (code for text in barcodes for code in CODE.findall(plain(text))):
        for own_letters, own_digits in CODE.findall(stem):
            same_number = own_digits.lstrip("0") == digits.lstrip("0")
            if same_number and (len(own_letters) != len(letters) or own_letters == letters):
                return False
            alike |= len(own_digits) == len(digits)
    return alike


def dates_in(text: str) -> Iterator[tuple[date, range]]:
    """Each date that starts with its year, and where it stands."""
    for match in YEAR_FIRST.finditer(text):
        with suppress(ValueError):
            yield date(*map(int, filter(None, match.groups()))), range(*match.span())


def matched_text(regex: re.Pattern[str], name: str) -> str | None:
    """What the pattern's groups, or else the whole pattern, match in a name."""
    if not (match := regex.search(name)):
        return None
    return "/".join(match.groups("")) if regex.groups else match[0]


def natural_key(name: str) -> list[tuple[int, str]]:
    """For sorting, so that `N80` comes before `N120`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(x.lstrip("0")), x.lstrip("0")) if i % 2 else (0, x) for i, x in enumerate(parts)]


def in_common(one: Sequence[str], other: Sequence[str]) -> int:
    """How many parts two paths share, from their start."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
