"""The record of a batch: which images are done, with what rows, into which files.

Each process appends JSON lines to a file of its own, so shards on a network disk never write to
the same one. An image's entry with the highest version counts. Memory holds only where that is.
"""

import json
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

from plantseg.runtime.files import file_digest, stamp
from plantseg.store.shard import Shard

JOURNALS = "journal-*.jsonl"


@dataclass(frozen=True)
class Written:
    digest: str
    stamp: list[int] | None
    # An entry is recorded before its files are renamed into place, so after a kill the file that
    # it was about to replace may still be there. That one is plantseg's own too.
    replaces: str | None = None

    def on_disk(self, path: Path) -> str | None:
        """The digest of what is at `path` now, which is read only if it has been touched."""
        now = stamp(path)
        if now is None:
            return None
        return self.digest if now == self.stamp else file_digest(path)


@dataclass(frozen=True)
class Entry:
    image: str
    source: list[int] | None  # the image's stamp when it was read
    tables: dict[str, list[dict[str, Any]]]
    dpi: list[float] | None = None
    files: dict[str, Written] = field(default_factory=dict)  # by path within the output folder
    version: int = 0
    survey: str | None = None  # for a mosaic: a digest of the options that its rows depend on

    @property
    def summary(self) -> dict[str, Any]:
        return self.tables["images"][0]


class Journal:
    def __init__(self, folder: Path, reads: Shard, writes: Shard) -> None:
        self._folder, self._reads = folder, reads
        self._path = folder / JOURNALS.replace("*", str(writes))
        self._lock = threading.Lock()
        self._places: dict[str, tuple[int, Path, int]] = {}  # version, file, offset
        self._ends: dict[Path, int] = {}  # how far each file has been read
        self._reader: BinaryIO | None = None
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.close()

    def refresh(self) -> None:
        """Take in what other processes have added."""
        for path in sorted(self._folder.glob(JOURNALS)):
            if not self._reads.overlaps(path.stem.removeprefix("journal-")):
                continue
            with path.open("rb") as file:
                file.seek(self._ends.get(path, 0))
                for line in file:
                    # One cut short by a kill or a full disk is overwritten by the next.
                    if line.endswith(b"\n"):
                        self._index(path, line)

    def get(self, image: str) -> Entry | None:
        with self._lock:
            if image not in self._places:
                return None
            _, path, offset = self._places[image]
            if self._reader is None or self._reader.name != str(path):
                self.__exit__()
                self._reader = path.open("rb")
            self._reader.seek(offset)
            values = json.loads(self._reader.readline())
        files = {name: Written(**written) for name, written in values.pop("files").items()}
        return Entry(**values, files=files)

    def add(self, entry: Entry) -> None:
        line = json.dumps(entry, default=vars, separators=(",", ":")).encode() + b"\n"
        with self._lock:
            self.__exit__()  # its buffer may hold the bytes that are about to change
            self._reader = None
            self._path.touch()
            with self._path.open("r+b") as file:
                file.seek(self._ends.get(self._path, 0))
                file.write(line)
            self._index(self._path, line)

    def _index(self, path: Path, line: bytes) -> None:
        offset = self._ends.get(path, 0)
        self._ends[path] = offset + len(line)
        try:
            values = json.loads(line)
        except ValueError:  # a power cut may leave rubbish in any line
            return
        image, version = values["image"], values["version"]
        if version >= self._places.get(image, (0,))[0]:
            self._places[image] = version, path, offset
