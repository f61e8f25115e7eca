"""Where output may go."""

import os
from collections.abc import Iterable
from pathlib import Path

from plantseg.errors import UsageError
from plantseg.runtime.files import absolute


def default_out(command: str, source: Path) -> Path:
    source = absolute(source)
    return Path("runs", command, source.name if source.is_dir() else source.stem)


def refuse_non_folder(out: Path) -> None:
    nearest = next(path for path in (out, *out.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"--out must be a folder, but {nearest} is a file or a broken link")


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


def is_same_file(one: Path, other: Path) -> bool:
    """`Path.samefile` takes all the files of some network drives for one."""
    return (identity := _identity(one)) is not None and identity == _identity(other)


def _identity(path: Path) -> tuple[int, int] | str | None:
    """The same for every name that a file has, through links or in another letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    if not status.st_ino:  # WebDAV and SSHFS drives on Windows number no file
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino
