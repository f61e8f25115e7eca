"""Mask2Former's decoder: each query looks inside its current mask, then at the other queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from plantseg.panoptic.network.answers import Queries, mask_logits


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
        self, x: Tensor, codes: Tensor, level: Level, blocked: Tensor, bias: Tensor | None
    ) -> Tensor:
        """x and codes (B, Q, C); blocked (B, Q, N); bias (B × heads, Q, Q) among the queries."""
        blocked = blocked.repeat_interleave(self.cross_attention.num_heads, 0)
        seen, _ = self.cross_attention(
            x + codes, level.keys, level.values, attn_mask=blocked, need_weights=False
        )
        x = self.cross_norm(x + seen)
        told, _ = self.self_attention(x + codes, x + codes, x, attn_mask=bias, need_weights=False)
        x = self.self_norm(x + told)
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
        adjust: Callable[[Queries], Queries] = lambda queries: queries,
    ) -> list[Queries]:
        """The proposals of the queries x (B, Q, C), before the first layer and after each."""
        proposals = [adjust(self._propose(x))]
        for layer, level in zip(self.layers, levels, strict=True):
            x = layer(x, codes, level, _outside(proposals[-1], level), bias)
            proposals.append(adjust(self._propose(x)))
        return proposals

    def _propose(self, x: Tensor) -> Queries:
        x = self.norm(x)
        return Queries(self.classify(x), self.embed(x))


@torch.no_grad()
def _outside(queries: Queries, level: Level) -> Tensor:
    """(B, Q, N): the tokens outside each query's mask. One whose mask is empty sees them all."""
    pairs = zip(queries.embeddings, level.mask_features, strict=True)
    outside = torch.stack([mask_logits(*pair) < 0 for pair in pairs])
    return outside & ~outside.all(-1, keepdim=True)
