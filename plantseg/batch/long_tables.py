"""A mosaic's plants and leaves wait in files of their own, as a record is read many times over."""

import os
import zipfile
from pathlib import Path
from typing import Any

from plantseg.errors import BadFileError
from plantseg.io.tables.columns import Columns
from plantseg.runtime.files import BOOKKEEPING, digest
from plantseg.store.folder import Draft
from plantseg.store.images import ImageData
from plantseg.store.journal import Record


def save_long_tables(image: str, draft: Draft, data: ImageData) -> None:
    """Move each table that is held as `Columns` from `data` to a file of the draft."""
    tables: dict[str, Any] = data["tables"]
    data["long_tables"] = [name for name, rows in tables.items() if isinstance(rows, Columns)]
    for table in data["long_tables"]:
        tables.pop(table).save(draft.path(_file(image, table)))


def has_long_tables(record: Record) -> bool:
    """Whether it lists all its files, which it does not once its mosaic is renamed."""
    return all(_file(record.unit.name, table) in record.files for table in _names(record))


def load_long_tables(record: Record, folder: Path) -> dict[str, Columns]:
    return {table: _load(folder / _file(record.unit.name, table)) for table in _names(record)}


def _names(record: Record) -> list[str]:
    return list(record.data.get("long_tables", ()))


def _file(image: str, table: str) -> str:
    return f"{BOOKKEEPING}/tables/{digest(os.fsencode(f'{image}/{table}'))}.npz"


def _load(path: Path) -> Columns:
    try:
        return Columns.load(path)
    except (zipfile.BadZipFile, EOFError, ValueError, FileNotFoundError) as error:
        path.unlink(missing_ok=True)  # a power cut may leave it so
        raise BadFileError(f"{path} was damaged; run predict again to redo it") from error
