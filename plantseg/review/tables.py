"""Put new rows for a few images into a batch's CSV tables.

Every other line is copied as it is, unparsed. So this is quick, and metadata, the rows of failed
images and a person's own columns all stay.
"""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from plantseg.errors import BadFileError
from plantseg.io.tables.write import Row, row_formatter
from plantseg.runtime.files import partial_path
from plantseg.store.folder import Owner, Store
from plantseg.store.verdicts import VERDICT
from plantseg.task.types import Tables

TEXT = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}


def table_folders(store: Store) -> list[str]:
    """The prefix of each images.csv: the whole batch's, and each shard's."""
    paths = [*store.folder.glob("shards/*/images.csv"), *store.folder.glob("images.csv")]
    return [path.relative_to(store.folder).as_posix().removesuffix(path.name) for path in paths]


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each row's first cell and its text, the header's first. A row may hold line breaks."""
    with path.open(**TEXT) as file:  # type: ignore[call-overload]
        for line in file:
            while line.count('"') % 2 and (more := file.readline()):
                line += more
            first = cells(line)[0] if line.startswith('"') else line.partition(",")[0]
            yield first.removeprefix("./"), line


def cells(line: str) -> list[str]:
    return next(csv.reader([line.removeprefix("\ufeff")]), [])


def update_tables(
    store: Store, rows: Mapping[str, Tables], columns: Mapping[str, Collection[str]]
) -> None:
    """`rows` are by image. `columns` are, by table, those that the new rows decide."""
    for prefix in table_folders(store):
        old = _rows_of(store.folder / f"{prefix}images.csv", rows)
        for table, ours in columns.items():
            if old and store.wrote(name := f"{prefix}{table}.csv"):
                before = old if table == "images" else _rows_of(store.folder / name, old)
                new = {
                    image: _merged(own[0], before.get(image, []), rows[image].get(table, []), ours)
                    for image, own in old.items()
                }
                _replace_rows(store, name, new, [VERDICT] * (table == "images"))


def _rows_of(path: Path, images: Collection[str]) -> dict[str, list[Row]]:
    lines, found = read_lines(path), defaultdict(list)
    header = cells(next(lines, ("", ""))[1])
    if header[:1] != ["image"]:
        raise BadFileError(f"{path} was saved in another layout; run predict to write it afresh")
    for image, line in lines:
        if image in images:
            found[image].append(dict(zip(header, cells(line), strict=False)))
    return dict(found)


def _merged(of_image: Row, old: list[Row], new: list[Row], ours: Collection[str]) -> list[Row]:
    """A new row takes the user's cells from the old row with its id, or else from the image's."""
    key = list(ours)[1]
    by_id = {row.get(key): row for row in old}
    return [of_image | by_id.get(str(row[key]), {}) | dict.fromkeys(ours) | row for row in new]


def _replace_rows(store: Store, name: str, new: dict[str, list[Row]], wanted: list[str]) -> None:
    if store.owner(name) is Owner.OURS:
        with store.replacing(name) as path:
            _copy(store.folder / name, path, new, wanted)
    else:  # it holds someone's notes, and has to go on counting as edited
        _copy(store.folder / name, path := partial_path(store.folder / name), new, wanted)
        path.replace(store.folder / name)


def _copy(source: Path, target: Path, new: dict[str, list[Row]], wanted: list[str]) -> None:
    """Rows go where their image belongs in order. `wanted` columns are added to an older table."""
    lines, waiting = read_lines(source), sorted(new, reverse=True)
    _, header = next(lines)
    added = [column for column in wanted if column not in cells(header)]
    format_row = row_formatter([*cells(header), *added])
    with target.open("w", **TEXT) as file:  # type: ignore[call-overload]
        file.write(",".join([header.rstrip("\r\n"), *added]) + "\n")
        for image, line in lines:
            while waiting and waiting[-1] <= image:
                file.writelines(map(format_row, new[waiting.pop()]))
            if image not in new:
                file.write(line.rstrip("\r\n") + "," * len(added) + "\n")
        for image in reversed(waiting):
            file.writelines(map(format_row, new[image]))
