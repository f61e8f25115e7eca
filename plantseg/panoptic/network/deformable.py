"""Multi-scale deformable attention (Zhu et al. 2021), in plain PyTorch."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEADS, LEVELS, POINTS = 8, 3, 4


class DeformableAttention(nn.Module):
    """Each token reads a few points on every level, at offsets that it chooses itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sampling_offsets = nn.Linear(width, HEADS * LEVELS * POINTS * 2)
        self.attention_weights = nn.Linear(width, HEADS * LEVELS * POINTS)
        self.value_proj = nn.Linear(width, width)
        self.output_proj = nn.Linear(width, width)
        self._start_as_a_star()

    def forward(
        self, queries: Tensor, tokens: Tensor, centres: Tensor, shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        """Queries and tokens (B, N, C), level after level; centres (N, 2) as x, y from -1 to 1."""
        batch, count, width = tokens.shape
        values = self.value_proj(tokens).view(batch, count, HEADS, -1).permute(0, 2, 3, 1)
        weights = self.attention_weights(queries).view(batch, count, HEADS, -1).float().softmax(-1)
        weights = weights.transpose(1, 2).reshape(batch * HEADS, 1, count, LEVELS, POINTS)

        # 16 bits would move a position by up to a quarter of a cell.
        with torch.autocast(tokens.device.type, enabled=False):
            offsets = self.sampling_offsets(queries.float()).view(batch, count, HEADS, -1)
            offsets = offsets.transpose(1, 2).reshape(batch * HEADS, count, LEVELS, POINTS, 2)
            levels = values.float().flatten(0, 1).split([h * w for h, w in shapes], dim=-1)
            read = []  # from each level: (B × heads, C / heads, N)
            for level, (level_values, (h, w)) in enumerate(zip(levels, shapes, strict=True)):
                grid = centres[:, None] + offsets[:, :, level] * offsets.new_tensor([2 / w, 2 / h])
                samples = F.grid_sample(
                    level_values.unflatten(-1, (h, w)), grid, align_corners=False
                )
                read.append((samples * weights[:, :, :, level]).sum(-1))
        return self.output_proj(sum(read[1:], read[0]).view(batch, width, count).transpose(1, 2))

    @torch.no_grad()
    def _start_as_a_star(self) -> None:
        """Each head begins by looking one to four cells along its own direction, evenly."""
        angles = torch.arange(HEADS) * 2 * math.pi / HEADS
        rays = torch.stack([angles.cos(), angles.sin()], -1)
        rays = rays / rays.abs().amax(-1, keepdim=True)
        star = rays[:, None, None] * torch.arange(1, POINTS + 1)[:, None]
        self.sampling_offsets.bias.copy_(star.expand(HEADS, LEVELS, POINTS, 2).flatten())
        self.sampling_offsets.weight.zero_()
        self.attention_weights.weight.zero_()
        for layer in (self.attention_weights, self.value_proj, self.output_proj):
            layer.bias.zero_()
        for layer in (self.value_proj, self.output_proj):
            nn.init.xavier_uniform_(layer.weight)
