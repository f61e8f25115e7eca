"""Open a zip file: a workbook, a catalogue, a Shapefile or a dataset."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from plantseg.errors import UsageError
from plantseg.io.text import MAX_BYTES

MAX_RATIO = 200  # tables pack to between a third and a fiftieth of their size
ANY_RATIO_BELOW = 2 * 10**6
DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError)


@contextmanager
def open_zip(path: Path, limit: int = MAX_BYTES) -> Iterator[ZipFile]:
    """Refuse a zip bomb before unpacking it. Damage that reading finds is a `UsageError` too."""
    try:
        with ZipFile(path) as archive:
            packed = path.stat().st_size
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > min(limit, max(ANY_RATIO_BELOW, MAX_RATIO * packed)):
                raise UsageError(
                    f"{path} unpacks from {packed / 1e6:.1f} to {unpacked / 1e6:,.0f} MB, over the "
                    f"limit of {limit // 10**9:,} GB or {MAX_RATIO} times its size"
                )
            yield archive
    except DAMAGE as error:
        raise UsageError(f"cannot read {path}: {str(error) or 'it is cut short'}") from error


def member_names(archive: ZipFile) -> list[str]:
    """The archive's files, without those that macOS adds."""
    names = (name for name in archive.namelist() if not name.endswith("/"))
    return [name for name in names if "__MACOSX" not in name and "/." not in f"/{name}"]
