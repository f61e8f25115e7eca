"""Focal loss (Lin et al. 2017), which lowers the weight of points that are already right."""

import torch
import torch.nn.functional as F
from torch import Tensor


def focal_loss(logits: Tensor, targets: Tensor, alpha: float, gamma: float) -> Tensor:
    """One value for each logit.

    It gives the values of torchvision's, whose gradient is NaN at a sure point when γ is below 1.
    """
    probability = logits.sigmoid()
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    wrong = 1 - (probability * targets + (1 - probability) * (1 - targets))
    losses = entropy * wrong.clamp(min=torch.finfo(wrong.dtype).tiny) ** gamma
    return (alpha * targets + (1 - alpha) * (1 - targets)) * losses
