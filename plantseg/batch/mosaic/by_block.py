"""The measurements of a mosaic that its task's `MosaicAnalysis` does not make itself."""

from typing import TYPE_CHECKING, Any

from plantseg.batch.batch import Batch
from plantseg.imaging.tiling import Window, window_size
from plantseg.io.images.read import LoadedImage
from plantseg.io.tables.columns import Columns, plain_rows
from plantseg.task.measure import PLOTS, TableMeasurement, join_tables
from plantseg.task.types import Arrays, Tables

if TYPE_CHECKING:
    from plantseg.geo.analysis import MosaicAnalysis


class ByBlock:
    """Each is given one block after another as an image, and then merges their tables."""

    def __init__(self, batch: Batch, analysis: "MosaicAnalysis[Any]") -> None:
        self._request, self._analysis = batch.request, analysis
        self._measurements = [m for m in batch.asked if m.takes_mosaics and not m.mosaics]
        # By the measurement's name, and then by the block's top and left.
        self._found: dict[str, dict[tuple[int, int], Tables]] = {
            m.name: {} for m in self._measurements if m.merge
        }

    def add(self, window: Window, labels: Arrays) -> None:
        """Any thread may call this, in any order."""
        if not self._found:
            return
        context, corner = self._analysis.context, (window[0].start, window[1].start)
        pixels, valid = context.mosaic.read(window)
        opaque = None if valid.all() else valid
        image = LoadedImage(pixels, window_size(window), opaque, resolution=context.resolution)
        for measurement in (m for m in self._measurements if m.merge):
            tables = self._found[measurement.name][corner] = {"images": [{}]}
            measurement.add_to(tables, image, self._analysis.result(labels), self._request)

    def add_to(self, tables: dict[str, Any]) -> None:
        """Any table that may grow with the mosaic is held as `Columns`."""
        for measurement in self._measurements:
            if isinstance(measurement.measure, TableMeasurement):
                new = measurement.measure.derive(
                    self._analysis.context.mosaic.size, plain_rows(tables)
                )
            else:
                assert measurement.merge
                found = self._found[measurement.name]
                new = measurement.merge([found[corner] for corner in sorted(found)])
            join_tables(tables, new)
            for name, rows in new.items():
                if rows and name not in ("images", PLOTS):
                    tables[name] = Columns.of(rows, dict.fromkeys(k for row in rows for k in row))
