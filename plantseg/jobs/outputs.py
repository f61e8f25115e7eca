"""Where each image's files go."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plantseg.io.discovery import MAPS_FOLDER
from plantseg.task import Product

CUTOUT = "cutout"  # stands beside the engine's layers among an image's outputs
# Where to write an image's file of some kind; None if it is not wanted, or has been corrected.
Draft = Callable[[str], Path | None]


@dataclass(frozen=True)
class Outputs:
    folder: Path
    product: Product[Any]
    stems: Mapping[str, str]
    cutouts: bool
    mosaics: Collection[str]  # the images that are read and written in windows
    maps: Sequence[str]  # the kinds of file that those also get
    map_columns: Mapping[str, Sequence[str]]

    def of(self, image: str, stem: str | None = None) -> dict[str, str]:
        """Paths within the folder, by kind."""
        stem, is_mosaic = stem or self.stems[image], image in self.mosaics
        folders = {layer.name: layer.predicted_in or "" for layer in self.product.layers}
        if self.cutouts:
            folders[CUTOUT] = "cutouts"
        name = f"{stem}.tif" if is_mosaic else f"{stem}.png"
        names = {kind: f"{folder}/{name}" if folder else name for kind, folder in folders.items()}
        return names | {kind: f"{MAPS_FOLDER}/{stem}.{kind}" for kind in self.maps if is_mosaic}

    @property
    def columns(self) -> dict[str, str]:
        """The column of images.csv that names each layer's file, for those that have one."""
        columns = {layer.name: layer.column for layer in self.product.layers if layer.column}
        return columns | ({CUTOUT: CUTOUT} if self.cutouts else {})
