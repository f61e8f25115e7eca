"""The segmented tiles of one mosaic, on disk."""

import json
import shutil
import zipfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from plantseg.errors import BadFileError
from plantseg.geo.analysis import Arrays
from plantseg.imaging.tiling import Tile
from plantseg.runtime.files import digest, replacing

TILES_IN_MEMORY = 10


class TileStore:
    def __init__(self, folder: Path, identity: object, afresh: bool) -> None:
        """Tiles that were made under another `identity`, which is JSON, are thrown away."""
        self._folder = folder / digest(json.dumps(identity, sort_keys=True).encode())
        for other in folder.glob("*/"):
            if other.is_dir() and (afresh or other != self._folder):
                shutil.rmtree(other)
        self.load = lru_cache(TILES_IN_MEMORY)(self._read)

    def __contains__(self, tile: Tile) -> bool:
        return self._path(tile).exists()

    def save(self, tile: Tile, arrays: Arrays) -> None:
        with replacing(self._path(tile)) as partial, partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    def _read(self, tile: Tile) -> Arrays:
        try:
            with np.load(self._path(tile)) as file:
                return dict(file)
        except (zipfile.BadZipFile, EOFError, ValueError) as error:  # as a power cut may leave it
            self._path(tile).unlink()
            raise BadFileError(f"{self._path(tile)} was damaged; run again to redo it") from error

    def _path(self, tile: Tile) -> Path:
        return self._folder / "{}-{}.npz".format(*tile)
