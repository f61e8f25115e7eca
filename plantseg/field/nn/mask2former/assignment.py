"""Assign each pixel to the query with the highest mask score: class score × mask probability.

On a CPU, only the cells that a query could win are upsampled. A GPU upsamples them all, since the
host would have to wait to learn how many there are.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from plantseg.field.nn.layers.outputs import DecoderOutput, mask_logits
from plantseg.field.nn.layers.upsampling import Cells
from plantseg.nn.device import chunk_size

PIXELS_AT_ONCE = 2**26  # of the masks that a GPU upsamples together


class PixelAssignment:
    """Holds M pairs of a `query` and a `cell`, with the mask's `probability` (M, side²) there.

    A pair is kept if a query is `selected` (Q,), and its mask may reach 0.5 in that cell, or
    may have the highest mask score there and exceed `floor`.
    """

    def __init__(
        self,
        decoded: DecoderOutput,
        image: int,
        selected: Tensor,
        scores: Tensor,
        cells: Cells,
        floor: float,
    ) -> None:
        self._scores, self._cells, selected = scores, cells, torch.nonzero(selected)[:, 0]
        # A mask score never exceeds its probability, so a logit under this threshold loses.
        threshold = scores.new_full((cells.count,), floor)
        if not floor:
            for queries, corners in mask_corners(decoded, image, selected):
                lower_bound = cells.lowest(corners).sigmoid_().mul_(scores[queries, None])
                threshold = torch.maximum(threshold, lower_bound.amax(0))
        threshold = (threshold * 0.999).logit(eps=1e-30).clamp(max=0)

        found = [(selected[:0], selected[:0], scores.new_zeros(0, cells.side**2))]
        for queries, corners in mask_corners(decoded, image, selected):
            number, cell = torch.nonzero(cells.highest(corners) >= threshold, as_tuple=True)
            probability = (
                cells.upsample(corners, number, cell).sigmoid_().mul_(cells.in_image(cell))
            )
            found.append((queries[number], cell, probability))
        self.query, self.cell, self.probability = (
            torch.cat(part) for part in zip(*found, strict=True)
        )
        self.in_mask = self.probability >= 0.5
        self._cells_used, self._cell_index = self.cell.unique(return_inverse=True)

    def assign(self, floor: float, allowed: Tensor | bool = True) -> Tensor:
        """(M, side²): whether each pixel goes to the pair's query. Ties go to the first."""
        mask_score = self.probability * self._scores[self.query, None] * allowed
        highest = (mask_score == self._max_by_cell(mask_score)[self._cell_index]) & (
            mask_score > floor
        )
        priority = highest * (len(self._scores) - self.query).float()[:, None]
        return highest & (priority == self._max_by_cell(priority)[self._cell_index])

    def sum_by_query(self, values: Tensor) -> Tensor:
        """(M, side²) -> each query's sum (Q,)."""
        return torch.zeros_like(self._scores).index_add_(0, self.query, values.sum(1).float())

    def paint(self, assigned: Tensor, values: Tensor) -> Tensor:
        """(cells, side²): each query's value (Q,) in its assigned pixels, and elsewhere 0."""
        values_by_cell = self._max_by_cell(assigned * values[self.query, None].float()).to(
            values.dtype
        )
        canvas = values.new_zeros(self._cells.count, self._cells.side**2)
        return canvas.index_copy_(0, self._cells_used, values_by_cell)

    def _max_by_cell(self, values: Tensor) -> Tensor:
        best = values.new_zeros(len(self._cells_used), values.shape[1])
        return best.scatter_reduce_(0, self._cell_index[:, None].expand_as(values), values, "amax")


class DenseAssignment:
    """The same for every pair, so that M is (Q, cells). Of the masks, it holds only `in_mask`."""

    def __init__(
        self, decoded: DecoderOutput, image: int, selected: Tensor, scores: Tensor, cells: Cells
    ) -> None:
        self._scores, self._cells = scores * selected, cells
        self.query = torch.arange(len(scores), device=cells.device)[:, None]
        self.cell = torch.arange(cells.count, device=cells.device)
        chunks = mask_corners(decoded, image, self.query[:, 0])
        self._corners = torch.cat([corners for _, corners in chunks])
        self._in_image = cells.in_image(self.cell)
        self._step = max(1, PIXELS_AT_ONCE // self._in_image.numel())
        self.in_mask = torch.cat([masks >= 0.5 for _, masks in self._probabilities()])
        self.in_mask &= self._in_image
        self.in_mask &= selected[:, None, None]

    def assign(self, floor: float, allowed: Tensor | None = None) -> Tensor:
        best, winners = self._scores.new_full((), floor), self.query.new_full((), -1)
        for part, mask_scores in self._probabilities():
            mask_scores *= self._scores[part, None, None]
            if allowed is not None:
                mask_scores *= allowed[part]
            highest, which = mask_scores.max(0)
            winners = torch.where((highest > best) & self._in_image, which + part.start, winners)
            best = torch.maximum(best, highest)
        return winners == self.query[..., None]

    def sum_by_query(self, values: Tensor) -> Tensor:
        parts = values.split(self._step)
        return torch.cat([part.sum((1, 2), dtype=torch.float32) for part in parts])

    def paint(self, assigned: Tensor, values: Tensor) -> Tensor:
        is_assigned, query = assigned.max(0)
        return values[query] * is_assigned

    def _probabilities(self) -> Iterator[tuple[slice, Tensor]]:
        """Some queries at a time, with their masks (n, cells, side²)."""
        for start in range(0, len(self.query), self._step):
            part = slice(start, start + self._step)
            yield part, self._cells.upsample(self._corners, self.query[part], self.cell).sigmoid_()


def mask_corners(
    decoded: DecoderOutput, image: int, selected: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield chunks of the selected queries, with their mask logits at the cells' corners."""
    features = decoded.features[image]
    step = max(1, chunk_size(features.device, 2**21) // features[0].numel())
    for start in range(0, len(selected), step):
        queries = selected[start : start + step]
        logits = mask_logits(decoded.layers[-1].embeddings[image, queries], features)
        yield queries, Cells.corners(logits)
