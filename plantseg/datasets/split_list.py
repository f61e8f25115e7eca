"""`--split-from`: splits as the user's CSV file lists them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from plantseg.datasets.pairing import SPLIT_WORDS
from plantseg.errors import UsageError
from plantseg.io.names import NameIndex, name_keys, plain
from plantseg.io.tables.user_table import find_column, read_user_table


def listed_splits(path: Path, names: Sequence[str], encoding: str) -> list[str | None]:
    """The split that a CSV gives each name, by its path, its file name, or either's stem."""
    listed = NameIndex(_read_list(path, encoding))
    result = []
    for name in names:
        exact, *looser = name_keys(name)
        splits = set(listed.find([exact, f"images/{exact}", *looser]))
        if len(splits) > 1:
            raise UsageError(f"{path} puts {name} in {' and '.join(sorted(splits))}")
        result.append(min(splits, default=None))
    if not any(result):
        raise UsageError(f"{path} names none of the images, such as {names[0]}")
    return result


def _read_list(path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    table = read_user_table(path, encoding=encoding)
    columns = [find_column(table, name, path) for name in ("image", "split")]
    for image, split in ([row[column] for column in columns] for row in table):
        if word := split.casefold():
            if word not in SPLIT_WORDS:
                raise UsageError(
                    f"{path}: the split {split!r} of {image} is not train, val or test"
                )
            yield plain(image), SPLIT_WORDS[word]
