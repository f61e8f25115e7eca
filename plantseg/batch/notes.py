"""The columns that a person has added to a batch's tables, which every later table takes over.

A note belongs to its image's pixels, so it follows a rename. One on a plant or a leaf holds for as
long as the prediction that numbered them.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plantseg.errors import UsageError
from plantseg.io.tables.delimited import split_rows
from plantseg.io.text import BYTE_ORDER_MARKS
from plantseg.runtime.files import file_digest
from plantseg.store.folder import FILE, Owner, Store
from plantseg.store.journal import Unit
from plantseg.store.records import ImageRecord

NOTES = "notes"  # the kind of unit, which is named after its table's file
Cells = dict[str, str]  # by column
Entry = dict[str, Any]  # an `image`, its `content` and `prediction`, and its `rows` of cells by id


class Notes:
    """Those of one table. `key` is the column that tells an image's rows apart, if any does."""

    def __init__(self, store: Store, name: str, key: str | None) -> None:
        self._store, self._name, self._key = store, name, key
        record = store.get(Unit(NOTES, name))
        self._take(record.data if record else {})

    def collect(self, ours: Collection[str]) -> None:
        """Take them from the file, if it has been edited. The caller holds the folder's lock.

        `ours` are the columns that are no notes, for a table whose record does not list its own.
        """
        store, path = self._store, self._store.folder / self._name
        if store.owner(self._name) is not Owner.EDITED or file_digest(path) == self._edit:
            return
        record = store.get(Unit(FILE, self._name))
        header, *lines = _read(path) or [[]]
        if "image" not in header or (self._key and self._key not in header):
            return
        written = record.data.get("columns", ours) if record else ours
        columns = [name for name in dict.fromkeys(header) if name and name not in written]
        if columns or self.columns:
            rows = (dict(zip(header, line, strict=False)) for line in lines)
            entries = self._merged([row for row in rows if row.get("image")], columns)
            with store.write(Unit(NOTES, self._name)) as draft:
                draft.data = {"edit": file_digest(path), "columns": columns, "entries": entries}
            self._take(draft.data)

    def of(self, image: str, record: ImageRecord | None) -> Mapping[str, Cells]:
        """An image's cells by the ids of its rows, or under "" for its only row."""
        contents = record.source.digests if record else [image]
        entries = [entry for content in contents for entry in self._entries.get(content, ())]
        own = [entry for entry in entries if entry["image"] == image] or entries
        return next((e["rows"] for e in own if e["prediction"] == self._prediction(record)), {})

    def _take(self, data: Mapping[str, Any]) -> None:
        self._edit: str | None = data.get("edit")
        self.columns: list[str] = data.get("columns", [])
        self._entries: dict[str, list[Entry]] = defaultdict(list)  # by content
        for entry in data.get("entries", ()):
            self._entries[entry["content"]].append(entry)

    def _merged(self, rows: Sequence[Cells], columns: Sequence[str]) -> list[Entry]:
        """The file's notes, and earlier ones on rows that it lacks, since those may come back."""
        by_image: dict[str, dict[str, Cells]] = defaultdict(dict)
        for row in rows:
            cells = {name: row[name] for name in columns if row.get(name)}
            by_image[row["image"].removeprefix("./")][row.get(self._key or "", "")] = cells
        entries, listed = [], set()
        for image, own in by_image.items():
            record = ImageRecord.load(self._store, image)
            listed.update(contents := record.source.digests if record else [image])
            noted = {key: x for key, x in {**self.of(image, record), **own}.items() if x}
            prediction = self._prediction(record)
            entries.append(
                {"image": image, "content": contents[0], "prediction": prediction, "rows": noted}
            )
        # A copy of a noted image keeps its empty entry, or it would take the other's notes.
        wanted = {entry["content"] for entry in entries if entry["rows"]}
        absent = [e for content, own in self._entries.items() if content not in listed for e in own]
        return [entry for entry in entries if entry["content"] in wanted] + absent

    def _prediction(self, record: ImageRecord | None) -> str | None:
        return record.prediction_digest if record and self._key else None


def _read(path: Path) -> list[list[str]]:
    """As any spreadsheet saved it. Bytes that are not UTF-8 are written back as they are."""
    content = path.read_bytes()
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if content.startswith(mark))
    with suppress(UsageError, UnicodeError):  # it is set aside, when it is written again
        text = content.decode(next(marked, "utf-8"), "surrogateescape")
        return [cells for _, cells in split_rows(text, path)]
    return []
