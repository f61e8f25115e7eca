"""How a task turns a result into rows of tables."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple

import numpy as np

from plantseg.imaging.colour_correction import ColourCorrection
from plantseg.imaging.scale import Units
from plantseg.io.images.read import LoadedImage, Size
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.runtime.caching import cached_property
from plantseg.runtime.files import file_digest
from plantseg.task.options import Options
from plantseg.task.types import R, Tables

PLOTS, PLOT_INDEX = "plots", "plot_index"  # the table of plots or pots, and its key
# What --series adds: to every table, and to those of plants and leaves.
MOMENT, TRACK_ID = ("series", "time", "day"), "track_id"
FLAGS = "flags"  # the column of lesser doubts
PX_PER_CM = "px_per_cm"  # the column of a ruler's scale, from which real units follow
CAMERA_MM = "camera_mm_per_pixel"  # likewise, of the scale that a drone's tags give
BARCODE = "barcode"  # the column that metadata can be joined on; a list in a measurement's row


class RealUnit(NamedTuple):
    """The column that gives a size in centimetres, once the scale is known."""

    column: str
    dimensions: int
    per_cm: float = 1  # for a column in another unit, such as 0.01 for metres

    def of(self, pixels: Any, factors: Mapping[int, float]) -> Any:
        """`factors` are the centimetres to a pixel, by dimension."""
        return pixels * (factors[self.dimensions] * self.per_cm)


class Fact(NamedTuple):
    """A figure or a state, as a collection's database takes it."""

    name: str
    value: float | str
    unit: str
    method: str


class FullSizeImage:
    """An image as a measurement of its labels sees it, at whatever size the model read it."""

    def __init__(self, image: LoadedImage) -> None:
        self.size, self.opaque, self.resolution = image.size, image.opaque, image.resolution
        self.correction = ColourCorrection(*image.correction) if image.correction else None
        self.lacks_chart, self._read = image.lacks_chart, image.whole

    @cached_property
    def pixels(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB, in register with the labels. They are read only if they are used."""
        return self._read()


@dataclass(frozen=True)
class Predicted:
    """What a model said of an image, which its label files do not hold, and what a person did.

    The rows that were measured from the model's own labels are its table of instances.
    """

    row: Row  # of images.csv
    table: Callable[[str, Sequence[str]], Columns]  # given a table's name, and some of its columns
    edited: Collection[str] = ()  # the layers that a person has corrected
    accepted: bool = False  # whether they have accepted the labels, which lifts the model's doubts
    flags: Mapping[str, bool] = field(default_factory=dict)  # those that they set, or cleared
    whole: Mapping[tuple[int, int], bool] = field(default_factory=dict)  # of the leaf at x and y


def overruled(flags: Iterable[str], said: Mapping[str, bool]) -> list[str]:
    """The flags, with those that a person set and without those that they cleared."""
    return [flag for flag, is_set in {**dict.fromkeys(flags, True), **said}.items() if is_set]


@dataclass(frozen=True)
class Gallery:
    """Pictures in report.html of what a measurement saw. Each part takes a row of images.csv."""

    heading: str
    rank: Callable[[Row], float | None]  # the lowest are shown; None where nothing was seen
    draw: Callable[[LoadedImage, Row], np.ndarray]  # (h, w, 3) uint8
    caption: Callable[[Row], str]


@dataclass(frozen=True)
class MosaicOutputs:
    """What a task adds for georeferenced rasters, by its `MosaicAnalysis`."""

    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by table, PLOTS too
    maps: Sequence[str] = ()  # the endings of the files that it makes for a GIS
    zoned_map: str = ""  # the one from which zones are drawn, by a threshold
    options: type[Options] = Options  # those that only mosaics have

    def __add__(self, other: "MosaicOutputs") -> "MosaicOutputs":
        tables = {**self.columns, **other.columns}
        columns = {t: [*self.columns.get(t, ()), *other.columns.get(t, ())] for t in tables}
        return replace(self, columns=columns, maps=[*self.maps, *other.maps])


@dataclass(frozen=True)
class TableMeasurement:
    """Measures from the tables of earlier measurements, so it needs no pixels and no labels."""

    derive: Callable[[Size, Tables], Tables]
    # Over a small copy (h, w, 3) of an image of that size, from its row of images.csv.
    draw: Callable[[np.ndarray, Size, Row], np.ndarray]

    def add_to(self, tables: Tables, size: Size) -> None:
        join_tables(tables, self.derive(size, tables))


def join_tables(tables: Tables, new: Tables) -> None:
    row, added = tables["images"][0], new.get("images", [{}])[0]
    flags = list(dict.fromkeys([*row.get(FLAGS, ()), *added.get(FLAGS, ())]))
    tables |= new | {"images": [row | added | {FLAGS: flags}]}


@dataclass(frozen=True)
class Measurement(Generic[R]):
    """Adds columns to images.csv, or tables of its own, from one image and its result.

    Its row of images.csv may have FLAGS, a list of words, which joins the image's other flags.
    """

    name: str  # recorded with the rows, so that a rerun adds only the measurements that are new
    columns: Mapping[str, Sequence[str]]  # by table name
    # It is given a `FullSizeImage`, the result, and by name each of its options but the switch.
    measure: Callable[..., Tables] | TableMeasurement
    real_units: Mapping[str, RealUnit] = field(default_factory=dict)  # by the column in pixels
    ratios: Sequence[str] = ()  # columns with no unit that a slant changes, as it does sizes
    headline: Sequence[str] = ()  # the columns of images.csv whose means head the report
    version: int = 1  # raise it with any change to the figures, and folders are measured again
    options: type[Options] = Options
    switch: str | None = None  # the one of its options that turns it on or off
    reads_labels: bool = True  # if not, it gets the `LoadedImage`, and edits leave its rows alone
    reads_tags: bool = False  # then it is measured again if the file changes but not its pixels
    layer: str | None = None  # the optional layer that it needs, beside the usual ones
    flags: Mapping[str, str] = field(default_factory=dict)  # all that it may raise, with reasons
    advice: Mapping[str, str] = field(default_factory=dict)  # what the user can do, by flag
    hidden: Sequence[str] = ()  # what it keeps in an image's row for its pictures
    # Cells of images.csv that need the image's scale, which may change without new rows.
    from_scale: Callable[[Tables, Units], Row] | None = None
    illustration: Gallery | None = None
    # A mosaic is measured a block at a time. This makes its tables from those of the blocks.
    merge: Callable[[Sequence[Tables]], Tables] | None = None
    mosaics: MosaicOutputs | None = None  # if the task's `MosaicAnalysis` measures it instead
    of_pots: bool = False  # then a batch with a mosaic goes without, as its plots are on a map

    @property
    def needs_result(self) -> bool:
        return self.reads_labels and not isinstance(self.measure, TableMeasurement)

    @property
    def takes_mosaics(self) -> bool:
        return bool(self.mosaics or self.merge) or isinstance(self.measure, TableMeasurement)

    def is_on(self, options: Options | None = None) -> bool:
        """Without `options`, this and the other methods take the defaults."""
        return self.switch is None or bool(getattr(options or self.options(), self.switch))

    def key(self, options: Options) -> str:
        """What its rows depend on, beside the image and its labels."""
        arguments = self._arguments(options)
        return json.dumps([self.version, arguments] if arguments else self.version, default=_keyed)

    def add_to(
        self, tables: Tables, image: LoadedImage, result: R, options: Options | None = None
    ) -> None:
        if isinstance(self.measure, TableMeasurement):
            self.measure.add_to(tables, image.size)
        else:
            seen = FullSizeImage(image) if self.reads_labels else image
            join_tables(tables, self.measure(seen, result, **self._arguments(options)))

    def remove_from(self, row: Row) -> None:
        """Take its cells and flags out of a row of images.csv."""
        for column in (*self.columns.get("images", ()), *self.hidden):
            row.pop(column, None)
        row[FLAGS] = [flag for flag in row.get(FLAGS, ()) if flag not in self.flags]

    def _arguments(self, options: Options | None) -> dict[str, Any]:
        names = [name for name in self.options.model_fields if name != self.switch]
        return {name: getattr(options or self.options(), name) for name in names}


def _keyed(argument: object) -> str:
    """A file goes by what it holds."""
    is_file = isinstance(argument, Path) and argument.is_file()
    return file_digest(Path(str(argument))) if is_file else str(argument)
