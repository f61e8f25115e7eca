"""Mask2Former's decoder: each query looks inside its current mask, then at the other queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.panoptic.nn.network.outputs import LayerOutput


@dataclass(frozen=True)
class Level:
    """The feature map that one layer reads, as N tokens."""

    keys: Tensor  # (B, N, C)
    values: Tensor  # (B, N, C)
    mask_features: Tensor  # (B, D, N): resampling these equals resampling every mask


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.cross_attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.cross_norm = nn.LayerNorm(width)
        self.self_attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.self_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.mlp_norm = nn.LayerNorm(width)

    def forward(
        self, x: Tensor, codes: Tensor, level: Level, visible: Tensor, bias: Tensor | None
    ) -> Tensor:
        """x and codes (B, Q, C); visible (B, Q, N); bias (B, heads, Q, Q) among the queries."""
        seen = _attend(self.cross_attention, x + codes, level.keys, level.values, visible[:, None])
        x = self.cross_norm(x + seen)
        x = self.self_norm(x + _attend(self.self_attention, x + codes, x + codes, x, bias))
        return self.mlp_norm(x + self.mlp(x))


class MaskDecoder(nn.Module):
    def __init__(
        self, classes: int, depth: int, width: int, heads: int, hidden: int, embedding: int
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer(width, heads, hidden) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Linear(width, classes + 1)
        self.embed = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, embedding),
        )

    def forward(
        self,
        x: Tensor,
        codes: Tensor,
        levels: Sequence[Level],
        bias: Tensor | None = None,
        adjust: Callable[[LayerOutput], LayerOutput] = lambda queries: queries,
    ) -> list[LayerOutput]:
        """The proposals of the queries x (B, Q, C), before the first layer and after each."""
        proposals = [adjust(self._propose(x))]
        for layer, level in zip(self.layers, levels, strict=True):
            x = layer(x, codes, level, _inside(proposals[-1], level), bias)
            proposals.append(adjust(self._propose(x)))
        return proposals

    def _propose(self, x: Tensor) -> LayerOutput:
        x = self.norm(x)
        return LayerOutput(self.classify(x), self.embed(x))


def _attend(
    layer: nn.MultiheadAttention, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None
) -> Tensor:
    """Fused attention with the layer's weights. Its own `forward` needs a mask for every head."""
    projections = zip(layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    q, k, v = (
        F.linear(x, *projection).unflatten(2, (layer.num_heads, -1)).transpose(1, 2)
        for x, projection in zip((queries, keys, values), projections, strict=True)
    )
    return layer.out_proj(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))


def _inside(queries: LayerOutput, level: Level) -> Tensor:
    """(B, Q, N): the tokens inside each query's mask. One whose mask is empty sees them all."""
    with torch.autocast(level.keys.device.type, enabled=False):
        logits = queries.embeddings.detach().float() @ level.mask_features.float()
    return logits >= torch.where(logits.amax(-1, keepdim=True) < 0, -torch.inf, 0.0)
