"""A network's outputs for a batch of images."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.layers import enlarged
from plantseg.runtime.caching import cached_property

PLANT_CLASSES = 3  # soil, crop, weed
LEAF_CLASSES = 2  # background, leaf


@dataclass(frozen=True)
class LayerOutput:
    """One decoder layer's predictions."""

    class_logits: Tensor  # (B, Q, classes + 1); the last is no-object
    embeddings: Tensor  # (B, Q, D)


@dataclass(frozen=True)
class DecoderOutput:
    """One level of the hierarchy: plants, or leaves.

    A query's mask is its embedding times the features. The product is left to whoever needs it,
    since each needs only a few of the masks, or only a few of the pixels.
    """

    layers: list[LayerOutput]  # before the first decoder layer, and after each
    features: Tensor  # (B, D, h, w)
    # Only from a network that anchors its queries:
    centres: Tensor | None = None  # (B, h', w') logits
    offsets: Tensor | None = None  # (B, 2, h', w'): x, y from each cell to its instance's centre
    anchors: Tensor | None = None  # (B, Q, 2): x, y in the network's pixels; NaN for padding


@dataclass(frozen=True)
class EdgeMaps:
    """Semantic logits in two factors, so that a loss can multiply them at a few points only."""

    coefficients: Tensor  # (B, 5, h, w): the crop and weed logits, and a gain for each contrast
    contrasts: Tensor  # (B, 3, H, W)

    def logits(self) -> Tensor:
        """(B, 3, H, W), with soil's at 0."""
        return F.pad(self.against_soil, (0, 0, 0, 0, 1, 0))

    @cached_property
    def against_soil(self) -> Tensor:
        """(B, 2, H, W): the logits of crop and weed."""
        size, (plants, gains) = self.contrasts.shape[2:], self.coefficients.tensor_split([2], 1)
        with torch.autocast(plants.device.type, enabled=False):
            plants = enlarged(plants.contiguous(), size)
            # One at a time, as maps of this size are most of a tile's memory.
            for gain, contrast in zip(gains.split(1, 1), self.contrasts.split(1, 1), strict=True):
                plants += enlarged(gain, size) * contrast
            return plants


@dataclass(frozen=True)
class NetworkOutput:
    plants: DecoderOutput
    leaves: DecoderOutput
    coarse_semantics: Tensor | None = None  # (B, 3, h, w) logits, from a plain semantic head
    edges: EdgeMaps | None = None  # from an `EdgeHead`
    embeddings: Tensor | None = None  # (B, E, h', w'), from an `EmbeddingHead`

    @property
    def traced(self) -> bool:
        """Whether the semantics are (B, 3, H, W), and give the instances their outlines."""
        return self.edges is not None

    @cached_property
    def semantics(self) -> Tensor | None:
        """The logits of soil, crop and weed; None without a semantic head."""
        return self.edges.logits() if self.edges else self.coarse_semantics


def mask_logits(embeddings: Tensor, features: Tensor) -> Tensor:
    """(Q, D) and (D, ...) -> (Q, ...), in fp32. Neither is rounded to the precision around it."""
    dtype = torch.promote_types(embeddings.dtype, features.dtype)
    with torch.autocast(features.device.type, enabled=False):
        logits = embeddings.to(dtype) @ features.to(dtype).flatten(1)
    return logits.float().unflatten(1, features.shape[1:])


def class_probabilities(output: NetworkOutput, size: tuple[int, int]) -> Tensor:
    """(B, H, W, 3), from the semantic head or else from the plant queries' masks."""
    if output.semantics is not None:
        scores = F.interpolate(output.semantics.float(), size, mode="bilinear").softmax(1)
        return scores.permute(0, 2, 3, 1)
    last = output.plants.layers[-1]
    masks = torch.stack(list(map(mask_logits, last.embeddings, output.plants.features))).sigmoid()
    votes = torch.einsum("bqc,bqhw->bchw", last.class_logits.float().softmax(-1)[..., :-1], masks)
    votes = F.interpolate(votes.float(), size, mode="bilinear") + 1e-9
    return (votes / votes.sum(1, keepdim=True)).permute(0, 2, 3, 1)
