"""The list behind the gallery: a few facts about every image, to sort and filter by."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from plantseg.errors import UsageError
from plantseg.review.folder import Folder
from plantseg.review.tables import cells, read_lines, table_folders
from plantseg.runtime.files import stamp
from plantseg.store.images import IMAGE
from plantseg.store.journal import Unit
from plantseg.store.verdicts import CORRECTED, result_digest
from plantseg.task.measure import FLAGS

UNREVIEWED, FAILED = "unreviewed", "failed"  # an image's state, if it is not a verdict
ANY_FLAG = "*"
MAX_VALUES = 300  # of a column of metadata, to suggest


@dataclass(slots=True)
class Entry:
    number: int  # names the image in requests, so that no request holds a path
    image: str
    content: str | None = None
    has_result: bool = False
    confidence: float | None = None
    flags: Sequence[str] = ()
    corrected: bool = False
    revision: int = 0
    result: str = ""  # `result_digest`, once it has been needed
    exists: bool = False  # whether the image has been seen on disk


@dataclass(frozen=True)
class Filters:
    search: str = ""
    flag: str = ""
    state: str = ""
    column: str = ""
    value: str = ""
    order: str = ""  # `name`, or else least confident first


@dataclass
class Table:
    """The lines of images.csv. Only they hold the metadata, and the images that failed."""

    stamps: list[Any] = field(default_factory=list)
    lines: dict[str, tuple[list[str], str]] = field(default_factory=dict)  # each with its header
    failed: set[str] = field(default_factory=set)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # those parsed, by image

    def row(self, image: str) -> dict[str, str]:
        header, line = self.lines.get(image, ([], ""))
        return dict(zip(header, cells(line), strict=False))

    def column(self, name: str) -> dict[str, str]:
        if name not in self.columns:
            self.columns[name] = {image: _cell(name, *line) for image, line in self.lines.items()}
        return self.columns[name]


def _cell(name: str, header: list[str], line: str) -> str:
    """Most lines have no quotation mark, and splitting those is ten times as quick as parsing."""
    if name not in header:
        return ""
    index = header.index(name)
    found = cells(line) if '"' in line else line.rstrip("\r\n").split(",", index + 1)
    return found[index] if index < len(found) else ""


class Catalogue:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.models: dict[str, str] = {}  # names, by hash
        self.revision = 0
        self.table = Table()
        self._by_name: dict[str, Entry] = {}

    def watch(self, unit: Unit, data: dict[str, Any]) -> None:
        """Take in a record as the journal reads it, so that no record is parsed twice."""
        if unit.kind != IMAGE:
            return
        self.revision += 1
        entry = self._entry(unit.name)
        row = data["tables"]["images"][0] if data else {}
        entry.confidence, entry.flags = row.get("confidence"), row.get(FLAGS) or ()
        entry.has_result, entry.result, entry.revision = bool(data), "", self.revision
        if data:
            entry.content, entry.corrected = data["source"]["digest"], row["corrected"]
            self.models[data["model"]["hash"]] = data["model"]["name"]

    def read_table(self, folder: Folder) -> None:
        store = folder.store
        paths = [store.folder / f"{prefix}images.csv" for prefix in table_folders(store)]
        table = Table([*map(stamp, paths)])
        if table.stamps == self.table.stamps:
            return
        for lines in map(read_lines, paths):
            if (header := cells(next(lines, ("", ""))[1]))[:1] == ["image"]:
                table.lines |= {image: (header, line) for image, line in lines}
        table.failed = {image for image, text in table.column("status").items() if text == FAILED}
        # Some flags, such as those about the scale, are in the table and in no record.
        for image, text in table.column(FLAGS).items():
            if entry := self._by_name.get(image):
                entry.flags = text.split(";") if text else ()
        for image in sorted(table.failed):
            self._entry(image)
        self.table = table
        self.revision += 1

    def get(self, number: int) -> Entry:
        if number >= len(self.entries):
            raise UsageError("the folder has no such image")
        return self.entries[number]

    def state(self, folder: Folder, entry: Entry) -> str:
        """A verdict, UNREVIEWED or FAILED. It is "" for an image that has left the batch."""
        if not entry.has_result:
            return FAILED if entry.image in self.table.failed else ""
        if entry.image not in self.table.lines:
            entry.exists = entry.exists or (folder.root / entry.image).exists()
            if not entry.exists:
                return ""
        if entry.content not in folder.verdicts:
            return CORRECTED if entry.corrected else UNREVIEWED
        if not entry.result:
            record = folder.store.get(Unit(IMAGE, entry.image))
            entry.result = result_digest(record) if record and record.data else ""
        return folder.verdicts.lookup(entry.content, entry.result, entry.corrected) or UNREVIEWED

    def counts(self, folder: Folder) -> tuple[Counter[str], Counter[str]]:
        """Of the images in each state, and of those with each flag."""
        states = [self.state(folder, entry) for entry in self.entries]
        shown = (entry for entry, state in zip(self.entries, states, strict=False) if state)
        return Counter(filter(None, states)), Counter(f for e in shown for f in e.flags)

    def select(self, folder: Folder, filters: Filters) -> list[Sequence[Any]]:
        """For each image: its number, name, state, confidence, flags and revision."""
        entries = self.entries[:]
        for word in filters.search.casefold().split():
            entries = [entry for entry in entries if word in entry.image.casefold()]
        if filters.flag:
            entries = [e for e in entries if e.flags and filters.flag in (ANY_FLAG, *e.flags)]
        if filters.column and filters.value:
            values, wanted = self.table.column(filters.column), filters.value.casefold()
            # `1` should not bring in plot 12, but `Viola` should bring in every species.
            exact = any(value.casefold() == wanted for value in values.values())
            fits = str.__eq__ if exact else str.__contains__
            entries = [e for e in entries if fits(values.get(e.image, "").casefold(), wanted)]
        entries.sort(key=lambda entry: entry.image)
        if filters.order != "name":
            entries.sort(key=_rank)
        return [
            (e.number, e.image, state, e.confidence and round(e.confidence, 2), e.flags, e.revision)
            for e in entries
            if (state := self.state(folder, e)) and filters.state in ("", state)
        ]

    def metadata_columns(self, folder: Folder) -> list[str]:
        header, _ = next(iter(self.table.lines.values()), ([], ""))
        ours = folder.columns["images"]
        return [name for name in header if name not in ours]

    def values(self, column: str) -> list[str]:
        counts = Counter(filter(None, self.table.column(column).values()))
        return sorted(value for value, _ in counts.most_common(MAX_VALUES))

    def _entry(self, image: str) -> Entry:
        if image not in self._by_name:
            self.entries.append(self._by_name.setdefault(image, Entry(len(self.entries), image)))
        return self._by_name[image]


def _rank(entry: Entry) -> float:
    """Images without a confidence follow those with one, and the failed come last."""
    if entry.confidence is None:
        return 2 if entry.has_result else math.inf
    return entry.confidence
