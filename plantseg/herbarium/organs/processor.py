"""Run a model that finds leaves."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.organs.decode import decode_leaves
from plantseg.herbarium.organs.search import search
from plantseg.herbarium.processor import SheetProcessor
from plantseg.io.images.read import LoadedImage
from plantseg.task.predict import Forward
from plantseg.task.types import Arrays


class LeafProcessor(SheetProcessor):
    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        return {**super().run(pixels, forward), **search(pixels, forward)}

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> SheetMask:
        return _with_leaves(super().postprocess(arrays, image), arrays, image)

    def extend(
        self, result: SheetMask, image: LoadedImage, forward: Forward, layers: Collection[str]
    ) -> SheetMask:
        """Add the leaves that lie in the mask, whichever model or person made that."""
        if result.leaves is not None:
            return result
        return _with_leaves(result, search(self.preprocess(image), forward), image)


def _with_leaves(result: SheetMask, arrays: Arrays, image: LoadedImage) -> SheetMask:
    height, width = image.pixels.shape[:2]
    return replace(result, leaves=decode_leaves(arrays, (height, width), result.plant))
