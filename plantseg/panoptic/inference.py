"""From one image's queries to its label maps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.panoptic.network.answers import Answers, Output, mask_logits
from plantseg.panoptic.scene import Scene
from plantseg.panoptic.settings import PanopticSettings

CHUNK = 8  # masks held at full size at once
NEGLIGIBLE = 1e-3  # a query this sure that it is no object adds nothing to the semantics


@dataclass(frozen=True)
class Reader:
    """Reads the answers for images of `size` that the network saw padded to `padded`."""

    settings: PanopticSettings
    size: tuple[int, int]
    padded: tuple[int, int]
    plants: bool = True  # False where the decoder was never taught, and its guesses are noise
    leaves: bool = True

    def scene(self, output: Output, image: int) -> Scene:
        # With no query for the background, a pixel goes to none unless one really claims it.
        floor = 0.0 if output.semantics is None else self.settings.min_score / 2
        plants, classes, plant_scores = self._instances(output.plants, image, floor, self.plants)
        leaves, _, leaf_scores = self._instances(output.leaves, image, floor, self.leaves)
        semantics = torch.where(plants > 0, classes, self._semantics(output, image))
        return Scene(
            semantics.byte().cpu().numpy(),
            plants.cpu().numpy(),
            leaves.cpu().numpy(),
            plant_scores=plant_scores,
            leaf_scores=leaf_scores,
        )

    def _semantics(self, output: Output, image: int) -> Tensor:
        if output.semantics is not None:
            return self._enlarge(output.semantics[image].float()).max(0).indices
        shares = output.plants.layers[-1].class_logits[image].float().softmax(-1)[:, :-1]
        chosen = torch.nonzero(shares.sum(-1) > NEGLIGIBLE)[:, 0]
        votes = shares.new_zeros(shares.shape[1], *self.size)
        for queries, masks in self._masks(output.plants, image, chosen):
            votes += mask_logits(shares[queries].T, masks)
        return votes.max(0).indices

    def _instances(
        self, answers: Answers, image: int, floor: float, taught: bool
    ) -> tuple[Tensor, Tensor, dict[int, float]]:
        """Maps (H, W) of ids and of their classes, and each id's score."""
        probabilities = answers.layers[-1].class_logits[image].float().softmax(-1)
        scores, classes = probabilities.max(-1)
        confident = (classes < probabilities.shape[1] - 1) & (scores > self.settings.min_score)
        confident &= taught

        # Query q has the id q + 1. Each pixel goes to the highest score × probability.
        best = scores.new_full(self.size, floor)
        winners = torch.zeros_like(best, dtype=torch.long)
        areas = scores.new_zeros(len(scores))
        for queries, masks in self._masks(answers, image, torch.nonzero(confident)[:, 0]):
            areas[queries] = (masks >= 0.5).sum((1, 2)).float()
            bid, bidder = masks.mul_(scores[queries, None, None]).max(0)
            winners = torch.where(bid > best, queries[bidder] + 1, winners)
            best = torch.maximum(best, bid)

        won = torch.bincount(winners.flatten(), minlength=len(scores) + 1)[1:]
        kept = confident & (classes > 0) & (won >= self.settings.min_won * areas)
        kept, scores, classes = (F.pad(values, (1, 0)) for values in (kept, scores, classes))
        ids = winners * (kept[winners] & (best >= 0.5 * scores[winners]))
        present = torch.bincount(ids.flatten(), minlength=len(scores)).cpu().numpy()
        listed = scores.tolist()
        return ids.int(), classes[ids], {int(i): listed[i] for i in np.flatnonzero(present) if i}

    def _masks(
        self, answers: Answers, image: int, chosen: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The chosen queries a few at a time, each with its probabilities (n, H, W)."""
        features = answers.features[image].float()
        for queries in chosen.split(CHUNK) if len(chosen) else ():
            logits = mask_logits(answers.layers[-1].embeddings[image, queries], features)
            yield queries, self._enlarge(logits).sigmoid_()

    def _enlarge(self, logits: Tensor) -> Tensor:
        full = F.interpolate(logits[:, None].contiguous(), self.padded, mode="bilinear")
        return full[:, 0, : self.size[0], : self.size[1]]
