"""The base class of a task's network. Only the torch back end, training and export see it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from plantseg.errors import UsageError
from plantseg.io.model_file import header_metadata, read_weights
from plantseg.settings import Settings
from plantseg.task.predict import ModelSpec


class Model(nn.Module, ABC):
    is_light = True  # its feature maps are so small that each CPU core can take its own image
    pads_input = False  # or else `outputs` needs sides in multiples of 32
    with_probabilities = False  # see ModelSpec
    memory_advice = "pass --device cpu"  # for when even one image is too much to predict

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def build(cls, settings: Any) -> "Model":
        """Return a new model of the class that these settings call for."""
        return cls(settings)

    @classmethod
    def from_checkpoint(cls, path: Path) -> Self | None:
        """Load another program's file, or return None if its layout is not one of this task's."""
        return None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.settings.freeze_norm:
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        return self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    @abstractmethod
    def spec(self) -> ModelSpec: ...

    @abstractmethod
    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """RGB (B, 3, H, W) from 0 to 255 -> raw logits by name, as `export` writes them."""

    @abstractmethod
    def outputs(self, batch: Tensor) -> dict[str, Tensor]:
        """RGB (B, H, W, 3) uint8 -> the tensors (B, ...) that the task's processor needs."""

    def predict(self, batch: Tensor) -> Iterator[dict[str, Tensor]]:
        """RGB (B, H, W, 3) uint8 -> each image's tensors, which the back end copies to the host.

        On CUDA it must not wait for any value, and it should give as few bytes as it can.
        """
        return by_image(self.outputs(batch))

    @abstractmethod
    def make_example(self, pixels: np.ndarray, labels: Any, rng: np.random.Generator) -> Any:
        """An input (H, W, 3) uint8 and its labels, of the same size, as `loss` takes them.

        It uses NumPy only, since it runs in the loader's workers.
        """

    def usual_zoom(self, labels: Any) -> float:
        """How much prediction would enlarge an image with these labels, of unknown scale."""
        return 1.0

    @abstractmethod
    def loss(
        self, examples: Sequence[Any], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        """The weighted terms of the loss, at a point in the schedule from 0 to `epochs`.

        `examples` may be only this rank's part of a batch, or the part that fits in memory.
        `target_counts` is the sum over the whole batch.
        """

    def target_counts(self, example: Any) -> np.ndarray:
        """Count an example's images and masks. The loss is normalised by their sum."""
        return np.ones(1)

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The metadata of an exported file, such as class names, as JSON values."""

    @abstractmethod
    def load_pretrained(self, name: str) -> None:
        """Fetch and load published starting weights: `imagenet` or `coco`."""

    @abstractmethod
    def fuse(self) -> None:
        """Fold batch norm into the convolutions. The model cannot be trained afterwards."""

    def cast_weights(self, dtype: torch.dtype) -> None:
        """Round large weights once, where autocast would for every batch. For prediction only."""

    def compile_layers(self) -> None:
        """Hand the layers that gain from it to `torch.compile`. The weights keep their names."""
        for child in self.children():
            child.compile()

    def feature_maps(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """An input (H, W, 3) uint8 -> any maps (H, W), from 0 to 1, that show how it is read."""
        return {}

    def freeze(self, parts: Sequence[str]) -> None:
        """Take no gradients in these modules of the network, such as `backbone.layer1`."""
        modules = dict(self.get_submodule("network").named_modules())
        for part in parts:
            if not part or part not in modules:
                choices = ", ".join(name for name in modules if name and "." not in name)
                raise UsageError(f"setting freeze: the network has no {part!r}; it has {choices}")
            modules[part].requires_grad_(False)
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise UsageError("setting freeze leaves nothing to train")

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. A group's `lr` is its rate at the top of the schedule."""
        return [{"params": list(self.parameters())}]

    def load_weights(self, path: Path) -> None:
        try:
            self.load_state_dict({k: torch.from_numpy(x) for k, x in read_weights(path).items()})
        except RuntimeError as error:
            detail = str(error).splitlines()[1].strip()[:200]
            raise UsageError(f"the weights in {path} do not fit its network: {detail}") from error

    def serialize(self, training: Mapping[str, Any] | None = None) -> bytes:
        """The bytes of a model file. Batch-norm statistics stay in 32 bits under `half_weights`.

        `training` holds what else made the weights, such as the datasets.
        """
        half = self.settings.half_weights
        tensors = {
            name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.state_dict().items()
        }
        # A model file is made to be shared, so it does not tell where the user keeps things.
        init = Path(self.settings.init)
        hidden = f"./{init.name}" if init.name != self.settings.init else init.name
        settings = self.settings.model_dump(mode="json") | {"init": hidden}
        return save(tensors, header_metadata(self.spec.task, settings, training or {}))


def by_image(tensors: Mapping[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    """From tensors (B, ...) to each image's own."""
    each = zip(*(tensor.unbind() for tensor in tensors.values()), strict=True)
    return (dict(zip(tensors, own, strict=True)) for own in each)


def nan_check(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """Labels cannot show that they were made from NaN, so this (B,) is NaN then, and else 0."""
    sums = [x.sum(tuple(range(1, x.ndim)), dtype=torch.float32) for x in tensors if x.ndim > 1]
    return {"nan_check": 0 * torch.stack(sums).sum(0)}
