"""Queries' bids for pixels, held only in the cells where they could matter."""

from collections.abc import Iterator

import torch
from torch import Tensor

from plantseg.nn.device import chunk_size
from plantseg.panoptic.nn.network.outputs import DecoderOutput, mask_logits
from plantseg.panoptic.nn.upsampling import Cells


class PixelAssignment:
    """M pairs of a `query` and a `cell`, with the mask's probabilities `chance` (M, side²) there.

    It has every pair in which one of the `chosen` is likely, or may win with a bid over `floor`.
    """

    def __init__(
        self,
        answers: DecoderOutput,
        image: int,
        chosen: Tensor,
        scores: Tensor,
        cells: Cells,
        floor: float,
    ) -> None:
        self._scores, self._cells = scores, cells
        # A bid is never more than its probability, so a logit under this bar loses.
        bar = scores.new_full((cells.count,), floor)
        if not floor:
            for queries, corners in mask_corners(answers, image, chosen):
                assured = cells.lowest(corners).sigmoid_().mul_(scores[queries, None])
                bar = torch.maximum(bar, assured.amax(0))
        bar = (bar * 0.999).logit().clamp(max=0)

        found = [(chosen[:0], chosen[:0], scores.new_zeros(0, cells.side**2))]
        for queries, corners in mask_corners(answers, image, chosen):
            number, cell = torch.nonzero(cells.highest(corners) >= bar, as_tuple=True)
            chance = cells.enlarge(corners, number, cell).sigmoid_().mul_(cells.in_image(cell))
            found.append((queries[number], cell, chance))
        self.query, self.cell, self.chance = (torch.cat(part) for part in zip(*found, strict=True))
        self.likely = self.chance >= 0.5
        self._contested, self._place = self.cell.unique(return_inverse=True)

    def wins(self, floor: float, allowed: Tensor | bool = True) -> Tensor:
        """(M, side²): each pixel goes to the highest score × probability; in a tie, the first."""
        bid = self.chance * self._scores[self.query, None] * allowed
        highest = (bid == self._best(bid)[self._place]) & (bid > floor)
        seniority = highest * (len(self._scores) - self.query).float()[:, None]
        return highest & (seniority == self._best(seniority)[self._place])

    def total(self, values: Tensor) -> Tensor:
        """(M, side²) -> each query's sum (Q,)."""
        return torch.zeros_like(self._scores).index_add_(0, self.query, values.sum(1).float())

    def painted(self, owned: Tensor, values: Tensor) -> Tensor:
        """(cells, side²): each query's value (Q,) in the pixels that it owns, and elsewhere 0."""
        won = self._best(owned * values[self.query, None].float()).to(values.dtype)
        canvas = values.new_zeros(self._cells.count, self._cells.side**2)
        return canvas.index_copy_(0, self._contested, won)

    def _best(self, values: Tensor) -> Tensor:
        best = values.new_zeros(len(self._contested), values.shape[1])
        return best.scatter_reduce_(0, self._place[:, None].expand_as(values), values, "amax")


def mask_corners(
    answers: DecoderOutput, image: int, chosen: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """The chosen queries some at a time, with the logits at their cells' corners."""
    features = answers.features[image].float()
    step = max(1, chunk_size(features.device, 2**21) // features[0].numel())
    for start in range(0, len(chosen), step):
        queries = chosen[start : start + step]
        logits = mask_logits(answers.layers[-1].embeddings[image, queries], features)
        yield queries, Cells.corners(logits)
