"""A mosaic's plots as the page shows them, with figures that follow each edit and each move."""

import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import shapely

from plantseg.batch.batch import Batch
from plantseg.batch.flags import reasons
from plantseg.batch.mosaic.context import mosaic_context, plots_on, refuse_other_plots
from plantseg.batch.mosaic.reviewed_plots import MOVED, OVERRULED, ReviewedPlots
from plantseg.batch.update import is_measured
from plantseg.errors import BadFileError
from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Grid, Window, grown, window_size
from plantseg.io.images.read import Resolution
from plantseg.io.tables.write import Row
from plantseg.review.mosaic.labels import MosaicLabels
from plantseg.review.mosaic.measuring import measure_within
from plantseg.store.records import ImageRecord
from plantseg.store.remarks import Remarks
from plantseg.task.measure import FLAGS, PLOT_INDEX, PLOTS

MOST_AT_ONCE = 50_000_000  # pixels; larger plots wait until the whole mosaic is measured


class MosaicPlots:
    """The caller holds the folder's lock."""

    def __init__(self, batch: Batch, mosaic: Mosaic, labels: MosaicLabels) -> None:
        self._batch, self._mosaic, self._labels = batch, mosaic, labels
        self._reviewed: tuple[Remarks, ReviewedPlots | None] | None = None
        self._fresh: dict[int, tuple[object, Row | None]] = {}  # each with what it was measured at

    def reviewed(self, record: ImageRecord) -> ReviewedPlots | None:
        said = self._batch.verdicts.remarks(record)
        if self._reviewed is None or self._reviewed[0] != said:
            refuse_other_plots(self._batch, record)
            self._reviewed = said, plots_on(self._batch, record.image, self._mosaic, said)
        return self._reviewed[1]

    def free_flags(self, record: ImageRecord) -> list[str]:
        """Those that a person may set or clear on a plot. They are all about counts."""
        is_counted = record.layers and record.resolution is not Resolution.TOO_COARSE
        return list(self._batch.task.editor.plot_flags) if is_counted else []

    def overlapped_by(self, record: ImageRecord, plot: int) -> list[str]:
        """The names of the other plots that it overlaps."""
        plots, table = self.reviewed(record), self._batch.plot_table
        return [table.names[x - 1] for x in plots.overlapped_by(plot)] if plots and table else []

    def describe(self, record: ImageRecord) -> dict[str, Any]:
        """The plots that lie on the mosaic, and the reason for each of their flags."""
        plots, table = self.reviewed(record), self._batch.plot_table
        if not (plots and table):
            return {"plots": [], "reasons": {}, "free_flags": []}
        rows, rings = self._rows(record, plots), defaultdict(list)
        for plot, ring in plots.placed.rings:
            rings[plot].append(ring.round(1).tolist())
        on_mosaic = plots.placed.meeting((slice(0, record.size[0]), slice(0, record.size[1])))
        columns = [x for x in self._batch.outputs.for_mosaics.columns[PLOTS] if x != FLAGS]
        described = []
        for plot in sorted({index + 1 for index in on_mosaic} | plots.shifts.keys()):
            row = rows.get(plot) or {}
            described.append(
                {
                    "number": plot,
                    "name": table.names[plot - 1],
                    "rings": rings[plot],
                    "figures": {name: row[name] for name in columns if row.get(name) is not None},
                    "flags": row.get(FLAGS, []),
                    "rejected": plot in plots.rejected,
                    "moved": plot in plots.shifts,
                }
            )
        why, flags = reasons(self._batch.task), {x for own in described for x in own["flags"]}
        return {
            "plots": described,
            "reasons": {flag: why.get(flag, "") for flag in flags},
            "free_flags": self.free_flags(record),
        }

    def _rows(self, record: ImageRecord, plots: ReviewedPlots) -> dict[int, Row | None]:
        """The record's, but for the plots that have changed since it was measured."""
        saved = {row[PLOT_INDEX]: row for row in record.tables.get(PLOTS, ())}
        edited = self._labels.edited
        if not record.layers or is_measured(self._batch, record):
            edited.clear()
            self._fresh.clear()
            return dict(saved)
        moved = {plot: tuple(row[MOVED]) for plot, row in saved.items() if MOVED in row}
        last_edits = {
            index + 1: number
            for number, window in enumerate(edited)
            for index in plots.placed.meeting(window)
        }
        changed = {plot for plot, _ in moved.items() ^ plots.shifts.items()} | last_edits.keys()
        flags = plots.flags(self._batch.remarks(record))
        changed |= {plot for plot, row in saved.items() if row.get(OVERRULED) != flags.get(plot)}
        versions = {x: (plots.shifts.get(x), last_edits.get(x), flags.get(x)) for x in changed}
        todo = [plot for plot in changed if self._fresh.get(plot, [None])[0] != versions[plot]]
        measured = self._measure(record, plots, todo) if todo else {}
        self._fresh |= {plot: (versions[plot], measured.get(plot)) for plot in todo}
        return {**saved, **{plot: self._fresh[plot][1] for plot in changed}}

    def _measure(
        self, record: ImageRecord, plots: ReviewedPlots, wanted: list[int]
    ) -> dict[int, Row]:
        blocks = self._labels.blocks(record)
        windows = [part for plot in wanted for part in _parts(plots.placed, plot, blocks.grid)]
        if not 0 < sum(math.prod(window_size(part)) for part in windows) <= MOST_AT_ONCE:
            return {}
        context = mosaic_context(self._batch, self._mosaic, plots, record.resolution)
        with suppress(BadFileError):  # none of it was imaged
            flags = plots.flags(self._batch.remarks(record))
            tables = measure_within(self._batch, record, context, blocks, windows, flags)
            return {row[PLOT_INDEX]: row for row in tables[PLOTS]}
        return {}


def _parts(placed: PlacedPlots, plot: int, grid: Grid) -> list[Window]:
    """The bounds of a plot within each block that it meets, since it may lie aslant."""
    shape = placed.shapes[plot - 1]
    whole = _bounds(shape, grid)
    if min(window_size(whole)) <= 0:
        return []
    cores = map(grid.core, grid.under(whole))
    pieces = (shape & shapely.box(x.start, y.start, x.stop, y.stop) for y, x in cores)
    return [_bounds(piece, grid) for piece in pieces if piece.area]


def _bounds(shape: shapely.Geometry, grid: Grid) -> Window:
    left, top, right, bottom = shape.bounds
    rows, columns = (slice(math.floor(a), math.ceil(b)) for a, b in ((top, bottom), (left, right)))
    return grown((rows, columns), 0, grid.size)
