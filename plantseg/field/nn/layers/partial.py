"""Losses on partial labels: a label is a set of classes, and their probabilities are summed."""

import torch
from torch import Tensor

from plantseg.field.result import CROP, NOT_CROP, SOIL, UNKNOWN, WEED

# By semantic value, the classes (soil, crop, weed) that a pixel may have.
PIXEL_CLASSES = torch.ones(UNKNOWN + 1, 3, dtype=torch.bool)
PIXEL_CLASSES[[SOIL, CROP, WEED]] = torch.eye(3, dtype=torch.bool)
PIXEL_CLASSES[NOT_CROP, CROP] = False


def unmatched_classes(unlabelled: Tensor, classes: int) -> Tensor:
    """(..., classes): what a query without a target may be. No-object is last, and always allowed.

    `unlabelled` (...) is the semantic value under the query where the instances there are unknown,
    and 0 where they are all labelled. With 3 classes the queries are leaves.
    """
    known = unlabelled == 0
    if classes == 3:
        allowed = torch.stack([unlabelled >= NOT_CROP, ~known], -1)
    else:
        allowed = PIXEL_CLASSES.to(unlabelled.device)[unlabelled.long()] & ~known[..., None]
    return torch.cat([allowed, torch.ones_like(known)[..., None]], -1)


def set_cross_entropy(log_probs: Tensor, allowed: Tensor) -> Tensor:
    """(..., C) and a bool (..., C) -> (...): minus the log of the allowed classes' probability."""
    return -log_probs.masked_fill(~allowed, -1e4).logsumexp(-1)
