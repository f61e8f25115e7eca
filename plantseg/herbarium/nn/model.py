"""A sheet network with its framing, its loss, and the way back to a full-size mask."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from plantseg.herbarium import augment
from plantseg.herbarium.confidence import confidence
from plantseg.herbarium.labels import SheetMask
from plantseg.herbarium.nn.build import build_network
from plantseg.herbarium.nn.loss import dice_cross_entropy
from plantseg.herbarium.settings import STRIDE, HerbariumSettings
from plantseg.imaging.photometric import photometric_augment
from plantseg.io.images import LoadedImage, Size
from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD
from plantseg.nn.device import to_device, to_host
from plantseg.nn.folding import fold_batch_norm
from plantseg.nn.model import Model

FLIPS = ((), (-1,), (-2,), (-2, -1))


class Example(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    target: np.ndarray  # (H, W) uint8: the share of each pixel that is plant, out of 255


class HerbariumModel(Model[SheetMask]):
    settings: HerbariumSettings
    mean: Tensor
    std: Tensor

    def __init__(self, settings: HerbariumSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = build_network(settings)
        mean, std = (IMAGENET_MEAN, IMAGENET_STD) if settings.backbone else ((0.0,), (255.0,))
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("std", torch.tensor(std), persistent=False)

    def load_pretrained(self, name: str) -> None:
        self.network.load_state_dict(build_network(self.settings, pretrained=True).state_dict())

    def fuse(self) -> None:
        fold_batch_norm(self.network)

    @property
    def input_box(self) -> Size:
        return self.settings.size

    def logits(self, frames: Tensor) -> Tensor:
        """(B, H, W, 3) uint8 -> (B, H, W). The permutation leaves the memory channels-last."""
        return self.network(((frames - self.mean) / self.std).permute(0, 3, 1, 2))[:, 0]

    def raw_logits(self, images: Tensor) -> dict[str, Tensor]:
        return {"logits": self.logits(images.permute(0, 2, 3, 1))[:, None]}

    def description(self) -> dict[str, Any]:
        return {
            "classes": {"logits": ["plant"]},
            "normalisation": {"mean": self.mean.tolist(), "std": self.std.tolist()},
            "fit_in": self.settings.size,
            "pad_to_size": self.settings.pad_to_size,
        }

    def frame(self, picture: LoadedImage) -> np.ndarray:
        height, width = picture.pixels.shape[:2]
        tight = [max(2 * STRIDE, side + -side % STRIDE) for side in (height, width)]
        return _pad(picture.pixels, self.settings.size if self.settings.pad_to_size else tight)

    def infer(self, frames: Tensor, tta: bool) -> list[np.ndarray]:
        """Each answer is the probability of plant (H, W), out of 255."""
        views = [
            self.logits(frames.flip([axis - 1 for axis in axes])).float().sigmoid().flip(axes)
            for axes in (FLIPS if tta else FLIPS[:1])
        ]
        return list(to_host((torch.stack(views).mean(0) * 255).round().byte())[0])

    def finish(self, answer: np.ndarray, picture: LoadedImage) -> SheetMask:
        probability = answer[: picture.pixels.shape[0], : picture.pixels.shape[1]]
        # Enlarging before the threshold gives smooth outlines, not the network's pixel steps.
        plant = _resize(probability, picture.size)
        cv2.threshold(plant, 127, 255, cv2.THRESH_BINARY, dst=plant)
        visible = None
        if picture.opaque is not None:
            plant *= picture.opaque
            visible = int(np.count_nonzero(picture.opaque))
        return SheetMask(plant, visible, confidence(probability, picture.pixels))

    def example(
        self, picture: LoadedImage, labels: SheetMask, rng: np.random.Generator | None
    ) -> Example:
        settings = self.settings
        image, target = picture.pixels, _resize(labels.plant, picture.pixels.shape[:2])
        if rng is not None and settings.patch:
            image, target = augment.patch(rng, image, target, settings.patch, settings.augment)
        else:
            image, target = _pad(image, settings.size), _pad(target, settings.size)
            if rng is not None:
                image, target = augment.whole_sheet(rng, image, target, settings.augment)
        if rng is not None and settings.augment.camera:
            image = photometric_augment(rng, image, greyscale=0.08)
        return Example(image, target)

    def forward(
        self, examples: Sequence[Example], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        images, targets = (
            to_device(np.stack(arrays), self.device) for arrays in zip(*examples, strict=True)
        )
        return dice_cross_entropy(self.logits(images), targets / 255)


def _resize(array: np.ndarray, size: Sequence[int]) -> np.ndarray:
    kind = cv2.INTER_AREA if size[0] < len(array) else cv2.INTER_LINEAR
    return cv2.resize(array, (size[1], size[0]), interpolation=kind)


def _pad(array: np.ndarray, size: Sequence[int]) -> np.ndarray:
    below, right = size[0] - array.shape[0], size[1] - array.shape[1]
    return cv2.copyMakeBorder(array, 0, below, 0, right, cv2.BORDER_CONSTANT)
