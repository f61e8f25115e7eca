"""The set prediction loss. Plants and leaves are matched separately, at every decoder layer."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.layers.anchoring import anchor_terms
from plantseg.field.nn.layers.outputs import DecoderOutput, NetworkOutput, mask_logits
from plantseg.field.nn.layers.partial import set_cross_entropy, unmatched_classes
from plantseg.field.nn.layers.sampling import DenseSampler, PointSampler, coverage
from plantseg.field.nn.layers.weighting import class_weights, level_weight
from plantseg.field.nn.mask2former import terms
from plantseg.field.nn.mask2former.distances import signed_distances
from plantseg.field.nn.mask2former.matcher import hungarian_match, matching_costs
from plantseg.field.nn.mask2former.targets import NO_TARGET, Example, TargetCounts, Targets
from plantseg.field.result import CROP, NOT_CROP, UNKNOWN
from plantseg.field.settings import Loss
from plantseg.nn.device import to_device

SOIL_SHARE = 0.05  # soil's weight in the normaliser, so that a sparse field still has a gradient
Terms = Iterator[tuple[str, Tensor]]


class SetCriterion:
    """The loss of one forward pass, whose `examples` were padded to `size`.

    They may be only a part of `batch`. Terms are divided by the whole batch's counts, so that the
    gradients of its parts add up to the gradient of the whole.
    """

    def __init__(
        self, settings: Loss, epoch: float, size: Sequence[int], batch: TargetCounts
    ) -> None:
        self.settings, self.size, self.batch = settings, size, batch
        self.boundary_weight = settings.boundary_weight + settings.boundary_growth * int(epoch)

    def __call__(self, output: NetworkOutput, examples: Sequence[Example]) -> dict[str, Tensor]:
        """The weighted terms by name. A label layer that an image lacks adds no loss."""
        batch, losses = self.batch, []
        for level, decoded, labels, images, masks in (
            ("plant", output.plants, [e.plants for e in examples], batch.plants, batch.plant_masks),
            ("leaf", output.leaves, [e.leaves for e in examples], batch.leaves, batch.leaf_masks),
        ):
            features = decoded.features.permute(0, 2, 3, 1).unbind()
            weight = level_weight(self.settings, level)
            for image, targets in enumerate(labels):
                if targets is not None:
                    losses += [
                        (
                            f"{level}_{name}",
                            weight * value / (images if name == "class" else max(masks, 1)),
                        )
                        for name, value in self._terms(
                            level, decoded, image, features[image], targets
                        )
                    ]
        for image, example in enumerate(examples):
            plants_known = example.plants is not None and not example.plants.unlabelled.any()
            left_to_queries = output.semantics is None and plants_known
            if example.semantics is not None and not left_to_queries:
                log_probs, classes = _semantic_log_probs(output, image), example.semantics
                if (classes == NOT_CROP).any():
                    log_probs, classes = _crop_or_not(log_probs), classes == CROP
                index = np.where(example.semantics == UNKNOWN, NO_TARGET, classes.astype(np.int16))
                value = self._semantic_term(log_probs, index)
                losses.append(("semantic", value / batch.images))
            elif output.traced and example.leaves is not None:
                # Leaves take their outlines from the semantics, so these must not be left to drift.
                log_probs = _crop_or_not(_semantic_log_probs(output, image))
                value = self._semantic_term(log_probs, example.leaves.index != NO_TARGET)
                losses.append(("semantic", value / batch.images))

        totals: dict[str, Tensor] = {}
        for name, value in losses:
            totals[name] = totals.get(name, 0) + value * batch.images / len(examples)
        return totals or {"semantic": 0 * output.plants.features.mean()}

    def _terms(
        self, level: str, decoded: DecoderOutput, image: int, features: Tensor, targets: Targets
    ) -> Terms:
        """One image's plant or leaf terms, summed over its masks and the decoder's layers."""
        settings, device = self.settings, features.device
        layers = decoded.layers if settings.deep_supervision else decoded.layers[-1:]
        class_logits = torch.stack([layer.class_logits[image] for layer in layers]).float()
        embeddings = torch.stack([layer.embeddings[image] for layer in layers]).float()
        index, classes = self._padded(targets.index, device), to_device(targets.classes, device)
        unlabelled = self._padded(targets.unlabelled, device).clamp(min=0)
        sampler = (
            PointSampler(features, index, len(classes), settings.points)
            if settings.points
            else DenseSampler(features, index, len(classes))
        )
        under = None  # the semantics under each query, where the instances are unknown
        if targets.unlabelled.any():
            under = _hide_unknown(sampler, embeddings, unlabelled)
        with torch.no_grad():
            costs = [
                matching_costs(of_layer, logits, classes, target_masks)
                for of_layer, (logits, target_masks) in zip(
                    class_logits, map(sampler.for_matching, embeddings), strict=True
                )
            ]
        queries, target_ids = hungarian_match(torch.stack(costs))
        by_class = class_weights(settings, level, device)
        yield "class", self._class_term(class_logits, queries, classes[target_ids], under, by_class)
        if len(classes):
            matched = embeddings.take_along_dim(queries[..., None], 1).flatten(0, 1)
            yield from self._mask_terms(sampler, matched, target_ids.flatten(), index, targets)
        if decoded.centres is not None and decoded.offsets is not None:
            centres = to_device(targets.centres, device)
            centre, offset = anchor_terms(
                decoded.centres[image], decoded.offsets[image], index, centres, unlabelled > 0
            )
            yield "centre", settings.centre_weight * centre
            yield "offset", settings.offset_weight * offset

    def _class_term(
        self,
        class_logits: Tensor,
        queries: Tensor,
        classes: Tensor,
        under: Tensor | None,
        by_class: Tensor,
    ) -> Tensor:
        """class_logits (L, Q, C + 1); matched queries and classes (L, n); by_class (C + 1,)."""
        no_object = class_logits.shape[-1] - 1
        target = classes.new_full(class_logits.shape[:2], no_object).scatter_(1, queries, classes)
        weights = by_class[target]
        losses = F.cross_entropy(class_logits.transpose(1, 2), target, reduction="none")
        if under is not None:
            allowed = unmatched_classes(under, no_object + 1)
            excused = set_cross_entropy(class_logits.log_softmax(-1), allowed)
            losses = torch.where(target == no_object, excused, losses)
        return self.settings.class_weight * ((weights * losses).sum(1) / weights.sum(1)).sum()

    def _mask_terms(
        self,
        sampler: PointSampler | DenseSampler,
        embeddings: Tensor,
        target_ids: Tensor,
        index: Tensor,
        targets: Targets,
    ) -> Terms:
        settings = self.settings
        logits, point_ids = sampler.for_loss(embeddings)

        def of_matched(values: Tensor) -> Tensor:
            rows = values.index_select(0, target_ids)
            return rows if point_ids is None else rows.gather(1, point_ids)

        target_masks = of_matched(sampler.targets)
        pixel = (
            terms.focal(logits, target_masks, settings.focal_alpha, settings.focal_gamma)
            if settings.pixel == "focal"
            else terms.cross_entropy(logits, target_masks)
        )
        yield settings.pixel, settings.pixel_weight * pixel.sum()
        yield "dice", settings.dice_weight * terms.dice(logits, target_masks).sum()
        if settings.boundary:
            distances = signed_distances(index, targets.boxes, sampler.pixels)
            losses = terms.boundary(logits, of_matched(distances))
            yield "boundary", self.boundary_weight * losses.sum()

    def _semantic_term(self, log_probs: Tensor, classes: np.ndarray) -> Tensor:
        """Cross-entropy and Dice, of log_shares (C, h, w) against the map of classes (H, W)."""
        index = self._padded(classes, log_probs.device)
        truth = coverage(index, len(log_probs), (log_probs.shape[1], log_probs.shape[2]))
        predicted = log_probs.exp() * truth.sum(0)  # padding is ignored
        areas = truth.sum((1, 2))
        overlap = (2 * (predicted * truth).sum((1, 2)) + 1) / (predicted.sum((1, 2)) + areas + 1)
        # Dice on a class that is absent would drive its logit too low ever to come back.
        dice = ((1 - overlap) * (areas > 0)).sum() / (areas > 0).sum()
        by_class = class_weights(self.settings, "plant", truth.device)[: len(truth), None, None]
        entropy = -(truth * by_class * log_probs).sum() / (areas[1:].sum() + SOIL_SHARE * areas[0])
        return self.settings.semantic_weight * (entropy + dice)

    def _padded(self, labels: np.ndarray, device: torch.device) -> Tensor:
        below, right = self.size[0] - labels.shape[0], self.size[1] - labels.shape[1]
        return F.pad(to_device(labels, device).int(), (0, right, 0, below), value=NO_TARGET)


def _hide_unknown(
    sampler: PointSampler | DenseSampler, embeddings: Tensor, unlabelled: Tensor
) -> Tensor:
    """Take the points of unknown class out of the sampler's masks.

    Returns the value of `unlabelled` (H, W) under most of each query's mask, as (L, Q).
    """
    values = unlabelled[sampler.pixels[:, 1], sampler.pixels[:, 0]]
    kinds, kind = values.unique(return_inverse=True)
    with torch.no_grad():
        masses = (embeddings @ sampler.features.T).sigmoid() @ F.one_hot(kind).float()
    sampler.ignored = values == UNKNOWN
    return kinds[masses.argmax(-1)]


def _crop_or_not(log_probs: Tensor) -> Tensor:
    """(3, h, w) -> (2, h, w): soil and weed together, then crop."""
    soil, crop, weed = log_probs
    return torch.stack([soil.logaddexp(weed), crop])


def _semantic_log_probs(output: NetworkOutput, image: int) -> Tensor:
    """(3, h, w): from the semantic head, or else from the queries' classes and masks."""
    if output.semantics is not None:
        return output.semantics[image].float().log_softmax(0)
    last = output.plants.layers[-1]
    masks = mask_logits(last.embeddings[image], output.plants.features[image]).sigmoid()
    votes = mask_logits(last.class_logits[image].float().softmax(-1)[:, :-1].T, masks)
    return (votes + 1e-6).log().log_softmax(0)
