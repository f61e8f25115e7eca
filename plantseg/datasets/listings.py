"""The text files beside a set of labels that list its classes, or a split's images."""

from functools import lru_cache
from pathlib import Path

from plantseg.io.images.read import is_image_name
from plantseg.io.names import plain, without_extension
from plantseg.io.text import decode, read_bytes
from plantseg.runtime.files import stamp


def lines_of(path: Path) -> tuple[str, ...]:
    """The lines that are not empty. Every label file asks again, so they are remembered."""
    return _lines(path, str(stamp(path)))


def listed_stems(path: Path) -> frozenset[str]:
    """The `plain` name of each listed image, without its folders or its extension."""
    return _stems(path, str(stamp(path)))


@lru_cache(maxsize=16)
def _lines(path: Path, _stamp: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, decode(read_bytes(path), path).splitlines())))


@lru_cache(maxsize=16)
def _stems(path: Path, _stamp: str) -> frozenset[str]:
    names = (plain(line.strip('"')).rpartition("/")[2] for line in lines_of(path))
    return frozenset(without_extension(name) if is_image_name(name) else name for name in names)
