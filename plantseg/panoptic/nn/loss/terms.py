"""The terms of the mask loss. Each takes logits and targets (N, P) and gives one value a mask."""

import torch
import torch.nn.functional as F
from torch import Tensor

FOCAL_ALPHA, FOCAL_GAMMA = 0.25, 2


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(-1)


def focal(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy that fades where the answer is already right (Lin et al. 2017)."""
    losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    wrong = torch.lerp(logits.sigmoid(), 1 - logits.sigmoid(), targets)
    balance = FOCAL_ALPHA * targets + (1 - FOCAL_ALPHA) * (1 - targets)
    return (balance * wrong**FOCAL_GAMMA * losses).mean(-1)


def dice(logits: Tensor, targets: Tensor) -> Tensor:
    guess = logits.sigmoid()
    return 1 - (2 * (guess * targets).sum(-1) + 1) / (guess.sum(-1) + targets.sum(-1) + 1)


def boundary(logits: Tensor, distances: Tensor) -> Tensor:
    """Probability costs its signed distance from the true edge (Kervadec et al. 2019)."""
    return (logits.sigmoid() * distances).mean(-1)
