"""The field network's loss, at sampled points. What the labels leave unknown teaches nothing.

It differs from the set criterion in three ways. Queries are matched once, and only to instances
near their anchors. Masks are compared mostly on foliage. Each image's terms are divided by the root
of its instances, so that a weedy field does not drown a single plant.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.anchored.batch import FieldBatch, InstanceBatch
from plantseg.field.nn.anchored.decoder import UNIT, VOTES
from plantseg.field.nn.anchored.embedding import contrastive_loss
from plantseg.field.nn.layers.anchoring import centre_loss
from plantseg.field.nn.layers.outputs import DecoderOutput, EdgeMaps, NetworkOutput
from plantseg.field.nn.layers.partial import PIXEL_CLASSES, set_cross_entropy, unmatched_classes
from plantseg.field.nn.layers.positions import ANCHOR_STRIDE
from plantseg.field.nn.layers.sampling import DENSE_LOGIT_LIMIT, sample_maps
from plantseg.field.nn.layers.weighting import class_weights, level_weight
from plantseg.field.nn.mask2former.loss import SOIL_SHARE
from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED
from plantseg.field.settings import Loss
from plantseg.nn.device import to_device, to_host

LAYER_WEIGHTS = (0.45, 0.55, 1.0)  # before the first decoder layer, and after each
DICE_WEIGHTS = (0.6, 0.4, 0.4)  # of foliage, crop and weed
USUAL_COVER = 0.15  # steadies the normaliser of an image that is nearly bare
USUAL_INSTANCES, FEWEST_INSTANCES = 12, 4


def field_loss(
    settings: Loss, output: NetworkOutput, batch: FieldBatch, size: tuple[int, int]
) -> dict[str, Tensor]:
    """The weighted terms by name, as means over the images, which were padded to `size`."""
    assert output.edges is not None
    semantic = _semantic_loss(settings, output.edges, batch, size)
    totals = {"semantic": settings.semantic_weight * semantic}
    weights = {"centre": settings.centre_weight, "offset": settings.offset_weight}
    weights |= {"class": settings.class_weight, "mask": 1.0}  # the mask's parts have their own
    for level, decoded, targets in (
        ("plant", output.plants, batch.plants),
        ("leaf", output.leaves, batch.leaves),
    ):
        if targets is None:
            continue
        count = targets.weights.sum(1).clamp(min=FEWEST_INSTANCES)
        shares = targets.labelled * level_weight(settings, level) / (count * USUAL_INSTANCES).sqrt()
        for name, values in _instance_terms(settings, level, decoded, targets).items():
            totals[f"{level}_{name}"] = weights[name] * values @ shares
    if output.embeddings is not None and batch.plants is not None:
        height, width = output.embeddings.shape[2:]
        extent = height * ANCHOR_STRIDE, width * ANCHOR_STRIDE
        contrast = contrastive_loss(output.embeddings, batch.plants, extent)
        totals["contrastive"] = settings.contrastive_weight * contrast
    return {name: total / len(batch.values) for name, total in totals.items()}


def _semantic_loss(
    settings: Loss, edges: EdgeMaps, batch: FieldBatch, size: tuple[int, int]
) -> Tensor:
    """Cross-entropy and Dice, summed over the images."""
    pixels, values, areas = batch.pixels, batch.values, batch.areas
    images = torch.arange(len(pixels), device=pixels.device)[:, None]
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
    settings: Loss, level: str, decoded: DecoderOutput, targets: InstanceBatch
) -> dict[str, Tensor]:
    """Each image's terms (B,), summed over its Q queries and N instances, at its P points."""
    assert decoded.centres is not None and decoded.anchors is not None
    device = decoded.features.device
    size = 2 * decoded.features.shape[2], 2 * decoded.features.shape[3]
    features = sample_maps(decoded.features, targets.points, size)  # (B, P, D)
    embeddings = torch.stack([layer.embeddings for layer in decoded.layers]).float()  # (L, B, Q, D)
    log_probs = (
        torch.stack([layer.class_logits for layer in decoded.layers]).float().log_softmax(-1)
    )
    layer_weights = features.new_tensor(LAYER_WEIGHTS if settings.deep_supervision else (0, 0, 1))
    is_query, anchors = ~decoded.anchors[..., 0].isnan(), decoded.anchors.nan_to_num()

    numbers = torch.arange(targets.weights.shape[1], device=device)
    masks = (targets.owners[:, None] == numbers[:, None]).float()  # (B, N, P)
    at, areas, reach = targets.point_weights[:, None], masks.sum(2), targets.radii + 4
    with torch.no_grad():
        predicted = (embeddings[-1] @ features.mT).clamp_(min=-DENSE_LOGIT_LIMIT).sigmoid_() * at
        sizes = predicted.sum(2, keepdim=True) + areas[:, None]
        dice = (2 * predicted @ masks.mT + 1) / (sizes + 1)
        distances = torch.cdist(anchors, targets.centres) / reach[:, None]
        is_instance = (targets.weights > 0) & targets.labelled[:, None]
        pairs = _match(dice, distances, log_probs[-1, ..., -1:].exp(), is_query, is_instance)
    images, queries, ids = pairs
    weights, classes = targets.weights[images, ids], targets.classes[images, ids]

    every_image = torch.arange(len(features), device=device)[:, None]
    height, width = targets.unlabelled.shape[1:]
    x, y = anchors.long().clamp(min=0).unbind(-1)
    under = targets.unlabelled[every_image, y.clamp(max=height - 1), x.clamp(max=width - 1)]
    allowed = unmatched_classes(under, log_probs.shape[-1])
    allowed[images, queries] = classes[:, None] == torch.arange(allowed.shape[-1], device=device)
    query_weights = is_query * settings.no_object_weight
    by_class = class_weights(settings, level, device)
    query_weights[images, queries] = weights.sqrt() * by_class[classes]
    class_losses = torch.tensordot(layer_weights, set_cross_entropy(log_probs, allowed), 1)

    # Each instance takes its query's embeddings. Most of the batch's instances are only padding.
    own = torch.zeros_like(targets.classes).index_put_((images, ids), queries)
    logits = torch.einsum("lbnd,bpd->bnlp", embeddings[:, every_image, own], features)
    logits = logits.flatten(0, 1).index_select(0, images * len(numbers) + ids)
    of_pairs = _mask_losses(settings, logits, masks[images, ids, None], at[images]) @ layer_weights

    # An error of one pixel matters more in a seedling than in a grown plant.
    shares = (targets.weights * (UNIT / reach).sqrt() / areas.clamp(min=1))[:, None] @ masks
    errors = features[..., VOTES] - targets.centres[every_image, targets.owners] / UNIT

    heatmap, peaks, known = targets.heatmap.unbind(1)
    centres = decoded.centres[:, : heatmap.shape[1], : heatmap.shape[2]]
    return {
        "mask": features.new_zeros(len(features)).index_add(0, images, of_pairs * weights),
        "offset": (errors.abs().sum(2) * shares[:, 0]).sum(1),
        "class": (class_losses * query_weights).sum(1),
        "centre": centre_loss(centres, heatmap, torch.where(peaks > 0, peaks, known)),
    }


def _mask_losses(settings: Loss, logits: Tensor, masks: Tensor, at: Tensor) -> Tensor:
    """Logits (M, L, P), and true masks and the points' weights (M, 1, P) -> (M, L)."""
    logits, areas = logits.clamp(min=-DENSE_LOGIT_LIMIT), masks.sum(-1)
    predicted = logits.sigmoid()
    entropy = (F.softplus(logits) * at - logits * masks).sum(-1) / (areas + 24)
    dice = (2 * (predicted * masks).sum(-1) + 1) / ((predicted * at).sum(-1) + areas + 1)
    return settings.pixel_weight * entropy.clamp(max=8) + settings.dice_weight * (1 - dice)


def _match(
    dice: Tensor, distances: Tensor, no_object: Tensor, is_query: Tensor, is_instance: Tensor
) -> Tensor:
    """(3, M): the image, query and instance of each pair, from (B, Q, N) Dice and distances.

    The distances are in radii. An instance with no query near it stays unmatched, or it would teach
    a far query to be wrong. Padding comes last among the queries, and among the instances.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and only training needs it

    near = (distances < 1.2) | (dice > 0.4)
    costs = (distances.clamp(max=2) - 5 * dice + 1.5 * no_object - 20 * near).nan_to_num(0, 0, 0)
    on_host, pairs = to_host(costs, near, is_query.sum(1), is_instance.sum(1)), []
    for image, (cost, is_near, query_count, count) in enumerate(zip(*on_host, strict=True)):
        queries, ids = linear_sum_assignment(cost[:query_count, :count])
        pairs.append(np.stack([np.full_like(ids, image), queries, ids])[:, is_near[queries, ids]])
    return to_device(np.hstack(pairs), dice.device)
