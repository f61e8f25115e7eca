"""Swin's attention within shifted windows: torchvision's weights and results, on a fused kernel.

It has no branch on the image's size, so an exported copy holds for every size.
"""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.swin_transformer import ShiftedWindowAttention

MASKED = -100.0  # the logit between cells that only the shift has brought together


class FusedWindowAttention(ShiftedWindowAttention):
    def forward(self, x: Tensor) -> Tensor:
        """(B, H, W, C) -> (B, H, W, C)."""
        batch, height, width, channels = x.shape
        side, shift = self.window_size[0], self.shift_size[0]
        (rows, row_parts, down), (columns, column_parts, across) = (
            _shifted(length, side, shift, x.device) for length in (height, width)
        )
        x = F.pad(x, (0, 0, 0, columns.numel() - width, 0, rows.numel() - height))
        x = x.index_select(1, rows.flatten()).index_select(2, columns.flatten())
        x = x.reshape(batch, *rows.shape, *columns.shape, channels).transpose(2, 3)
        x = x.reshape(-1, side * side, channels)
        q, k, v = self.qkv(x).unflatten(2, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4).unbind()

        bias = self.get_relative_position_bias().to(q.dtype)  # (1, heads, side², side²)
        if shift:
            parts = (row_parts[:, None, :, None] * 2 + column_parts[:, None]).reshape(
                -1, 1, side**2
            )
            bias = bias + ((parts[..., None] != parts[:, :, None]) * MASKED).to(q.dtype)
            bias = bias.repeat(batch, 1, 1, 1)
        attended = F.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2)

        attended = attended.reshape(batch, rows.shape[0], columns.shape[0], side, side, channels)
        attended = attended.transpose(2, 3).reshape(batch, rows.numel(), columns.numel(), channels)
        return self.proj(attended.index_select(1, down).index_select(2, across))


def _shifted(length: int, side: int, shift: int, device: torch.device) -> tuple[Tensor, ...]:
    """Along one axis: the cell at each place (windows, side), whether it has wrapped around, and
    the place of each cell (length,). A map that fits in one window is not shifted.
    """
    windows = (length + side - 1) // side
    padded, moved = windows * side, shift * torch.sym_min(windows - 1, 1)
    cells = torch.arange(padded, device=device).view(windows, side) + moved
    places = torch.arange(length, device=device) - moved
    wrapped = cells >= padded
    places = torch.where(places < 0, places + padded, places)
    return torch.where(wrapped, cells - padded, cells), wrapped.long(), places
