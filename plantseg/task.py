"""What an engine is to the commands, and the look-up by task.

The interface has two halves. `Engine` knows a task's labels, scores and tables, and imports no
torch. The `Model` that it builds (see model.py) knows the network.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from plantseg.datasets.formats.shapes import Region
from plantseg.errors import UsageError
from plantseg.io.images import Size
from plantseg.io.tables import Row
from plantseg.samples import LabelOptions, Layer, Sample
from plantseg.settings import Settings

if TYPE_CHECKING:
    from plantseg.nn.model import Model

ENGINE_MODULES = {
    "herbarium": "plantseg.herbarium.task",
    "phenobench": "plantseg.panoptic.task",
}

# One image's segmentation. Labels and predictions share the type, so each is read, written and
# measured by the same code.
Result = TypeVar("Result")
Metrics = dict[str, float | None]
PLOTS, PLOT_INDEX = "plots", "plot_index"  # a table that mosaics add, and its key
Tables = dict[str, list[Row]]  # by table name; "images" has one row, which has `confidence`


@dataclass(frozen=True)
class Metric:
    maximum: float | None = None
    higher_is_better: bool = True


class RealSize(NamedTuple):
    """The column that gives a size in centimetres, once the scale is known."""

    column: str
    dimensions: int


@dataclass(frozen=True)
class Product(Generic[Result]):
    """What `predict` or `count-leaves` makes of each result."""

    columns: Mapping[str, Sequence[str]]  # by table name
    measure: Callable[[Result], Tables]
    layers: Sequence[Layer] = ()  # written as PNG
    sizes: Mapping[str, RealSize] = field(default_factory=dict)  # by their columns in pixels
    totals: Sequence[str] = ()  # columns of images.csv whose sums are worth a headline


@dataclass(frozen=True)
class Bundled:
    name: str
    purpose: str


@dataclass(frozen=True)
class Mosaics:
    """How an engine takes georeferenced rasters, which are too large to hold in memory."""

    module: str  # has its `Survey` (see survey.py) as SURVEY; importing it needs the `geo` extra
    columns: Mapping[str, Sequence[str]]  # added to the tables, among which is PLOTS
    maps: Sequence[str]  # the endings of the files that it makes for a GIS


class Task(ABC, Generic[Result]):
    task: str
    settings_type: type[Settings]
    layers: Sequence[Layer]
    metrics: Mapping[str, Metric]
    ranked_by: Sequence[str]  # the first of these metrics that is defined ranks an image
    classes: Sequence[str]  # of the objects in COCO and LabelMe files
    legend: Mapping[str, Sequence[int]]  # the RGB colours of `draw`, by meaning
    prediction: Product[Result]
    leaf_count: Product[Result]
    bundled: Bundled
    mosaics: Mosaics | None = None
    data_advice: str  # how to come by a dataset, for the error that there is none

    @abstractmethod
    def build_model(self, settings: Any) -> "Model[Result]":
        """The network that `settings` describe, with random weights."""

    def import_checkpoint(self, path: Path) -> "Model[Result] | None":
        """The model in another program's file, or None if this engine does not know the layout."""
        return None

    @abstractmethod
    def read(self, sample: Sample, size: Size, options: LabelOptions) -> Result:
        """The labels, or saved predictions, of an image of `size`."""

    @abstractmethod
    def render(self, result: Result) -> dict[str, np.ndarray]:
        """The (H, W) array to save for each layer that `result` knows."""

    @abstractmethod
    def from_regions(
        self, regions: Sequence[Region], size: Size, used: Collection[str], options: LabelOptions
    ) -> Result:
        """Labels from a labelling tool's objects. `used` are the classes in the whole source."""

    @abstractmethod
    def to_regions(self, result: Result) -> Iterable[Region]:
        """The objects from which `from_regions` would make the same labels."""

    @abstractmethod
    def draw(self, result: Result, picture: np.ndarray) -> np.ndarray:
        """`result` over a small copy (h, w, 3) of its image."""

    @abstractmethod
    def plant_pixels(self, result: Result) -> np.ndarray:
        """(H, W), nonzero on any plant."""

    def remark(self, labels: Result) -> str:
        """Anything odd about usable labels, for `prep` to list."""
        return ""

    @abstractmethod
    def generate(self, rng: np.random.Generator, height: int) -> tuple[np.ndarray, Result]:
        """A made-up RGB image (H, W, 3) with its exact labels."""

    @abstractmethod
    def compare(self, result: Result, labels: Result) -> Any:
        """A small record of how one prediction meets its labels, for `score`."""

    @abstractmethod
    def score(self, comparisons: Sequence[Any]) -> Metrics:
        """Every metric over any number of images; None where it is undefined."""


def get_task(task: str | None) -> Task[Any]:
    if task is None or task not in ENGINE_MODULES:
        problem = f"unknown task {task!r}" if task else "nothing here says which task is meant"
        raise UsageError(f"{problem}; give --task {' or '.join(ENGINE_MODULES)}")
    engine: Task[Any] = import_module(ENGINE_MODULES[task]).ENGINE
    return engine


def all_tasks() -> list[Task[Any]]:
    return [get_task(task) for task in ENGINE_MODULES]
