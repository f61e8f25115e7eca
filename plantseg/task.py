"""`Task`, and the types of its parts.

Every image takes one path: read, preprocess, forward, postprocess, measure, store. A task supplies
the steps that know about plants, in NumPy. `R` is its result type, which its labels share, so the
same code reads, writes, measures and scores both.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import compress
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from plantseg.errors import UsageError
from plantseg.imaging.appearance import Appearance
from plantseg.imaging.gestures import Gesture
from plantseg.imaging.scale import Scale
from plantseg.instances.regions import UNKNOWN_CLASS, Mark, Region
from plantseg.io.documents import parse_assignments
from plantseg.io.images import LoadedImage, Resolution, Size, encode_png
from plantseg.io.tables import Row
from plantseg.settings import Settings

R = TypeVar("R")
Arrays = Mapping[str, np.ndarray]
Forward = Callable[[np.ndarray], Arrays]  # one image (H, W, 3) uint8 -> the network's outputs
Finish = Callable[[np.ndarray, R], tuple[np.ndarray, R]]  # the last step of augmentation
Metrics = dict[str, float | None]
Tables = dict[str, list[Row]]  # by table name; "images" has one row

SPLITS = ("train", "val", "test")
IMAGES = "images"
PLOTS, PLOT_INDEX = "plots", "plot_index"  # a table that mosaics add, and its key
FLAGS = "flags"  # the column of lesser doubts
PX_PER_CM = "px_per_cm"  # the column of a ruler's scale, from which real units follow
BARCODE = "barcode"  # the column that metadata can be joined on; a list in a measurement's row
SMALLEST_TILE = 256


@dataclass(frozen=True)
class Layer:
    """One kind of label, kept as a folder of files beside `images/`."""

    name: str
    aliases: tuple[str, ...] = ()  # what people call the folder, or add to a file's name
    predicted_in: str | None = None  # its folder under `predict --out`; None if never predicted
    column: str | None = None  # the column of images.csv that names the predicted file
    suffix: str = ".png"
    to_bytes: Callable[[np.ndarray], bytes] = encode_png
    partial: bool = False  # training needs it completed first
    optional: bool = False  # predicted only for a measurement that names it
    drawn_as: Sequence[str] = ()  # the entries of the legend that only this layer needs


@dataclass(frozen=True)
class Sample:
    """One image of a dataset, with its label files."""

    name: str  # the image's path, less the folders that name its split and kind
    image: Path
    labels: Mapping[str, Path]  # by layer; a missing layer is unknown, not empty
    split: str | None = None
    problem: str = ""  # why the image could not be paired with labels
    checked: bool = False  # `prep` wrote its labels, and they have not changed since
    as_predicted: bool = False  # its labels are a model's own, so they cannot judge that model
    usual_levels: Sequence[int] = ()  # the grey levels that most masks of its dataset have


@dataclass(frozen=True)
class LabelOptions:
    """How to understand the user's label files."""

    invert_masks: bool | None = None  # None refuses masks that look inverted
    one_plant: bool = False  # the labelled leaves of each image are those of a single crop
    crops_only: bool = False  # weeds were not labelled, so what is not crop may be either
    labels_hold: str | None = None  # what a folder that is only called `labels/` holds
    class_map: Mapping[str, str] = field(default_factory=dict)  # by the user's name or value


# For files that plantseg wrote: they were checked once, and mean what they say.
AS_WRITTEN = LabelOptions(invert_masks=False)


@dataclass(frozen=True)
class LabelFormat(Generic[R]):
    """Converts a result to and from label files, labelling tools' objects, and pictures."""

    layers: Sequence[Layer]
    classes: Sequence[str]  # of the objects in labelling tools' files
    legend: Mapping[str, Sequence[int]]  # the RGB colours of `draw`, by meaning
    options: Collection[str]  # the fields of LabelOptions that apply
    read: Callable[[Sample, Size, LabelOptions], R]
    encode: Callable[[R], dict[str, np.ndarray]]  # an array for each layer that is known
    # The collection holds the classes that are used anywhere in the source.
    from_regions: Callable[[Sequence[Region | Mark], Size, Collection[str], LabelOptions], R]
    to_regions: Callable[[R], Iterable[Region | Mark]]
    draw: Callable[[R, np.ndarray], np.ndarray]  # over a small copy (h, w, 3) of the image
    foreground: Callable[[R], np.ndarray]  # (H, W), nonzero on any plant
    remark: Callable[[R], str]  # anything odd about usable labels, for `prep` to list
    # Settles, from some of a dataset's label images, what no one of them can show.
    survey: Callable[[Sequence[Sample], LabelOptions], list[Sample]]
    crowds: Mapping[str, str] = field(default_factory=dict)  # the class of many of a class at once
    partial_classes: Sequence[str] = (UNKNOWN_CLASS,)  # labels may have these; predictions never
    # For training: an image's pixels, its partial labels and any prediction -> fuller labels.
    complete: Callable[[np.ndarray, R, R | None], R] | None = None

    @property
    def predicted(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.predicted_in is not None]

    def legend_with(self, optional_layer: str | None) -> Mapping[str, Sequence[int]]:
        """The legend of predictions that have that optional layer, and no other."""
        unused = {name for x in self.layers if x.name != optional_layer for name in x.drawn_as}
        return {name: colour for name, colour in self.legend.items() if name not in unused}

    def checked(self, options: LabelOptions) -> LabelOptions:
        """Refuse an option that these labels would ignore."""
        for name, default in vars(LabelOptions()).items():
            if getattr(options, name) != default and name not in self.options:
                raise UsageError(f"--{name.replace('_', '-')} has no effect on this task's labels")
        return options


@dataclass(frozen=True)
class Metric:
    maximum: float | None = None
    higher_is_better: bool = True
    optional: bool = False  # it scores an optional layer, and is left out where that is


@dataclass(frozen=True)
class LabelMaps:
    """A result as plain maps (H, W), from which `eval` explains the errors of any task."""

    classes: np.ndarray | None  # for `Evaluator.class_of`
    instances: Mapping[str, np.ndarray] = field(default_factory=dict)  # ids, by level
    visibility: Mapping[str, np.ndarray | None] = field(default_factory=dict)  # out of 255
    void: np.ndarray | None = None  # true where the labels are unsure


@dataclass(frozen=True)
class Evaluator(Generic[R]):
    metrics: Mapping[str, Metric]
    ranked_by: Sequence[str]  # the first of these metrics that is defined ranks an image
    compare: Callable[[R, R], Any]  # (predicted, true) -> a small record for `score`
    score: Callable[[Sequence[Any]], Metrics]  # over any number of images; None where undefined
    maps: Callable[[R], LabelMaps]
    classes: Sequence[str]  # the background first
    class_of: np.ndarray  # by value in a map of classes: an index of `classes`, or more if unknown
    overall: str | None = None  # the metric that best sums up a model, where the labels define it
    classified: str | None = None  # the level whose instances take their class from that map

    def listed(self, scored: Collection[str]) -> dict[str, Metric]:
        """The metrics, less the optional ones that are not among those `scored`."""
        return {name: m for name, m in self.metrics.items() if name in scored or not m.optional}


class RealUnit(NamedTuple):
    """The column that gives a size in centimetres, once the scale is known."""

    column: str
    dimensions: int
    per_cm: float = 1  # for a column in another unit, such as 0.01 for metres

    def of(self, pixels: Any, factors: Mapping[int, float]) -> Any:
        """`factors` are the centimetres to a pixel, by dimension."""
        return pixels * (factors[self.dimensions] * self.per_cm)


@dataclass(frozen=True)
class Illustration:
    """Pictures in report.html of what a measurement saw. Each part takes a row of images.csv."""

    heading: str
    rank: Callable[[Row], float | None]  # the lowest are shown; None where nothing was seen
    draw: Callable[[LoadedImage, Row], np.ndarray]  # (h, w, 3) uint8
    caption: Callable[[Row], str]


@dataclass(frozen=True)
class MosaicOutputs:
    """What a task adds for georeferenced rasters, by its `MosaicAnalysis`."""

    columns: Mapping[str, Sequence[str]]  # by table name, PLOTS among them
    maps: Sequence[str]  # the endings of the files that it makes for a GIS
    weed_map: str = ""  # the one from which spray zones are drawn

    def __add__(self, other: "MosaicOutputs") -> "MosaicOutputs":
        tables = {**self.columns, **other.columns}
        columns = {t: [*self.columns.get(t, ()), *other.columns.get(t, ())] for t in tables}
        return MosaicOutputs(columns, [*self.maps, *other.maps], self.weed_map)


@dataclass(frozen=True)
class Derived:
    """Measures from the tables of earlier measurements, so it needs no pixels and no labels."""

    derive: Callable[[Size, Tables], Tables]
    # Over a small copy (h, w, 3) of an image of that size, from its row of images.csv.
    draw: Callable[[np.ndarray, Size, Row], np.ndarray]
    flags: Collection[str]  # that it may raise

    def add_to(self, tables: Tables, size: Size) -> None:
        _join(tables, self.derive(size, tables))


def _join(tables: Tables, new: Tables) -> None:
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
    measure: Callable[[LoadedImage, R], Tables] | Derived
    real_units: Mapping[str, RealUnit] = field(default_factory=dict)  # by the column in pixels
    totals: Sequence[str] = ()  # the columns of images.csv whose sums head the report
    reads_labels: bool = True  # if not, its rows hold when `review` edits the labels
    option: str | None = None  # the argument of the command that switches it on or off
    by_default: bool = True
    illustration: Illustration | None = None
    mosaics: MosaicOutputs | None = None  # what it adds to the task's own
    layer: str | None = None  # the optional layer that it needs, and the only one that it reads
    flags: Collection[str] = ()  # those that hold for as long as that layer does

    def add_to(self, tables: Tables, image: LoadedImage, result: R) -> None:
        if isinstance(self.measure, Derived):
            self.measure.add_to(tables, image.size)
        else:
            _join(tables, self.measure(image, result))


@dataclass(frozen=True)
class ModelSpec:
    """What is known of a model without loading its network."""

    task: str
    settings: Any  # the task's subclass of Settings
    trained_layers: Collection[str]  # a layer that no training image had is never predicted
    with_probabilities: bool = False  # whether `forward` must return what `probabilities` needs


@dataclass(frozen=True)
class PredictOptions:
    """All that changes a model's results, for `predict`, `eval`, validation and `load_model`."""

    tta: bool = False
    tile: int | None = None
    scale: Scale = field(default_factory=Scale)
    allow_coarse: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # thresholds, from `--set`
    # Only for a tile that a `MosaicAnalysis` will stitch: the mosaic's greenest spot, from the
    # tile's corner.
    anchor: tuple[int, int] | None = None
    enlarged: bool = False  # they were enlarged as they were read
    resolution: Resolution = Resolution.FINE  # theirs

    @classmethod
    def of(cls, arguments: Mapping[str, Any], batch: bool = False) -> Self:
        """From a command's arguments, which have the same names in each."""
        if (tile := arguments["tile"]) is not None and tile < SMALLEST_TILE:
            raise UsageError(f"--tile must be at least {SMALLEST_TILE}")
        scale = Scale.from_options(arguments["dpi"], arguments["mm_per_pixel"])
        if scale.column is not None and not batch:
            raise UsageError("only predict and count-leaves take a scale from a column")
        settings = dict(parse_assignments(arguments["settings"]))
        return cls(arguments["tta"], tile, scale, arguments["allow_coarse"], settings)

    def given(self) -> list[str]:
        """The options that are not at their defaults, as the command line spells them."""
        scale = "--mm-per-pixel" if self.scale.source == "mm-per-pixel" else "--dpi"
        values = self.tta, self.tile, self.scale.source, self.allow_coarse, self.settings
        return list(compress(("--tta", "--tile", scale, "--allow-coarse", "--set"), values))

    def describe(self) -> dict[str, Any]:
        """For a report's settings."""
        scale = {"scale_source": self.scale.source, "mm_per_pixel": self.scale.mm_per_pixel}
        scale |= {"scale_column": self.scale.column} if self.scale.column else {}
        plain = {name: getattr(self, name) for name in ("tta", "tile", "allow_coarse")}
        return plain | scale | dict(self.settings)

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        own: Settings = spec.settings
        if wrong := [key for key in self.settings if key not in own.PREDICTION]:
            choices = ", ".join(own.PREDICTION) or "none"
            raise UsageError(f"{wrong[0]!r} is no setting of prediction; this model has {choices}")
        return replace(spec, settings=own.checked(own.model_dump() | dict(self.settings)))


@dataclass(frozen=True)
class InputSpec:
    """How a model wants its images."""

    box: Size | None = None  # each is scaled to fit this as it is read
    mm_per_pixel: float | None = None  # each of known scale is resampled to this
    finest: float | None = None  # or, if given, to the nearest scale from here up to that
    tile: int | None = None  # the longest side that goes through the network whole
    trained_at: float | None = None  # the mm to a pixel of its training images, if recorded


class Processor(Protocol[R]):
    """Everything around the network. It uses NumPy only, and is safe on any thread."""

    input: InputSpec

    def preprocess(self, image: LoadedImage) -> np.ndarray:
        """The network's input (H, W, 3) uint8. Inputs of one shape can share a batch."""

    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        """Call `forward` as often as tiling and test-time augmentation need, and merge."""

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> R:
        """The result at the image's full size."""

    def probabilities(self, image: LoadedImage, forward: Forward) -> np.ndarray:
        """Each class's probability (classes, H, W) at the image's full size."""

    def make_example(
        self,
        image: LoadedImage,
        labels: R,
        rng: np.random.Generator | None,
        finish: Finish[R] | None = None,
    ) -> Any:
        """Input and target for `Model.loss`: augmented with `rng`, or plain without it."""


class Extender(Processor[R], Protocol):
    """The processor of a model that predicts its task's optional layer."""

    def extend(self, result: R, image: LoadedImage, forward: Forward) -> R:
        """Return the result, which may be another model's or a person's, with that layer."""


class Likeness(IntEnum):
    """How surely an image is of the kind that a task's bundled model was made for."""

    NONE = 0
    LIKELY = 1
    SURE = 2


@dataclass(frozen=True)
class Screening:
    """Which images a task can judge. The limits are on `Appearance.blur`."""

    likeness: Callable[[Appearance], Likeness]
    blurred: float  # beyond it, an image is flagged
    out_of_focus: float  # beyond it, an image fails


@dataclass(frozen=True)
class Tool:
    """One kind of correction on the review page."""

    name: str
    title: str
    key: str
    gesture: Literal["click", "pair", "line", "brush", "loop"]  # a pair is two clicks
    apply: Callable[[Arrays, Gesture], None]  # changes the layers in place, or raises `Missed`
    hint: str
    colour: Sequence[int] | None = None  # of a stroke or loop as it is drawn; None erases
    needs: str | None = None  # a layer


@dataclass(frozen=True)
class View:
    """One way to show labels on the review page, with the tools that go with it."""

    name: str
    needs: str  # a layer
    tools: Sequence[Tool]
    paint: Callable[[Arrays], np.ndarray]  # layers (h, w) -> 0 for clear, or a colour from 1 up
    palette: Sequence[Sequence[int]]  # RGBA
    legend: Mapping[str, Sequence[int]]
    marked: bool = False  # whether the editor's markers show


class Marker(NamedTuple):
    x: float
    y: float
    text: str
    colour: Sequence[int]


@dataclass(frozen=True)
class Editor(Generic[R]):
    """How `review` shows and corrects labels. It works on the arrays of `LabelFormat.encode`."""

    views: Sequence[View]
    result: Callable[[Arrays], R]
    markers: Callable[[Tables], Iterable[Marker]] = lambda _: ()  # they need no label files

    def views_of(self, layers: Collection[str]) -> list[View]:
        """The views and tools that these layers allow."""
        return [
            replace(view, tools=[t for t in view.tools if t.needs is None or t.needs in layers])
            for view in self.views
            if view.needs in layers
        ]


@dataclass(frozen=True)
class Bundled:
    name: str
    purpose: str
    column: str | None = None  # the column of images.csv that names it, if it is a second model


@dataclass(frozen=True)
class Task(Generic[R]):
    """Each caller takes only the part that it needs."""

    name: str
    settings: type[Settings]
    bundled: Bundled
    screening: Screening
    labels: LabelFormat[R]
    evaluator: Evaluator[R]
    editor: Editor[R]
    measurements: Mapping[str, Sequence[Measurement[R]]]  # by command
    processor: Callable[[ModelSpec, PredictOptions], Processor[R]]
    synthesize: Callable[[np.random.Generator, int], tuple[np.ndarray, R]]  # given a height
    data_advice: str  # how to come by a dataset, for the error that there is none
    mosaics: MosaicOutputs | None = None
    usual_cm: tuple[float, float] | None = None  # bounds on the longer side of what an image shows
    second_model: Bundled | None = None  # predicts the optional layer for models that do not
    coarse_model: str | None = None  # bundled weights, for imagery too coarse for any model

    @property
    def bundled_names(self) -> list[str]:
        return [model.name for model in (self.bundled, self.second_model) if model]

    def mosaic_outputs(self, measurements: Iterable[Measurement[R]]) -> MosaicOutputs:
        added = (measurement.mosaics for measurement in measurements if measurement.mosaics)
        return sum(added, self.mosaics or MosaicOutputs({}, []))
