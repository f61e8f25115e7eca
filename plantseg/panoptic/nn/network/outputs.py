"""A network's outputs for a batch of images."""

from dataclasses import dataclass

import torch
from torch import Tensor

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


@dataclass(frozen=True)
class NetworkOutput:
    plants: DecoderOutput
    leaves: DecoderOutput
    semantics: Tensor | None = None  # (B, 3, h, w) logits; None without a semantic head
    traced: bool = False  # the semantics are (B, 3, H, W), and give the instances their outlines


def mask_logits(embeddings: Tensor, features: Tensor) -> Tensor:
    """(Q, D) and (D, ...) -> (Q, ...), in fp32 whatever the precision around it."""
    with torch.autocast(features.device.type, enabled=False):
        return (embeddings.float() @ features.float().flatten(1)).unflatten(1, features.shape[1:])
