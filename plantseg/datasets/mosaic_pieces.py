"""Parts of a mosaic, cut to the size of a dataset's images. It needs the `geo` extra."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from plantseg.geo.mosaic import Mosaic
from plantseg.geo.rasters import open_labels
from plantseg.imaging.tiling import Window
from plantseg.instances.runs import renumbered
from plantseg.io.images.read import encode_png
from plantseg.task.types import Arrays

LONGEST = 1024  # pixels on a side


@dataclass(frozen=True)
class Piece:
    mosaic: Mosaic
    window: Window

    @classmethod
    def covering(cls, mosaic: Mosaic, window: Window) -> list[Self]:
        """The fewest pieces of one size that make up a window."""

        def parts(side: slice) -> list[slice]:
            count = math.ceil((side.stop - side.start) / LONGEST)
            cuts = np.linspace(side.start, side.stop, count + 1).round().astype(int).tolist()
            return [slice(start, stop) for start, stop in pairwise(cuts)]

        return [cls(mosaic, part) for part in product(parts(window[0]), parts(window[1]))]

    @property
    def place(self) -> str:
        return f"x{self.window[1].start}_y{self.window[0].start}"

    @property
    def path(self) -> Path:
        """No file is there, but it tells the user where the piece came from."""
        return self.mosaic.path / self.place

    @property
    def mm_per_pixel(self) -> float | None:
        return self.mosaic.pixel_m2 and 1000 * self.mosaic.pixel_m2**0.5

    def name(self, mosaic: str) -> str:
        return f"{PurePosixPath(mosaic).with_suffix('')}_{self.place}.png"

    def png(self, kept: np.ndarray | None = None) -> bytes:
        """It is black where it was not imaged, and wherever `kept` (h, w) is false."""
        pixels, _ = self.mosaic.read(self.window)
        return encode_png(pixels if kept is None else pixels * kept[..., None])

    def labels(self, paths: Mapping[str, Path], id_layers: set[str]) -> Arrays:
        """A mosaic's ids are too high for a PNG, so those of a piece start from 1."""
        layers = {}
        for layer, path in paths.items():
            with open_labels(path, self.mosaic.size) as read:
                values = read(self.window)
            layers[layer] = renumbered(values)[0] if layer in id_layers else values
        return layers
