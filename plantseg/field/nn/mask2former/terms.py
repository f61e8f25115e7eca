"""The terms of the mask loss. Each takes logits and targets (N, P) and gives one value a mask."""

import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.focal import focal_loss


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(-1)


def focal(logits: Tensor, targets: Tensor, alpha: float, gamma: float) -> Tensor:
    return focal_loss(logits, targets, alpha, gamma).mean(-1)


def dice(logits: Tensor, targets: Tensor) -> Tensor:
    probability = logits.sigmoid()
    return 1 - (2 * (probability * targets).sum(-1) + 1) / (
        probability.sum(-1) + targets.sum(-1) + 1
    )


def boundary(logits: Tensor, distances: Tensor) -> Tensor:
    """Boundary loss (Kervadec et al. 2019): probability × signed distance to the true edge."""
    return (logits.sigmoid() * distances).mean(-1)
