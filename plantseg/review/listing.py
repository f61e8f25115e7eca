"""A folder's images.csv, the only file that has the metadata and the images that failed."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

from plantseg.store.folder import Store


@dataclass
class Listing:
    """Lines are parsed only on demand, as there may be a hundred thousand."""

    stamps: list[Any] = field(default_factory=list)
    lines: dict[str, tuple[list[str], str]] = field(default_factory=dict)  # each with its header
    failed: set[str] = field(default_factory=set)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # those parsed, by image

    def add(self, path: Path) -> list[str]:
        """Return the file's header. One that a spreadsheet saved in another layout has none."""
        lines = _read_lines(path)
        if (header := _cells(next(lines, ("", ""))[1]))[:1] != ["image"]:
            return []
        self.lines |= {image: (header, line) for image, line in lines}
        self.columns.clear()
        self.failed = {image for image, text in self.column("status").items() if text == "failed"}
        return header

    def row(self, image: str) -> dict[str, str]:
        header, line = self.lines.get(image, ([], ""))
        return dict(zip(header, _cells(line), strict=False))

    def column(self, name: str) -> dict[str, str]:
        if name not in self.columns:
            self.columns[name] = {image: _cell(name, *line) for image, line in self.lines.items()}
        return self.columns[name]


def table_folders(store: Store) -> list[str]:
    """The prefix of each images.csv: the whole batch's, and each shard's."""
    paths = [*store.folder.glob("shards/*/images.csv"), *store.folder.glob("images.csv")]
    return [path.relative_to(store.folder).as_posix().removesuffix(path.name) for path in paths]


def header_of(path: Path) -> list[str]:
    return _cells(next(_read_lines(path), ("", ""))[1])


def _read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each row's first cell and its text, the header's first. A row may hold line breaks."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        for line in file:
            if '"' in line:  # the csv module knows where the row ends, and `taken` follows it
                lines, taken = tee(chain([line], file))
                next(reader := csv.reader(lines))
                line = "".join(islice(taken, reader.line_num))
            first = _cells(line)[0] if line.startswith('"') else line.partition(",")[0]
            if line.strip():
                yield first.removeprefix("./"), line


def _cells(line: str) -> list[str]:
    return next(csv.reader([line.removeprefix("\ufeff")]), [])


def _cell(name: str, header: list[str], line: str) -> str:
    """Most lines have no quotation mark, and splitting those is ten times as quick as parsing."""
    if name not in header:
        return ""
    index = header.index(name)
    found = _cells(line) if '"' in line else line.rstrip("\r\n").split(",", index + 1)
    return found[index] if index < len(found) else ""
