"""Apply a tool to the part of a mosaic that it concerns, as if that part were a photograph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from plantseg.batch.mosaic.tiles import tile_name
from plantseg.geo.mosaic import Mosaic
from plantseg.imaging.gestures import EditError, Gesture
from plantseg.imaging.resampling import nearest
from plantseg.imaging.tiling import Grid, Window, box_window, enclosing, grown, window_size
from plantseg.instances.runs import renumbered
from plantseg.io.arrays import open_arrays
from plantseg.review.history import Patch
from plantseg.review.mosaic.blocks import Blocks
from plantseg.store.records import ImageRecord
from plantseg.task.edit import Scene, Tool
from plantseg.task.types import Arrays

NEAR = 8  # pixels; a tool may change an instance that its gesture only comes near
MARGIN = 128  # pixels round a gesture, in which foliage is told from soil
LARGEST = 25_000_000  # pixels; a tool holds several copies of them


def window_round(blocks: Blocks, window: Window, margin: int = 0) -> Window:
    """Whole blocks, which hold a margin and all of each instance in or near a window."""
    grid = blocks.grid
    near = _checked(grown(window, NEAR, grid.size))
    tiles = [*blocks.with_whole_instances([near]), *grid.under(grown(near, margin, grid.size))]
    return _checked(enclosing([grid.core(tile) for tile in tiles]))


def apply_tool(
    tool: Tool,
    gesture: Gesture,
    blocks: Blocks,
    mosaic: Mosaic,
    prediction: Callable[[Window], Arrays | None],
) -> tuple[Window, Arrays, Arrays, str | None]:
    """A window, its layers before and after, and the tool's word for the person."""
    drawn = grown(box_window(cv2.boundingRect(gesture.points)), gesture.width // 2, mosaic.size)
    if min(window_size(drawn)) <= 0:
        raise EditError("That is outside the mosaic.")
    margin = MARGIN
    while True:
        window = window_round(blocks, drawn, margin)
        before, (pixels, imaged) = blocks.read(window), mosaic.read(window)
        numbered = {layer: renumbered(before[layer]) for layer in blocks.id_layers}
        layers = {k: numbered[k][0] if k in numbered else x.copy() for k, x in before.items()}
        corner = np.array([window[1].start, window[0].start], np.int32)
        own = Gesture(gesture.points - corner, gesture.width)
        scene = Scene(pixels.view, partial(prediction, window), dict, {})
        notice = tool.apply(layers, own, scene) if tool.looks else tool.apply(layers, own)
        for layer, (_, ids) in numbered.items():
            layers[layer] = _with_ids(layers[layer], ids, blocks.highest[layer])
        after = layers if imaged.all() else {k: x * imaged for k, x in layers.items()}
        patch = Patch.between(before, after, window)
        # A patch of foliage that reaches the window's edge may go on beyond it.
        if not patch or enclosing([grown(patch.window, 1, mosaic.size), window]) == window:
            return window, before, after, notice
        margin *= 4


def predicted_near(
    record: ImageRecord,
    folder: Path,
    unpack: Callable[[Arrays], Arrays],
    gesture: Gesture,
    window: Window,
) -> Arrays | None:
    """The model's own layers in a window, as far as the tile under a gesture has them."""
    if not record.grid:
        return None
    grid = Grid(*record.grid)
    x, y = gesture.points[0].clip(0, np.subtract(record.size[::-1], 1)).tolist()
    row, column = map(nearest, (slice(y, y + 1), slice(x, x + 1)), record.size, grid.size)
    [tile] = grid.under(box_window((int(column[0]), int(row[0]), 1, 1)))
    if not (path := folder / tile_name(record.image, tile)).exists():
        return None
    with open_arrays(path) as file:
        layers = unpack(dict(file))
    # A rim of zeros stands for all that lies beyond the tile.
    rows, columns = (
        (nearest(side, length, resampled) - own.start + 1).clip(0, own.stop - own.start + 1)
        for side, length, resampled, own in zip(
            window, record.size, grid.size, grid.window(tile), strict=True
        )
    )
    return {layer: np.pad(values, 1)[np.ix_(rows, columns)] for layer, values in layers.items()}


def _with_ids(numbers: np.ndarray, ids: np.ndarray, highest: int) -> np.ndarray:
    """Undo `renumbered`. Each number that a tool added gets an id that the mosaic has never had."""
    added = np.unique(numbers[numbers >= len(ids)])
    if highest + len(added) > np.iinfo(ids.dtype).max:
        raise EditError(f"This label raster holds no id over {np.iinfo(ids.dtype).max:,}.")
    table = np.pad(ids, (0, int(added.max(initial=0))))
    table[added] = highest + 1 + np.arange(len(added))
    return table.take(numbers)


def _checked(window: Window) -> Window:
    height, width = window_size(window)
    if height * width > LARGEST:
        raise EditError("That takes in too much of the mosaic. Zoom in, and do it in parts.")
    return window
