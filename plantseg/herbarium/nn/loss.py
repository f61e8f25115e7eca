"""A pixel term plus soft Dice. The paper's is binary cross-entropy, and has no weights."""

import torch.nn.functional as F
from torch import Tensor

from plantseg.herbarium.settings import Loss
from plantseg.nn.focal import focal_loss

FEW_PIXELS = 300  # in an image's own Dice, a plant this small counts for less than a whole one


def sheet_loss(
    settings: Loss, logits: Tensor, targets: Tensor, known: Tensor | None = None
) -> dict[str, Tensor]:
    """Logits and targets from 0 to 1, both (B, H, W).

    Pixels where `known` (B, H, W) is 0 are left out of both terms.
    """
    logits = logits.float()
    plant = logits.sigmoid()
    if known is not None:
        plant, targets = plant * known, targets * known
    weights, (of_background, of_plant) = known, settings.class_weights
    if (of_background, of_plant) != (1, 1):
        by_class = of_background + (of_plant - of_background) * targets
        weights = by_class if known is None else by_class * known
    if settings.pixel == "focal":
        losses = focal_loss(logits, targets, settings.focal_alpha, settings.focal_gamma)
        pixel = (losses if weights is None else losses * weights).mean()
    else:
        pixel = F.binary_cross_entropy_with_logits(logits, targets, weights)
    dice = _image_dice if settings.dice == "image" else _batch_dice
    return {
        settings.pixel: settings.pixel_weight * pixel,
        "dice": settings.dice_weight * dice(plant, targets),
    }


def _batch_dice(plant: Tensor, targets: Tensor) -> Tensor:
    return 1 - (2 * (plant * targets).sum() + 1) / (plant.sum() + targets.sum() + 1)


def _image_dice(plant: Tensor, targets: Tensor) -> Tensor:
    """A mean over images, as the score is, so that a slender plant counts as much as a leafy one.

    The sums are of squares (Milletari et al. 2016), or faint doubt over bare paper would swamp it.
    """
    total = (plant.square() + targets.square()).sum((1, 2))
    return 1 - ((2 * (plant * targets).sum((1, 2)) + FEW_PIXELS) / (total + FEW_PIXELS)).mean()
