"""`--split-from`: splits as the user's CSV file lists them."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from plantseg.data.discovery import without_extension
from plantseg.data.pairing import SPLIT_WORDS
from plantseg.errors import UsageError


def listed_splits(path: Path, names: Sequence[str]) -> list[str | None]:
    """The split that a CSV gives each name, by its path, its file name, or either's stem."""
    listed = _read_list(path)
    result = []
    for name in names:
        filename = Path(name).name
        keys = (name, without_extension(name), filename, without_extension(filename))
        splits = next((listed[key] for key in keys if key in listed), set())
        if len(splits) > 1:
            raise UsageError(f"{path} puts {name} in {' and '.join(sorted(splits))}")
        result.append(min(splits, default=None))
    if not any(result):
        raise UsageError(f"{path} names none of the images, such as {names[0]}")
    return result


def _read_list(path: Path) -> Mapping[str, set[str]]:
    import pandas as pd

    try:
        table = pd.read_csv(
            path, sep=None, engine="python", dtype=str, na_filter=False, encoding="utf-8-sig"
        )
    except (OSError, ValueError, csv.Error) as error:
        raise UsageError(f"cannot read {path} as a UTF-8 CSV file: {error}") from error
    table.columns = [column.strip().casefold() for column in table.columns]
    if list(table.columns).count("image") != 1 or list(table.columns).count("split") != 1:
        raise UsageError(
            f"the first line of {path} must name the columns image and split; "
            f"it has {', '.join(table.columns)}"
        )
    listed = defaultdict(set)
    for image, split in table[["image", "split"]].fillna("").itertuples(index=False):
        if word := split.strip().casefold():
            if word not in SPLIT_WORDS:
                raise UsageError(
                    f"{path}: the split {split!r} of {image} is not train, val or test"
                )
            listed[image.strip().replace("\\", "/").removeprefix("./")].add(SPLIT_WORDS[word])
    return listed
