"""Exact signed distances to the masks' edges, at only the pixels that the loss samples.

The Euclidean distance transform is separable: take the vertical distance within each column, then
the minimum over columns. All of an image's masks go through the same tensor operations.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import chunk_size, to_device

FAR = 16_000  # stands for "no such pixel in this column"; twice it, squared, fits in 32 bits
BLOCK = 16  # columns; each box is cut into blocks of this width, so that boxes stack densely
POINTS_PER_CHUNK = 64


def signed_distances(index: Tensor, boxes: np.ndarray, pixels: Tensor) -> Tensor:
    """(N, P): `d` outside each mask `index == n`, and `1 − d` inside.

    `d` is the distance from each of `pixels` (P, 2), as x and y, to the nearest pixel on the other
    side of the edge. `boxes` (N, 4) are top, bottom, left and right. A mask with no edge gives 0.
    """
    x, y = pixels.int().unbind(-1)
    labels = index[y, x]
    inside = labels == torch.arange(len(boxes), device=index.device)[:, None]
    depth = _to_other_label(index, labels, x, y).sqrt()
    depth = (1 - depth).where(depth < FAR / 2, 0.0)
    return torch.where(inside, depth, _to_each_mask(index, boxes, x, y).sqrt())


def _to_each_mask(index: Tensor, boxes: np.ndarray, x: Tensor, y: Tensor) -> Tensor:
    """(N, P): squared distances. Only the columns of a mask's box can hold its nearest pixel."""
    left, right = boxes[:, 2], boxes[:, 3]
    blocks, places = np.nonzero(np.arange(0, index.shape[1], BLOCK) < (right - left)[:, None])
    listed = np.minimum(
        left[blocks] + places * BLOCK + np.arange(BLOCK)[:, None], right[blocks] - 1
    )
    masks, columns = (to_device(a, index.device) for a in (blocks, listed.astype(np.int32)))
    in_mask = (
        index.T.contiguous().index_select(0, columns.flatten())
        == masks.int().repeat(BLOCK)[:, None]
    )
    # v² + (c − x)² is (v² + c²) − 2cx + x², and only the middle term is new for each pixel.
    table = _along_columns(in_mask).unflatten(1, columns.shape).square_().add_(columns.square())
    step, slopes = chunk_size(index.device, POINTS_PER_CHUNK), -2 * columns
    nearest = x.new_full((len(x), len(boxes)), 2**31 - 1)
    for row, along, found in zip(y.split(step), x.split(step), nearest.split(step), strict=True):
        by_block = table.index_select(0, row).addcmul_(along[:, None, None], slopes).amin(1)
        found.scatter_reduce_(1, masks.expand_as(by_block), by_block, "amin")
    return nearest.add_(x.square()[:, None]).T.contiguous()


def _to_other_label(index: Tensor, labels: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(P,): the squared distance from each pixel to the nearest whose label differs."""
    changes = (index[1:] != index[:-1]).T
    ends_run = F.pad(changes, (1, 0)) | F.pad(changes, (0, 1))
    vertical = _along_columns(ends_run).add_(1).square_()
    columns = torch.arange(index.shape[1], device=index.device, dtype=torch.int32)
    step = chunk_size(index.device, 4 * POINTS_PER_CHUNK)
    nearest = []
    for row, along, label in zip(y.split(step), x.split(step), labels.split(step), strict=True):
        same = index.index_select(0, row).eq_(label[:, None])
        across = columns - along[:, None]
        nearest.append(vertical.index_select(0, row).mul_(same).addcmul_(across, across).amin(1))
    return torch.cat(nearest)


def _along_columns(columns: Tensor) -> Tensor:
    """(C, H) bool -> (H, C) int32: the vertical distance to the nearest true pixel."""
    rows = torch.arange(columns.shape[1], device=columns.device, dtype=torch.int16)
    columns = columns.contiguous()
    above = torch.where(columns, rows, -FAR).cummax(1).values
    below = torch.where(columns, rows, FAR).flip(1).cummin(1).values.flip(1)
    return torch.minimum(rows - above, below - rows).T.contiguous().int()
