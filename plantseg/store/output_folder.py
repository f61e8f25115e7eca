"""An output folder belongs to one job, and each shard of it to one process at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from plantseg.errors import UsageError
from plantseg.runtime.files import BOOKKEEPING, JOB_RECORD, absolute, file_hash, write_atomically
from plantseg.store.journal import JOURNALS
from plantseg.store.shard import Shard

FORMAT = 1


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    job: Mapping[str, Any]  # all that decides the outputs, as JSON values; has `command`
    shard: Shard = field(default_factory=Shard)

    @property
    def bookkeeping(self) -> Path:
        return self.path / BOOKKEEPING

    def holds_this_job(self) -> bool:
        owner = recorded_job(self.path)
        return owner is not None and self.difference(owner) is None

    def difference(self, owner: Mapping[str, Any]) -> str | None:
        """A job can gain keys in a new release, as long as they are switched off."""
        keys = [*owner, *(key for key, value in self.job.items() if value)]
        return next((key for key in keys if owner.get(key) != self.job.get(key)), None)

    def check(self, names: Iterable[str], overwrite: bool) -> None:
        """Refuse, writing nothing, if the folder is another job's or `names` are someone else's."""
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"--out must be a folder, but {nearest} is a file")
        if overwrite:
            return
        owner = recorded_job(self.path)
        if owner is None:
            refuse_foreign([self.path / name for name in names if (self.path / name).exists()])
        elif change := self.difference(owner):
            raise UsageError(
                f"{self.path} holds another job's results (not the same {change}); "
                "choose another --out, or pass --overwrite"
            )

    @contextmanager
    def claim(
        self, names: Sequence[str], overwrite: bool, discard: Iterable[str] = ()
    ) -> Iterator[None]:
        """Hold the folder, or one shard of it, for this job, which is about to write `names`.

        With `overwrite`, the files in `discard` go first, so that they never pass for this job's.
        The operating system holds the locks, so they end with the process however that ends.
        """
        self.check(names, overwrite)
        with ExitStack() as held:
            try:
                self.bookkeeping.mkdir(parents=True, exist_ok=True)
                entrance = FileLock(self.bookkeeping / "entrance.lock").acquire()
            except OSError as error:
                raise UsageError(f"cannot write to {self.path}: {error.strerror}") from error
            with entrance:
                self.check(names, overwrite)  # another job may have come since
                same_job = self.holds_this_job()
                self._refuse_rivals(same_job)
                held.enter_context(FileLock(self.bookkeeping / f"{self.shard}.lock"))
                stale = [] if same_job else list(self.bookkeeping.glob(JOURNALS))
                for path in stale + [self.path / name for name in discard if overwrite]:
                    path.unlink(missing_ok=True)
                content = json.dumps({"format": FORMAT, "job": self.job}, indent=2)
                write_atomically(self.path / JOB_RECORD, content.encode(), durable=True)
            yield

    def _refuse_rivals(self, same_job: bool) -> None:
        """Only other shards of the same job, divided the same way, may be running."""
        for path in self.bookkeeping.glob("*-of-*.lock"):
            sibling = path.stem.endswith(f"-of-{self.shard.count}") and path.stem != str(self.shard)
            if not (same_job and sibling):
                try:
                    with FileLock(path, blocking=False):
                        pass
                except Timeout:
                    raise UsageError(
                        f"another plantseg is writing to {self.path}; let it finish"
                    ) from None


@dataclass(frozen=True)
class EditableFile:
    """A file that only some runs of a job write, and that people edit. A list of hashes tells."""

    path: Path
    hashes: Path

    @property
    def is_foreign(self) -> bool:
        known = self.hashes.read_text().split() if self.hashes.exists() else []
        return self.path.exists() and file_hash(self.path) not in known

    def put(self, draft: Path) -> None:
        with self.hashes.open("a") as hashes:
            print(file_hash(draft), file=hashes)
        draft.replace(self.path)


def recorded_job(folder: Path) -> dict[str, Any] | None:
    path = folder / JOB_RECORD
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise UsageError(f"{path} is damaged; delete it and pass --overwrite") from error
    if record["format"] > FORMAT:
        raise UsageError(f"{folder} was written by a newer plantseg; upgrade to use it")
    job: dict[str, Any] = record["job"]
    return job


def refuse_foreign(paths: list[Path]) -> None:
    if paths:
        others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        raise UsageError(
            f"would replace {paths[0]}{others}, which this job did not write; "
            "choose another --out, or pass --overwrite"
        )


def refuse_inputs(outputs: Iterable[Path], *inputs: str | Path | None) -> None:
    """Not even --overwrite replaces a file, or takes over a folder, that the command reads."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for source in filter(None, inputs) if existing else ():
        if (identity := _identity(Path(source))) in existing:
            raise UsageError(
                f"{existing[identity]} is an input and would be replaced; choose another --out"
            )


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name that a file has, through links or in another letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def default_out(command: str, source: Path) -> Path:
    source = absolute(source)
    return Path("runs", command, source.name if source.is_dir() else source.stem)
