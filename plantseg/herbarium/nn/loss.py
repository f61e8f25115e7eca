"""The paper's loss: binary cross-entropy plus soft Dice, unweighted."""

import torch.nn.functional as F
from torch import Tensor


def dice_cross_entropy(
    logits: Tensor, targets: Tensor, known: Tensor | None = None
) -> dict[str, Tensor]:
    """Logits and targets from 0 to 1, both (B, H, W). Dice pools the whole batch.

    Pixels where `known` (B, H, W) is 0 are left out of both terms.
    """
    logits = logits.float()
    plant = logits.sigmoid()
    if known is not None:
        plant, targets = plant * known, targets * known
    overlap = (2 * (plant * targets).sum() + 1) / (plant.sum() + targets.sum() + 1)
    return {
        "cross_entropy": F.binary_cross_entropy_with_logits(logits, targets, known),
        "dice": 1 - overlap,
    }
