"""An image's tables as its record holds them: its present ones, and those of the model's labels.

A mosaic's plants and leaves wait in files of their own, as a record is read many times over.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from plantseg.io.tables.columns import Columns
from plantseg.store.folder import Draft
from plantseg.store.records import ImageRecord
from plantseg.task.measure import Predicted

PRESENT, PREDICTED = "tables/", "predicted/"  # prefixes of the kinds of a record's parts


def save_tables(record: ImageRecord, draft: Draft, tables: dict[str, Any]) -> None:
    """Replace the record's tables. Each that is held as `Columns` becomes a file of the draft."""
    record.drop_parts(PRESENT)
    record.tables = {name: rows for name, rows in tables.items() if not isinstance(rows, Columns)}
    for name in sorted(tables.keys() - record.tables.keys()):
        # The model's own table may have the first name.
        files = (record.part_name(f"{name} {number}") for number in range(2))
        file = next(file for file in files if file not in record.parts.values())
        record.parts[PRESENT + name] = file
        tables[name].save(draft.path(file))


def load_tables(record: ImageRecord, folder: Path, wanted: Collection[str]) -> dict[str, Any]:
    """Each is a list of rows, or `Columns`."""
    files = {name: record.parts.get(PRESENT + name) for name in wanted}
    return record.tables | {
        name: Columns.load(folder / file) for name, file in files.items() if file
    }


def keep_predicted(record: ImageRecord) -> None:
    """Hold on to the tables of the model's labels, as a person is taking those over."""
    record.predicted = record.tables | {"images": [dict(record.row)]}
    for kind, file in list(record.parts.items()):
        if kind.startswith(PRESENT):
            record.parts[PREDICTED + kind.removeprefix(PRESENT)] = file


def drop_predicted(record: ImageRecord) -> None:
    """The present tables are the model's own again."""
    record.predicted = None
    record.drop_parts(PREDICTED)


def predicted_of(record: ImageRecord, folder: Path) -> Predicted:
    """It is not affected by later changes to the record."""
    tables, parts = dict(record.predicted or record.tables), dict(record.parts)
    prefix = PREDICTED if record.predicted else PRESENT

    def table(name: str, columns: Sequence[str]) -> Columns:
        if file := parts.get(prefix + name):
            return Columns.load(folder / file, columns)
        return Columns.of(tables.get(name, ()), columns)

    return Predicted(dict(tables["images"][0]), table, record.edited, record.lifts_doubts)
