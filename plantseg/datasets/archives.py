"""Unpack a source that is a zip file."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from plantseg.datasets.map_points import is_gis_file
from plantseg.errors import PlantsegError, UsageError
from plantseg.io.archives import member_names, open_zip

# Any other file is given to the label formats as it is.
LABEL_FILES = (".json", ".xml", ".yaml", ".yml", ".csv", ".tsv", ".xlsx", ".txt")
MAX_MEMBERS, MAX_BYTES = 1_000_000, 10**12


@contextmanager
def unpacked(source: Path) -> Iterator[tuple[Path, Callable[[str], str]]]:
    """Yield a folder or a label file itself, or an archive's contents in a temporary folder.

    With it comes a function that takes that folder out of a message, leaving `export.zip/a.png`.
    """
    if source.is_dir() or source.suffix.lower() in LABEL_FILES or is_gis_file(source):
        yield source, str
        return
    with tempfile.TemporaryDirectory(prefix="plantseg-") as temporary:
        folder = Path(temporary, source.name)
        with open_zip(source, MAX_BYTES) as archive:
            members = [archive.getinfo(name) for name in member_names(archive)]
            if len(members) > MAX_MEMBERS:
                raise UsageError(f"{source} is over the limit of {MAX_MEMBERS:,} files")
            needed, free = sum(m.file_size for m in members), shutil.disk_usage(temporary).free
            if needed > free:
                raise UsageError(
                    f"{source} unpacks to {needed / 1e6:,.0f} MB, and the temporary folder has "
                    f"{free / 1e6:,.0f} MB free; set TMPDIR to a larger disk, or unpack it yourself"
                )
            folder.mkdir()
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
                if not member.is_dir():
                    archive.extract(member, folder)
        # Most archives wrap everything in one folder, which is no part of the images' names.
        entries = list(folder.iterdir())
        contents = entries[0] if len(entries) == 1 and entries[0].is_dir() else folder

        def as_typed(message: str) -> str:
            return message.replace(temporary + os.sep, "")

        try:
            yield contents, as_typed
        except PlantsegError as error:
            raise type(error)(as_typed(str(error))) from error
