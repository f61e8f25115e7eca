"""Run a field image through the network, in tiles if need be, and make its layers agree."""

import logging
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from plantseg.field.classifier import with_classes
from plantseg.field.measure.cover import cover_alone
from plantseg.field.measure.unmixing import cover_fractions
from plantseg.field.predict.aligning import aligned
from plantseg.field.predict.consistency import reconcile
from plantseg.field.predict.decode import class_probabilities, label_foliage
from plantseg.field.predict.stitching import stitch
from plantseg.field.predict.tta import with_voted_leaves
from plantseg.field.predict.zooming import choose_zoom, zoomed
from plantseg.field.result import (
    AREA,
    CLASS_NAMES,
    CROP_LOGIT,
    LAYER_FIELDS,
    PanopticResult,
)
from plantseg.field.settings import PanopticSettings
from plantseg.imaging.resampling import resized_labels
from plantseg.imaging.tiling import Grid, within
from plantseg.io.images.read import LoadedImage, Resolution
from plantseg.task.predict import Forward, InputSpec, ModelSpec, PredictOptions
from plantseg.task.types import Arrays

log = logging.getLogger(__name__)

CROWDED = 0.75  # of the queries; some always go to duplicates and doubtful guesses
SMALLEST_HALVED = 128  # pixels
MAX_ZOOMS = 2
FIELD_STRIDE = 32  # of the field network's coarsest stage


class PanopticProcessor:
    def __init__(self, spec: ModelSpec, options: PredictOptions) -> None:
        self.settings: PanopticSettings = spec.settings
        self._tile = options.tile or self.settings.tile * self.settings.downscale
        self._trained, self._tta = spec.trained_layers, options.tta
        self._whole = options.anchor is None  # a mosaic's plants are classified after stitching
        finest, coarsest = self.settings.scale_range or (None, self.settings.mm_per_pixel)
        self._zooms = self.settings.arch == "field" and self._whole and not options.enlarged
        self._resolution, self._anchor = options.resolution, options.anchor
        self.input = InputSpec(None, coarsest, finest, self._tile, self.settings.mm_per_pixel)

    def preprocess(self, image: LoadedImage) -> np.ndarray:
        return image.pixels

    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        if self._resolution is Resolution.TOO_COARSE:
            return {}
        if self.settings.arch == "field":
            forward = partial(label_foliage, self.settings, self._trained, forward)
            forward = partial(self._aligned, forward, pixels.shape)
        predict = partial(self._predict, forward)
        result, zooms = predict(pixels), MAX_ZOOMS if self._zooms else 0
        while zooms and (features := result.plant_features) is not None:
            zoom = choose_zoom(features[:, AREA], features[:, CROP_LOGIT] > 0, result.size)
            if zoom == 1 or (zoom > 1 and zooms < MAX_ZOOMS):
                break
            # A plant far too large is seen in parts, so one reduction may not be enough.
            result, zooms = predict(pixels := zoomed(pixels, zoom)), (zooms - 1) * (zoom < 1)
        if self._resolution >= Resolution.COARSE and result.leaves is not None:
            result = replace(result, leaves=np.zeros_like(result.leaves), leaf_scores={})
        elif self._tta:
            result = with_voted_leaves(result, predict, pixels)
        return result.to_arrays()

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> PanopticResult:
        """A mosaic's tiles have no original pixels: its shares are found block by block."""
        if image.original is None:
            return self._labels(arrays, image)
        shares = cover_fractions(image.original, image.opaque)
        if self._resolution is Resolution.TOO_COARSE:
            return cover_alone(shares)
        return replace(self._labels(arrays, image), cover_fraction=shares)

    def _labels(self, arrays: Arrays, image: LoadedImage) -> PanopticResult:
        trained = {
            name: resized_labels(array, image.size) if name in LAYER_FIELDS else array
            for name, array in arrays.items()
            if name in self._trained or name not in LAYER_FIELDS
        }
        result = PanopticResult.from_arrays(trained)
        if not self._whole:
            return reconcile(result, image.opaque)
        return with_classes(result, image.opaque)

    def probabilities(self, image: LoadedImage, forward: Forward) -> np.ndarray:
        """The network's own, pixel by pixel, before each plant is given one class."""
        if image.resolution is Resolution.TOO_COARSE:
            shares = cover_fractions(image.pixels, image.opaque)
            return np.stack([1 - shares, shares, np.zeros_like(shares)])
        grid = Grid.for_network((image.pixels.shape[0], image.pixels.shape[1]), self._tile)
        whole = np.empty((*grid.size, len(CLASS_NAMES)), np.float32)
        for tile in grid.tiles:
            window, core = grid.window(tile), grid.core(tile)
            output = forward(pixels := image.pixels[window])
            is_field = self.settings.arch == "field"
            own = class_probabilities(output, pixels.shape) if is_field else output["probabilities"]
            whole[core] = own[within(window, core)]
        return np.moveaxis(cv2.resize(whole, image.size[::-1]), 2, 0)

    def _aligned(self, forward: Forward, whole: tuple[int, ...], pixels: np.ndarray) -> Arrays:
        anchor = self._anchor if pixels.shape == whole else None  # a half has another corner
        return aligned(forward, FIELD_STRIDE * self.settings.downscale, pixels, anchor)

    def _predict(self, forward: Forward, pixels: np.ndarray) -> PanopticResult:
        """Halve an image that has nearly as many instances as the network has queries."""
        size = pixels.shape[0], pixels.shape[1]
        if max(size) > self._tile:
            return self._predict_tiles(forward, pixels, Grid.for_network(size, self._tile))
        arrays = forward(pixels)
        result = PanopticResult.from_arrays(arrays)
        features = result.plant_features
        plants = len(result.plant_scores) if features is None else (features[:, AREA] > 0).sum()
        found = max(plants, len(result.leaf_scores))
        if self.settings.split_crowded and found >= CROWDED * arrays["capacity"]:
            if max(size) > SMALLEST_HALVED:
                return self._predict_tiles(forward, pixels, Grid.halving(size))
            log.warning("%d×%d pixels hold too many instances to be sure of all.", *size[::-1])
        return result

    def _predict_tiles(self, forward: Forward, pixels: np.ndarray, grid: Grid) -> PanopticResult:
        tiles = {tile: self._predict(forward, pixels[grid.window(tile)]) for tile in grid.tiles}
        return stitch(grid, tiles)
