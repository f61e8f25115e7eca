"""Mask2Former's transformer decoder: masked cross-attention, then self-attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.layers.masked_attention import attention, dense_attention
from plantseg.field.nn.layers.outputs import LayerOutput

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]  # of queries, keys and values, by head


@dataclass(frozen=True)
class Level:
    """The feature map that one layer attends to, as N tokens."""

    keys: Tensor  # (B, N, C)
    values: Tensor  # (B, N, C)
    mask_features: Tensor  # (B, D, N): resampling these equals resampling every mask


class DecoderLayer(nn.Module):
    def __init__(self, embed_dim: int, heads: int, hidden_dim: int) -> None:
        super().__init__()
        self.cross_attention = nn.MultiheadAttention(embed_dim, heads, batch_first=True)
        self.cross_norm = nn.LayerNorm(embed_dim)
        self.self_attention = nn.MultiheadAttention(embed_dim, heads, batch_first=True)
        self.self_norm = nn.LayerNorm(embed_dim)
        self.mlp = nn.Sequential(
            nn.Linear(embed_dim, hidden_dim), nn.ReLU(), nn.Linear(hidden_dim, embed_dim)
        )
        self.mlp_norm = nn.LayerNorm(embed_dim)

    def forward(
        self, x: Tensor, pos_embed: Tensor, level: Level, masked: Attention, bias: Tensor | None
    ) -> Tensor:
        """x, pos_embed (B, Q, C); self-attention bias (B, heads, Q, Q)."""
        attended = _attend(self.cross_attention, x + pos_embed, level.keys, level.values, masked)
        x = self.cross_norm(x + attended)
        biased, placed = partial(attention, mask=bias), x + pos_embed
        x = self.self_norm(x + _attend(self.self_attention, placed, placed, x, biased))
        return self.mlp_norm(x + self.mlp(x))


class MaskDecoder(nn.Module):
    def __init__(
        self, classes: int, depth: int, embed_dim: int, heads: int, hidden_dim: int, mask_dim: int
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            DecoderLayer(embed_dim, heads, hidden_dim) for _ in range(depth)
        )
        self.norm = nn.LayerNorm(embed_dim)
        self.classify = nn.Linear(embed_dim, classes + 1)
        self.embed = nn.Sequential(
            nn.Linear(embed_dim, embed_dim),
            nn.ReLU(),
            nn.Linear(embed_dim, embed_dim),
            nn.ReLU(),
            nn.Linear(embed_dim, mask_dim),
        )

    def forward(
        self,
        x: Tensor,
        pos_embed: Tensor,
        levels: Sequence[Level],
        bias: Tensor | None = None,
        adjust: Callable[[LayerOutput], LayerOutput] = lambda queries: queries,
        cross_attention: Callable[..., Tensor] = dense_attention,
    ) -> list[LayerOutput]:
        """The predictions of the queries x (B, Q, C), before the first layer and after each."""
        outputs = [adjust(self._predict(x))]
        for layer, level in zip(self.layers, levels, strict=True):
            masked = partial(cross_attention, outputs[-1].embeddings, level.mask_features)
            x = layer(x, pos_embed, level, masked, bias)
            outputs.append(adjust(self._predict(x)))
        return outputs

    def _predict(self, x: Tensor) -> LayerOutput:
        x = self.norm(x)
        return LayerOutput(self.classify(x), self.embed(x))


def _attend(
    layer: nn.MultiheadAttention,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attend: Attention,
) -> Tensor:
    """Fused attention with the layer's weights. Its own `forward` needs a mask for every head."""
    projections = zip(layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    q, k, v = (
        F.linear(x, weight.to(x.dtype), bias.to(x.dtype))
        .unflatten(2, (layer.num_heads, -1))
        .transpose(1, 2)
        for x, (weight, bias) in zip((queries, keys, values), projections, strict=True)
    )
    return layer.out_proj(attend(q, k, v).transpose(1, 2).flatten(2))
