"""The heights of a mosaic's plants and plots, from a surface model of the same flight."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import shapely
from rasterio.enums import Resampling

from plantseg.errors import BadFileError
from plantseg.field.measure.heights import DTM_MISMATCH, HEIGHT, NO_HEIGHT
from plantseg.field.mosaic.bare_ground import BareGround
from plantseg.field.result import CROP, SOIL
from plantseg.geo.analysis import MosaicContext
from plantseg.geo.elevations import Elevations
from plantseg.geo.plots import PlacedPlots
from plantseg.imaging.tiling import Window
from plantseg.instances.percentiles import UpperPercentile
from plantseg.io.arrays import open_arrays, save_arrays
from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import Row
from plantseg.task.measure import FLAGS, PLOT_INDEX

TOP = 0.98  # the share of the foliage that is lower; the very highest point is mostly noise
PRECISION = 0.002  # metres
FINEST, STRIDES = 0.005, 2 ** np.arange(9)  # metres between samples, and steps that divide a block
CLEARANCE = 0.04, 1.5  # metres and cells from a plant, within which the surface rises towards it
LEAST_CELLS = 3  # of the surface model; it does not show a smaller plant
DOUBTFUL_OFFSET, WRONG_OFFSET = 0.1, 1  # metres from the terrain model to the bare soil


class Heights(ExitStack):
    """The ground is known only after the last block, so the foliage waits for it on disk."""

    def __init__(self, context: MosaicContext) -> None:
        super().__init__()
        mosaic, terrain = context.mosaic, context.options.dtm
        assert context.surface
        if not (mosaic.crs and mosaic.pixel_m2):
            raise BadFileError(f"{mosaic.path} has no map grid with a CRS to lay --dsm on")
        self._surface = self.enter_context(Elevations(context.surface))
        self._terrain = self.enter_context(Elevations(terrain)) if terrain else None
        pixel = mosaic.pixel_m2**0.5
        fitting = STRIDES[STRIDES * pixel <= max(self._surface.cell, FINEST)]
        self._stride = stride = int(fitting.max(initial=1))
        self._metres = stride * pixel  # between samples
        self._surface.lay_on(mosaic, stride, Resampling.nearest)
        if self._terrain:
            self._terrain.lay_on(mosaic, stride, Resampling.bilinear)
        height, width = (-(-side // stride) for side in mosaic.size)
        self._ground = BareGround((height, width), self._metres)
        shapes = context.plots.shapes if context.plots else np.zeros(0, object)
        self._plots = PlacedPlots(shapely.transform(shapes, lambda points: points / stride))
        self._folder = Path(self.enter_context(TemporaryDirectory()))
        self._windows: list[Window] = []

    def add(
        self, window: Window, classes: np.ndarray, plants: np.ndarray | None, valid: np.ndarray
    ) -> None:
        (rows, down), (columns, across) = (_sampled(side, self._stride) for side in window)
        middles = np.ix_(down, across)
        classes, elevations = classes[middles], self._surface.read((rows, columns))
        if self._terrain:
            elevations -= self._terrain.read((rows, columns))
        known, is_plant = valid[middles] & np.isfinite(elevations), classes != SOIL

        away = cv2.distanceTransform((~is_plant).view(np.uint8), cv2.DIST_L2, 3) * self._metres
        is_clear = away > max(CLEARANCE[0], CLEARANCE[1] * self._surface.cell)
        self._ground.add((rows, columns), elevations, known & is_clear)
        if is_plant.any():
            ids = np.zeros_like(classes) if plants is None else plants[middles]
            kept = {"classes": classes, "ids": ids, "elevations": np.where(is_plant, elevations, 0)}
            save_arrays(self._folder / str(len(self._windows)), kept)
            self._windows.append((rows, columns))

    def add_to(self, summary: Row, plants: Columns, plots: Sequence[Row]) -> None:
        """A plot has its crop's height, or that of all its plants if they have no classes."""

        soil = self._ground.fit()
        offset = abs(soil or 0) if self._terrain else 0
        flags = [DTM_MISMATCH] * (offset > DOUBTFUL_OFFSET)
        if offset > WRONG_OFFSET:
            self._windows.clear()
        of_plants, of_crop, of_foliage = self._tops()
        least = LEAST_CELLS * (self._surface.cell / self._metres) ** 2
        heights = of_plants.of(plants.column("plant_id").data, least)
        plants.set(HEIGHT, heights.clip(0), 3)
        numbers = np.array([row[PLOT_INDEX] for row in plots], int)
        both = (tops.of(numbers, least).clip(0).round(3).tolist() for tops in (of_crop, of_foliage))
        for row, crop, foliage in zip(plots, *both, strict=True):
            row[HEIGHT] = crop if "crop_cover" in row else foliage
            has_plants = row.get("crop_cover", row.get("plant_cover"))
            row[FLAGS] += flags or [NO_HEIGHT] * bool(has_plants and row[HEIGHT] is None)
        if len(plants) and not heights.count():
            flags = flags or [NO_HEIGHT]
        summary[FLAGS] = [*summary[FLAGS], *flags]

    def _tops(self) -> list[UpperPercentile]:
        """Of each plant, of each plot's crop, and of all that grows in each plot."""
        tops = of_plants, of_crop, of_foliage = [UpperPercentile(TOP, PRECISION) for _ in range(3)]
        for index, window in enumerate(self._windows):
            with open_arrays(self._folder / str(index)) as file:
                classes, ids, heights = file["classes"], file["ids"], file["elevations"]
            if not self._terrain:
                heights = heights - self._ground.level(window)
            is_plant = (ids > 0) & (classes != SOIL)
            of_plants.add(ids[is_plant], heights[is_plant])
            for plot, box, inside in self._plots.in_block(window):
                for own, kept in (
                    (of_crop, classes[box] == CROP),
                    (of_foliage, classes[box] != SOIL),
                ):
                    values = heights[box][inside & kept]
                    own.add(np.full(len(values), plot), values)
        return tops


def _sampled(side: slice, stride: int) -> tuple[slice, np.ndarray]:
    """The samples along a window's side, and the pixel of the window in the middle of each."""
    first, end = side.start // stride, -(-side.stop // stride)
    middles = np.arange(first, end) * stride + stride // 2
    return slice(first, end), middles.clip(side.start, side.stop - 1) - side.start
