"""The one writer of a batch's CSV tables, which streams them from its records."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plantseg.batch.batch import Batch
from plantseg.batch.catalogue_tables import CatalogueTables
from plantseg.batch.notes import Cells, Notes
from plantseg.batch.rows import image_rows, table_columns
from plantseg.batch.series import growth_tables
from plantseg.imaging.scale import Scale
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row, failed_row, open_table
from plantseg.series.experiment import Experiment
from plantseg.series.results import Results
from plantseg.store.folder import FILE
from plantseg.store.journal import Unit
from plantseg.store.records import ImageRecord
from plantseg.store.verdicts import REJECTED, VERDICT
from plantseg.task.measure import PLOTS
from plantseg.trials.plot_table import PlotTable


class Listed(NamedTuple):
    """One image of the tables."""

    image: str
    record: ImageRecord | None
    error: str  # why it has no record
    metadata: Mapping[str, str]  # by the name of the column in the tables
    scale: Scale


class TableFiles:
    """The tables of the whole batch, or with a `prefix` those of one shard."""

    def __init__(self, batch: Batch, prefix: str, plots: PlotTable | None) -> None:
        self._batch, self._prefix, self._plots = batch, prefix, plots
        self.columns = table_columns(batch.outputs, with_plots=bool(plots or batch.pots))
        self.warnings: list[str] = []  # from `write`
        if batch.pots:  # the layout follows each pot's image and name
            self.columns[PLOTS][2:2] = batch.pots.own_names.values()
        # A shard lacks the other images of its series.
        self.experiment = None
        if batch.timeline and not prefix:
            self.experiment = Experiment(batch.timeline, plots or batch.pots, batch.outputs.series)

    def in_order(self, images: Collection[str]) -> list[str]:
        """As `write` takes them: by name, or with --series by time."""
        timeline, listed = self._batch.timeline if self._batch.outputs.series else {}, set(images)
        return [image for image in timeline if image in listed] + sorted(listed - set(timeline))

    def notes(self, table: str) -> Notes:
        key = None if table == "images" else self.columns[table][1]
        return Notes(self._batch.store, self._name(table), key)

    def collect_notes(self, metadata: Sequence[str]) -> None:
        """Do so before any image is renamed or replaced. The caller holds the folder's lock."""
        for table, columns in self.columns.items():
            unasked = (name for m in self._batch.offered for name in m.columns.get(table, ()))
            self.notes(table).collect({*columns, *metadata, *unasked})

    def write(
        self,
        images: Iterable[Listed],
        metadata: Sequence[str],
        watch: Callable[[Listed, Row], None] = lambda *_: None,
        lock: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Real units and `metadata` columns are added only here, so new ones never redo a mask.

        `watch` is given each row of images.csv. `lock` is held only while the files are replaced.
        """
        notes, writers = {table: self.notes(table) for table in self.columns}, {}
        by_catalogue = CatalogueTables(self._batch, metadata)
        with ExitStack() as locked, ExitStack() as held:
            for table, columns in self.columns.items():
                draft = held.enter_context(self._batch.store.write(Unit(FILE, self._name(table))))
                draft.data = {"columns": (ours := [*columns, *metadata])}
                header = list(dict.fromkeys([*ours, *notes[table].columns]))
                writers[table] = held.enter_context(
                    open_table(draft.path(self._name(table)), header)
                )
            for listed in images:
                tables, common = self._rows(listed)
                if self._batch.pots:
                    self._batch.pots.complete(tables, listed.metadata)
                self._follow(listed, tables)
                watch(listed, tables["images"][0])
                by_catalogue.add(tables["images"][0], listed.metadata)
                for table, writer in writers.items():
                    rows = tables.get(table, ())
                    if noted := notes[table].of(listed.image, listed.record):
                        key = "" if table == "images" else self.columns[table][1]
                        rows = _with_notes(rows, key, noted, [*self.columns[table], *metadata])
                    writer.extend(rows, common)
                del tables, rows  # before the next mosaic's are loaded
            self.warnings = [] if self._prefix else by_catalogue.write()
            for table in growth_tables(self._batch) if self.experiment else ():
                path = held.enter_context(self._batch.store.replacing(self._name(table)))
                with open_table(path, (growth := self.results.table(table)).names) as writer:
                    writer.extend(growth, {})
            locked.enter_context(lock())

    @cached_property
    def results(self) -> Results:
        """Of the experiment, once all its images are written."""
        assert self.experiment
        return Results(self.experiment)

    def _follow(self, listed: Listed, tables: dict[str, Any]) -> None:
        if self.experiment and listed.record and tables["images"][0][VERDICT] != REJECTED:
            photographed = self._batch.pots and self._batch.pots.photographed.get(listed.image)
            self.experiment.add(tables, listed.metadata, photographed.first if photographed else 0)

    def _rows(self, listed: Listed) -> tuple[dict[str, Any], Row]:
        """An image's tables, and the cells that all their rows share."""
        common: Row = dict(listed.metadata)
        if self._batch.outputs.series and (moment := self._batch.timeline.get(listed.image)):
            common |= moment._asdict()
        if (record := listed.record) is None:
            return {"images": [failed_row(listed.image, listed.error)]}, common
        tables = image_rows(self._batch, record, listed.scale)
        if self._plots:
            self._plots.name_plants(tables.get("plants", ()))
        return tables, common | self._batch.outputs.file_cells(record)

    def _name(self, table: str) -> str:
        return f"{self._prefix}{table}.csv"


def _with_notes(
    rows: Sequence[Row] | Columns, key: str, notes: Mapping[str, Cells], taken: Sequence[str]
) -> Sequence[Row] | Columns:
    """A note's column may since have become one of those that are `taken`."""
    names = {name for cells in notes.values() for name in cells} - set(taken)
    if not isinstance(rows, Columns):
        found = (notes.get(str(row.get(key, "")), {}) for row in rows)
        return [row | {n: own.get(n) for n in names} for row, own in zip(rows, found, strict=True)]
    for name in names:
        cells = [notes.get(str(own), {}).get(name) for own in rows.cells(key)]
        rows.set(name, np.array(cells, object))
    return rows
