"""The predicted tiles of one mosaic. Each is a unit of work, so a stopped run goes on from them."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plantseg.imaging.tiling import Grid, Tile, Window, window_size, within
from plantseg.io.arrays import open_arrays, save_arrays
from plantseg.runtime.files import BOOKKEEPING, digest
from plantseg.store.folder import Store
from plantseg.store.journal import Unit
from plantseg.task.types import Arrays

TILE = "tile"  # the kind of unit, which is named after its file
MOSAICS = f"{BOOKKEEPING}/mosaics"
TILES_IN_MEMORY = 64  # two rows of most mosaics
THUMBNAIL, VALID = "ground_thumbnail", "ground_valid"


def mosaic_folder(image: str) -> str:
    return f"{MOSAICS}/{digest(os.fsencode(image))}"


def overview_name(image: str) -> str:
    return f"{mosaic_folder(image)}/overview.jpg"


def tile_name(image: str, tile: Tile) -> str:
    return "{}/{}-{}.npz".format(mosaic_folder(image), *tile)


def discard_tiles(store: Store, image: str, but: Sequence[str] = ()) -> None:
    """Discard a mosaic's tiles, but for those that were made under these keys."""
    folder = mosaic_folder(image)
    for path in (store.folder / folder).glob("*.npz"):
        if not _is_done(store, unit := Unit(TILE, f"{folder}/{path.name}"), but):
            store.discard(unit)
            path.unlink(missing_ok=True)
    for old in (store.folder / mosaic_folder(image)).glob("*/"):
        shutil.rmtree(old, ignore_errors=True)


def move_tiles(store: Store, old_image: str, image: str) -> None:
    """For a mosaic that has been renamed. A tile's key does not depend on that name."""
    for path in sorted((store.folder / mosaic_folder(old_image)).glob("*.npz")):
        old, new = (Unit(TILE, f"{mosaic_folder(own)}/{path.name}") for own in (old_image, image))
        if (record := store.get(old)) and old.name in record.files:
            store.transfer(old, record, new, {old.name: new.name})


def discard_other_mosaics(store: Store, images: Iterable[str]) -> None:
    """Discard the tiles and overviews of all mosaics but these."""
    folders = {f"{MOSAICS}/{path.name}" for path in (store.folder / MOSAICS).glob("*/")}
    for folder in folders and folders - set(map(mosaic_folder, images)):
        for path in (store.folder / folder).glob("*.npz"):
            store.discard(Unit(TILE, f"{folder}/{path.name}"))
        shutil.rmtree(store.folder / folder, ignore_errors=True)


def _is_done(store: Store, unit: Unit, keys: Sequence[str]) -> bool:
    return any(store.is_done(unit, key) for key in keys)


class Ground(NamedTuple):
    """What the merge needs of a tile's core, so that it need not decode the mosaic again."""

    thumbnail: np.ndarray  # (h, w, 3), for the overview
    valid: np.ndarray  # (H, W) bool


class Tiles:
    def __init__(self, store: Store, image: str, grid: Grid, keys: Sequence[str]) -> None:
        """Each digest that the mosaic is known by gives a key. New tiles get the first."""
        self._store, self._image, self._grid, self._keys = store, image, grid, keys
        self.key = keys[0]
        self._read = lru_cache(TILES_IN_MEMORY)(self._read_file)

    def missing(self, among: Iterable[Tile] | None = None) -> list[Tile]:
        tiles = self._grid.tiles if among is None else among
        return [tile for tile in tiles if not _is_done(self._store, self.unit(tile), self._keys)]

    def discard(self, tiles: Iterable[Tile]) -> None:
        for tile in tiles:
            self._store.discard(self.unit(tile))

    def discard_others(self) -> None:
        """Those of another model or grid, once no other worker is writing any."""
        discard_tiles(self._store, self._image, but=self._keys)

    def save(self, tile: Tile, labels: Arrays, ground: Ground | None) -> None:
        unit, arrays = self.unit(tile), dict(labels)
        if ground:
            arrays[THUMBNAIL] = ground.thumbnail
            if not ground.valid.all():
                arrays[VALID] = np.packbits(ground.valid, 1)
        with self._store.write(unit, self.key) as draft:
            save_arrays(draft.path(unit.name), arrays)

    def labels(self, tile: Tile) -> Arrays:
        return {name: x for name, x in self._read(tile).items() if name != VALID}

    def thumbnail(self, tile: Tile) -> np.ndarray | None:
        """None for a tile that was saved without its `Ground`."""
        with self._opened(tile) as file:
            return file.get(THUMBNAIL)

    def valid(self, window: Window) -> np.ndarray:
        """(h, w): what was imaged, if every tile has its `Ground`."""
        valid = np.ones(window_size(window), bool)
        for tile in self._grid.under(window):
            if (bits := self._read(tile).get(VALID)) is not None:
                core = self._grid.core(tile)
                rows, columns = within(core, window)
                valid[within(window, core)] = np.unpackbits(bits[rows], 1)[:, columns]
        return valid

    def _read_file(self, tile: Tile) -> Arrays:
        with self._opened(tile) as file:
            return {name: file[name] for name in file if name not in ("allow_pickle", THUMBNAIL)}

    def _opened(self, tile: Tile) -> AbstractContextManager[Arrays]:
        return open_arrays(self._store.folder / self.unit(tile).name)

    def unit(self, tile: Tile) -> Unit:
        return Unit(TILE, tile_name(self._image, tile))
