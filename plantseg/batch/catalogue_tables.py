"""The tables that follow a catalogue's columns: means by group, and facts by occurrence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from plantseg._version import __version__
from plantseg.batch.batch import Batch
from plantseg.batch.rows import table_columns
from plantseg.errors import UsageError
from plantseg.io.addresses import HIDDEN
from plantseg.io.tables.darwin_core import BETWEEN, OCCURRENCE_ID
from plantseg.io.tables.joining import Cells
from plantseg.io.tables.write import Row, write_table
from plantseg.io.text import MISSING
from plantseg.store.verdicts import REJECTED, VERDICT
from plantseg.task.measure import FLAGS
from plantseg.trials.levels import levels_of
from plantseg.trials.treatments import figures_in, in_order, mean_cells

GROUPS, FACTS = "groups.csv", "measurementorfact.csv"
# https://dwc.tdwg.org/terms/#measurementorfact
TERMS = "ID", "Type", "Value", "Unit", "Method", "DeterminedBy", "Remarks"
FACT_COLUMNS = OCCURRENCE_ID, *(f"measurement{term}" for term in TERMS)


class Measured(NamedTuple):
    row: Row  # of images.csv
    occurrence: str
    cells: list[str]  # in the columns that make a group


class CatalogueTables:
    def __init__(self, batch: Batch, metadata: Sequence[str]) -> None:
        """`metadata` are the catalogue's columns, by their names in images.csv."""
        self._batch, request, self._measured = batch, batch.request, list[Measured]()
        self._columns = table_columns(batch.outputs)["images"]
        if request.darwin_core and not batch.task.facts:
            raise UsageError(f"--darwin-core has no effect on the {batch.task.name} task")
        self._key = _column(OCCURRENCE_ID, metadata, "darwin-core") if request.darwin_core else ""
        by = [request.by] if request.by in metadata else (request.by or "").split(",")
        self._factors = list(dict.fromkeys(_column(x.strip(), metadata, "by") for x in by if x))
        self.names = [GROUPS] * bool(self._factors) + [FACTS] * bool(self._key)

    def add(self, row: Row, metadata: Cells) -> None:
        """An image's row of images.csv, and its cells of the catalogue."""
        if self.names and row["status"] == "ok" and row[VERDICT] != REJECTED:
            own = {name: row.get(name) for name in self._columns}
            cells = [metadata.get(name, "") for name in self._factors]
            self._measured.append(Measured(own, metadata.get(self._key, ""), cells))

    def write(self) -> list[str]:
        """Return any warnings. A table that is no longer asked for goes, or it would grow stale."""
        store, lacking = self._batch.store, {}
        for name in {GROUPS, FACTS} - {*self.names}:
            if store.wrote(name):
                store.remove(name)
        if self._factors:
            means = self._means()
            with store.replacing(GROUPS) as path:
                write_table(path, list(means[0]) if means else [*self._factors, "images"], means)
            lacking[GROUPS] = " or ".join(self._factors), sum(row["images"] for row in means)
        if self._key:
            known = [own for own in self._measured if _is_one(own.occurrence)]
            with store.replacing(FACTS) as path:
                write_table(path, FACT_COLUMNS, (x for own in known for x in self._facts(own)))
            lacking[FACTS] = f"{OCCURRENCE_ID}, or several,", len(known)
        return [
            f"Images that have no {column} are left out of {name}: {left}."
            for name, (column, used) in lacking.items()
            if (left := len(self._measured) - used)
        ]

    def _means(self) -> list[Row]:
        columns = enumerate(self._factors)
        levels = [levels_of(name, [own.cells[i] for own in self._measured]) for i, name in columns]
        groups = defaultdict(list)
        for own, level in zip(self._measured, zip(*levels, strict=True), strict=True):
            if any(level):
                groups[level].append(own.row)
        figures = self._figures()
        return [
            dict(zip(self._factors, level, strict=True))
            | {"images": len(groups[level])}
            | mean_cells(groups[level], figures)
            for level in in_order(groups)
        ]

    def _figures(self) -> list[str]:
        """Not the scale itself, nor pixels if any scale is known: scanners differ in theirs."""
        asked = [measurement for measurement in self._batch.asked if measurement.reads_labels]
        twins = {name: unit.column for m in asked for name, unit in m.real_units.items()}
        own = {name for m in asked for name in m.columns.get("images", ())} | {*twins.values()}
        rows = [measured.row for measured in self._measured]
        found = figures_in(rows, [name for name in self._columns if name in own])
        return [name for name in found if twins.get(name) not in found]

    def _facts(self, measured: Measured) -> Iterator[Row]:
        row, facts = measured.row, self._batch.task.facts
        assert facts
        remarks = f"image: {row['image']}; review: {row[VERDICT] or 'none'}"
        remarks += f"; flags: {', '.join(row[FLAGS])}" if row[FLAGS] else ""
        for fact in facts(row):
            # The same in every run, so that a database can replace what it was told before.
            own_id = uuid5(NAMESPACE_URL, ascii((measured.occurrence, row["image"], fact.name)))
            cells = measured.occurrence, own_id.urn, *fact, f"plantseg {__version__}", remarks
            yield dict(zip(FACT_COLUMNS, cells, strict=True))


def _column(name: str, metadata: Sequence[str], option: str) -> str:
    """It has a prefix in the tables if plantseg has a column of that name."""
    known = {own.casefold(): own for own in metadata}
    if found := known.get(name.casefold()) or known.get(f"metadata_{name}".casefold()):
        return found
    listed = f"it has {', '.join(metadata):.300}" if metadata else "give one as --metadata"
    raise UsageError(
        f"--{option} needs a catalogue with the column {name!r}; {listed}.\n"
        f"If the folder has only kept that option, pass --no-{option}."
    )


def _is_one(occurrence: str) -> bool:
    """The figures of a sheet with several specimens are those of none of them.

    An identifier that lost a secret may no longer tell its specimen from the others.
    """
    return not (MISSING.fullmatch(occurrence) or BETWEEN in occurrence or HIDDEN in occurrence)
