"""Exact signed distances to a mask's edge, at just the pixels where the loss needs them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from plantseg.nn.device import chunk_size

FAR = 16_000  # stands for "no such pixel in this column"; twice it, squared, fits in 32 bits


def signed_distances(index: Tensor, number: int, box: Sequence[int], pixels: Tensor) -> Tensor:
    """For pixels (P, 2) as x, y: `d` outside the mask `index == number`, and `1 − d` inside.

    `d` is the Euclidean distance to the nearest pixel on the other side. It separates: take the
    vertical distance within each column, then the best column. Only the mask's `box` (top, bottom,
    left, right), with one pixel around it, can hold that pixel. A mask with no edge gives 0.
    """
    height, width = index.shape
    top, bottom = max(box[0] - 1, 0), min(box[1] + 1, height)
    left, right = max(box[2] - 1, 0), min(box[3] + 1, width)
    mask = index[top:bottom, left:right] == number
    rows = torch.arange(height, device=index.device, dtype=torch.int32)
    in_box = rows.clamp(top, bottom - 1)
    to_mask = _along_columns(mask).index_select(0, in_box - top) + (rows - in_box).abs()[:, None]
    columns = torch.arange(left, right, device=index.device, dtype=torch.int32)
    # v² + (c − x)² is (v² + c²) − 2cx + x², and only the middle term is new for each pixel.
    table = torch.cat([to_mask, _along_columns(~mask)]).square() + columns.square()

    x, y = pixels.int().unbind(-1)
    inside = index.flatten().index_select(0, y * width + x) == number
    lines = torch.where(inside, height + y - top, y)
    step, slopes = max(1, chunk_size(index.device, 2**17) // len(columns)), -2 * columns
    least = [
        table.index_select(0, line).addcmul_(along[:, None], slopes).amin(1)
        for line, along in zip(lines.split(step), x.split(step), strict=True)
    ]
    nearest = (torch.cat(least) + x.square()).sqrt()
    return torch.where(inside, 1 - nearest, nearest).where(nearest < FAR / 2, 0.0)


def _along_columns(mask: Tensor) -> Tensor:
    """(h, w) int32: how far up or down it is to the nearest true pixel."""
    mask = mask.T.contiguous()
    rows = torch.arange(mask.shape[1], device=mask.device, dtype=torch.int32)
    above = torch.where(mask, rows, -FAR).cummax(1).values
    below = torch.where(mask, rows, FAR).flip(1).cummin(1).values.flip(1)
    return torch.minimum(rows - above, below - rows).T.contiguous()
