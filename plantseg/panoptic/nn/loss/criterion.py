"""The whole loss of a batch: plants and leaves alike, each matched on its own at every layer."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import to_device
from plantseg.panoptic.nn.loss import terms
from plantseg.panoptic.nn.loss.anchoring import anchor_terms
from plantseg.panoptic.nn.loss.distances import signed_distances
from plantseg.panoptic.nn.loss.matcher import match, pairing_costs
from plantseg.panoptic.nn.loss.sampling import AtEveryCell, AtPoints, coverage
from plantseg.panoptic.nn.network.outputs import DecoderOutput, NetworkOutput, mask_logits
from plantseg.panoptic.result import CROP, NOT_CROP, UNKNOWN
from plantseg.panoptic.settings import Loss
from plantseg.panoptic.targets import NO_TARGET, Example, TargetCounts, Targets

SEMANTIC_WEIGHT = 5
SOIL_SHARE = 0.05  # cross-entropy is per pixel of plant, or a sparse field would teach little
Terms = Iterator[tuple[str, Tensor]]


class Criterion:
    """For one forward pass, whose `examples` were padded to `size`.

    They may be only a part of `batch`. Terms are divided by the whole batch's counts, so that the
    gradients of its parts add up to the gradient of the whole.
    """

    def __init__(
        self, settings: Loss, epoch: float, size: Sequence[int], batch: TargetCounts
    ) -> None:
        self.settings, self.size, self.batch = settings, size, batch
        self.boundary_weight = settings.boundary_weight + settings.boundary_growth * int(epoch)

    def __call__(self, output: NetworkOutput, examples: Sequence[Example]) -> dict[str, Tensor]:
        """Labels that an image lacks teach nothing, rather than that there is nothing."""
        batch, found = self.batch, []
        for level, answers, labels, images, masks in (
            ("plant", output.plants, [e.plants for e in examples], batch.plants, batch.plant_masks),
            ("leaf", output.leaves, [e.leaves for e in examples], batch.leaves, batch.leaf_masks),
        ):
            features = answers.features.permute(0, 2, 3, 1).unbind()
            for image, targets in enumerate(labels):
                if targets is not None:
                    found += [
                        (f"{level}_{name}", value / (images if name == "class" else max(masks, 1)))
                        for name, value in self._terms(answers, image, features[image], targets)
                    ]
        for image, example in enumerate(examples):
            left_to_queries = output.semantics is None and example.plants is not None
            if example.semantics is not None and not left_to_queries:
                log_shares, classes = _log_shares(output, image), example.semantics
                if (classes == NOT_CROP).any():
                    log_shares, classes = _crop_or_not(log_shares), classes == CROP
                index = np.where(example.semantics == UNKNOWN, NO_TARGET, classes.astype(np.int16))
                value = self._semantic_term(log_shares, index)
                found.append(("semantic", value / batch.images))
            elif output.traced and example.leaves is not None:
                # Leaves take their outlines from the semantics, so these must not be left to drift.
                log_shares = _crop_or_not(_log_shares(output, image))
                value = self._semantic_term(log_shares, example.leaves.index != NO_TARGET)
                found.append(("semantic", value / batch.images))

        totals: dict[str, Tensor] = {}
        for name, value in found:
            totals[name] = totals.get(name, 0) + value * batch.images / len(examples)
        return totals or {"semantic": 0 * output.plants.features.mean()}

    def _terms(
        self, answers: DecoderOutput, image: int, features: Tensor, targets: Targets
    ) -> Terms:
        """One image's, at one level, summed over its masks and over the decoder's layers."""
        settings, device = self.settings, features.device
        layers = answers.layers if settings.deep_supervision else answers.layers[-1:]
        class_logits = torch.stack([layer.class_logits[image] for layer in layers]).float()
        embeddings = torch.stack([layer.embeddings[image] for layer in layers]).float()
        index, classes = self._padded(targets.index, device), to_device(targets.classes, device)
        sampler = (
            AtPoints(features, index, len(classes), settings.points)
            if settings.points
            else AtEveryCell(features, index, len(classes))
        )
        with torch.no_grad():
            costs = [
                pairing_costs(of_layer, logits, classes, truths)
                for of_layer, (logits, truths) in zip(
                    class_logits, map(sampler.for_matching, embeddings), strict=True
                )
            ]
        queries, numbers = match(torch.stack(costs))
        yield "class", self._class_term(class_logits, queries, classes[numbers])
        if len(classes):
            matched = embeddings.take_along_dim(queries[..., None], 1).flatten(0, 1)
            yield from self._mask_terms(sampler, matched, numbers.flatten(), index, targets)
        if answers.centres is not None and answers.offsets is not None:
            centres = to_device(targets.centres, device)
            values = anchor_terms(answers.centres[image], answers.offsets[image], index, centres)
            yield from zip(("centre", "offset"), (2 * value for value in values), strict=True)

    def _class_term(self, class_logits: Tensor, queries: Tensor, classes: Tensor) -> Tensor:
        """class_logits (L, Q, C + 1); the matched queries and their classes (L, n)."""
        no_object = class_logits.shape[-1] - 1
        wanted = classes.new_full(class_logits.shape[:2], no_object).scatter_(1, queries, classes)
        weights = torch.where(wanted == no_object, self.settings.no_object_weight, 1.0)
        losses = F.cross_entropy(class_logits.transpose(1, 2), wanted, reduction="none")
        return self.settings.class_weight * ((weights * losses).sum(1) / weights.sum(1)).sum()

    def _mask_terms(
        self,
        sampler: AtPoints | AtEveryCell,
        embeddings: Tensor,
        numbers: Tensor,
        index: Tensor,
        targets: Targets,
    ) -> Terms:
        settings = self.settings
        logits, places = sampler.for_loss(embeddings)

        def of_each_mask(values: Tensor) -> Tensor:
            rows = values.index_select(0, numbers)
            return rows if places is None else rows.gather(1, places)

        truths = of_each_mask(sampler.targets)
        pixel_loss = terms.focal if settings.pixel == "focal" else terms.cross_entropy
        yield settings.pixel, settings.pixel_weight * pixel_loss(logits, truths).sum()
        yield "dice", settings.dice_weight * terms.dice(logits, truths).sum()
        if settings.boundary:
            boxes = enumerate(targets.boxes.tolist())
            distances = torch.stack(
                [signed_distances(index, *box, sampler.pixels) for box in boxes]
            )
            losses = terms.boundary(logits, of_each_mask(distances))
            yield "boundary", self.boundary_weight * losses.sum()

    def _semantic_term(self, log_shares: Tensor, classes: np.ndarray) -> Tensor:
        """Cross-entropy and Dice, of log_shares (C, h, w) against the map of classes (H, W)."""
        index = self._padded(classes, log_shares.device)
        truth = coverage(index, len(log_shares), (log_shares.shape[1], log_shares.shape[2]))
        guess = log_shares.exp() * truth.sum(0)  # padding counts for nothing
        areas = truth.sum((1, 2))
        overlap = (2 * (guess * truth).sum((1, 2)) + 1) / (guess.sum((1, 2)) + areas + 1)
        # Dice on a class that is absent would drive its logit too low ever to come back.
        dice = ((1 - overlap) * (areas > 0)).sum() / (areas > 0).sum()
        entropy = -(truth * log_shares).sum() / (areas[1:].sum() + SOIL_SHARE * areas[0])
        return SEMANTIC_WEIGHT * (entropy + dice)

    def _padded(self, labels: np.ndarray, device: torch.device) -> Tensor:
        below, right = self.size[0] - labels.shape[0], self.size[1] - labels.shape[1]
        return F.pad(to_device(labels, device).int(), (0, right, 0, below), value=NO_TARGET)


def _crop_or_not(log_shares: Tensor) -> Tensor:
    """(3, h, w) -> (2, h, w): soil and weed together, then crop."""
    soil, crop, weed = log_shares
    return torch.stack([soil.logaddexp(weed), crop])


def _log_shares(output: NetworkOutput, image: int) -> Tensor:
    """(3, h, w): the semantic map, from its own head or however the queries share it out."""
    if output.semantics is not None:
        return output.semantics[image].float().log_softmax(0)
    last = output.plants.layers[-1]
    masks = mask_logits(last.embeddings[image], output.plants.features[image]).sigmoid()
    votes = mask_logits(last.class_logits[image].float().softmax(-1)[:, :-1].T, masks)
    return (votes + 1e-6).log().log_softmax(0)
