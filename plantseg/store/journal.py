"""The journal of an output folder: one record for each unit of work, with the files that it wrote.

Each process appends JSON lines to a file of its own, so shards on a network disk never write to
the same one. A unit's record with the highest version counts. Memory holds only where that is.
"""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

JOURNALS = "journal-*.jsonl"
REVIEW = "review"  # the one writer that shares units with a job that is running
DECODER = json.JSONDecoder()
IMAGE, CORRECTION = "image", "correction"  # kinds of unit; the second is labels that are set aside


class Unit(NamedTuple):
    kind: str  # such as `image`, `tile` or `file`
    name: str


@dataclass(frozen=True)
class Written:
    digest: str  # of what plantseg wrote
    stamp: list[int] | None  # of the file when it was last seen; while it holds, nothing is hashed
    # A record is added before its files are renamed into place, so after a kill the file that
    # it was about to replace may still be there. That one is plantseg's own too.
    replaces: str | None = None
    edit: str | None = None  # the digest of someone's version, if that is what was last seen
    labels: str | None = None  # the dtype of a label image, which only other pixels edit
    tiles: str | None = None  # for a mosaic's, the digest by which its pixels are known


@dataclass(frozen=True)
class Record:
    unit: Unit
    key: str = ""  # a digest of all that the unit depends on; empty if it is not finished
    files: dict[str, Written] = field(default_factory=dict)  # by path from the folder
    data: dict[str, Any] = field(default_factory=dict)
    version: int = 0


Watcher = Callable[[Record], None]  # is given each unit's latest record


def _record(values: dict[str, Any]) -> Record:
    files = {name: Written(**written) for name, written in values["files"].items()}
    return Record(Unit(*values["unit"]), values["key"], files, values["data"], values["version"])


class Journal:
    def __init__(self, folder: Path, writer: str, watcher: Watcher | None = None) -> None:
        self._folder, self._watcher = folder, watcher
        self._path = folder / JOURNALS.replace("*", writer)
        self._lock = threading.RLock()
        self._places: dict[Unit, tuple[int, Path, int]] = {}  # version, file, offset
        self._writers: dict[str, tuple[Unit, ...]] = {}  # by path: the units that ever listed it
        self._ends: dict[Path, int] = {}  # how far each file has been read
        self._reader: BinaryIO | None = None
        self.refresh()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def refresh(self) -> None:
        """Take in what other processes have added."""
        for path in sorted(self._folder.glob(JOURNALS)):
            self._read(path)

    def units(self, kind: str) -> list[Unit]:
        with self._lock:
            return [unit for unit in self._places if unit.kind == kind]

    def get(self, unit: Unit) -> Record | None:
        line = self._line(unit)
        return _record(json.loads(line)) if line else None

    def written(self, name: str) -> list[Written]:
        """What a file's `listing` says of it. The records' data, which follow, are not parsed."""
        lines = (self._line(unit).decode() for unit in self._writers.get(name, ()))
        files = (DECODER.raw_decode(x, x.index("{", x.index('"files":')))[0] for x in lines if x)
        return [Written(**own[name]) for own in files if name in own]

    def listing(self, name: str, but: Unit | None = None) -> list[Record]:
        """The records that list a file. There are two only after a kill while it changed hands."""
        records = (self.get(unit) for unit in self._writers.get(name, ()) if unit != but)
        return [record for record in records if record and name in record.files]

    def add(self, *records: Record) -> None:
        """Append records in one write."""
        with self._lock:
            # If its record outranked this one, the new files would pass for a person's edits.
            if (of_review := self._folder / JOURNALS.replace("*", REVIEW)).exists():
                self._read(of_review)
            versions = (self._places.get(record.unit, (0,))[0] + 1 for record in records)
            lines = [
                json.dumps(replace(r, version=v), default=vars, separators=(",", ":")).encode()
                + b"\n"
                for r, v in zip(records, versions, strict=True)
            ]
            self.close()  # the reader's buffer may hold the bytes that are about to change
            self._path.touch()
            with self._path.open("r+b") as file:
                file.seek(self._ends.get(self._path, 0))
                file.write(b"".join(lines))
            for line in lines:
                self._index(self._path, line)

    def _read(self, path: Path) -> None:
        with self._lock, path.open("rb") as file:
            self.close()
            file.seek(self._ends.get(path, 0))
            for line in file:
                # One cut short by a kill or a full disk is overwritten by the next.
                if line.endswith(b"\n"):
                    self._index(path, line)

    def _line(self, unit: Unit) -> bytes:
        with self._lock:
            if unit not in self._places:
                return b""
            _, path, offset = self._places[unit]
            if self._reader is None or self._reader.name != str(path):
                self.close()
                self._reader = path.open("rb")
            self._reader.seek(offset)
            return self._reader.readline()

    def _index(self, path: Path, line: bytes) -> None:
        offset = self._ends.get(path, 0)
        self._ends[path] = offset + len(line)
        try:
            unit = (record := _record(json.loads(line))).unit
            is_latest = record.version >= self._places.get(unit, (0,))[0]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return  # a power cut may leave rubbish in any line
        if is_latest:
            self._places[unit] = record.version, path, offset
            if self._watcher:
                self._watcher(record)
        for name in record.files:
            if unit not in (writers := self._writers.get(name, ())):
                self._writers[name] = (*writers, unit)
