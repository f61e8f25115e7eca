"""A plant and leaf network with its normalisation, its loss and its query post-processing."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn import export
from plantseg.field.nn.anchored.batch import FieldBatch
from plantseg.field.nn.anchored.labels import label_batch
from plantseg.field.nn.anchored.loss import field_loss
from plantseg.field.nn.anchored.network import AnchoredNet
from plantseg.field.nn.anchored.targets import FieldExample, make_field_example
from plantseg.field.nn.build import build_network, normalisation
from plantseg.field.nn.layers.outputs import EdgeMaps, NetworkOutput, class_probabilities
from plantseg.field.nn.mask2former.loss import SetCriterion
from plantseg.field.nn.mask2former.postprocess import QueryPostProcessor
from plantseg.field.nn.mask2former.targets import Example, TargetCounts, make_example
from plantseg.field.nn.parameter_groups import parameter_groups
from plantseg.field.nn.weights.published import load_checkpoint, load_published, read_checkpoint
from plantseg.field.predict.decode import may_hold_instances
from plantseg.field.predict.zooming import choose_zoom
from plantseg.field.result import CROP, LAYER_FIELDS, WHOLE_CLASS, PanopticResult
from plantseg.field.settings import PanopticSettings
from plantseg.instances.contingency import ContingencyTable
from plantseg.nn.device import to_device
from plantseg.nn.folding import fold_batch_norm
from plantseg.nn.layers import normalised, predicts_on_cpu, predicts_on_cuda
from plantseg.nn.model import Model, by_image, nan_check
from plantseg.task.predict import ModelSpec


class PanopticModel(Model):
    settings: PanopticSettings
    pads_input = True
    memory_advice = "lower --tile, or pass --device cpu"
    mean: Tensor
    std: Tensor
    taught: Tensor  # (3,) bool: whether any training image had semantics, plants and leaves

    def __init__(self, settings: PanopticSettings) -> None:
        super().__init__(settings)
        self.network = build_network(settings)
        self.is_light = settings.is_compact
        for name, values in zip(("mean", "std"), normalisation(settings.backbone), strict=True):
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("taught", torch.zeros(len(LAYER_FIELDS), dtype=torch.bool))

    @classmethod
    def from_checkpoint(cls, path: Path) -> Self | None:
        checkpoint = read_checkpoint(path)
        if checkpoint is None:
            return None
        chosen = {"backbone": checkpoint.backbone, "queries": checkpoint.queries}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # COCO weights leave the class heads to chance
            model = cls(PanopticSettings.resolve(chosen))
        load_checkpoint(model.network, checkpoint)
        model.taught.fill_(checkpoint.hierarchical)
        return model

    @property
    def spec(self) -> ModelSpec:
        trained = list(compress(LAYER_FIELDS, self.taught.tolist()))
        return ModelSpec("phenobench", self.settings, trained)

    def eval(self) -> Self:
        self._trained = self.taught.tolist()  # read once, so that `predict` need not synchronise
        return super().eval()

    def run_network(
        self, images: Sequence[Tensor], **options: Any
    ) -> tuple[NetworkOutput, tuple[int, int]]:
        """Images (H, W, 3) uint8 -> the network's output, and the size that they were padded to."""
        downscale = self.settings.downscale
        unit = self.network.stride * downscale
        # Sizes are counted in units, so that the exporter sees that each stride divides them.
        larger: Callable[[Any, Any], Any] = torch.sym_max
        height, width = (
            unit * reduce(larger, ((x.shape[a] + unit - 1) // unit for x in images), 2)
            for a in (0, 1)
        )
        inputs = (normalised(x[None].permute(0, 3, 1, 2), self.mean, self.std) for x in images)
        padded = [_padded(x, height, width) for x in inputs]
        batch = torch.cat(padded) if len(padded) > 1 else padded[0]
        return self.network(batch, downscale, **options), (height, width)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        images = normalised(images, self.mean, self.std)
        return export.raw_logits(self.network, images, self.settings.downscale)

    def outputs(self, batch: Tensor) -> dict[str, Tensor]:
        """The field network's logits of crop and weed (B, 2, H', W'), for the padded images.

        Each level adds class logits (B, Q, classes + 1), embeddings (B, Q, D) and mask features
        (B, D, h, w), and an embedding adds `appearance` (B, E, h / 2, w / 2). `decode.py` makes
        label maps of them.
        """
        is_bare = _is_bare if predicts_on_cpu(batch) else None  # a GPU would have to be waited for
        return self._maps(*self.run_network(list(batch), is_bare=is_bare))

    def _maps(self, output: NetworkOutput, padded: tuple[int, int]) -> dict[str, Tensor]:
        assert output.edges is not None
        tensors = {"semantic_logits": output.edges.against_soil}
        for level, decoded in (("plant", output.plants), ("leaf", output.leaves)):
            tensors[f"{level}_class_logits"] = decoded.layers[-1].class_logits.float()
            tensors[f"{level}_embeddings"] = decoded.layers[-1].embeddings.float()
            tensors[f"{level}_features"] = decoded.features.float()
        if output.embeddings is not None:
            tensors["appearance"] = output.embeddings.float()
        return tensors | self._capacity(output, padded)

    def predict(self, batch: Tensor) -> Iterator[dict[str, Tensor]]:
        """Each image gets the arrays of a `PanopticResult`, and the `capacity` of its queries.

        Except on CUDA, the field network gives its `outputs` instead.
        """
        if self.settings.arch == "field":
            return by_image(self._labels(batch) if predicts_on_cuda(batch) else self.outputs(batch))
        output, padded = self.run_network(list(batch))
        size, (_, plants, leaves) = (batch.shape[1], batch.shape[2]), self._trained
        postprocess = QueryPostProcessor(self.settings, size, padded, plants, leaves)
        logits = (level.layers[-1].class_logits for level in (output.plants, output.leaves))
        extras = self._capacity(output, padded) | nan_check(logits)
        if self.with_probabilities:
            extras["probabilities"] = class_probabilities(output, padded)[:, : size[0], : size[1]]
        return (postprocess(output, image) | own for image, own in enumerate(by_image(extras)))

    def _labels(self, batch: Tensor) -> dict[str, Tensor]:
        output, padded = self.run_network(list(batch))
        maps, trained = self._maps(output, padded), list(compress(LAYER_FIELDS, self._trained))
        anchors = [x.anchors for x in (output.plants, output.leaves) if x.anchors is not None]
        valid = ~torch.stack(anchors)[..., 0].isnan()
        with torch.autocast(batch.device.type, enabled=False):
            labels = label_batch(self.settings, trained, maps, valid, batch)
        if self.with_probabilities:
            labels["semantic_logits"] = maps["semantic_logits"]
        return labels | nan_check(maps.values())

    def _capacity(self, output: NetworkOutput, padded: tuple[int, int]) -> dict[str, Tensor]:
        most = self.network.capacity(padded[0] * padded[1] // self.settings.downscale**2)
        features = output.plants.features
        return {"capacity": torch.full(features.shape[:1], most, device=features.device)}

    def make_example(
        self, pixels: np.ndarray, labels: PanopticResult, rng: np.random.Generator
    ) -> Example | FieldExample:
        if self.settings.arch == "field":
            return make_field_example(rng, pixels, labels, self.settings.downscale)
        return make_example(pixels, labels, background=self.settings.arch == "mask2former")

    def usual_zoom(self, labels: PanopticResult) -> float:
        if self.settings.arch != "field" or labels.plants is None:
            return 1.0
        table = ContingencyTable.of(labels.plants, WHOLE_CLASS[labels.known_semantics])
        ids, classes = table.columns
        return choose_zoom(table.pixels * (ids > 0), classes == CROP, labels.size)

    def target_counts(self, example: Example | FieldExample) -> np.ndarray:
        return np.array(example.target_counts)

    def loss(
        self, examples: Sequence[Any], target_counts: np.ndarray, epoch: float
    ) -> dict[str, Tensor]:
        counts = TargetCounts(*target_counts.tolist())
        if self.training:
            self.taught |= self.taught.new_tensor([counts.semantics, counts.plants, counts.leaves])
        output, size = self.run_network([to_device(e.image, self.device) for e in examples])
        with torch.autocast(self.device.type, enabled=False):
            if self.settings.arch == "field":
                batch = FieldBatch.of(examples).map(lambda array: to_device(array, self.device))
                return field_loss(self.settings.loss, output, batch, size)
            return SetCriterion(self.settings.loss, epoch, size, counts)(output, examples)

    def description(self) -> dict[str, Any]:
        return {
            "classes": export.classes(self.network),
            "normalisation": {"mean": self.mean.tolist(), "std": self.std.tolist()},
            "taught": self.spec.trained_layers,
            **self.settings.model_dump(
                include={"mm_per_pixel", "scale_range", "min_score", "min_won"}
            ),
        }

    def load_pretrained(self, name: str) -> None:
        load_published(self.network, self.settings, name)

    def fuse(self) -> None:
        fold_batch_norm(self.network.backbone)

    def cast_weights(self, dtype: torch.dtype) -> None:
        if not isinstance(self.network, AnchoredNet):
            for layer in (*self.network.backbone.modules(), *self.network.pixel_decoder.modules()):
                if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                    layer.weight.data = layer.weight.data.to(dtype)

    def compile_layers(self) -> None:
        """Not the decoders, which are a small part and whose shapes depend on the image."""
        if isinstance(self.network, AnchoredNet):
            return self.network.backbone.compile()
        for layer in self.network.pixel_decoder.layers:
            layer.compile()

    def parameter_groups(self) -> list[dict[str, Any]]:
        return parameter_groups(self.network, self.settings)


def _padded(images: Tensor, height: int, width: int) -> Tensor:
    if predicts_on_cpu(images) and images.shape[2:] == (height, width):
        return images  # padding by nothing would still copy them
    return F.pad(images, (0, width - images.shape[3], 0, height - images.shape[2]))


def _is_bare(edges: EdgeMaps) -> bool:
    return not may_hold_instances(edges.against_soil.numpy())


MODEL = PanopticModel
