"""Exact signed distances to a mask's edge, at just the pixels where the loss needs them."""

import torch
from torch import Tensor

FAR = 1e6  # stands for "no such pixel in this column"


def signed_distances(
    index: Tensor, number: int, columns: tuple[int, int], pixels: Tensor
) -> Tensor:
    """For pixels (P, 2) as x, y: `d` outside the mask `index == number`, and `1 − d` inside.

    `d` is the Euclidean distance to the nearest pixel on the other side. It separates: take the
    vertical distance within each column, then the best column. Only the mask's own `columns`, and
    one to each side, can hold the nearest pixel. A mask that fills the image has no edge: 0.
    """
    left, right = max(columns[0] - 1, 0), min(columns[1] + 1, index.shape[1])
    mask = index[:, left:right] == number
    x, y = pixels.unbind(-1)
    inside = index[y, x] == number
    vertical = torch.stack([_along_columns(mask), _along_columns(~mask)]).square()
    across = torch.arange(left, right, device=index.device, dtype=torch.float32) - x[:, None]
    nearest = vertical[inside.long(), y].addcmul_(across, across).amin(-1).sqrt()
    return torch.where(inside, 1 - nearest, nearest).where(nearest < FAR / 2, 0.0)


def _along_columns(mask: Tensor) -> Tensor:
    """(H, W): how far up or down it is to the nearest true pixel."""
    rows = torch.arange(len(mask), device=mask.device, dtype=torch.float32)[:, None]
    above = torch.where(mask, rows, -FAR).cummax(0).values
    below = torch.where(mask, rows, FAR).flip(0).cummin(0).values.flip(0)
    return torch.minimum(rows - above, below - rows)
