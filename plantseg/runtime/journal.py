"""The record of a batch: which images are done, with what rows, into which files.

It is a file of JSON lines that only grows; an image's last whole line is the one that counts.
Memory holds only where each line starts.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from plantseg.reports.tables import Row
from plantseg.runtime.files import digest, stamp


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
        return self.digest if now == self.stamp else digest(path.read_bytes())


@dataclass(frozen=True)
class Entry:
    image: str
    source: list[int] | None  # the image's stamp when it was read
    tables: dict[str, list[Row]]
    dpi: list[float] | None = None
    files: dict[str, Written] = field(default_factory=dict)  # by path within the output folder


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._offsets: dict[str, int] = {}
        self._end = 0
        for line in file:
            if not line.endswith(b"\n"):
                break  # cut short by a kill or a full disk; the next entry overwrites it
            with suppress(ValueError):  # a power cut may leave rubbish in any line
                self._offsets[json.loads(line)["image"]] = self._end
            self._end += len(line)

    def get(self, image: str) -> Entry | None:
        if image not in self._offsets:
            return None
        with self._lock:
            self._file.seek(self._offsets[image])
            values = json.loads(self._file.readline())
        files = {name: Written(**written) for name, written in values.pop("files").items()}
        return Entry(**values, files=files)

    def add(self, entry: Entry) -> None:
        line = json.dumps(asdict(entry), separators=(",", ":")).encode() + b"\n"
        with self._lock:
            self._file.seek(self._end)
            self._file.write(line)
            self._file.flush()
            self._offsets[entry.image] = self._end
            self._end += len(line)


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    path.touch()
    with path.open("r+b") as file:
        yield Journal(file)
