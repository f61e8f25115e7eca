"""review.csv: what a person made of each image's result.

A row names its image by content and its result by a digest, so a verdict follows a rename, and
lapses when the image or the result is replaced. The file is the user's: other columns are kept.
"""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.io.tables.delimited import split_rows
from plantseg.io.tables.write import Row, write_table
from plantseg.io.text import decode, read_bytes
from plantseg.runtime.files import json_digest, partial_path, stamp, sync
from plantseg.store.folder import Store
from plantseg.store.images import corrected_layers
from plantseg.store.journal import Record

REVIEW_TABLE = "review.csv"
VERDICT = "verdict"  # the column, here and in images.csv
ACCEPTED, CORRECTED, REJECTED = VERDICTS = ("accepted", "corrected", "rejected")
CONTENT, RESULT = "image_digest", "result_digest"
COLUMNS = ("image", VERDICT, "mm_per_pixel", "model", "reviewed_at", CONTENT, RESULT)


class Verdicts:
    """Reads the file again whenever it has changed."""

    def __init__(self, store: Store) -> None:
        self._store, self.path = store, store.folder / REVIEW_TABLE
        self._stamp: list[int] | None = None
        self._rows: dict[str, list[Row]] = {}  # by the image's content
        self.refresh()

    def refresh(self) -> None:
        if (now := stamp(self.path)) != self._stamp:
            self._rows, self._stamp = _read(self.path) if now else {}, now

    def __contains__(self, content: str | None) -> bool:
        """Whether an image with this digest has a row, which may have lapsed."""
        return content in self._rows

    def __bool__(self) -> bool:
        return any(row[VERDICT] for rows in self._rows.values() for row in rows)

    def of(self, record: Record) -> str:
        """The verdict on the image's label files as they are now, or "" if there is none."""
        self.refresh()
        if not record.data:
            return ""
        content = record.data["source"]["digest"]
        result = result_digest(self._inspected(record)) if content in self else ""
        return self.lookup(content, result, bool(corrected_layers(self._store, record)))

    def lookup(self, content: str | None, result: str, corrected: bool) -> str:
        """An edited label file counts as corrected, whichever program edited it."""
        rows = self._rows.get(content or "", ())
        given = {row[VERDICT].casefold() for row in rows if row[RESULT] == result}
        if REJECTED in given:
            return REJECTED
        return CORRECTED if corrected else ACCEPTED if ACCEPTED in given else ""

    def mm_per_pixel(self, content: str | None) -> float | None:
        """The scale that a person measured on the image. It outlives any verdict."""
        rows = self._rows.get(content or "", ())
        return next((row["mm_per_pixel"] for row in rows if row["mm_per_pixel"]), None)

    def set_verdict(self, record: Record, verdict: str) -> None:
        """The caller holds the folder's lock, as for `set_scale`."""
        row, result = self._row(record), result_digest(record)
        for twin in self._rows[row[CONTENT]]:  # a copy of the image under another name
            if twin[RESULT] == result:
                twin[VERDICT] = verdict
        row |= {VERDICT: verdict, RESULT: result, "model": record.data["model"]["name"]}
        self._write()

    def set_scale(self, record: Record, mm_per_pixel: float | None) -> None:
        for row in self._rows[self._row(record)[CONTENT]]:
            row["mm_per_pixel"] = mm_per_pixel
        self._write()

    def _row(self, record: Record) -> Row:
        """The image's row, which is added if it has none."""
        self.refresh()
        image, content = record.unit.name, record.data["source"]["digest"]
        rows, result = self._rows.setdefault(content, []), result_digest(record)
        own = [row for row in rows if row["image"] in (image, f"./{image}")]
        own += [row for row in rows if row[RESULT] == result]  # from before a rename
        if not own:
            rows += (own := [dict.fromkeys(COLUMNS, "") | {CONTENT: content}])
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        own[0] |= {"image": image, "reviewed_at": now}
        return own[0]

    def _write(self) -> None:
        rows = [row for own in self._rows.values() for row in own]
        columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
        said = [VERDICT, "mm_per_pixel", *columns[len(COLUMNS) :]]
        rows = [row for row in rows if not row[CONTENT] or any(map(row.get, said))]
        self._stamp = []  # should the write fail, the file is read again
        write_table(partial := partial_path(self.path), columns, rows)
        sync(partial)
        partial.replace(self.path)
        self._stamp = stamp(self.path)

    def _inspected(self, record: Record) -> Record:
        seen = {name: self._store.inspect(name, w) for name, w in record.files.items()}
        return replace(record, files={name: written for name, written in seen.items() if written})


def result_digest(record: Record) -> str:
    """A digest of an image's model and of its labels, as they were last seen."""
    files = {layer: record.files.get(name) for layer, name in record.data["layers"].items()}
    labels = {layer: written.edit or written.digest for layer, written in files.items() if written}
    # Asking for an optional layer does not undo a verdict on the others.
    if (added := files.get(optional := record.data.get("optional"))) and not added.edit:
        del labels[optional]
    return json_digest([record.data["model"]["hash"], labels])


def _read(path: Path) -> dict[str, list[Row]]:
    content = read_bytes(path)
    if content.startswith(f"{','.join(COLUMNS)}\n".encode()):  # a file's name may be in any bytes
        text = content.decode(errors="surrogateescape")
    else:  # as a spreadsheet saved it
        text = decode(content, path)
    lines = [(number, cells) for number, cells in split_rows(text, path) if any(cells)]
    header = lines[0][1] if lines else COLUMNS
    if missing := [name for name in (VERDICT, CONTENT, RESULT) if name not in header]:
        raise UsageError(f"{path} has no column {missing[0]}; put it back, or move the file away")
    rows = defaultdict(list)
    for number, cells in lines[1:]:
        row: Row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
        row["mm_per_pixel"] = _scale(row["mm_per_pixel"], f"line {number} of {path}")
        if row[VERDICT].casefold() not in ("", *VERDICTS):
            choices = ", ".join(VERDICTS)
            raise UsageError(f"the verdict in line {number} of {path} must be {choices} or empty")
        rows[row[CONTENT]].append(row)
    return dict(rows)


def _scale(text: str, place: str) -> float | None:
    try:
        if not text or 0 < float(text.replace(",", ".")) < float("inf"):
            return float(text.replace(",", ".")) if text else None
    except ValueError:
        pass
    raise UsageError(f"mm_per_pixel in {place} must be a number above 0, or empty")
