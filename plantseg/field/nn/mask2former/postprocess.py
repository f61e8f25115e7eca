"""From one image's queries to its label maps, on the device that holds them."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.layers.outputs import DecoderOutput, NetworkOutput, mask_logits
from plantseg.field.nn.layers.upsampling import Cells
from plantseg.field.nn.mask2former.assignment import DenseAssignment, PixelAssignment, mask_corners
from plantseg.field.result import LAYER_FIELDS, SCORE_FIELDS, SOIL
from plantseg.field.settings import PanopticSettings
from plantseg.nn.device import chunk_size

NEGLIGIBLE = 1e-3  # a query with less object probability is left out of the semantic map
MIN_MASK_SCORE = 0.02  # enough for plant pixels of the query's own class, such as a stalk
MIN_PLANT_SHARE = 0.25  # a mask with a smaller share on plant pixels is a false positive
MIN_PLANT_CELLS = 4  # a smaller plant comes and goes as the image shifts by a pixel

Assignment = PixelAssignment | DenseAssignment


@dataclass(frozen=True)
class InstanceMap:
    ids: Tensor  # (cells, side²) int32; query q has the id q + 1
    classes: Tensor  # (cells, side²) uint8
    scores: Tensor  # (Q,), and 0 for a query that has no pixel

    @classmethod
    def of(cls, assignment: Assignment, assigned: Tensor, classes: Tensor, scores: Tensor) -> Self:
        ids = torch.arange(1, len(scores) + 1, dtype=torch.int32, device=scores.device)
        maps = assignment.paint(assigned, ids), assignment.paint(assigned, classes.byte())
        return cls(*maps, scores * (assignment.sum_by_query(assigned) > 0))

    def over(self, classes: Tensor) -> Tensor:
        return torch.where(self.classes > 0, self.classes, classes)


@dataclass(frozen=True)
class QueryPostProcessor:
    """Turns the network's output into label maps, for images of `size` padded to `padded`."""

    settings: PanopticSettings
    size: tuple[int, int]
    padded: tuple[int, int]
    plants: bool = True  # False if that decoder was never trained, so that its output is noise
    leaves: bool = True

    def __call__(self, output: NetworkOutput, image: int) -> dict[str, Tensor]:
        """One image of the batch, in the form of `PanopticResult.to_arrays`."""
        _, _, height, width = output.plants.features.shape
        device = output.plants.features.device
        cells = Cells((height, width), self.padded[0] // height, self.size, device)
        classes = _classes(output, image, cells)
        if output.traced:
            plants = self._instances_within_semantics(
                output.plants, image, cells, classes, self.plants, MIN_PLANT_CELLS
            )
            leaves = self._instances_within_semantics(
                output.leaves, image, cells, plants.over(classes), self.leaves
            )
        else:
            # With no background query, a pixel needs a minimum mask score to be assigned.
            floor = 0.0 if output.semantics is None else self.settings.min_score / 2
            plants = self._instances(output.plants, image, cells, floor, self.plants)
            leaves = self._instances(output.leaves, image, cells, floor, self.leaves)
        tensors = (
            *map(cells.as_image, (plants.over(classes), plants.ids, leaves.ids)),
            plants.scores,
            leaves.scores,
        )
        return dict(zip([*LAYER_FIELDS, *SCORE_FIELDS], tensors, strict=True))

    def _instances(
        self, decoded: DecoderOutput, image: int, cells: Cells, floor: float, trained: bool
    ) -> InstanceMap:
        """Mask2Former's panoptic inference: an instance is the assigned part of a query's mask."""
        probabilities = decoded.layers[-1].class_logits[image].float().softmax(-1)
        scores, classes = probabilities.max(-1)
        confident = (classes < probabilities.shape[1] - 1) & (scores > self.settings.min_score)
        assignment = _assignment(decoded, image, confident & trained, scores, cells, floor)
        won, in_mask = assignment.assign(floor), assignment.in_mask
        kept = (classes > 0) & self._enough_overlap(assignment, won)
        return InstanceMap.of(
            assignment, won & in_mask & kept[assignment.query, None], classes, scores
        )

    def _instances_within_semantics(
        self,
        decoded: DecoderOutput,
        image: int,
        cells: Cells,
        semantics: Tensor,
        trained: bool,
        min_cells: int = 0,
    ) -> InstanceMap:
        """The semantic head decides which pixels are plant, in `semantics` (cells, side²).

        The queries only assign those pixels to instances.
        """
        probabilities = decoded.layers[-1].class_logits[image].float().softmax(-1)[:, 1:-1]
        # The score is that of crop and weed together. A leaf's class is CROP.
        scores, classes = probabilities.sum(-1), probabilities.argmax(-1) + 1
        confident = scores > self.settings.min_score
        assignment = _assignment(decoded, image, confident & trained, scores, cells, MIN_MASK_SCORE)
        semantic, in_mask = semantics[assignment.cell], assignment.in_mask
        kept = self._enough_overlap(assignment, assignment.assign(self.settings.min_score / 2))
        kept &= assignment.sum_by_query(
            in_mask & (semantic != SOIL)
        ) > MIN_PLANT_SHARE * assignment.sum_by_query(in_mask)
        allowed = torch.where(
            in_mask, semantic != SOIL, semantic == classes[assignment.query, None]
        )
        assigned = assignment.assign(MIN_MASK_SCORE, allowed & kept[assignment.query, None])
        large = assignment.sum_by_query(assigned) >= min_cells * cells.side**2
        return InstanceMap.of(assignment, assigned & large[assignment.query, None], classes, scores)

    def _enough_overlap(self, assignment: Assignment, won: Tensor) -> Tensor:
        return assignment.sum_by_query(won) >= self.settings.min_won * assignment.sum_by_query(
            assignment.in_mask
        )


def _assignment(
    decoded: DecoderOutput, image: int, selected: Tensor, scores: Tensor, cells: Cells, floor: float
) -> Assignment:
    if selected.is_cuda:
        return DenseAssignment(decoded, image, selected, scores, cells)
    return PixelAssignment(decoded, image, selected, scores, cells, floor)


def _at_least(needed: Tensor) -> Tensor:
    """The indices of what is `needed` (N,). A GPU takes all, to spare the host a wait."""
    if needed.is_cuda:
        return torch.arange(len(needed), device=needed.device)
    return torch.nonzero(needed)[:, 0]


def _classes(output: NetworkOutput, image: int, cells: Cells) -> Tensor:
    if output.semantics is None:
        return _classes_by_vote(output.plants, image, cells)
    if output.traced:
        return cells.of_image(output.semantics[image].max(0).indices.byte())
    return _classes_by_head(output.semantics[image].float(), cells)


def _classes_by_vote(decoded: DecoderOutput, image: int, cells: Cells) -> Tensor:
    """(cells, side²): the class with the highest sum of class probability × mask probability."""
    probabilities = decoded.layers[-1].class_logits[image].float().softmax(-1)[:, :-1]
    votes_at_all = probabilities.sum(-1) > NEGLIGIBLE
    selected = _at_least(votes_at_all)
    if not len(selected):
        return selected.new_zeros(cells.count, cells.side**2).byte()
    probabilities = (probabilities * votes_at_all[:, None])[selected].T
    corners = torch.cat([chunk for _, chunk in mask_corners(decoded, image, selected)])
    lower, upper = (
        mask_logits(probabilities, f(corners).sigmoid_()) for f in (cells.lowest, cells.highest)
    )
    classes, ambiguous = _argmax_from_bounds(lower, upper, cells)
    every = torch.arange(len(selected), device=cells.device)[:, None]
    step = max(1, chunk_size(cells.device, 2**20) // (len(selected) * cells.side**2))
    for part in ambiguous.split(step):
        votes = mask_logits(probabilities, cells.upsample(corners, every, part).sigmoid_())
        classes[part] = votes.max(0).indices.byte()
    return classes


def _classes_by_head(logits: Tensor, cells: Cells) -> Tensor:
    """(cells, side²): the class with the highest of the logits (3, h, w)."""
    corners = cells.corners(F.pad(logits[1:] - logits[0], (0, 0, 0, 0, 1, 0)))
    classes, ambiguous = _argmax_from_bounds(cells.lowest(corners), cells.highest(corners), cells)
    every = torch.arange(len(logits), device=cells.device)[:, None]
    classes[ambiguous] = cells.upsample(corners, every, ambiguous).max(0).indices.byte()
    return classes


def _argmax_from_bounds(lower: Tensor, upper: Tensor, cells: Cells) -> tuple[Tensor, Tensor]:
    """From bounds (classes, cells): each pixel's class, and the cells left undecided."""
    lower_bound, best = lower.max(0)
    ambiguous = _at_least((upper >= lower_bound).sum(0) > 1)
    return best.byte()[:, None].repeat(1, cells.side**2), ambiguous
