"""From one image's queries to its label maps, on the device that holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import chunk_size, to_host
from plantseg.panoptic.nn.assignment import PixelAssignment, mask_corners
from plantseg.panoptic.nn.network.outputs import DecoderOutput, NetworkOutput, mask_logits
from plantseg.panoptic.nn.upsampling import Cells
from plantseg.panoptic.result import LAYER_FIELDS, SCORE_FIELDS, SOIL
from plantseg.panoptic.settings import PanopticSettings

NEGLIGIBLE = 1e-3  # a query this sure that it is no object adds nothing to the semantics
FAINT = 0.02  # a bid this low still takes foliage of the query's own class, such as a stalk
ON_FOLIAGE = 0.25  # a mask with less of itself on foliage is of something else
SPECK = 4  # cells; a plant of less foliage comes and goes as the image shifts by a pixel


@dataclass(frozen=True)
class InstanceMap:
    ids: Tensor  # (cells, side²) int32; query q has the id q + 1
    classes: Tensor  # (cells, side²) uint8
    scores: Tensor  # (Q,), and 0 for a query that has no pixel

    @classmethod
    def of(cls, contest: PixelAssignment, owned: Tensor, classes: Tensor, scores: Tensor) -> Self:
        ids = torch.arange(1, len(scores) + 1, dtype=torch.int32, device=scores.device)
        maps = contest.painted(owned, ids), contest.painted(owned, classes.byte())
        return cls(*maps, scores * (contest.total(owned) > 0))

    def over(self, classes: Tensor) -> Tensor:
        return torch.where(self.classes > 0, self.classes, classes)


@dataclass(frozen=True)
class QueryPostProcessor:
    """Reads the answers for images of `size` that the network saw padded to `padded`."""

    settings: PanopticSettings
    size: tuple[int, int]
    padded: tuple[int, int]
    plants: bool = True  # False where the decoder was never taught, and its guesses are noise
    leaves: bool = True

    def __call__(self, output: NetworkOutput, image: int) -> dict[str, np.ndarray]:
        """One image of the batch, in the form of `PanopticResult.to_arrays`."""
        _, _, height, width = output.plants.features.shape
        device = output.plants.features.device
        cells = Cells((height, width), self.padded[0] // height, self.size, device)
        classes = _classes(output, image, cells)
        if output.traced:
            plants = self._traced(output.plants, image, cells, classes, self.plants, SPECK)
            leaves = self._traced(output.leaves, image, cells, plants.over(classes), self.leaves)
        else:
            # With no query for the background, a pixel goes to none unless one really claims it.
            floor = 0.0 if output.semantics is None else self.settings.min_score / 2
            plants = self._instances(output.plants, image, cells, floor, self.plants)
            leaves = self._instances(output.leaves, image, cells, floor, self.leaves)
        arrays = to_host(
            *map(cells.as_image, (plants.over(classes), plants.ids, leaves.ids)),
            plants.scores,
            leaves.scores,
        )
        return dict(zip([*LAYER_FIELDS, *SCORE_FIELDS], arrays, strict=True))

    def _instances(
        self, answers: DecoderOutput, image: int, cells: Cells, floor: float, taught: bool
    ) -> InstanceMap:
        """The paper's rules: an instance is what a query wins of its own mask."""
        probabilities = answers.layers[-1].class_logits[image].float().softmax(-1)
        scores, classes = probabilities.max(-1)
        confident = (classes < probabilities.shape[1] - 1) & (scores > self.settings.min_score)
        contest = PixelAssignment(answers, image, _which(confident & taught), scores, cells, floor)
        wins, likely = contest.wins(floor), contest.likely
        kept = (classes > 0) & self._won_enough(contest, wins)
        return InstanceMap.of(contest, wins & likely & kept[contest.query, None], classes, scores)

    def _traced(
        self,
        answers: DecoderOutput,
        image: int,
        cells: Cells,
        semantics: Tensor,
        taught: bool,
        least: int = 0,
    ) -> InstanceMap:
        """The `semantics` (cells, side²) say what is foliage, and the queries only whose it is."""
        shares = answers.layers[-1].class_logits[image].float().softmax(-1)[:, 1:-1]
        # Doubt between crop and weed is no doubt that there is a plant. A leaf's class is CROP.
        scores, classes = shares.sum(-1), shares.argmax(-1) + 1
        confident = scores > self.settings.min_score
        contest = PixelAssignment(answers, image, _which(confident & taught), scores, cells, FAINT)
        seen, likely = semantics[contest.cell], contest.likely
        kept = self._won_enough(contest, contest.wins(self.settings.min_score / 2))
        kept &= contest.total(likely & (seen != SOIL)) > ON_FOLIAGE * contest.total(likely)
        fitting = torch.where(likely, seen != SOIL, seen == classes[contest.query, None])
        owned = contest.wins(FAINT, fitting & kept[contest.query, None])
        large = contest.total(owned) >= least * cells.side**2
        return InstanceMap.of(contest, owned & large[contest.query, None], classes, scores)

    def _won_enough(self, contest: PixelAssignment, wins: Tensor) -> Tensor:
        return contest.total(wins) >= self.settings.min_won * contest.total(contest.likely)


def _which(flags: Tensor) -> Tensor:
    return torch.nonzero(flags)[:, 0]


def _classes(output: NetworkOutput, image: int, cells: Cells) -> Tensor:
    if output.semantics is None:
        return _classes_by_vote(output.plants, image, cells)
    if output.traced:
        return cells.of_image(output.semantics[image].max(0).indices.byte())
    return _classes_by_head(output.semantics[image].float(), cells)


def _classes_by_vote(answers: DecoderOutput, image: int, cells: Cells) -> Tensor:
    """(cells, side²): the class with the highest sum of class probability × mask probability."""
    shares = answers.layers[-1].class_logits[image].float().softmax(-1)[:, :-1]
    chosen = _which(shares.sum(-1) > NEGLIGIBLE)
    if not len(chosen):
        return chosen.new_zeros(cells.count, cells.side**2).byte()
    shares = shares[chosen].T
    corners = torch.cat([some for _, some in mask_corners(answers, image, chosen)])
    least, most = (
        mask_logits(shares, f(corners).sigmoid_()) for f in (cells.lowest, cells.highest)
    )
    classes, doubtful = _settled(least, most, cells)
    every = torch.arange(len(chosen), device=cells.device)[:, None]
    step = max(1, chunk_size(cells.device, 2**20) // (len(chosen) * cells.side**2))
    for part in doubtful.split(step):
        votes = mask_logits(shares, cells.enlarge(corners, every, part).sigmoid_())
        classes[part] = votes.max(0).indices.byte()
    return classes


def _classes_by_head(logits: Tensor, cells: Cells) -> Tensor:
    """(cells, side²): the class with the highest of the logits (3, h, w)."""
    corners = cells.corners(F.pad(logits[1:] - logits[0], (0, 0, 0, 0, 1, 0)))
    classes, doubtful = _settled(cells.lowest(corners), cells.highest(corners), cells)
    every = torch.arange(len(logits), device=cells.device)[:, None]
    classes[doubtful] = cells.enlarge(corners, every, doubtful).max(0).indices.byte()
    return classes


def _settled(least: Tensor, most: Tensor, cells: Cells) -> tuple[Tensor, Tensor]:
    """From bounds (classes, cells): each pixel's likely class, and the cells in doubt."""
    assured, leader = least.max(0)
    doubtful = _which((most >= assured).sum(0) > 1)
    return leader.byte()[:, None].repeat(1, cells.side**2), doubtful
