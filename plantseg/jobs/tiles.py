"""The predicted tiles of one mosaic. Each is a unit of work, so a stopped run goes on from them."""

import os
import shutil
import zipfile
from functools import lru_cache

import numpy as np

from plantseg.errors import BadFileError
from plantseg.imaging.tiling import Grid, Tile
from plantseg.runtime.files import BOOKKEEPING, digest
from plantseg.store.folder import Store
from plantseg.store.journal import Unit
from plantseg.task import Arrays

TILE = "tile"  # the kind of unit, which is named after its file
TILES_IN_MEMORY = 10


def mosaic_folder(image: str) -> str:
    return f"{BOOKKEEPING}/mosaics/{digest(os.fsencode(image))}"


def overview_name(image: str) -> str:
    return f"{mosaic_folder(image)}/overview.jpg"


def discard_tiles(store: Store, image: str, but: str | None = None) -> None:
    """Discard a mosaic's tiles, but for those that were made under one key."""
    folder = mosaic_folder(image)
    for path in (store.folder / folder).glob("*.npz"):
        if not store.is_done(unit := Unit(TILE, f"{folder}/{path.name}"), but or ""):
            store.discard(unit)
            path.unlink(missing_ok=True)
    for old in (store.folder / mosaic_folder(image)).glob("*/"):
        shutil.rmtree(old, ignore_errors=True)


class Tiles:
    def __init__(self, store: Store, image: str, key: str) -> None:
        self._store, self._image, self._key = store, image, key
        self.load = lru_cache(TILES_IN_MEMORY)(self._read)

    def missing(self, grid: Grid, format_1_key: str | None) -> list[Tile]:
        """Format 1 kept its tiles in a folder named after their key, and those are taken over."""
        for tile in grid.tiles if format_1_key else ():
            path = self._store.folder / self._unit(tile).name
            if (old := path.parent / str(format_1_key) / path.name).exists():
                with self._store.write(self._unit(tile), self._key) as draft:
                    shutil.copyfile(old, draft.path(self._unit(tile).name))
        discard_tiles(self._store, self._image, but=self._key)
        return [tile for tile in grid.tiles if not self._store.is_done(self._unit(tile), self._key)]

    def save(self, tile: Tile, arrays: Arrays) -> None:
        unit = self._unit(tile)
        with self._store.write(unit, self._key) as draft, draft.path(unit.name).open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

    def _read(self, tile: Tile) -> Arrays:
        path = self._store.folder / self._unit(tile).name
        try:
            with np.load(path) as file:
                return {name: file[name] for name in file if name != "allow_pickle"}
        except (zipfile.BadZipFile, EOFError, ValueError) as error:  # as a power cut may leave it
            path.unlink()
            raise BadFileError(f"{path} was damaged; run again to redo it") from error

    def _unit(self, tile: Tile) -> Unit:
        return Unit(TILE, "{}/{}-{}.npz".format(mosaic_folder(self._image), *tile))
