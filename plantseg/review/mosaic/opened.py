"""One mosaic that the page has open."""

from functools import partial

import cv2
import numpy as np

from plantseg.batch.mosaic.context import given_scale, mosaic_context
from plantseg.batch.stored_tables import load_tables
from plantseg.geo.mosaic import load_mosaic
from plantseg.imaging.gestures import Gesture
from plantseg.imaging.tiling import Grid, Window, grown, window_size
from plantseg.io.images.read import Size
from plantseg.review.cache import Cache
from plantseg.review.folder import Folder
from plantseg.review.history import Patch
from plantseg.review.markers import on_their_instances
from plantseg.review.mosaic.editing import apply_tool, predicted_near, window_round
from plantseg.review.mosaic.labels import MosaicLabels
from plantseg.review.mosaic.measuring import measure_within
from plantseg.review.mosaic.plots import MosaicPlots
from plantseg.review.mosaic.reduced import Reduced
from plantseg.store.records import ImageRecord
from plantseg.task.edit import Marker, Tool
from plantseg.tasks import mosaic_analysis

READ_AT_ONCE = 2048  # pixels on a side
MOST_MARKED = 12_000_000  # pixels; from further off, the markers would hide the plants


class OpenMosaic:
    def __init__(self, folder: Folder, record: ImageRecord) -> None:
        path, bands = folder.image_file(record.image), folder.job.get("bands")
        self._folder, self.mosaic = folder, load_mosaic(path, bands, given_scale(record))
        self._reduced, self._plots = Cache[Reduced](1), Cache[MosaicPlots](1)
        self.labels = MosaicLabels(folder, self.mosaic)

    def picture(self, window: Window, size: Size) -> np.ndarray:
        reduced = self._reduced.get(None, None, self._reduce)
        if not reduced.serves(window, size):
            return self.mosaic.view(window, size)
        return cv2.resize(reduced[window], size[::-1], interpolation=cv2.INTER_AREA)

    def plots(self, record: ImageRecord) -> MosaicPlots:
        """Their file is read again only after `predict` has run with other options."""
        version = record.mosaic, record.plots, record.placement, self._folder.store.options
        return self._plots.get(
            None, version, lambda: MosaicPlots(self._folder.batch, self.mosaic, self.labels)
        )

    def markers(self, record: ImageRecord, window: Window) -> list[Marker]:
        """Those within a window. The caller holds the folder's lock."""
        batch, window = self._folder.batch, grown(window, 0, record.size)
        if min(size := window_size(window)) <= 0 or size[0] * size[1] > MOST_MARKED:
            return []
        if record.layers:
            blocks = self.labels.blocks(record)
            layers = blocks.read(window)
            if not any(layers[layer].any() for layer in blocks.id_layers):
                return []
            context = mosaic_context(batch, self.mosaic, None, record.resolution)
            plants = measure_within(batch, record, context, blocks, [window])["plants"]
        else:
            layers, plants = {}, load_tables(record, batch.store.folder, ["plants"])["plants"]
        y, x = (
            plants.column(axis).data - own.start for axis, own in zip("yx", window, strict=True)
        )
        inside = np.flatnonzero((y >= 0) & (y < size[0]) & (x >= 0) & (x < size[1]))
        markers = batch.task.editor.markers({"plants": [plants[i] for i in inside.tolist()]})
        return on_their_instances(markers, layers, window)

    def edit(
        self, record: ImageRecord, tool: Tool, gesture: Gesture
    ) -> tuple[Patch | None, str | None]:
        """Apply a tool, and save what it changed. The caller holds the folder's lock."""
        batch, blocks = self._folder.batch, self.labels.blocks(record)
        context = mosaic_context(batch, self.mosaic, None, record.resolution)
        unpack = mosaic_analysis(batch.task)(context).unpack
        prediction = partial(predicted_near, record, batch.store.folder, unpack, gesture)
        window, before, after, notice = apply_tool(tool, gesture, blocks, self.mosaic, prediction)
        if patch := Patch.between(before, after, window):
            self.labels.save(record, window, before, after)
        return patch, notice

    def step(self, record: ImageRecord, patch: Patch, back: bool) -> None:
        """Undo an edit, or redo it. The caller holds the folder's lock."""
        blocks = self.labels.blocks(record)
        before = blocks.read(window := window_round(blocks, patch.window))
        after = {layer: array.copy() for layer, array in before.items()}
        patch.apply(after, back, window)
        self.labels.save(record, window, before, after)

    def _reduce(self) -> Reduced:
        mosaic = self.mosaic
        reduced, grid = Reduced(mosaic.size, "uint8", (3,)), Grid.blocks(mosaic.size, READ_AT_ONCE)
        for window in map(grid.core, grid.tiles):
            part = reduced[window]
            part[:] = mosaic.view(window, part.shape[:2])
        mosaic.read(np.s_[0:1, 0:1])  # which finds its border now, rather than at the first edit
        return reduced
