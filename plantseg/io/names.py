"""Match file names to labels, annotations and table rows. Each caller supplies its own keys."""

import posixpath
import unicodedata
from collections.abc import Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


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
