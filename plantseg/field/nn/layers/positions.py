"""Coordinates and position embeddings of a feature map's cells."""

import math

import torch
from torch import Tensor

UNIT = 16  # pixels of the network's input; positions and offsets are in these
ANCHOR_STRIDE = 4


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """(height × width, 2): x, y from 0 to 1, row after row."""
    x, y = ((torch.arange(side, device=device) + 0.5) / side for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)


def sine_pos_embed(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """DETR's sine embedding (height × width, channels): y in the first half, x in the second."""
    periods = 10000 ** (torch.arange(channels // 4, device=device) * 4 / channels)

    def along(side: int) -> Tensor:
        phases = torch.arange(1, side + 1, device=device)[:, None] * 2 * math.pi / side / periods
        return torch.stack([phases.sin(), phases.cos()], -1).flatten(1)

    rows, columns = torch.broadcast_tensors(along(height)[:, None], along(width)[None])
    return torch.cat([rows, columns], -1).flatten(0, 1)
