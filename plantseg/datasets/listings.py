"""The text files beside a set of labels that list its classes, or a split's images."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from plantseg.io.images.read import is_image_name
from plantseg.io.names import in_common, plain, without_extension
from plantseg.io.text import decode, read_bytes
from plantseg.runtime.files import stamp

IDLE_FOLDERS = ("", ".", "..", "images", "labels")
Parts = tuple[str, ...]


def lines_of(path: Path) -> tuple[str, ...]:
    """The lines that are not empty. Every label file asks again, so they are remembered."""
    return _lines(path, str(stamp(path)))


def listed_split(lists: Iterable[tuple[str, Path]], image: Sequence[str]) -> str | None:
    """The split whose list names an image, which is given as its folders and its stem.

    Listed paths are often another machine's, so the one that ends most like the image's counts.
    """
    own = telling_parts("/".join(image))
    entries = [
        (split, entry)
        for split, path in lists
        for entry in _entries(path, str(stamp(path))).get(own[-1], ())
    ]
    return best_split((in_common(entry[::-1], own[::-1]), entry, x) for x, entry in entries)


def best_split(fits: Iterable[tuple[int, Parts, str]]) -> str | None:
    """From how many parts of each split's paths fit. None if different paths fit equally well."""
    listed = [fit for fit in fits if fit[0]]
    most = max((count for count, _, _ in listed), default=0)
    by_path: dict[Parts, str] = {}
    for count, path, split in listed:
        if count == most:
            by_path.setdefault(path, split)  # some projects validate on their training images
    splits = set(by_path.values())
    return splits.pop() if len(splits) == 1 else None


def telling_parts(path: str) -> Parts:
    """Without the folders that tell an image from its label, but not from another image."""
    *folders, name = plain(path).split("/")
    return (*(part for part in folders if part not in IDLE_FOLDERS), name)


@lru_cache(maxsize=16)
def _lines(path: Path, _stamp: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, decode(read_bytes(path), path).splitlines())))


@lru_cache(maxsize=16)
def _entries(path: Path, _stamp: str) -> Mapping[str, list[Parts]]:
    """By stem."""
    entries = defaultdict(list)
    for line in lines_of(path):
        *folders, name = telling_parts(line.strip('"'))
        stem = without_extension(name) if is_image_name(name) else name
        entries[stem].append((*folders, stem))
    return entries
