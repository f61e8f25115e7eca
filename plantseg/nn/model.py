"""The half of an engine that holds the network: see engine.py for the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor, nn

from plantseg.errors import UsageError
from plantseg.imaging.tiling import Grid
from plantseg.io.images import LoadedImage, Size
from plantseg.samples import Layer
from plantseg.settings import Settings
from plantseg.task import Result


class Model(nn.Module, ABC, Generic[Result]):
    """A network with everything that leads into and out of it.

    Prediction is `frame`, `infer`, `finish`. Training is `example`, then `forward`. Only `infer`
    and `forward` touch the device; the other steps run in any number of threads at once.
    """

    settings: Settings
    memory_advice = "pass --device cpu"  # for when even one image is too much to predict

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    def input_box(self) -> Size | None:
        """The box that images are scaled to fit as they are read; None keeps their size."""
        return None

    @property
    def resolution(self) -> float | None:
        """The millimetres to a pixel that it was trained at, if it recorded them."""
        return None

    def limit_tile(self, side: int) -> None:
        """Take no more than so many pixels a side in one pass."""
        raise UsageError("--tile does not apply to a model that scales each image to fit")

    def tiles(self, size: Size) -> Grid:
        """The parts in which it takes an image of that size."""
        return Grid.covering(size, max(size))

    @property
    def is_light(self) -> bool:
        """Whether its feature maps are so small that each CPU core can take an image of its own."""
        return True

    def knows(self, layer: Layer) -> bool:
        """False for a layer that none of its training labels had."""
        return True

    @abstractmethod
    def frame(self, picture: LoadedImage) -> np.ndarray:
        """The network's input (H, W, 3) uint8. Frames of one shape can share a batch."""

    @abstractmethod
    def infer(self, frames: Tensor, tta: bool) -> Sequence[Any]:
        """(B, H, W, 3) uint8 on the device -> one answer for each frame, on the host."""

    @abstractmethod
    def finish(self, answer: Any, picture: LoadedImage) -> Result:
        """The result at the picture's full size."""

    @abstractmethod
    def example(self, picture: LoadedImage, labels: Result, rng: np.random.Generator | None) -> Any:
        """Input and target for one image: augmented with `rng`, or plain without it."""

    def target_counts(self, example: Any) -> np.ndarray:
        """Whatever the loss needs counted over a whole batch, for one of its examples."""
        return np.ones(1)

    @abstractmethod
    def forward(
        self, examples: Sequence[Any], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        """The weighted terms of the loss, at a point in the schedule from 0 to `epochs`.

        `examples` may be only the part of a batch that is this rank's, or that fits in memory.
        `census` is the sum over all of it.
        """

    @abstractmethod
    def raw_logits(self, images: Tensor) -> dict[str, Tensor]:
        """What an exported file computes from RGB (B, 3, H, W), from 0 to 255, by output name."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """What someone with only that file needs, as JSON values: class names, and the like."""

    @abstractmethod
    def load_pretrained(self, name: str) -> None:
        """Fetch and load published starting weights: `imagenet` or `coco`."""

    def fuse(self) -> None:
        """Give up the ability to train for speed in prediction."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. A group's `lr` is its rate at the top of the schedule."""
        return [{"params": list(self.parameters())}]
