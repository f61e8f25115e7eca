"""The part of an engine that makes sense of a mosaic: see engine.py and model.py for the others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic

import numpy as np

from plantseg.imaging.tiling import Grid, Tile, Window
from plantseg.task import Result, Tables

if TYPE_CHECKING:
    from plantseg.geo.mosaic import Mosaic
    from plantseg.geo.plots import PlacedPlots

Arrays = Mapping[str, np.ndarray]  # by name; those of labels, by their layers' names


@dataclass(frozen=True)
class MosaicContext:
    mosaic: "Mosaic"
    plots: "PlacedPlots | None"
    cell: float  # the side of a cell of a map of cover, in metres
    tables: Collection[str]


class MosaicAnalysis(ABC, Generic[Result]):
    """Used in this order: `pack` each tile, `stitch`, `add` each block's `labels`, `finish`."""

    def __init__(self, site: MosaicContext) -> None:
        self.site = site

    @abstractmethod
    def pack(self, result: Result) -> Arrays:
        """A tile's result, to wait on disk for the others."""

    @abstractmethod
    def stitch(self, grid: Grid, load: Callable[[Tile], Arrays]) -> None:
        """Work out which instances of neighbouring tiles are the same."""

    @abstractmethod
    def labels(self, rows: np.ndarray, columns: np.ndarray) -> Arrays:
        """The stitched layers at these pixels of the grid. Any thread may ask."""

    @abstractmethod
    def add(self, window: Window, labels: Arrays, valid: np.ndarray) -> None:
        """Measure a block of the mosaic. `valid` (h, w) is true where it was imaged."""

    @abstractmethod
    def draw(self, labels: Arrays, picture: np.ndarray) -> np.ndarray:
        """A block's labels over a small copy (h, w, 3) of it."""

    @abstractmethod
    def finish(self, place_for: Callable[[str], Path | None]) -> Tables:
        """Write each map that `place_for` has a path for, and return the rows."""
