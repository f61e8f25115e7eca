"""Splits that follow from a group's name alone, so that every dataset and sample agrees on them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from plantseg.runtime.files import digest

TEST, VAL = 0.2, 0.1  # shares of the groups


def split_of(group: str) -> str:
    """The split of a sheet, a tree or a species."""
    place = _hash(group) % 1000 / 1000
    if place < TEST:
        return "test"
    return "val" if place < TEST + VAL else "train"


def sampled(splits: Mapping[str, str], limit: int | None) -> Iterator[tuple[str, str]]:
    """Yield names with their `splits`, shuffled, and at most `limit` of each split."""
    counts = Counter[str]()
    for name in sorted(splits, key=_hash):
        counts[splits[name]] += 1
        if limit is None or counts[splits[name]] <= limit:
            yield name, splits[name]


def _hash(name: str) -> int:
    return int(digest(name.encode()), 16)
