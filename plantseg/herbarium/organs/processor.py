"""Run a model that finds leaves."""

from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from plantseg.herbarium.confidence import confidence
from plantseg.herbarium.labels import LEAF_INSTANCES, ORGAN_BOXES, SheetMask
from plantseg.herbarium.organs.boxes import decode_organs
from plantseg.herbarium.organs.decode import decode_leaves
from plantseg.herbarium.organs.loose import agreed_plant, is_mostly_blade, lie_loose
from plantseg.herbarium.organs.search import search, view_scales
from plantseg.herbarium.organs.tracing import traced_leaves, traced_mask
from plantseg.herbarium.processor import SheetProcessor
from plantseg.imaging.resampling import resized_labels
from plantseg.io.images.read import LoadedImage
from plantseg.task.predict import Forward
from plantseg.task.types import Arrays


class LeafProcessor(SheetProcessor):
    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        return {**super().run(pixels, forward), **self._search(pixels, forward)}

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> SheetMask:
        result = _with_leaves(super().postprocess(arrays, image), arrays, image)
        return _with_organs(result, arrays, image) if self.settings.organs else result

    def extend(
        self, result: SheetMask, image: LoadedImage, forward: Forward, layers: Collection[str]
    ) -> SheetMask:
        """Add what lies in the mask. Loose leaves bring a mask of their own."""
        arrays = None
        if LEAF_INSTANCES.name in layers and result.leaves is None:
            arrays = self._search(self.preprocess(image), forward)
            result = _with_leaves(result, arrays, image)
        if ORGAN_BOXES.name in layers and result.organs is None:
            result = _with_organs(result, arrays or forward(self.preprocess(image)), image)
        return result

    def _search(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        return search(pixels, forward, view_scales(self.settings))


def _with_organs(result: SheetMask, arrays: Arrays, image: LoadedImage) -> SheetMask:
    height, width = image.pixels.shape[:2]
    return replace(result, organs=decode_organs(arrays, (height, width), result.plant))


def _with_leaves(result: SheetMask, arrays: Arrays, image: LoadedImage) -> SheetMask:
    height, width = image.pixels.shape[:2]
    traced = _as_loose_leaves(result, arrays, image)
    return traced or replace(result, leaves=decode_leaves(arrays, (height, width), result.plant))


def _as_loose_leaves(result: SheetMask, arrays: Arrays, image: LoadedImage) -> SheetMask | None:
    """The leaves and their mask, traced together. None if the image shows a mounted plant."""
    height, width = image.pixels.shape[:2]
    probability, blade = (arrays[name][:height, :width] for name in ("plant", "blade"))
    seen = (probability > 0.5) | (blade > 0)
    seen = agreed_plant(seen, blade > 0, resized_labels(result.plant, (height, width)) > 0)
    if not is_mostly_blade(seen & (blade > 0), seen):
        return None
    rough = decode_leaves(arrays, (height, width), seen * np.uint8(255))
    if not lie_loose(rough.ids, seen):
        return None
    if not result.reviewed:
        levels = cv2.convertScaleAbs(probability, alpha=255)
        sure = confidence(levels, image.pixels, trust_edges=True)
        result = replace(result, plant=traced_mask(image, seen), confidence=sure)
    return replace(result, leaves=traced_leaves(result.plant, rough))
