"""review.csv: what a person made of each image's result.

A row names its image by content and its result by a digest, so a verdict follows a rename, and
lapses when the image or the result is replaced. The file is the user's: other columns are kept,
and a row that they type is given the digests of the image that it names.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from plantseg.errors import UsageError
from plantseg.io.tables.delimited import split_rows
from plantseg.io.tables.write import Row, write_table
from plantseg.io.text import decode, read_bytes
from plantseg.runtime.files import json_digest, partial_path, put_in_place, stamp, sync
from plantseg.store.folder import Store
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import MOSAIC_COLUMNS, REMARK_COLUMNS, Remarks

log = logging.getLogger(__name__)

REVIEW_TABLE = "review.csv"
VERDICT = "verdict"  # the column, here and in images.csv
ACCEPTED, CORRECTED, REJECTED = VERDICTS = ("accepted", "corrected", "rejected")
CONTENT, RESULT = "image_digest", "result_digest"
LAYERS = "layers_digest"  # of each optional layer that the person was shown
COLUMNS = ("image", VERDICT, "mm_per_pixel", "model", "reviewed_at", CONTENT, RESULT, LAYERS)
FINEST, COARSEST = 1e-5, 1e5  # millimetres to a pixel, from a microscope to a satellite
NO_CORRECTION = (
    "review.csv calls it corrected, but its labels are the model's own, so it is still to be "
    "reviewed. If they are right, accept it."
)


class Verdicts:
    """Reads the file again whenever it has changed."""

    def __init__(self, store: Store) -> None:
        self._store, self.path = store, store.folder / REVIEW_TABLE
        self._stamp: list[int] | None = None
        self._rows: dict[str, list[Row]] = {}  # by the image's content
        self._has_typed_rows = False  # whose digests the file lacks
        self.has_scales = False  # as the file was last read
        self.refresh()

    def refresh(self) -> None:
        if (now := stamp(self.path)) != self._stamp:
            self._rows, self._stamp = _read(self.path) if now else {}, now
            rows = [row for own in self._rows.values() for row in own]
            completed = [row for row in rows if _is_typed(row) and self._complete(row)]
            self._has_typed_rows = bool(completed)
            self.has_scales = any(row["mm_per_pixel"] for row in rows)

    def save_typed_rows(self) -> None:
        """Or a verdict would pass to the image's next result. The caller holds the lock."""
        self.refresh()
        if self._has_typed_rows:
            self._write()
        for row in filter(_is_typed, (row for own in self._rows.values() for row in own)):
            log.warning("%s names %r, which has no result here.", self.path, row["image"])
        for row in (row for own in self._rows.values() for row in own):
            is_corrected = row[VERDICT].casefold() == CORRECTED
            record = ImageRecord.load(self._store, row["image"]) if is_corrected else None
            if record and self.lacks_correction(record.inspected(self._store)):
                log.warning("%s: %s", row["image"], NO_CORRECTION)

    def __contains__(self, digests: Sequence[str]) -> bool:
        """Whether an image with any of these digests has a row, which may have lapsed."""
        return any(content in self._rows for content in digests)

    def __bool__(self) -> bool:
        return any(row[VERDICT] for rows in self._rows.values() for row in rows)

    def of(self, record: ImageRecord) -> str:
        """The verdict on the image's label files as they are now, or "" if there is none."""
        self.refresh()
        record = record.inspected(self._store)
        return self.lookup(record.source.digests, result_digest(record), bool(record.edited))

    def lookup(self, digests: Sequence[str], result: str, corrected: bool) -> str:
        """An edited label file counts as corrected, whichever program edited it."""
        given = self._given(digests, result)
        if REJECTED in given:
            return REJECTED
        return CORRECTED if corrected else ACCEPTED if ACCEPTED in given else ""

    def is_accepted(self, record: ImageRecord) -> bool:
        """Whether a person accepted the labels that the record has, corrected or not."""
        if record.source.digests not in self:
            return False
        given = self._given(record.source.digests, result_digest(record))
        return ACCEPTED in given and REJECTED not in given

    def lacks_correction(self, record: ImageRecord) -> bool:
        """Whether someone typed `corrected` for labels that nobody has changed."""
        given = self._given(record.source.digests, result_digest(record))
        return given == {CORRECTED} and not record.edited

    def has_seen(self, record: ImageRecord, layer: str) -> bool:
        """Whether this optional layer was there, as it is now, when the image was accepted."""
        rows = [x for x in self._of(record.source.digests) if x[VERDICT].casefold() == ACCEPTED]
        written = record.label_files.get(layer)
        return bool(written and any(written.digest in row[LAYERS] for row in rows))

    def mm_per_pixel(self, digests: Sequence[str]) -> float | None:
        """The scale that a person measured on the image. It outlives any verdict."""
        return next(filter(None, (row["mm_per_pixel"] for row in self._of(digests))), None)

    def remarks(self, record: ImageRecord) -> Remarks:
        return self.remarks_on(record.source.digests, record.model.hash)

    def remarks_on(self, digests: Sequence[str], model_hash: str = "") -> Remarks:
        found = (Remarks.of(row, model_hash) for row in self._of(digests))
        return next(filter(None, found), Remarks())

    def set_remarks(self, record: ImageRecord, remarks: Remarks) -> None:
        """The caller holds the folder's lock."""
        self._row(record)
        for row in self._of(record.source.digests):
            row |= remarks.cells(record.model.hash)
        self._write()

    def set_verdict(self, record: ImageRecord, verdict: str) -> None:
        """On the label files as they are now. The caller holds the folder's lock."""
        record = record.inspected(self._store)
        row, result = self._row(record), result_digest(record)
        for twin in self._of(record.source.digests):  # a copy of the image under another name
            if _is_about(twin, result):
                twin[VERDICT] = verdict
        row |= {VERDICT: verdict, RESULT: result, "model": record.model.name}
        row[LAYERS] = " ".join(
            w.digest for k, w in record.label_files.items() if k in record.optional
        )
        self._write()

    def set_scale(self, record: ImageRecord, mm_per_pixel: float | None) -> None:
        """The caller holds the folder's lock."""
        self._row(record)
        for row in self._of(record.source.digests):
            row["mm_per_pixel"] = mm_per_pixel
        self._write()

    def _complete(self, row: Row) -> bool:
        """A typed row outranks its image's other rows. Return whether that image has a result."""
        record = ImageRecord.load(self._store, PurePosixPath(row["image"].strip()).as_posix())
        if record is None or row[CONTENT] not in ("", *record.source.digests):
            return False
        result = result_digest(record.inspected(self._store))
        for other in self._of(record.source.digests):
            if row[VERDICT] and _is_about(other, result):
                other[VERDICT] = row[VERDICT]
            other["mm_per_pixel"] = row["mm_per_pixel"] or other["mm_per_pixel"]
        if not row[CONTENT]:
            self._rows[""].remove(row)
            self._rows.setdefault(record.source.digest, []).append(row)
            row[CONTENT] = record.source.digest
        if row[VERDICT]:
            row |= {RESULT: result, "model": record.model.name}
        return True

    def _of(self, digests: Sequence[str]) -> list[Row]:
        return [row for content in dict.fromkeys(digests) for row in self._rows.get(content, ())]

    def _given(self, digests: Sequence[str], result: str) -> set[str]:
        return {row[VERDICT].casefold() for row in self._of(digests) if _is_about(row, result)}

    def _row(self, record: ImageRecord) -> Row:
        """The image's row, which is added if it has none."""
        self.refresh()
        image, rows = record.image, self._of(record.source.digests)
        own = [row for row in rows if row["image"] in (image, f"./{image}")]
        own += [row for row in rows if _is_about(row, result_digest(record))]  # before a rename
        if not own:
            own = [dict.fromkeys(COLUMNS, "") | {CONTENT: record.source.digest}]
            self._rows.setdefault(record.source.digest, []).extend(own)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        own[0] |= {"image": image, "reviewed_at": now}
        return own[0]

    def _write(self) -> None:
        rows = [row for own in self._rows.values() for row in own]
        columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
        for optional in (REMARK_COLUMNS, MOSAIC_COLUMNS):
            if not any(row.get(name) for row in rows for name in optional):
                columns = [name for name in columns if name not in optional]
        said = [VERDICT, "mm_per_pixel", *columns[len(COLUMNS) :]]
        rows = [row for row in rows if not row[CONTENT] or any(map(row.get, said))]
        self._stamp = []  # should the write fail, the file is read again
        write_table(partial := partial_path(self.path), columns, rows)
        sync(partial)
        put_in_place(partial, self.path)
        self._stamp, self._has_typed_rows = stamp(self.path), False


def result_digest(record: ImageRecord) -> str:
    """A digest of an image's model and of its labels, as they were last seen.

    Where no labels are saved, a digest of the options that made the counts follows a hyphen.
    """
    labels = {
        layer: written.edit or written.digest
        for layer, written in record.label_files.items()
        # Asking for an optional layer does not undo a verdict on the others.
        if written.edit or layer not in record.optional
    }
    digest = json_digest([record.model.hash, labels])
    return digest if record.layers else f"{digest}-{json_digest([record.key, record.classes])[:8]}"


def _is_about(row: Row, result: str) -> bool:
    """Accepted counts are kept under other options, whereas rejected ones are made again."""
    digest, _, options = row[RESULT].partition("-")
    if options and row[VERDICT].casefold() != ACCEPTED:
        return bool(row[RESULT] == result)
    return bool(digest == result.partition("-")[0])


def _is_typed(row: Row) -> bool:
    """Whether it says something, but lacks the digest that plantseg would have written."""
    if not row[CONTENT]:
        return bool(row[VERDICT] or row["mm_per_pixel"])
    return bool(row[VERDICT]) and not row[RESULT]


def _read(path: Path) -> dict[str, list[Row]]:
    content = read_bytes(path)
    layouts = [COLUMNS, COLUMNS[:-1], (*COLUMNS, *REMARK_COLUMNS)]
    layouts += [(*names, *MOSAIC_COLUMNS) for names in layouts]
    own_headers = tuple(f"{','.join(names)}\n".encode() for names in layouts)
    if content.startswith(own_headers):  # a file's name may be in any bytes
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
        try:
            Remarks.of(row, "")
        except ValueError:
            raise UsageError(
                f"line {number} of {path} must give each pixel as 120x45, "
                "and each moved plot and checked area as review wrote it"
            ) from None
        rows[row[CONTENT]].append(row)
    return dict(rows)


def _scale(text: str, place: str) -> float | None:
    try:
        if not text or FINEST <= float(text.replace(",", ".")) <= COARSEST:
            return float(text.replace(",", ".")) if text else None
    except ValueError:
        pass
    raise UsageError(
        f"mm_per_pixel in {place} must be a number from {FINEST:g} to {COARSEST:g}, or empty"
    )
