"""The sampling in deformable attention: each head's weighted sum of points on every level.

Both functions take values (B, N, heads, C), level after level, and x, y and weights
(B, n, heads × levels × points), with positions in cells from the centre of a level's first. They
give (B, n, heads × C). Beyond a level's edge the values are zero.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Shapes = Sequence[Sequence[int]]
BORDER = 3  # a row of zeros before each level, and two after
BAGS_AT_ONCE = 512


class DeformableSampler:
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
        self.table = torch.cat(padded, 1).view(-1, width)
        self.steps = (0, heads, pitch * heads, (pitch + 1) * heads)
        self.heads, self.pitch = heads, pitch

        def for_each_point(by_level: Sequence[int]) -> Tensor:
            listed = [torch.full((points,), value, device=values.device) for value in by_level]
            return torch.cat(listed * heads)

        self.heights, self.widths = (for_each_point([s[a] for s in shapes]).float() for a in (0, 1))
        tops = [1 + sum(h + BORDER for h, _ in shapes[:level]) for level in range(len(shapes))]
        head = torch.arange(heads, device=values.device).repeat_interleave(len(shapes) * points)
        image = torch.arange(batch, device=values.device)[:, None, None] * (
            len(self.table) // batch
        )
        self.origins = ((for_each_point(tops) * pitch + 1) * heads + head + image).int()

    def __call__(self, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # it fuses plain indexing and the sum into one kernel
            rows, right, down = self.locate(x, y)
            corners = zip(self.steps, _corner_weights(right, down, weights), strict=True)
            table = self.table.float()  # its gradient is summed by atomic additions
            read = [table[rows + step] * corner[..., None] for step, corner in corners]
            return (read[0] + read[1] + read[2] + read[3]).sum(1).view(*x.shape[:2], -1)
        return Gather.apply(self.table, x, y, weights, self).view(*x.shape[:2], -1)

    def locate(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(bags, points) each: the row at a point's upper left, and its fractional x and y."""
        x, y = x.clamp(min=-1).clamp_(max=self.widths), y.clamp(min=-1).clamp_(max=self.heights)
        column, row = x.detach().floor(), y.detach().floor()
        right, down = x.sub_(column), y.sub_(row)
        # A position that is not a number must still give a row; its weight carries the NaN on.
        cells = column.add_(row, alpha=self.pitch).nan_to_num_().int()
        rows, bag = self.origins.add(cells, alpha=self.heads), x.shape[-1] // self.heads
        return rows.view(-1, bag), right.view(-1, bag), down.view(-1, bag)


class Gather(torch.autograd.Function):
    """A custom backward pass. Autograd's would keep a dozen arrays, and sort four times."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, x: Tensor, y: Tensor, weights: Tensor, layout: DeformableSampler
    ) -> Tensor:
        ctx.save_for_backward(table, x, y, weights)
        ctx.layout = copy.copy(layout)
        del ctx.layout.table  # which checkpointing can then let go of
        rows, right, down = layout.locate(x, y)
        corners = _corner_weights(right, down, weights)
        total, *others = (
            _weighted_sums(rows, table.detach()[step:], corner)
            for step, corner in zip(layout.steps, corners, strict=True)
        )
        for other in others:
            total += other
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (table, x, y, weights), steps = ctx.saved_tensors, ctx.layout.steps
        rows, right, down = ctx.layout.locate(x, y)
        gradient, used = gradient.contiguous(), len(table) - steps[-1]

        # The transposed gather: each row of the table is a bag of the samples that read it.
        order = rows.flatten().argsort()
        counts = rows.new_zeros(used).index_add_(0, rows.flatten(), rows.new_ones(rows.numel()))
        starts, readers = counts.cumsum(0, dtype=rows.dtype) - counts, order.int() // rows.shape[1]
        in_order = (t.flatten().index_select(0, order) for t in (right, down, weights))
        of_table = torch.zeros_like(table)
        for step, corner in zip(steps, _corner_weights(*in_order), strict=True):
            of_table[step : step + used] += _weighted_sums(readers, gradient, corner, starts)

        products = _products_by_matmul if table.is_cpu else _products_by_gradient
        a, b, c, d = (t.view_as(x) for t in products(table, steps, rows, gradient))
        right, down = right.view_as(x), down.view_as(x)
        upper, lower = a.lerp(b, right), c.lerp(d, right)
        of_x = (b - a).lerp_(d - c, down).mul_(weights).mul_(x >= -1)
        of_y = (lower - upper).mul_(weights).mul_(y >= -1)
        return of_table, of_x, of_y, upper.lerp_(lower, down), None


def _corner_weights(right: Tensor, down: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    """A point's weight, divided among its upper left, upper right, lower left and lower right."""
    lower = weights.view_as(down) * down
    upper = weights.view_as(down) - lower
    upper_right, lower_right = upper * right, lower * right
    return upper - upper_right, upper_right, lower - lower_right, lower_right


def _weighted_sums(
    rows: Tensor, table: Tensor, weights: Tensor, starts: Tensor | None = None
) -> Tensor:
    weights = weights.to(table.dtype)
    return F.embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


def _products_by_matmul(
    table: Tensor, steps: Sequence[int], rows: Tensor, bags: Tensor
) -> Sequence[Tensor]:
    """(M, P) in fp32 for each step: each of `table[rows + step]` times its bag's vector (M, C)."""
    used, width = len(table) - steps[-1], table.shape[1]
    corners = torch.cat([table[step : step + used] for step in steps], 1)
    products = [
        vectors[:, None] @ corners.index_select(0, part.flatten()).view(len(part), -1, width).mT
        for part, vectors in zip(rows.split(BAGS_AT_ONCE), bags.split(BAGS_AT_ONCE), strict=True)
    ]
    return [corner.float() for corner in torch.cat(products).view(*rows.shape, -1).unbind(-1)]


def _products_by_gradient(
    table: Tensor, steps: Sequence[int], rows: Tensor, bags: Tensor
) -> Sequence[Tensor]:
    """The same, as a weighted gather's gradient. A GPU has a kernel for that, in fp32."""
    table = table.detach().float()
    with torch.enable_grad():
        ones = [torch.ones_like(rows, dtype=table.dtype, requires_grad=True) for _ in steps]
        read = [_weighted_sums(rows, table[step:], w) for step, w in zip(steps, ones, strict=True)]
        return torch.autograd.grad(read, ones, [bags.float()] * len(steps))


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
