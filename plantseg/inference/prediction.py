"""What a loaded model returns for one image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
from PIL import Image

from plantseg.datasets.formats.coco import annotation_of
from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale, Units
from plantseg.io.images.read import LoadedImage, Size
from plantseg.runtime.caching import cached_property
from plantseg.scale.measurements import MARKER, real_sizes, scaled_cells, units_of
from plantseg.scale.slant import add_rectified_sizes
from plantseg.task.base import Task
from plantseg.task.measure import FLAGS, Measurement, TableMeasurement
from plantseg.task.types import R, Tables

if TYPE_CHECKING:
    import pandas

LARGEST_PLOT = 1600  # pixels
ROWS = "rows"  # the option of the measurement that finds them


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Generic[R]):
    """It also has its result's own fields, such as a sheet's `plant` or a field's `leaves`."""

    task: Task[R]
    result: R
    image: LoadedImage  # as the model saw it
    read_again: Callable[[Size], LoadedImage]  # to fit another box
    scale: Scale
    probabilities: np.ndarray | None  # (classes, H, W) float32, if they were asked for
    image_flags: Sequence[str]  # from screening
    optional_layers: Sequence[str] = ()  # those that the result has

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)

    def __repr__(self) -> str:
        return f"<Prediction for {self.task.name}, {self.image.size[1]}×{self.image.size[0]}>"

    @property
    def flags(self) -> list[str]:
        """The words that `predict` would write in the `flags` column."""
        return [*self._own_tables["images"][0][FLAGS], *self._units.flags]

    def plot(self, *, rows: bool = False) -> Image.Image:
        """The result over its image. A notebook shows it, and its `save` writes it."""
        side = min(LARGEST_PLOT, max(self.image.size))
        picture = self.task.labels.draw(self.result, self.read_again((side, side)).pixels)
        for measurement in self._measurements(rows):
            if isinstance(measurement.measure, TableMeasurement):
                summary = self._tables(rows)["images"][0]
                picture = measurement.measure.draw(picture, self.image.size, summary)
        return Image.fromarray(picture)

    def table(self, name: str = "images", *, rows: bool = False) -> "pandas.DataFrame":
        """The figures that `predict` would write to that table, such as `plants` or `rows`.

        With `rows`, the other tables gain the columns that `--rows` adds to them.
        """
        import pandas  # slow to import

        offered = self.task.measurements["predict"]
        names = dict.fromkeys(
            t for m in offered if self._is_usual(m) or m.switch == ROWS for t in m.columns
        )
        if name not in names:
            raise UsageError(f"there is no table {name!r}; choose from {', '.join(names)}")
        rows = rows or name not in self._own_tables
        measurements, tables, units = self._measurements(rows), self._tables(rows), self._units
        columns = dict.fromkeys(c for m in measurements for c in m.columns.get(name, ()))
        tables["images"] = [tables["images"][0] | scaled_cells(measurements, tables, units)]
        table = pandas.DataFrame(tables[name], columns=list(columns))
        if name == "images":  # they say why a figure is empty
            table[FLAGS] = ";".join([*tables[name][0][FLAGS], *units.flags]) or None
        twins = {column: unit for m in measurements for column, unit in m.real_units.items()}
        real = [real_sizes(row, twins, units) for row in tables[name]]
        for column, unit in twins.items():
            if column in table and unit.dimensions in units.factors:
                table[unit.column] = np.array([row.get(unit.column) for row in real], float)
        return table.astype({column: "Int64" for column in table if column.endswith("_id")})

    def boxes(self) -> "pandas.DataFrame":
        """Each instance's class, id, score and box. `x1` and `y1` lie just past its last pixel."""
        import pandas  # slow to import

        rows = [
            (x.category, x.id, x.score, across.start, down.start, across.stop, down.stop)
            for x in self.task.labels.to_regions(self.result)
            if x.id
            for down, across in [x.box]
        ]
        return pandas.DataFrame(rows, columns=["class", "id", "score", "x0", "y0", "x1", "y1"])

    def coco(self, image_id: int = 1, *, polygons: bool = False) -> list[dict[str, Any]]:
        """The annotations that `--coco` would write, as pycocotools' `loadRes` takes them."""
        labels, size = self.task.labels, self.image.size
        return [
            {"image_id": image_id} | annotation_of(x, size, labels.classes, polygons, scored=True)
            for x in labels.to_regions(self.result)
        ]

    def _measurements(self, rows: bool) -> list[Measurement[R]]:
        offered = self.task.measurements["predict"]
        if rows and all(measurement.switch != ROWS for measurement in offered):
            raise UsageError(f"the {self.task.name} task has no rows")
        return [m for m in offered if self._is_usual(m) or (rows and m.switch == ROWS)]

    def _is_usual(self, measurement: Measurement[R]) -> bool:
        if measurement.name == MARKER.name:
            return self.scale.marker is not None
        return measurement.is_on() or measurement.layer in self.optional_layers

    def _tables(self, rows: bool) -> Tables:
        added = [m for m in self._measurements(rows) if not self._is_usual(m)]
        return self._measured(dict(self._own_tables), added)

    def _measured(self, tables: Tables, measurements: Sequence[Measurement[R]]) -> Tables:
        for measurement in measurements:
            measurement.add_to(tables, self.image, self.result)
        add_rectified_sizes(tables, measurements, self.image, self.result)
        return tables

    @property
    def _units(self) -> Units:
        asked, row = self._measurements(rows=False), self._own_tables["images"][0]
        return units_of(self.task, asked, self.scale, row, self.image.size, self.image.dpi)

    @cached_property
    def _own_tables(self) -> Tables:
        tables: Tables = {"images": [{FLAGS: list(self.image_flags)}]}
        return self._measured(tables, self._measurements(rows=False))
