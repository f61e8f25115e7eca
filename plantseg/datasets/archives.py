"""A source that may be a folder or a zip file."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plantseg.errors import UsageError


@contextmanager
def unpacked(source: Path) -> Iterator[Path]:
    """A folder or a JSON file itself, or the archive's contents in a temporary one."""
    if source.is_dir() or source.suffix.lower() == ".json":
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="plantseg-") as temporary:
        try:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(temporary)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise UsageError(f"{source} is not a folder or a readable zip file: {error}") from error
        # Most archives wrap everything in one folder, which is no part of the images' names.
        entries = [path for path in Path(temporary).iterdir() if path.name != "__MACOSX"]
        wrapped = len(entries) == 1 and entries[0].is_dir()
        yield entries[0] if wrapped else Path(temporary)
