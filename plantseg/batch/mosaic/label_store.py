"""A mosaic's label rasters, read and written a window at a time. It needs the `geo` extra."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from plantseg.geo.mosaic import Mosaic
from plantseg.geo.rasters import Compressed, LabelWriter, open_labels
from plantseg.imaging.tiling import Window
from plantseg.task.types import Arrays


class LabelStore(ExitStack):
    """The `saved` layers are read, corrections included, and the `new` ones are written."""

    def __init__(self, mosaic: Mosaic, saved: Mapping[str, Path], new: Mapping[str, Path]) -> None:
        super().__init__()
        self._mosaic, self._saved, self._new = mosaic, saved, new

    def __enter__(self) -> Self:
        with ExitStack() as held:
            self._readers = {
                layer: held.enter_context(open_labels(path, self._mosaic.size))
                for layer, path in self._saved.items()
            }
            self._writers = {
                layer: held.enter_context(LabelWriter(path, self._mosaic))
                for layer, path in self._new.items()
            }
            self.push(held.pop_all())
        return self

    def read(self, window: Window) -> Arrays:
        """The saved layers (h, w). Any thread may ask."""
        return {layer: read(window) for layer, read in self._readers.items()}

    def compress(self, window: Window, labels: Arrays, valid: np.ndarray) -> list[Compressed]:
        """The slow part of writing a window, which any thread may do."""
        return [to.compress(window, labels[layer], valid) for layer, to in self._writers.items()]

    def write(self, compressed: list[Compressed]) -> None:
        for writer, own in zip(self._writers.values(), compressed, strict=True):
            writer.write(own)
