"""Fit a sheet to the network's input, and bring its mask back to full size."""

from collections.abc import Sequence

import cv2
import numpy as np

from plantseg.errors import UsageError
from plantseg.herbarium.confidence import confidence
from plantseg.herbarium.edges import refined_mask
from plantseg.herbarium.ground import on_white
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.settings import LEAVES, STRIDE, HerbariumSettings
from plantseg.io.images.read import LoadedImage
from plantseg.task.predict import Forward, InputSpec, ModelSpec, PredictOptions
from plantseg.task.types import Arrays

WHITE, MOST_GAIN = 220, 16  # a dim sheet is brightened until its paper has this level
FINER = 1.1  # times the network's pixels across; less shows nothing new
FLIPS = ((), (1,), (0,), (0, 1))  # the axes of each view in test-time augmentation


class SheetProcessor:
    def __init__(self, spec: ModelSpec, options: PredictOptions) -> None:
        if options.tile:
            raise UsageError("--tile does not apply to a model that scales each image to fit")
        self.settings: HerbariumSettings = spec.settings
        self.input = InputSpec(box=self.settings.size)
        self._flips = FLIPS if options.tta else FLIPS[:1]

    def preprocess(self, image: LoadedImage) -> np.ndarray:
        tight = [max(2 * STRIDE, side + -side % STRIDE) for side in image.pixels.shape[:2]]
        size = self.settings.size if self.settings.pad_to_size else tight
        return _pad(self._exposed(image), size)

    def run(self, pixels: np.ndarray, forward: Forward) -> Arrays:
        """Return the probability of plant (H, W), out of 255, averaged over the views."""
        first, *others = (
            np.flip(forward(np.flip(pixels, axes))["probability"], axes) for axes in self._flips
        )
        full = 1 if first.dtype == np.uint8 else 255  # a GPU has rounded them already
        total = sum(others, first.astype(np.float32, copy=False)) if others else first
        return {"probability": cv2.convertScaleAbs(total, alpha=full / len(self._flips))}

    def postprocess(self, arrays: Arrays, image: LoadedImage) -> SheetMask:
        probability = arrays["probability"][: image.pixels.shape[0], : image.pixels.shape[1]]
        level = int(255 * self.settings.threshold)
        grey = self._finer_grey(image)
        if grey is not None:
            plant = refined_mask(probability, image, grey, level)
        else:
            # Enlarging before the threshold gives smooth outlines, not the network's pixel steps.
            plant = _resize(probability, image.size)
            cv2.threshold(plant, level, 255, cv2.THRESH_BINARY, dst=plant)
        if image.opaque is not None:
            plant *= image.opaque
        trust_edges = self.settings.edges != "network"
        return SheetMask(plant, confidence(probability, image.pixels, level, trust_edges))

    def _exposed(self, image: LoadedImage) -> np.ndarray:
        if not self.settings.brighten:
            return image.pixels
        # The leaf network has learned every ground, and the sheet network only paper.
        if self.settings.arch != LEAVES and (pixels := on_white(image.pixels)) is not None:
            return pixels
        white = np.percentile(image.pixels[::8, ::8].max(2), 99)
        if white >= WHITE:
            return image.pixels
        return cv2.convertScaleAbs(image.pixels, alpha=WHITE / max(white, WHITE / MOST_GAIN))

    def _finer_grey(self, image: LoadedImage) -> np.ndarray | None:
        """The image to refine edges on, if it shows more than the network saw.

        Decoding a large JPEG again at full size adds half to a sheet's time, so that is a choice.
        """
        if self.settings.edges == "network":
            return None
        grey = image.grey(max(image.size) if self.settings.edges == "full" else 0)
        return grey if len(grey) > FINER * len(image.pixels) else None

    def probabilities(self, image: LoadedImage, forward: Forward) -> np.ndarray:
        height, width = image.pixels.shape[:2]
        levels = self.run(self.preprocess(image), forward)["probability"][:height, :width]
        plant = _resize(levels, image.size) / np.float32(255)
        return np.stack([1 - plant, plant])


def _resize(array: np.ndarray, size: Sequence[int]) -> np.ndarray:
    kind = cv2.INTER_AREA if size[0] < len(array) else cv2.INTER_LINEAR
    return cv2.resize(array, (size[1], size[0]), interpolation=kind)


def _pad(array: np.ndarray, size: Sequence[int]) -> np.ndarray:
    below, right = size[0] - array.shape[0], size[1] - array.shape[1]
    return cv2.copyMakeBorder(array, 0, below, 0, right, cv2.BORDER_CONSTANT)
