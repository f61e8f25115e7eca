"""The field network's loss, at sampled points. What the labels leave unknown teaches nothing.

It differs from the set criterion in three ways. Queries are matched once, and only to instances
near their anchors. Masks are compared mostly on foliage. Each image's terms are divided by the root
of its instances, so that a weedy field does not drown a single plant.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import to_device
from plantseg.panoptic.field_targets import FieldExample, Instances
from plantseg.panoptic.nn.loss.anchoring import centre_loss
from plantseg.panoptic.nn.loss.criterion import SOIL_SHARE
from plantseg.panoptic.nn.loss.matcher import hungarian_match
from plantseg.panoptic.nn.loss.partial import PIXEL_CLASSES, set_cross_entropy, unmatched_classes
from plantseg.panoptic.nn.loss.sampling import DENSE_LOGIT_LIMIT, sample_maps
from plantseg.panoptic.nn.loss.weighting import class_weights, level_weight
from plantseg.panoptic.nn.network.anchors import UNIT, VOTES
from plantseg.panoptic.nn.network.outputs import DecoderOutput, EdgeMaps, NetworkOutput
from plantseg.panoptic.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED
from plantseg.panoptic.settings import Loss

LAYER_WEIGHTS = (0.45, 0.55, 1.0)  # before the first decoder layer, and after each
DICE_WEIGHTS = (0.6, 0.4, 0.4)  # of foliage, crop and weed
USUAL_COVER = 0.15  # steadies the normaliser of an image that is nearly bare
USUAL_INSTANCES, FEWEST_INSTANCES = 12, 4


def field_loss(
    settings: Loss, output: NetworkOutput, examples: Sequence[FieldExample], size: tuple[int, int]
) -> dict[str, Tensor]:
    """The weighted terms by name, as means over `examples`, which were padded to `size`."""
    assert output.edges is not None
    totals: dict[str, Tensor | int] = defaultdict(int)
    semantic = _semantic_loss(settings, output.edges, examples, size)
    totals["semantic"] = settings.semantic_weight * semantic
    weights = {"centre": settings.centre_weight, "offset": settings.offset_weight}
    weights |= {"class": settings.class_weight, "mask": 1.0}  # the mask's parts have their own
    for level, decoded, labels in (
        ("plant", output.plants, [example.plants for example in examples]),
        ("leaf", output.leaves, [example.leaves for example in examples]),
    ):
        for name, value in _instance_terms(settings, level, decoded, labels):
            totals[f"{level}_{name}"] += level_weight(settings, level) * weights[name] * value
    return {name: torch.as_tensor(total) / len(examples) for name, total in totals.items()}


def _semantic_loss(
    settings: Loss, edges: EdgeMaps, examples: Sequence[FieldExample], size: tuple[int, int]
) -> Tensor:
    """Cross-entropy and Dice, summed over the images."""
    pixels, values, areas = (
        torch.stack([to_device(getattr(e, name), edges.contrasts.device) for e in examples])
        for name in ("pixels", "values", "areas")
    )
    images = torch.arange(len(examples), device=pixels.device)[:, None]
    contrasts = edges.contrasts[images, :, pixels[..., 1], pixels[..., 0]]
    logits, gains = sample_maps(edges.coefficients, pixels + 0.5, size).tensor_split([2], -1)
    log_probs = F.pad(logits + (gains * contrasts).sum(-1, keepdim=True), (1, 0)).log_softmax(-1)

    truth = torch.stack([(values == CROP) | (values == WEED), values == CROP, values == WEED], -1)
    allowed = PIXEL_CLASSES.to(values.device)[values.long()]
    cover = (areas * torch.where(truth[..., 0], 1, SOIL_SHARE)).sum(1)
    classes = torch.where(truth[..., 0], values.long(), SOIL)
    by_class = class_weights(settings, "plant", values.device)[classes]
    entropy = (set_cross_entropy(log_probs, allowed) * (areas * by_class)).sum(1)
    entropy = 2 * entropy / (cover + USUAL_COVER * areas.sum(1))

    soil, crop, weed = log_probs.exp().unbind(-1)
    known = torch.stack([values < NOT_CROP, values < UNKNOWN, values < NOT_CROP], -1)
    predicted = torch.stack([1 - soil, crop, weed], -1) * known * areas[..., None]
    true_areas = (truth * areas[..., None]).sum(1)
    dice = 1 - (2 * (predicted * truth).sum(1) + 30) / (predicted.sum(1) + true_areas + 30)
    # Dice on a class that is all but absent would drive its logit too low ever to come back.
    presence = true_areas / (true_areas + 150)
    return entropy.sum() + (dice * presence * dice.new_tensor(DICE_WEIGHTS)).sum()


def _instance_terms(
    settings: Loss, level: str, decoded: DecoderOutput, labels: Sequence[Instances | None]
) -> Iterator[tuple[str, Tensor]]:
    assert decoded.centres is not None and decoded.anchors is not None
    if not (labelled := [targets for targets in labels if targets]):
        return
    load = partial(to_device, device=decoded.features.device)
    by_class = class_weights(settings, level, decoded.features.device)
    size = 2 * decoded.features.shape[2], 2 * decoded.features.shape[3]
    points = torch.stack([load((targets or labelled[0]).points) for targets in labels])
    for targets, features, embeddings, class_logits, centres, anchors in zip(
        labels,
        sample_maps(decoded.features, points, size),
        torch.stack([layer.embeddings for layer in decoded.layers], 1).float(),
        torch.stack([layer.class_logits for layer in decoded.layers], 1).float(),
        decoded.centres,
        decoded.anchors,
        strict=True,
    ):
        if targets is None:
            continue
        count = int((~anchors[:, 0].isnan()).sum())  # the rest only pad the batch
        heatmap, peaks, known = load(targets.heatmap)
        centres = centres[: len(heatmap), : heatmap.shape[1]]
        terms = _query_terms(
            settings,
            by_class,
            targets,
            features,
            embeddings[:, :count],
            class_logits[:, :count],
            anchors[:count],
        )
        terms["centre"] = centre_loss(centres, heatmap, torch.where(peaks > 0, peaks, known))
        normaliser = (max(float(targets.weights.sum()), FEWEST_INSTANCES) * USUAL_INSTANCES) ** 0.5
        yield from ((name, value / normaliser) for name, value in terms.items())


def _query_terms(
    settings: Loss,
    by_class: Tensor,
    targets: Instances,
    features: Tensor,
    embeddings: Tensor,
    class_logits: Tensor,
    anchors: Tensor,
) -> dict[str, Tensor]:
    """One image's terms, from features (P, D), its queries (L, Q, ...) and their anchors (Q, 2)."""
    load = partial(to_device, device=features.device)
    log_probs = class_logits.log_softmax(-1)
    layer_weights = features.new_tensor(LAYER_WEIGHTS if settings.deep_supervision else (0, 0, 1))
    height, width = targets.unlabelled.shape
    x, y = anchors.long().clamp(min=0).unbind(-1)
    under = load(targets.unlabelled)[y.clamp(max=height - 1), x.clamp(max=width - 1)]
    allowed = unmatched_classes(under, log_probs.shape[-1])
    query_weights, terms = torch.full_like(anchors[:, 0], settings.no_object_weight), {}

    if len(targets.classes):
        owners, at, weights = map(load, (targets.owners, targets.point_weights, targets.weights))
        centres, reach = load(targets.centres), load(targets.radii) + 4
        masks = (owners == torch.arange(len(centres), device=owners.device)[:, None]).float()
        areas = masks.sum(1)
        with torch.no_grad():
            predicted = (embeddings[-1] @ features.T).clamp_(min=-DENSE_LOGIT_LIMIT).sigmoid_() * at
            dice = (2 * predicted @ masks.T + 1) / (predicted.sum(1, keepdim=True) + areas + 1)
            distances = torch.cdist(anchors, centres) / reach
            queries, ids = _match(dice, distances, log_probs[-1, :, -1:].exp())
        classes = load(targets.classes)[ids]
        allowed[queries] = F.one_hot(classes, allowed.shape[1]).bool()
        query_weights[queries] = weights[ids].sqrt() * by_class[classes]

        logits = (embeddings[:, queries] @ features.T).clamp(min=-DENSE_LOGIT_LIMIT)
        predicted, true = logits.sigmoid(), masks[ids]
        entropy = (F.softplus(logits) @ at - (logits * true).sum(-1)) / (areas[ids] + 24)
        dice = (2 * (predicted * true).sum(-1) + 1) / (predicted @ at + areas[ids] + 1)
        losses = settings.pixel_weight * entropy.clamp(max=8) + settings.dice_weight * (1 - dice)
        terms["mask"] = layer_weights @ losses @ weights[ids]

        # An error of one pixel matters more in a seedling than in a grown plant.
        shares = (weights * (UNIT / reach).sqrt() / areas.clamp(min=1)) @ masks
        terms["offset"] = (features[:, VOTES] - centres[owners] / UNIT).abs().sum(1) @ shares
    terms["class"] = layer_weights @ set_cross_entropy(log_probs, allowed) @ query_weights
    return terms


def _match(dice: Tensor, distances: Tensor, no_object: Tensor) -> tuple[Tensor, Tensor]:
    """Pair queries with instances, from (Q, N) Dice and distances in radii.

    An instance with no query near it stays unmatched, or it would teach a far query to be wrong.
    """
    near = (distances < 1.2) | (dice > 0.4)
    costs = distances.clamp(max=2) - 5 * dice + 1.5 * no_object - 20 * near
    (queries,), (ids,) = hungarian_match(costs[None])
    return queries[near[queries, ids]], ids[near[queries, ids]]
