"""The list behind the gallery: a few facts about every image, to sort and filter by."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plantseg.errors import UsageError
from plantseg.review.folder import Folder
from plantseg.review.listing import Listing, table_folders
from plantseg.review.search import Search, with_value
from plantseg.runtime.files import stamp
from plantseg.store.journal import IMAGE, Record
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import CORRECTED, VERDICT, result_digest
from plantseg.task.measure import BARCODE, FLAGS

UNREVIEWED, FAILED = "unreviewed", "failed"  # an image's state, if it is not a verdict
ANY_FLAG = "*"
MAX_VALUES = 300  # of a column of metadata, to suggest
OTHER_LAYOUT = (
    "{} was saved in another layout, so metadata and failed images are not shown; "
    "run predict to write it afresh."
)


@dataclass(slots=True)
class Entry:
    number: int  # names the image in requests, so that no request holds a path
    image: str
    digests: Sequence[str] = ()
    has_result: bool = False
    confidence: float | None = None
    first_confidence: float | None = None  # the model's, so that a correction keeps its place
    flags: Sequence[str] = ()
    corrected: Sequence[str] = ()  # its layers that a person has edited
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


class Catalogue:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.models: dict[str, str] = {}  # names, by hash
        self.mosaics: set[str] = set()
        self.revision = 0
        self.table, self.problem = Listing(), ""
        self._by_name: dict[str, Entry] = {}

    def watch(self, saved: Record) -> None:
        """Take in a record as the journal reads it, so that no record is parsed twice."""
        if saved.unit.kind != IMAGE:
            return
        self.revision += 1
        entry, record = self._entry(saved.unit.name), ImageRecord.of(saved)
        row = record.row if record else {}
        entry.confidence, entry.flags = row.get("confidence"), row.get(FLAGS) or ()
        entry.has_result, entry.result, entry.revision = bool(record), "", self.revision
        self.mosaics.discard(entry.image)
        if record:
            entry.digests, entry.corrected = record.source.digests, record.edited or ()
            entry.first_confidence = (record.predicted or record.tables)["images"][0].get(
                "confidence"
            )
            self.models[record.model.hash] = record.model.name
            if record.mosaic:
                self.mosaics.add(entry.image)

    @property
    def corrected_layers(self) -> dict[str, str]:
        """Each with one of the images on which it was edited."""
        return {layer: entry.image for entry in self.entries for layer in entry.corrected}

    def read_table(self, folder: Folder) -> None:
        store = folder.store
        paths = [store.folder / f"{prefix}images.csv" for prefix in table_folders(store)]
        table = Listing([*map(stamp, paths)])
        if table.stamps == self.table.stamps:
            return
        unread = [path for path in paths if not table.add(path)]
        self.problem = OTHER_LAYOUT.format(unread[0]) if unread else ""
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

    def named(self, image: str) -> Entry:
        return self._by_name[image]

    def copies(self, entry: Entry) -> list[Entry]:
        """The other images of the tables that have the same pixels."""
        own = set(entry.digests)
        found = (e for e in self.entries if not own.isdisjoint(e.digests) and e is not entry)
        return [other for other in found if other.has_result and other.image in self.table.lines]

    def with_new_verdicts(self, folder: Folder) -> list[Entry]:
        """The images whose verdict is not the one in images.csv."""
        listed = self.table.column(VERDICT)
        entries = (e for e in self.entries if e.has_result and e.image in listed)
        return [e for e in entries if self.state(folder, e) != (listed[e.image] or UNREVIEWED)]

    def state(self, folder: Folder, entry: Entry) -> str:
        """A verdict, UNREVIEWED or FAILED. It is "" for an image that has left the batch."""
        if not entry.has_result:
            return FAILED if entry.image in self.table.failed else ""
        if entry.image not in self.table.lines:
            entry.exists = entry.exists or folder.has_image(entry.image)
            if not entry.exists:
                return ""
        if entry.digests not in folder.verdicts:
            return CORRECTED if entry.corrected else UNREVIEWED
        if not entry.result:
            record = ImageRecord.load(folder.store, entry.image)
            entry.result = result_digest(record) if record else ""
        return (
            folder.verdicts.lookup(entry.digests, entry.result, bool(entry.corrected)) or UNREVIEWED
        )

    def counts(self, folder: Folder) -> tuple[Counter[str], Counter[str]]:
        """Of the images in each state, and of those with each flag."""
        states = [self.state(folder, entry) for entry in self.entries]
        shown = (entry for entry, state in zip(self.entries, states, strict=False) if state)
        return Counter(filter(None, states)), Counter(f for e in shown for f in e.flags)

    def select(self, folder: Folder, filters: Filters) -> list[Sequence[Any]]:
        """For each image: its number, name, state, confidence, flags and revision."""
        entries = self.entries[:]
        if filters.flag:
            entries = [e for e in entries if e.flags and filters.flag in (ANY_FLAG, *e.flags)]
        if filters.column and filters.value:
            fitting = with_value(self.table.column(filters.column), filters.value)
            entries = [entry for entry in entries if entry.image in fitting]
        entries.sort(key=lambda entry: entry.image)
        if filters.order != "name":
            entries.sort(key=_rank)
        if filters.search.strip():
            texts = {*self.metadata_columns(folder), BARCODE, FLAGS, "error"}
            search = Search(filters.search, self.table, texts)
            entries = [entry for entry in entries if search.finds(entry.image)]
            entries.sort(key=lambda entry: not search.is_exactly(entry.image))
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
    if not entry.has_result:
        return math.inf
    return 2 if entry.first_confidence is None else entry.first_confidence
