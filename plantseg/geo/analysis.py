"""The interface by which a task stitches and measures a mosaic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import numpy as np

from plantseg.geo.mosaic import Mosaic
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Grid, Tile, Window
from plantseg.io.images.read import Resolution
from plantseg.task.classify import Guidance
from plantseg.task.measure import Predicted
from plantseg.task.types import Arrays, R


@dataclass(frozen=True)
class MosaicContext:
    mosaic: Mosaic
    plots: PlacedPlots | None
    options: Any  # the batch's, with those of the task's `MosaicOutputs`
    tables: Collection[str]
    resolution: Resolution = Resolution.FINE
    surface: Path | None = None  # its digital surface model


class MosaicAnalysis(ABC, Generic[R]):
    """Used in this order: `pack` each tile, `stitch`, `classify`, `add` each block, `finish`.

    A mosaic that is too coarse for the network has no tiles, and all its labels are `from_pixels`.
    Where the labels come from files, `restore` takes the place of the first three.
    """

    def __init__(self, context: MosaicContext) -> None:
        self.context = context

    @abstractmethod
    def pack(self, result: R) -> Arrays:
        """A tile's result, to wait on disk for the others."""

    @abstractmethod
    def unpack(self, packed: Arrays) -> Arrays:
        """A tile's layers (h, w), as they were before they were stitched or had classes."""

    @abstractmethod
    def stitch(self, grid: Grid, load: Callable[[Tile], Arrays]) -> None:
        """Work out which instances of neighbouring tiles are the same."""

    @abstractmethod
    def classify(self, guidance: Guidance) -> None:
        """Decide the stitched instances' classes. The examples are in the grid's pixels."""

    @abstractmethod
    def restore(self, predicted: Predicted) -> None:
        """Take what the model said of the instances from an earlier run's tables."""

    @abstractmethod
    def labels(self, rows: np.ndarray, columns: np.ndarray) -> Arrays:
        """The stitched layers at these pixels of the grid. Any thread may ask."""

    @abstractmethod
    def from_pixels(self, window: Window, labels: Arrays) -> Arrays:
        """A block's `labels`, with whatever is found without the network. Any thread may ask."""

    @abstractmethod
    def result(self, labels: Arrays) -> R:
        """A block's labels as a result, with the whole mosaic's ids. Any thread may ask."""

    @abstractmethod
    def add_pixels(self, window: Window, labels: Arrays, valid: np.ndarray) -> None:
        """The part of `add` that decodes the mosaic again. Any thread may call it, in any order."""

    @abstractmethod
    def add(self, window: Window, labels: Arrays, valid: np.ndarray) -> None:
        """Measure a block of the mosaic. `valid` (h, w) is true where it was imaged."""

    @abstractmethod
    def draw(self, labels: Arrays, picture: np.ndarray) -> np.ndarray:
        """A block's labels over a small copy (h, w, 3) of it."""

    @abstractmethod
    def overrule(
        self, flags: Mapping[str, bool], of_plots: Mapping[int, Mapping[str, bool]]
    ) -> None:
        """Take the flags that a person set or cleared, on the mosaic and on its plots."""

    @abstractmethod
    def finish(self, place_for: Callable[[str], Path | None]) -> dict[str, Any]:
        """Write each map that `place_for` has a path for, and return the tables.

        Each is a list of rows, or `Columns` if it grows with the mosaic.
        """

    def lines(self) -> Iterable[tuple[Sequence[np.ndarray], Sequence[int], float]]:
        """What `finish` found to draw: sets of lines (N, 2), with their colour and way apart."""
        return ()
