"""A pixel term plus soft Dice. The paper's is binary cross-entropy, and has no weights."""

import torch.nn.functional as F
from torch import Tensor

from plantseg.herbarium.settings import Loss
from plantseg.nn.focal import focal_loss


def sheet_loss(
    settings: Loss, logits: Tensor, targets: Tensor, known: Tensor | None = None
) -> dict[str, Tensor]:
    """Logits and targets from 0 to 1, both (B, H, W). Dice pools the whole batch.

    Pixels where `known` (B, H, W) is 0 are left out of both terms.
    """
    logits = logits.float()
    plant = logits.sigmoid()
    if known is not None:
        plant, targets = plant * known, targets * known
    overlap = (2 * (plant * targets).sum() + 1) / (plant.sum() + targets.sum() + 1)
    weights, (of_background, of_plant) = known, settings.class_weights
    if (of_background, of_plant) != (1, 1):
        by_class = of_background + (of_plant - of_background) * targets
        weights = by_class if known is None else by_class * known
    if settings.pixel == "focal":
        losses = focal_loss(logits, targets, settings.focal_alpha, settings.focal_gamma)
        pixel = (losses if weights is None else losses * weights).mean()
    else:
        pixel = F.binary_cross_entropy_with_logits(logits, targets, weights)
    return {
        settings.pixel: settings.pixel_weight * pixel,
        "dice": settings.dice_weight * (1 - overlap),
    }
