"""A sheet network with its normalisation and its loss."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from plantseg.herbarium.flowers import KINDS
from plantseg.herbarium.labels import LEAF_INSTANCES, MASKS, ORGAN_BOXES, SheetMask
from plantseg.herbarium.leaves import FOLIAGE
from plantseg.herbarium.nn.baselines import DeepDecoderUNet
from plantseg.herbarium.nn.build import build_network
from plantseg.herbarium.nn.leaves.loss import leaf_loss
from plantseg.herbarium.nn.leaves.network import LeafOutputs
from plantseg.herbarium.nn.leaves.organs import OrganOutputs, organ_loss, organ_targets
from plantseg.herbarium.nn.leaves.targets import leaf_targets
from plantseg.herbarium.nn.loss import sheet_loss
from plantseg.herbarium.nn.multikernel import UnpoolingNet
from plantseg.herbarium.organs.masks import LeafTargets
from plantseg.herbarium.settings import LEAVES, HerbariumSettings
from plantseg.io.model_file import TRAINED_LAYERS
from plantseg.nn.backbones import IMAGENET_MEAN, IMAGENET_STD
from plantseg.nn.device import to_device
from plantseg.nn.folding import fold_batch_norm
from plantseg.nn.layers import normalised, predicts_on_cuda
from plantseg.nn.model import Model, by_image, nan_check
from plantseg.task.predict import ModelSpec


class Example(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    target: np.ndarray  # (H, W) uint8: the share of each pixel that is plant, out of 255
    unknown: np.ndarray | None = None  # (H, W) bool: where the target is not known


class LeafExample(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    targets: np.ndarray  # (4, H, W) uint8: the maps of `LeafTargets`
    organs: np.ndarray  # from `organ_targets`


class HerbariumModel(Model):
    settings: HerbariumSettings
    mean: Tensor
    std: Tensor

    def __init__(self, settings: HerbariumSettings) -> None:
        super().__init__(settings)
        self.network = build_network(settings)
        mean, std = (IMAGENET_MEAN, IMAGENET_STD) if settings.backbone else ((0.0,), (255.0,))
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("std", torch.tensor(std), persistent=False)

    @classmethod
    def build(cls, settings: HerbariumSettings) -> Model:
        return LeafModel(settings) if settings.arch == LEAVES else cls(settings)

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec("herbarium", self.settings, [MASKS.name])

    def logits(self, batch: Tensor) -> Tensor:
        """(B, H, W, 3) uint8 -> (B, H, W). The permutation leaves the memory channels-last."""
        return self.network(normalised(batch.permute(0, 3, 1, 2), self.mean, self.std))[:, 0]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"logits": self.logits(images.permute(0, 2, 3, 1))[:, None]}

    def outputs(self, batch: Tensor) -> dict[str, Tensor]:
        """The `probability` of plant, (B, H, W) float32."""
        return {"probability": self.logits(batch).float().sigmoid()}

    def predict(self, batch: Tensor) -> Iterator[dict[str, Tensor]]:
        """A GPU gives a mask's probabilities out of 255, which is all that the processor keeps."""
        outputs = self.outputs(batch)
        if predicts_on_cuda(batch) and self.settings.arch != LEAVES:
            levels = (outputs["probability"] * 255).round_().byte()
            outputs = {"probability": levels} | nan_check(outputs.values())
        return by_image(outputs)

    def make_example(self, pixels: np.ndarray, labels: SheetMask, rng: np.random.Generator) -> Any:
        return Example(pixels, labels.plant, labels.unknown)

    def loss(
        self, examples: Sequence[Example], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        images = to_device(np.stack([example.image for example in examples]), self.device)
        targets = to_device(np.stack([example.target for example in examples]), self.device)
        known = None
        if any(example.unknown is not None for example in examples):
            unknown = [0 * e.target if e.unknown is None else e.unknown for e in examples]
            known = to_device(np.stack(unknown) == 0, self.device).float()
        return sheet_loss(self.settings.loss, self.logits(images), targets / 255, known)

    @torch.inference_mode()
    def feature_maps(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """The channel means of the two halves of the last stage's input, and the score map."""
        entering: list[Tensor] = []
        with ExitStack() as hooks:
            if isinstance(self.network, UnpoolingNet | DeepDecoderUNet):
                stage = self.network.decoder[-1]
                hooks.enter_context(
                    stage.register_forward_pre_hook(lambda _, x: entering.extend(x))
                )
            score = self.eval().logits(to_device(pixels[None], self.device))[0].sigmoid()
        maps = {}
        for joined in entering:
            for name, half in zip(("Skipped", "Unpooled"), joined[0].chunk(2), strict=True):
                mean = half.mean(0).cpu().numpy()
                low, high = np.percentile(mean, [2, 98])  # the padded border has the extremes
                maps[f"{name} features"] = np.clip((mean - low) / (high - low + 1e-9), 0, 1)
        return maps | {"Score": score.cpu().numpy()}

    def description(self) -> dict[str, Any]:
        return {
            "classes": {"logits": ["plant"]},
            "normalisation": {"mean": self.mean.tolist(), "std": self.std.tolist()},
            "fit_in": self.settings.size,
            "pad_to_size": self.settings.pad_to_size,
            "brighten": self.settings.brighten,
            "threshold": self.settings.threshold,
        }

    def load_pretrained(self, name: str) -> None:
        self.network.load_state_dict(build_network(self.settings, pretrained=True).state_dict())

    def parameter_groups(self) -> list[dict[str, Any]]:
        settings = self.settings
        if settings.backbone_rate == 1 or not settings.backbone:
            return super().parameter_groups()
        backbone, rest = [], []
        for name, parameter in self.network.named_parameters():
            if name.startswith("encoder."):
                backbone.append(parameter)
            else:
                rest.append(parameter)
        rate = settings.backbone_rate * settings.learning_rate
        return [{"params": rest}, {"params": backbone, "lr": rate}]

    def fuse(self) -> None:
        fold_batch_norm(self.network)


class LeafModel(HerbariumModel):
    """It finds each leaf blade as well as the plant, and with `organs` the flowers and fruit."""

    def __init__(self, settings: HerbariumSettings) -> None:
        super().__init__(settings)
        self._layers = [MASKS.name, LEAF_INSTANCES.name, *[ORGAN_BOXES.name] * settings.organs]
        self.register_buffer(TRAINED_LAYERS, torch.ones(len(self._layers), dtype=torch.bool))

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **options: Any) -> Any:
        """Its layers follow from its settings, whichever model the weights come from."""
        own = {TRAINED_LAYERS: self.get_buffer(TRAINED_LAYERS)}
        return super().load_state_dict({**state_dict, **own}, *args, **options)

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec("herbarium", self.settings, self._layers)

    def heads(self, batch: Tensor) -> tuple[LeafOutputs, OrganOutputs | None]:
        """Take RGB (B, H, W, 3) from 0 to 255."""
        maps = self.network(normalised(batch.permute(0, 3, 1, 2), self.mean, self.std))
        leaves, organs = maps[: len(LeafOutputs._fields)], maps[len(LeafOutputs._fields) :]
        return LeafOutputs(*leaves), OrganOutputs(*organs) if organs else None

    def logits(self, batch: Tensor) -> Tensor:
        return self.heads(batch)[0].plant[:, 0]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        leaves, organs = self.heads(images.permute(0, 2, 3, 1))
        heads = leaves._asdict() | (organs._asdict() if organs else {})
        return {"logits": heads.pop("plant"), **heads}

    def outputs(self, batch: Tensor) -> dict[str, Tensor]:
        """The `probability` of plant, and the maps that `search` reads, in float32."""
        heads, organs = self.heads(batch)
        return {
            "probability": heads.plant[:, 0].float().sigmoid(),
            "blade": heads.blade[:, 0].float(),
            "features": heads.features.float(),
            "kernels": heads.kernels,
            "quality": heads.quality[:, 0].sigmoid(),
            "whole": heads.whole[:, 0].sigmoid(),
            "foliage": heads.foliage.float().softmax(1),
            **({"organs": organs.organs.sigmoid(), "sides": organs.sides} if organs else {}),
        }

    def make_example(self, pixels: np.ndarray, labels: SheetMask, rng: np.random.Generator) -> Any:
        return LeafExample(
            pixels, leaf_targets(labels), organ_targets(labels.organs, pixels.shape[:2])
        )

    def loss(
        self, examples: Sequence[Any], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        images = to_device(np.stack([example.image for example in examples]), self.device)
        maps = to_device(np.stack([example.targets for example in examples], 1), self.device)
        leaves, organs = self.heads(images)
        terms = leaf_loss(leaves, LeafTargets(*maps))
        if organs:
            boxes = to_device(np.stack([example.organs for example in examples]), self.device)
            terms |= organ_loss(organs, boxes)
        return terms

    def description(self) -> dict[str, Any]:
        classes = {"logits": ["plant"], "foliage": FOLIAGE}
        organs = {"organs": KINDS} if self.settings.organs else {}
        return super().description() | {"classes": classes | organs}


MODEL = HerbariumModel
