"""Training examples. Each depends only on the seed and its number, so resuming repeats nothing."""

from typing import Any

import cv2
import numpy as np
from torch.utils.data import Dataset

from plantseg.errors import PlantsegError, UsageError
from plantseg.imaging.harsh_light import harsh_light
from plantseg.imaging.photometric import photometric_augment
from plantseg.imaging.resampling import Resampling, resized_labels
from plantseg.imaging.scale import Scale
from plantseg.imaging.warp import Warp
from plantseg.io.images.read import LoadedImage, read_image
from plantseg.nn.model import Model
from plantseg.task.labels import AS_WRITTEN, Sample
from plantseg.task.predict import PredictOptions
from plantseg.tasks import get_task
from plantseg.training import augment
from plantseg.training.hooks import Transform
from plantseg.training.mixture import Mixture, Part

AUGMENTATION, NETWORK, TRANSFORM = 1, 2, 3  # independent random streams from the one seed
View = tuple[np.ndarray, Any]  # pixels (H, W, 3) uint8, and the task's labels of that size


class ExampleDataset(Dataset[Any]):
    """Maps a draw's number to an augmented example."""

    def __init__(self, model: Model, mixture: Mixture, transform: Transform | None = None) -> None:
        self.model, self.mixture, self.transform = model, mixture, transform
        self.task, self.settings = get_task(model.spec.task), model.settings
        self._processor = self.task.processor(model.spec, PredictOptions())
        self._input = self._processor.input

    def __getitem__(self, draw: int) -> Any:
        """A bad file's error is returned, as DataLoader would add a traceback to its message."""
        rng = self._rng(draw)
        try:
            return self.model.make_example(*self._view(draw, rng), rng)
        except (PlantsegError, OSError) as error:
            return error

    def view(self, draw: int) -> View:
        """The augmented image and labels from which that draw's example is made."""
        return self._view(draw, self._rng(draw))

    def plain(self, sample: Sample) -> Any:
        """The example of a whole image, as prediction would see it."""
        image, labels = self._read(sample)
        return self.example(self._resampling(sample).apply(image), labels)

    def example(self, image: LoadedImage, labels: Any) -> Any:
        """The example of an image that is at the model's scale, without augmentation."""
        pixels = self._exposed(image)
        size = pixels.shape[0], pixels.shape[1]
        view = self._warped(pixels, labels, Warp.plain(size, self._input.box or size))
        return self.model.make_example(*view, np.random.default_rng(0))

    def _rng(self, draw: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, AUGMENTATION, draw])

    def _view(self, draw: int, rng: np.random.Generator) -> View:
        part, sample = self.mixture.draw(self.settings.seed, draw)
        pixels, labels = self._cut(rng, part, sample)
        options = self.settings.augment
        if options.copy_paste and rng.random() < options.copy_paste:
            # Only within a dataset: one field's crop may be the next one's weed.
            donor = part.samples[int(rng.integers(len(part.samples)))]
            if donor.labels.keys() == sample.labels.keys():
                other, its_labels = self._cut(rng, part, donor)
                mask = augment.some_plants(rng, self.task.labels.foreground(its_labels))
                pixels = augment.paste(pixels, other, mask)
                labels = self.task.labels.paste(labels, its_labels, mask)
        if options.harsh_light and rng.random() < options.harsh_light:
            pixels = harsh_light(rng, pixels)
        if options.camera:
            pixels = photometric_augment(rng, pixels, self.settings.geometry.greyscale)
        return self._transformed(pixels, labels, draw)

    def _cut(self, rng: np.random.Generator, part: Part, sample: Sample) -> View:
        (image, labels), geometry = self._read(sample), self.settings.geometry
        resampling = self._resampling(sample)
        if not geometry.patch:
            pixels = self._exposed(resampling.apply(image))
            size = pixels.shape[0], pixels.shape[1]
            if self._input.box:
                warp = augment.random_crop(rng, size, self._input.box, geometry)
            else:
                warp = augment.random_quarter_turn(rng, size, self._input.tile or max(size))
            return self._warped(pixels, labels, warp)

        # The patch's own warp brings it to the model's scale, so the whole is never resampled.
        pixels = self._exposed(image)
        zoom = resampling.size_for(image.size, resampling.scale.pixel(None))[0] / image.size[0]
        if zoom == 1 and not part.source.zoom:
            zoom = self.model.usual_zoom(labels)
        least, most = part.source.zoom or self.settings.augment.zoom
        plant = resized_labels(self.task.labels.foreground(labels), pixels.shape[:2])
        warp = augment.random_patch(rng, plant, geometry, (zoom * least, zoom * most))
        return self._warped(pixels, labels, warp)

    def _read(self, sample: Sample) -> tuple[LoadedImage, Any]:
        image = read_image(sample.image, self._input.box)
        return image, self.task.labels.read(sample, image.size, AS_WRITTEN)

    def _resampling(self, sample: Sample) -> Resampling:
        return self._input.resampling(Scale.of(sample.mm_per_pixel), allow_coarse=True)

    def _exposed(self, image: LoadedImage) -> np.ndarray:
        """The network's input, less any padding."""
        height, width = image.pixels.shape[:2]
        return self._processor.preprocess(image)[:height, :width]

    def _warped(self, pixels: np.ndarray, labels: Any, warp: Warp) -> View:
        # An image that was fitted to a box is already soft, and a linear warp would blur it more.
        kind = cv2.INTER_CUBIC if self._input.box else cv2.INTER_LINEAR
        return warp.image(pixels, kind), self.task.labels.warp(labels, warp)

    def _transformed(self, pixels: np.ndarray, labels: Any, draw: int) -> View:
        if not self.transform:
            return pixels, labels
        rng = np.random.default_rng([self.settings.seed, TRANSFORM, draw])
        made = self.transform(pixels, labels, rng)
        image, own = made if isinstance(made, tuple) and len(made) == 2 else (made, labels)
        if not (
            isinstance(image, np.ndarray)
            and (image.shape, image.dtype) == (pixels.shape, pixels.dtype)
            and isinstance(own, type(labels))
            and self.task.labels.foreground(own).shape == pixels.shape[:2]
        ):
            raise UsageError(
                f"transform must return a uint8 array of the shape it was given, {pixels.shape}, "
                f"or that and a {type(labels).__name__} of the same size"
            )
        return np.ascontiguousarray(image), own


def network_seed(seed: int, step: int, rank: int) -> int:
    """The seed of one step's dropout and point sampling."""
    return int(np.random.default_rng([seed, NETWORK, step, rank]).integers(2**63))
