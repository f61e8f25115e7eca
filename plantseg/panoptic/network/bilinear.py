"""The sampling in deformable attention: each head's weighted sum of points on every level.

Both functions take values (B, N, heads, C), level after level, and x, y and weights
(B, n, heads × levels × points), with positions in cells from the centre of a level's first. They
give (B, n, heads × C). Beyond a level's edge the values are zero.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.runtime.device import at_once

Shapes = Sequence[Sequence[int]]
BORDER = 3  # a row of zeros before each level, and two after


class Gatherer:
    """Reads a point as four rows of one table, so that no sample is ever stored.

    Every level is padded to one width, so a point's neighbours are always equally many rows on.
    """

    def __init__(self, values: Tensor, shapes: Shapes, points: int) -> None:
        batch, _, heads, width = values.shape
        pitch = max(w for _, w in shapes) + BORDER
        levels = values.split([h * w for h, w in shapes], 1)
        padded = [
            F.pad(level.reshape(batch, h, w, -1), (0, 0, 1, pitch - w - 1, 1, BORDER - 1))
            for level, (h, w) in zip(levels, shapes, strict=True)
        ]
        self.table = torch.cat(padded, 1).float().view(-1, width)
        self.steps = (0, heads, pitch * heads, (pitch + 1) * heads)
        self.heads, self.pitch = heads, pitch

        def for_each_point(by_level: Sequence[int]) -> Tensor:
            listed = torch.tensor(by_level).to(values.device, non_blocking=True)
            return listed.repeat_interleave(points).repeat(heads)

        self.heights, self.widths = (for_each_point(s).float() for s in zip(*shapes, strict=True))
        tops = [1 + sum(h + BORDER for h, _ in shapes[:level]) for level in range(len(shapes))]
        head = torch.arange(heads, device=values.device).repeat_interleave(len(shapes) * points)
        image = torch.arange(batch, device=values.device)[:, None, None] * (
            len(self.table) // batch
        )
        self.origins = ((for_each_point(tops) * pitch + 1) * heads + head + image).int()

    def __call__(self, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        x, y = x.clamp(min=-1).minimum(self.widths), y.clamp(min=-1).minimum(self.heights)
        column, row = x.detach().floor(), y.detach().floor()
        # A position that is not a number must still give a row; its weight carries the NaN on.
        cells = column.add(row, alpha=self.pitch).nan_to_num_().int()
        rows = self.origins.add(cells, alpha=self.heads).view(-1, x.shape[-1] // self.heads)
        right, lower = x - column, weights * (y - row)
        upper = weights - lower
        upper_right, lower_right = upper * right, lower * right
        corners = (upper - upper_right, upper_right, lower - lower_right, lower_right)
        read = WeightedRows.apply(self.table, rows, self.steps, *(c.view_as(rows) for c in corners))
        return read.view(*x.shape[:2], -1)


class WeightedRows(torch.autograd.Function):
    """For each bag of `rows` (M, P): the sum over steps of `weights × table[rows + step]`.

    Left to torch, the backward pass would sort the rows anew for each step.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, steps: Any, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(table, rows, *weights)
        ctx.steps = steps
        total, *others = (
            F.embedding_bag(rows, table.detach()[step:], mode="sum", per_sample_weights=w.detach())
            for step, w in zip(steps, weights, strict=True)
        )
        for other in others:
            total += other
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        table, rows, *weights = ctx.saved_tensors
        gradient, flat, used = gradient.contiguous(), rows.flatten(), len(table) - ctx.steps[-1]
        # The transposed gather: each row of the table is a bag of the samples that read it.
        ordered, order = flat.sort()
        starts = torch.searchsorted(ordered, torch.arange(used, device=flat.device).int())
        readers = order // rows.shape[1]
        of_table = torch.zeros_like(table)
        for step, w in zip(ctx.steps, weights, strict=True):
            shares = w.flatten().index_select(0, order)
            of_table[step : step + used] += F.embedding_bag(
                readers, gradient, starts, mode="sum", per_sample_weights=shares
            )
        of_weights = [_row_products(table[step:], rows, gradient) for step in ctx.steps]
        return of_table, None, None, *of_weights


def _row_products(table: Tensor, rows: Tensor, bags: Tensor) -> Tensor:
    """(M, P): each of `table[rows]` times its bag's vector (M, C)."""
    step = at_once(table.device, 2048)
    return torch.cat(
        [
            torch.bmm(vectors[:, None], F.embedding(part, table).transpose(1, 2))[:, 0]
            for part, vectors in zip(rows.split(step), bags.split(step), strict=True)
        ]
    )


def sample_on_grid(values: Tensor, shapes: Shapes, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """The same sum, several times slower, in the one form that ONNX has an operator for."""
    batch, _, heads, width = values.shape
    x, y, weights = (
        t.unflatten(2, (heads, len(shapes), -1)).transpose(1, 2).flatten(0, 1)
        for t in (x, y, weights)
    )
    levels = values.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in shapes], -1)
    read = []  # from each level: (B × heads, C, n)
    for number, (level, (h, w)) in enumerate(zip(levels, shapes, strict=True)):
        grid = torch.stack([(x[:, :, number] + 0.5) / w, (y[:, :, number] + 0.5) / h], -1) * 2 - 1
        samples = F.grid_sample(level.unflatten(-1, (h, w)), grid, align_corners=False)
        read.append((samples * weights[:, None, :, number]).sum(-1))
    return sum(read[1:], read[0]).reshape(batch, heads * width, -1).transpose(1, 2)
