"""From one image's queries to its label maps, on the device that holds them."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.panoptic.enlarging import Cells
from plantseg.panoptic.network.answers import Answers, Output, mask_logits
from plantseg.panoptic.scene import Scene
from plantseg.panoptic.settings import PanopticSettings
from plantseg.runtime.device import at_once, to_host

NEGLIGIBLE = 1e-3  # a query this sure that it is no object adds nothing to the semantics


@dataclass(frozen=True)
class Winners:
    ids: Tensor  # (cells, side²) int32; query q has the id q + 1
    classes: Tensor  # (cells, side²) uint8
    scores: Tensor  # (Q,), and 0 for a query that has no pixel


@dataclass(frozen=True)
class Reader:
    """Reads the answers for images of `size` that the network saw padded to `padded`."""

    settings: PanopticSettings
    size: tuple[int, int]
    padded: tuple[int, int]
    plants: bool = True  # False where the decoder was never taught, and its guesses are noise
    leaves: bool = True

    def scene(self, output: Output, image: int) -> Scene:
        _, _, height, width = output.plants.features.shape
        device = output.plants.features.device
        cells = Cells((height, width), self.padded[0] // height, self.size, device)
        # With no query for the background, a pixel goes to none unless one really claims it.
        floor = 0.0 if output.semantics is None else self.settings.min_score / 2
        plants = self._instances(output.plants, image, cells, floor, self.plants)
        leaves = self._instances(output.leaves, image, cells, floor, self.leaves)
        if output.semantics is None:
            classes = _classes_by_vote(output.plants, image, cells)
        else:
            classes = _classes_by_head(output.semantics[image].float(), cells)
        classes = torch.where(plants.classes > 0, plants.classes, classes)
        semantics, plant_ids, leaf_ids, *scores = to_host(
            *map(cells.as_image, (classes, plants.ids, leaves.ids)), plants.scores, leaves.scores
        )
        plant_scores, leaf_scores = (
            {query + 1: score for query, score in enumerate(own.tolist()) if score}
            for own in scores
        )
        return Scene(semantics, plant_ids, leaf_ids, None, None, plant_scores, leaf_scores)

    def _instances(
        self, answers: Answers, image: int, cells: Cells, floor: float, taught: bool
    ) -> Winners:
        """Each pixel goes to the highest score × probability, and in a tie to the first query."""
        probabilities = answers.layers[-1].class_logits[image].float().softmax(-1)
        scores, classes = probabilities.max(-1)
        confident = (classes < probabilities.shape[1] - 1) & (scores > self.settings.min_score)
        chosen = torch.nonzero(confident & taught)[:, 0]
        query, cell, chance = _contenders(answers, image, chosen, scores, cells, floor)
        contested, place = cell.unique(return_inverse=True)

        def best_in_place(values: Tensor) -> Tensor:
            best = values.new_zeros(len(contested), values.shape[1])
            return best.scatter_reduce_(0, place[:, None].expand_as(values), values, "amax")

        def count(pixels: Tensor) -> Tensor:
            return torch.zeros_like(scores).index_add_(0, query, pixels.sum(1).float())

        bid = chance * scores[query, None]
        highest = (bid == best_in_place(bid)[place]) & (bid > floor)
        seniority = highest * (len(scores) - query).float()[:, None]
        wins, likely = highest & (seniority == best_in_place(seniority)[place]), chance >= 0.5
        kept = (classes > 0) & (count(wins) >= self.settings.min_won * count(likely))
        owned = wins & likely & kept[query, None]

        def painted(values: Tensor) -> Tensor:
            won = best_in_place(owned * values[:, None].float()).to(values.dtype)
            canvas = values.new_zeros(cells.count, cells.side**2)
            return canvas.index_copy_(0, contested, won)

        ids, kinds = painted((query + 1).int()), painted(classes[query].byte())
        return Winners(ids, kinds, scores * (count(owned) > 0))


def _contenders(
    answers: Answers, image: int, chosen: Tensor, scores: Tensor, cells: Cells, floor: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Each query (M,) and cell (M,) where it may win or be likely, with its probabilities there."""
    # A bid is never more than its probability, so a logit under this bar loses.
    bar = scores.new_full((cells.count,), floor)
    if not floor:
        for queries, corners in _masks(answers, image, chosen):
            assured = cells.lowest(corners).sigmoid_().mul_(scores[queries, None])
            bar = torch.maximum(bar, assured.amax(0))
    bar = (bar * 0.999).logit().clamp(max=0)

    found = [(chosen[:0], chosen[:0], scores.new_zeros(0, cells.side**2))]
    for queries, corners in _masks(answers, image, chosen):
        number, cell = torch.nonzero(cells.highest(corners) >= bar, as_tuple=True)
        chance = cells.enlarge(corners, number, cell).sigmoid_().mul_(cells.in_image(cell))
        found.append((queries[number], cell, chance))
    query, cell, chance = (torch.cat(parts) for parts in zip(*found, strict=True))
    return query, cell, chance


def _masks(answers: Answers, image: int, chosen: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The chosen queries some at a time, with the logits at their cells' corners."""
    features = answers.features[image].float()
    step = max(1, at_once(features.device, 2**21) // features[0].numel())
    for start in range(0, len(chosen), step):
        queries = chosen[start : start + step]
        logits = mask_logits(answers.layers[-1].embeddings[image, queries], features)
        yield queries, Cells.corners(logits)


def _classes_by_vote(answers: Answers, image: int, cells: Cells) -> Tensor:
    """(cells, side²): the class with the highest sum of class probability × mask probability."""
    shares = answers.layers[-1].class_logits[image].float().softmax(-1)[:, :-1]
    chosen = torch.nonzero(shares.sum(-1) > NEGLIGIBLE)[:, 0]
    if not len(chosen):
        return chosen.new_zeros(cells.count, cells.side**2).byte()
    shares, corners = shares[chosen].T, torch.cat([c for _, c in _masks(answers, image, chosen)])
    least, most = (
        mask_logits(shares, f(corners).sigmoid_()) for f in (cells.lowest, cells.highest)
    )
    classes, doubtful = _settled(least, most, cells)
    every = torch.arange(len(chosen), device=cells.device)[:, None]
    step = max(1, at_once(cells.device, 2**20) // (len(chosen) * cells.side**2))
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
    doubtful = torch.nonzero((most >= assured).sum(0) > 1)[:, 0]
    return leader.byte()[:, None].repeat(1, cells.side**2), doubtful
