"""The whole loss of a batch: plants and leaves alike, each matched on its own at every layer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.panoptic.loss import terms
from plantseg.panoptic.loss.anchoring import anchor_terms
from plantseg.panoptic.loss.distances import signed_distances
from plantseg.panoptic.loss.matcher import match
from plantseg.panoptic.loss.sampling import AtEveryCell, AtPoints, coverage
from plantseg.panoptic.loss.targets import NO_TARGET, Census, Example, Targets
from plantseg.panoptic.network.answers import PLANT_CLASSES, Answers, Output, mask_logits
from plantseg.panoptic.settings import Loss

SEMANTIC_WEIGHT = 5
Terms = Iterator[tuple[str, Tensor]]


class Criterion:
    """For one forward pass, whose `examples` were padded to `size`.

    They may be only a part of `batch`. Terms are divided by the whole batch's counts, so that the
    gradients of its parts add up to the gradient of the whole.
    """

    def __init__(self, settings: Loss, epoch: float, size: Sequence[int], batch: Census) -> None:
        self.settings, self.size, self.batch = settings, size, batch
        self.boundary_weight = settings.boundary_weight + settings.boundary_growth * int(epoch)

    def __call__(self, output: Output, examples: Sequence[Example]) -> dict[str, Tensor]:
        totals: dict[str, Tensor] = defaultdict(
            lambda: output.plants.features.new_zeros(()).float()
        )
        for image, example in enumerate(examples):
            for name, value in self._terms(output, image, example):
                totals[name] = totals[name] + value * self.batch.images / len(examples)
        return dict(totals)

    def _terms(self, output: Output, image: int, example: Example) -> Terms:
        """Labels that an image lacks teach nothing, rather than that there is nothing."""
        batch = self.batch
        for level, answers, targets, images, masks in (
            ("plant", output.plants, example.plants, batch.plants, batch.plant_masks),
            ("leaf", output.leaves, example.leaves, batch.leaves, batch.leaf_masks),
        ):
            if targets is not None:
                for name, value in self._instance_terms(answers, image, targets):
                    yield f"{level}_{name}", value / (images if name == "class" else max(masks, 1))
        if example.semantics is not None and (
            output.semantics is not None or example.plants is None
        ):
            yield (
                "semantic",
                self._semantic_term(output, image, example.semantics) / self.batch.images,
            )

    def _instance_terms(self, answers: Answers, image: int, targets: Targets) -> Terms:
        settings, features = self.settings, answers.features[image].float()
        index = self._padded(targets.index, features.device)
        classes = torch.from_numpy(targets.classes).to(features.device)
        sampler = (
            AtPoints(features, index, len(classes), settings.points)
            if settings.points
            else AtEveryCell(features, index, len(classes))
        )
        pixel_loss = terms.focal if settings.pixel == "focal" else terms.cross_entropy
        for layer in answers.layers if settings.deep_supervision else answers.layers[-1:]:
            class_logits, embeddings = layer.class_logits[image].float(), layer.embeddings[image]
            with torch.no_grad():
                logits, truths = sampler.for_matching(embeddings)
            queries, numbers = match(class_logits, logits, classes, truths)
            yield (
                "class",
                settings.class_weight * self._class_term(class_logits, queries, classes[numbers]),
            )
            if not len(queries):
                continue
            at = sampler.for_loss(embeddings[queries], numbers)
            yield settings.pixel, settings.pixel_weight * pixel_loss(at.logits, at.targets).sum()
            yield "dice", settings.dice_weight * terms.dice(at.logits, at.targets).sum()
            if settings.boundary:
                distances = [
                    signed_distances(index, number, targets.columns[number].tolist(), pixels)
                    for number, pixels in zip(numbers.tolist(), at.pixels, strict=True)
                ]
                yield (
                    "boundary",
                    self.boundary_weight * terms.boundary(at.logits, torch.stack(distances)).sum(),
                )
        if answers.centres is not None and answers.offsets is not None:
            centres = torch.from_numpy(targets.centres).to(features.device)
            values = anchor_terms(answers.centres[image], answers.offsets[image], index, centres)
            yield from zip(("centre", "offset"), (2 * value for value in values), strict=True)

    def _class_term(self, class_logits: Tensor, queries: Tensor, classes: Tensor) -> Tensor:
        no_object = class_logits.shape[1] - 1
        wanted = classes.new_full((len(class_logits),), no_object)
        wanted[queries] = classes
        weights = class_logits.new_tensor([1.0] * no_object + [self.settings.no_object_weight])
        return F.cross_entropy(class_logits, wanted, weights)

    def _semantic_term(self, output: Output, image: int, semantics: np.ndarray) -> Tensor:
        """Cross-entropy and Dice on the semantic map, however the queries share it out."""
        if output.semantics is not None:
            log_shares = output.semantics[image].float().log_softmax(0)
        else:
            last = output.plants.layers[-1]
            masks = mask_logits(last.embeddings[image], output.plants.features[image]).sigmoid()
            votes = mask_logits(last.class_logits[image].float().softmax(-1)[:, :-1].T, masks)
            log_shares = (votes + 1e-6).log().log_softmax(0)
        index = self._padded(semantics, log_shares.device)
        truth = coverage(index, PLANT_CLASSES, (log_shares.shape[1], log_shares.shape[2]))
        guess = log_shares.exp() * truth.sum(0)  # padding counts for nothing
        overlap = (2 * (guess * truth).sum((1, 2)) + 1) / ((guess + truth).sum((1, 2)) + 1)
        return SEMANTIC_WEIGHT * (-(truth * log_shares).sum() / truth.sum() + 1 - overlap.mean())

    def _padded(self, labels: np.ndarray, device: torch.device) -> Tensor:
        below, right = self.size[0] - labels.shape[0], self.size[1] - labels.shape[1]
        return F.pad(
            torch.from_numpy(labels).to(device).int(), (0, right, 0, below), value=NO_TARGET
        )
