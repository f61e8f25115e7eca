"""An output folder: whose each file is, which work is finished, and how files are replaced.

Every command writes through `Store.write`, which never destroys what a person made or changed.
"""

import json
import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np

from plantseg.errors import UsageError
from plantseg.io.images.content import label_digest
from plantseg.io.images.label_tiles import tiles_digest, written_tiles
from plantseg.io.images.read import encode_png
from plantseg.runtime import files
from plantseg.runtime.files import BOOKKEEPING, JOB_RECORD, absolute, digest, file_digest, stamp
from plantseg.store import migrations
from plantseg.store.job import Job, difference
from plantseg.store.journal import JOURNALS, Journal, Record, Unit, Watcher, Written
from plantseg.store.locks import lock_folder, lock_for_reading, lock_shard
from plantseg.store.migrations import FORMAT
from plantseg.store.paths import refuse_foreign, refuse_non_folder
from plantseg.store.shard import Shard

log = logging.getLogger(__name__)

SET_ASIDE = f"{BOOKKEEPING}/set-aside"
FILE = "file"  # the kind of a unit that is one file, such as a table


def record_files(folder: Path) -> list[str]:
    """The names of the files that may hold a folder's job and records, with the job's last."""
    journals = [f"{BOOKKEEPING}/{path.name}" for path in (folder / BOOKKEEPING).glob(JOURNALS)]
    return [*journals, *migrations.PREP_MARKERS, JOB_RECORD]


class Owner(Enum):
    ABSENT = auto()
    OURS = auto()  # as plantseg wrote it
    EDITED = auto()  # plantseg wrote it, and someone has changed it since
    FOREIGN = auto()


@dataclass
class Draft:
    """A unit's files and data, until `Store.write` puts them in place."""

    folder: Path
    data: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, Written] = field(default_factory=dict)  # files that stay as they are
    partials: dict[str, Path] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # the dtype of each label image
    tiles: dict[str, str] = field(default_factory=dict)  # the digest of each label raster's

    def path(self, name: str) -> Path:
        """The temporary file in which to write `name`."""
        return self.partials.setdefault(name, files.partial_path(self.folder / name))

    def write_labels(self, name: str, labels: np.ndarray) -> None:
        """(H, W) as a PNG, which another program may save again without that being an edit."""
        self.path(name).write_bytes(encode_png(labels))
        self.labels[name] = labels.dtype.name

    def add_label_raster(self, name: str) -> None:
        """One that has been written at `path`, and that a GIS may likewise save again."""
        self.labels[name], self.tiles[name] = written_tiles(self.partials[name])

    def place(self, name: str) -> Path:
        """Where to read `name`, whether it is new or kept."""
        return self.partials.get(name, self.folder / name)


class Store:
    """It only reads until it is opened. Names are paths from the folder, so the folder can move."""

    def __init__(
        self,
        folder: Path,
        writer: Shard | str = Shard(),  # noqa: B008
        watcher: Watcher | None = None,
        images: Path | None = None,
    ) -> None:
        """`writer` is this process's share of the work, which names its journal.

        `images` is where a batch's images are, which an earlier release may not have recorded.
        """
        self.folder, self._writer, self._watcher = folder, str(writer), watcher
        self._aside = f"{SET_ASIDE}/{time.strftime('%Y-%m-%d-%H%M%S')}"
        self._label_digests: dict[str, str] = {}  # by the digest of the file's bytes
        self._saved, self._upgrade = self._read_job(), None
        if migrations.needs_upgrade(folder, self._saved):
            with lock_for_reading(folder):  # or another process might upgrade it meanwhile
                self._saved = self._read_job()
                if migrations.needs_upgrade(folder, self._saved):
                    self._upgrade = migrations.Upgrade(folder, self._saved, images)
                    self._saved = self._upgrade.saved
        self._journal = self._open_journal()

    @property
    def job(self) -> Job | None:
        return self._saved.get("job")

    @property
    def options(self) -> dict[str, Any]:
        """Those that the folder keeps for later runs, though they do not make the job."""
        return dict(self._saved.get("options", {}))

    @property
    def legacy(self) -> migrations.Legacy:
        """What an earlier release left here without a record."""
        return migrations.Legacy.of(self.folder, self._saved)

    def check(
        self, job: Job, names: Iterable[str], overwrite: bool, update: Callable[[Job], Job] = dict
    ) -> None:
        """Refuse, writing nothing, if the folder is another job's or `names` are someone else's.

        `update` restates the recorded job in today's terms, as by adding a new setting's default.
        """
        refuse_non_folder(self.folder)
        if overwrite:
            return
        if self.job and (change := difference(update(self.job), job)):
            raise UsageError(
                f"{self.folder} holds another job's results (not the same {change}); "
                "choose another --out, or pass --overwrite, which keeps any corrections"
            )
        refuse_foreign([self.folder / name for name in names if self.owner(name) is Owner.FOREIGN])

    @contextmanager
    def open(
        self,
        job: Job,
        names: Sequence[str],
        overwrite: bool,
        *,
        update: Callable[[Job], Job] = dict,
        shard: Shard = Shard(),  # noqa: B008
        discard: bool = False,
        options: Mapping[str, Any] | None = None,
        first: Callable[[], None] | None = None,
    ) -> Iterator[Self]:
        """Lock the folder, or one shard of it, for a job that is about to write `names`.

        With `discard`, those files go first, so that they can never pass for this run's.
        `first` is called once the folder is this job's alone, before anything in it changes.
        """
        self.check(job, names, overwrite, update)
        with ExitStack() as held:
            with self.locked():
                self.check(job, names, overwrite, update)  # another job may have come since
                same_job = self.job is not None and not difference(update(self.job), job)
                held.enter_context(lock_shard(self.folder, shard, same_job))
                held.callback(self._journal.close)
                if first:
                    first()
                for name in names if discard else ():
                    self.remove(name)
                self._saved |= {"format": FORMAT, "job": job, "options": options or {}}
                content = json.dumps(self._saved, indent=2).encode()
                files.write_atomically(self.folder / JOB_RECORD, content, durable=True)
            yield self

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other shards from starting, for a change to files that may be theirs."""
        with lock_folder(self.folder):
            self.refresh()
            if self._upgrade:
                self._upgrade.install()
                self._leave_upgrade()
            yield

    def refresh(self) -> None:
        """Take in what other processes have written."""
        saved = self._read_job()
        if not self._upgrade:
            self._saved = saved
            self._journal.refresh()
        elif not migrations.needs_upgrade(self.folder, saved):
            self._leave_upgrade()

    def get(self, unit: Unit) -> Record | None:
        return self._journal.get(unit)

    def units(self, kind: str) -> list[Unit]:
        return self._journal.units(kind)

    def listing(self, name: str) -> list[Record]:
        return self._journal.listing(name)

    def is_done(self, unit: Unit, key: str) -> bool:
        """Whether the unit was finished under this key, and all its files are still there."""
        record = self.get(unit)
        if record is None and key and unit.kind == FILE:
            return self.legacy.has_report(unit.name, key)
        if record is None or not key or record.key != key:
            return False
        return all(self.inspect(name, written) for name, written in record.files.items())

    def inspect(self, name: str, written: Written) -> Written | None:
        """Bring what is known of a file up to date. None if it is absent, or an older version."""
        now = stamp(self.folder / name)
        if now is None or now == written.stamp:
            return written if now else None
        seen = file_digest(self.folder / name)
        if written.labels and seen not in (written.digest, written.edit, written.replaces):
            if seen not in self._label_digests:
                by_pixels = tiles_digest if written.tiles else label_digest
                self._label_digests[seen] = by_pixels(self.folder / name, written.labels) or seen
            seen = self._label_digests[seen]
            if seen == written.tiles:
                seen = written.digest
        if seen == written.replaces != written.digest:
            return None
        edit = None if seen == written.digest else seen
        return replace(written, stamp=now, replaces=None, edit=edit)

    def owner(self, name: str) -> Owner:
        return self._examine(name)[0]

    def wrote(self, name: str) -> bool:
        """Whether the file is one of plantseg's outputs, edited or not."""
        return self.owner(name) in (Owner.OURS, Owner.EDITED)

    @contextmanager
    def write(self, unit: Unit, key: str = "", durable: bool = False) -> Iterator[Draft]:
        """Write temporary files, then the record, then rename them, so a kill loses nothing.

        The unit's earlier files are removed, but for those in the draft. `durable` waits for the
        disk, for files that must also survive a power cut.
        """
        draft = Draft(self.folder)
        try:
            with files.naming_errors(lambda: [self.folder / name for name in draft.partials]):
                yield draft
                for path in draft.partials.values() if durable else ():
                    files.sync(path)
                self._commit(Record(unit, key, dict(draft.kept), draft.data), draft)
        finally:
            for path in draft.partials.values():
                path.unlink(missing_ok=True)

    @contextmanager
    def replacing(self, name: str, key: str = "", durable: bool = False) -> Iterator[Path]:
        """`write`, for a file that is a unit of its own."""
        with self.write(Unit(FILE, name), key, durable) as draft:
            yield draft.path(name)

    def write_bytes(self, name: str, content: bytes, key: str = "", durable: bool = False) -> None:
        with self.replacing(name, key, durable) as path:
            path.write_bytes(content)

    def edit(self, contents: Mapping[str, bytes], encoded: Collection[str] = ()) -> None:
        """Change files on a person's behalf. They then count as edited, as by any other program.

        Those in `encoded` come straight from `encode_png`, which spares decoding them again.
        """
        with self.editing(contents) as partials:
            for name, path in partials.items():
                path.write_bytes(contents[name])
                if name in encoded:
                    self._label_digests[digest(contents[name])] = digest(contents[name])

    @contextmanager
    def editing(self, names: Collection[str]) -> Iterator[dict[str, Path]]:
        """As `edit`, for files that the caller writes at the temporary paths that it is given."""
        # Not a draft's paths, as a job may be writing the same files just now.
        partials = {name: files.partial_path(self.folder / f"{name}.edit") for name in names}
        try:
            with files.naming_errors(lambda: [self.folder / name for name in names]):
                yield partials
                for path in partials.values():
                    files.sync(path)
                for name, path in partials.items():
                    files.put_in_place(path, self.folder / name)
        finally:
            for path in partials.values():
                path.unlink(missing_ok=True)

    def adopt(self, records: Sequence[Record]) -> None:
        """Record files that are in place already, as after a person has renamed them."""
        if records:
            self._journal.add(*records)

    def discard(self, unit: Unit) -> None:
        """Remove a unit's files, and forget that it was finished."""
        if (record := self.get(unit)) and (record.key or record.files or record.data):
            self._commit(Record(unit), Draft(self.folder))

    def remove(self, name: str) -> None:
        """Delete a file if it is as plantseg wrote it, and otherwise set it aside."""
        owner = self.owner(name)
        if owner is Owner.OURS:
            with files.changing(self.folder / name):
                (self.folder / name).unlink()
        elif owner is not Owner.ABSENT:
            self.set_aside(name)
        self._release(name)

    def set_aside(self, name: str, reason: str = "may hold someone's work") -> None:
        path, target = self.folder / name, self.folder / self.aside_name(name)
        with files.changing(path):
            files.move(path, target)
        log.warning("%s %s, so it is set aside as %s.", path, reason, target)

    def aside_name(self, name: str) -> str:
        """A free name among the files that are set aside. plantseg never deletes one."""
        inside = Path(name).name if name.startswith("../") or Path(name).is_absolute() else name
        names = (f"{self._aside}{f'-{n}' if n > 1 else ''}/{inside}" for n in count(1))
        return next(name for name in names if not stamp(self.folder / name))

    def transfer(self, unit: Unit, record: Record, to: Unit, names: Mapping[str, str]) -> None:
        """Hand a unit's record to another unit, with these files under their new names."""
        self.discard(to)
        moves = {old: new for old, new in names.items() if old != new}
        for name in moves.values():
            self.remove(name)
        handed = {new: record.files[old] for old, new in names.items()}
        self._journal.add(Record(to, record.key, handed, record.data))
        for old, new in moves.items():
            files.move(self.folder / old, self.folder / new)
        for name in names.keys() - moves.keys():
            self._release(name, but=to)
        self.discard(unit)

    def _commit(self, record: Record, draft: Draft) -> None:
        renames, earlier = {}, self.get(record.unit)
        for name, path in draft.partials.items():
            new, (owner, seen) = file_digest(path), self._examine(name)
            labels, tiles = draft.labels.get(name), draft.tiles.get(name)
            own = record.unit.kind == FILE or (earlier is not None and name in earlier.files)
            if seen and (new == (seen.edit or seen.digest) or (own and new == seen.digest)):
                # There is nothing new to say, so someone's notes in the file stay in use.
                edit = None if seen.edit == new else seen.edit
                record.files[name] = Written(new, seen.stamp, edit=edit, labels=labels, tiles=tiles)
                continue
            if owner in (Owner.EDITED, Owner.FOREIGN):
                self.set_aside(name)
            replaces = seen.digest if seen and owner is Owner.OURS else None
            record.files[name] = Written(new, stamp(path), replaces, labels=labels, tiles=tiles)
            renames[name] = path
        for name in earlier.files.keys() - record.files.keys() if earlier else ():
            self.remove(name)
        self._journal.add(record)
        for name, path in renames.items():
            files.put_in_place(path, self.folder / name)
        for name in record.files:
            self._release(name, but=record.unit)

    def _release(self, name: str, but: Unit | None = None) -> None:
        """Take a file out of the records that list it, which are then unfinished."""
        for record in self._journal.listing(name, but):
            others = {other: w for other, w in record.files.items() if other != name}
            self._journal.add(replace(record, key="", files=others))

    def _examine(self, name: str) -> tuple[Owner, Written | None]:
        path = self.folder / name
        if not (now := stamp(path)):
            return Owner.ABSENT, None
        if not path.is_file():
            return Owner.FOREIGN, None
        known = self._journal.written(name)
        if not known and (unrecorded := self.legacy.file(name)):
            known = [unrecorded]
        # A version that was about to be replaced is plantseg's own as well.
        seen = [self.inspect(name, w) or Written(w.replaces or "", now) for w in known]
        if not seen:
            return Owner.FOREIGN, None
        best = min(seen, key=lambda written: written.edit is not None)
        return Owner.EDITED if best.edit else Owner.OURS, best

    def _open_journal(self) -> Journal:
        place = self._upgrade.journals if self._upgrade else absolute(self.folder) / BOOKKEEPING
        return Journal(place, self._writer, self._watcher)

    def _leave_upgrade(self) -> None:
        self._journal.close()
        self._saved, self._upgrade = self._read_job(), None
        self._journal = self._open_journal()

    def _read_job(self) -> dict[str, Any]:
        path = self.folder / JOB_RECORD
        if not stamp(path):
            return {}
        try:
            saved = json.loads(path.read_bytes())
            is_newer, saved["job"] = saved["format"] > FORMAT, dict(saved["job"])
        except (ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{path} is damaged; delete that one file, and run again") from error
        if is_newer:
            raise UsageError(f"{self.folder} was written by a newer plantseg; upgrade to use it")
        return dict(saved)
