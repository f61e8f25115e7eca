"""A mosaic's label rasters under review: what they show, and how an edit is saved in them."""

import threading
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from plantseg.geo.mosaic import Mosaic
from plantseg.geo.rasters import has_own_layout
from plantseg.geo.sources import open_raster
from plantseg.imaging.tiling import Window, box_window, window_size
from plantseg.instances.runs import renumbered
from plantseg.instances.shades import changed_shades
from plantseg.io.images.label_tiles import written_tiles
from plantseg.io.images.read import Size
from plantseg.review.folder import Folder
from plantseg.review.mosaic.blocks import Blocks
from plantseg.runtime.files import file_digest, stamp
from plantseg.store.journal import Written
from plantseg.store.records import STALE, ImageRecord
from plantseg.task.edit import View
from plantseg.task.types import Arrays

COARSEST_SHADING = 2  # pixels to one that is shown; from further off, thin leaves would be missed


class MosaicLabels:
    def __init__(self, folder: Folder, mosaic: Mosaic) -> None:
        self._folder, self._mosaic, self._lock = folder, mosaic, threading.Lock()
        self._blocks: Blocks | None = None
        self._stamps: dict[str, list[int] | None] = {}  # of the files that the blocks hold
        self._ours: set[str] = set()  # the layers whose files were last written here
        self._shades: dict[str, dict[int, int]] = defaultdict(dict)  # of those shown, by layer
        self.edited: list[Window] = []  # for each edit, round the instances that it changed

    def blocks(self, record: ImageRecord) -> Blocks:
        """They are read again if another program has changed a file."""
        with self._lock:
            paths = self._folder.label_paths(record)
            stamps = {layer: stamp(path) for layer, path in paths.items()}
            if self._blocks is None or stamps != self._stamps:
                dtypes = {k: _dtype(x, record.label_files.get(k)) for k, x in paths.items()}
                ids = self._folder.task.editor.id_layers & paths.keys()
                self._blocks = None  # its memory is needed
                self._blocks = Blocks(self._mosaic, paths, dtypes, ids)
                self._stamps, self._ours, self._shades = stamps, set(), defaultdict(dict)
            return self._blocks

    def view(
        self, record: ImageRecord, view: View, window: Window, size: Size
    ) -> tuple[Arrays, dict[int, int]]:
        """The layers at `size`, and the instances' shades. Each keeps its first one."""
        layers = self.blocks(record).view(window, size)
        if not view.shaded or view.shaded[0] not in layers:
            return layers, {}
        layer, count = view.shaded
        shades = self._shades[layer]
        if max(window_size(window)) <= COARSEST_SHADING * (max(size) + 1):
            present = renumbered(layers[layer])[1].tolist()
            with self._lock:
                changed = changed_shades(layers[layer], count, shades)
                shades |= {i: changed.get(i, i % count) for i in present if i not in shades}
        return layers, shades

    def save(self, record: ImageRecord, window: Window, before: Arrays, after: Arrays) -> None:
        """Write a window of whole blocks, and note in the record that it is to be measured again.

        The caller holds the folder's lock.
        """
        blocks, store = self.blocks(record), self._folder.store
        changed = blocks.changed(window, after)
        names = {k: record.layers[k] for k in after if not np.array_equal(after[k], before[k])}
        files = {}
        with self._lock:
            with store.editing(list(names.values())) as partials:
                for layer, name in names.items():
                    old, path = record.files[name], partials[name]
                    is_ours = layer in self._ours or has_own_layout(
                        store.folder / name, old.edit or old.tiles
                    )
                    blocks.write(layer, changed, path, is_ours)
                    files[name] = _as_edited(old, path)
            blocks.replace(changed)
            self._stamps |= {layer: files[name].stamp for layer, name in names.items()}
            self._ours.update(names)
        for name in files:  # a GIS would go on showing pyramids of the old labels
            (store.folder / f"{name}.ovr").unlink(missing_ok=True)
        self.edited.append(_reach(window, before, after, blocks))
        record.files = record.files | files
        record.measurements = dict.fromkeys(record.measurements, STALE)
        store.adopt([record.as_record()])


def _dtype(path: Path, written: Written | None) -> str:
    if written and written.labels:
        return written.labels
    with open_raster(path) as file:
        return "uint8" if file.dtypes[0] == "uint8" else "uint32"


def _as_edited(old: Written, path: Path) -> Written:
    """What `Store.inspect` would find, without decoding the raster."""
    own, original = (
        (written_tiles(path)[1], old.tiles) if old.tiles else (file_digest(path), old.digest)
    )
    return replace(old, stamp=stamp(path), replaces=None, edit=None if own == original else own)


def _reach(window: Window, before: Arrays, after: Arrays, blocks: Blocks) -> Window:
    """Round the instances that changed, since a plant may count in another plot than its leaf."""
    changed = np.logical_or.reduce([after[layer] != before[layer] for layer in after])
    reached = changed.copy()
    for layer in blocks.id_layers:
        ids = np.setdiff1d(np.union1d(before[layer][changed], after[layer][changed]), [0])
        reached |= np.isin(after[layer], ids)
    left, top, *size = cv2.boundingRect(reached.view(np.uint8))
    return box_window((left + window[1].start, top + window[0].start, *size))
