"""What a loaded model returns for one image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
from PIL import Image

from plantseg.errors import UsageError
from plantseg.imaging.scale import Scale
from plantseg.io.images import LoadedImage, Size
from plantseg.task import PX_PER_CM, Measurement, R, Tables, Task

if TYPE_CHECKING:
    import pandas

LARGEST_PLOT = 1600  # pixels


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Generic[R]):
    """It also has its result's own fields, such as a sheet's `plant` or a field's `leaves`."""

    task: Task[R]
    result: R
    image: LoadedImage  # as the model saw it
    read_again: Callable[[Size], LoadedImage]  # to fit another box
    scale: Scale
    probabilities: np.ndarray | None  # (classes, H, W) float32, if they were asked for

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self.result, name)

    def __repr__(self) -> str:
        return f"<Prediction for {self.task.name}, {self.image.size[1]}×{self.image.size[0]}>"

    def plot(self) -> Image.Image:
        """The result over its image. A notebook shows it, and its `save` writes it."""
        side = min(LARGEST_PLOT, max(self.image.size))
        picture = self.read_again((side, side)).pixels
        return Image.fromarray(self.task.labels.draw(self.result, picture))

    def table(self, name: str = "images") -> "pandas.DataFrame":
        """The figures that `predict` would write to that table, such as `plants` or `leaves`."""
        import pandas  # slow to import

        if name not in self._tables:
            raise UsageError(f"there is no table {name!r}; choose from {', '.join(self._tables)}")
        columns = dict.fromkeys(c for m in self._measurements for c in m.columns.get(name, ()))
        table = pandas.DataFrame(self._tables[name], columns=list(columns))
        ruler = self._tables["images"][0].get(PX_PER_CM)
        units = self.scale.units(self.image.size, self.image.dpi, ruler, self.task.usual_cm)
        for column, unit in (pair for m in self._measurements for pair in m.real_units.items()):
            if column in table and unit.dimensions in units.factors:
                table[unit.column] = table[column] * units.factors[unit.dimensions]
        return table.astype({column: "Int64" for column in table if column.endswith("_id")})

    @property
    def _measurements(self) -> list[Measurement[R]]:
        return [m for m in self.task.measurements["predict"] if m.by_default]

    @cached_property
    def _tables(self) -> Tables:
        tables: Tables = {"images": [{}]}
        for measurement in self._measurements:
            measurement.add_to(tables, self.image, self.result)
        return tables
