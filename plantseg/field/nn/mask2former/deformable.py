"""Multi-scale deformable attention (Zhu et al. 2021), in plain PyTorch."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.mask2former.bilinear import DeformableSampler, Shapes, sample_on_grid

HEADS, LEVELS, POINTS = 8, 3, 4
Sampler = Callable[[Tensor, Tensor, Tensor], Tensor]


class DeformableAttention(nn.Module):
    """Each token attends to a few points on every level, at offsets that it predicts."""

    def __init__(self, embed_dim: int) -> None:
        super().__init__()
        self.sampling_offsets = nn.Linear(embed_dim, HEADS * LEVELS * POINTS * 2)
        self.attention_weights = nn.Linear(embed_dim, HEADS * LEVELS * POINTS)
        self.value_proj = nn.Linear(embed_dim, embed_dim)
        self.output_proj = nn.Linear(embed_dim, embed_dim)
        self._reset_parameters()

    def sampler(self, tokens: Tensor, shapes: Shapes) -> Sampler:
        """Return a function that samples the tokens (B, N, C), which lie level after level."""
        values = self.value_proj(tokens).unflatten(2, (HEADS, -1))
        if torch.compiler.is_exporting():
            return partial(sample_on_grid, values, shapes)
        return DeformableSampler(values, shapes, POINTS)

    def forward(self, queries: Tensor, centres: Tensor, shapes: Shapes, sample: Sampler) -> Tensor:
        """Queries (B, n, C), with their centres (n, 2) as x, y from 0 to 1 -> (B, n, C)."""
        offsets, attention = self.sampling_offsets, self.attention_weights
        matrix = torch.cat([offsets.weight[0::2], offsets.weight[1::2], attention.weight])
        # 16 bits would move a position by up to a quarter of a cell, so they hold only the part
        # that depends on the query.
        *shifts, logits = F.linear(queries, matrix).chunk(3, -1)
        positions = []
        for axis, shift in enumerate(shifts):
            sides = torch.cat([centres.new_full((POINTS,), s[1 - axis]) for s in shapes] * HEADS)
            start = torch.addcmul(offsets.bias[axis::2] - 0.5, centres[:, axis, None], sides)
            positions.append(shift.float() + start)
        weights = _softmax((logits.float() + attention.bias).unflatten(2, (HEADS, -1)))
        with torch.autocast(queries.device.type, enabled=False):
            attended = sample(positions[0], positions[1], weights.flatten(2))
        return self.output_proj(attended)

    @torch.no_grad()
    def _reset_parameters(self) -> None:
        """Each head starts with equal weights, one to four cells along its own direction."""
        angles = torch.arange(HEADS) * 2 * math.pi / HEADS
        directions = torch.stack([angles.cos(), angles.sin()], -1)
        directions = directions / directions.abs().amax(-1, keepdim=True)
        offsets = directions[:, None, None] * torch.arange(1, POINTS + 1)[:, None]
        self.sampling_offsets.bias.copy_(offsets.expand(HEADS, LEVELS, POINTS, 2).flatten())
        self.sampling_offsets.weight.zero_()
        self.attention_weights.weight.zero_()
        for layer in (self.attention_weights, self.value_proj, self.output_proj):
            layer.bias.zero_()
        for layer in (self.value_proj, self.output_proj):
            nn.init.xavier_uniform_(layer.weight)


def _softmax(logits: Tensor) -> Tensor:
    """Along the last axis. A CPU's kernel is six times slower on rows shorter than its vectors."""
    powers = (logits - logits.detach().amax(-1, keepdim=True)).exp_()
    return powers / powers.sum(-1, keepdim=True)
