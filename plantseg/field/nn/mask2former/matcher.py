"""Hungarian matching of queries to targets, as in DETR (Carion et al. 2020).

It finds the one-to-one assignment of least total cost, with SciPy's Jonker-Volgenant solver. Each
layer gets min(Q, N) pairs, and the queries that are left over are trained towards no-object.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.nn.device import to_device, to_host

CLASS_COST, PIXEL_COST, DICE_COST = 2, 5, 5


def matching_costs(
    class_logits: Tensor, logits: Tensor, classes: Tensor, targets: Tensor
) -> Tensor:
    """(Q, N): the cost of matching each query to each target.

    class_logits (Q, C + 1) and logits (Q, P) are the queries'; classes (N,) and targets (N, P)
    are the truth, at the same P points.
    """
    probability = logits.sigmoid()
    # Cross-entropy is softplus(x) − x·target, so every pair's comes from one product.
    pixel = F.softplus(logits).mean(-1, keepdim=True) - logits @ targets.T / logits.shape[-1]
    dice = 1 - (2 * probability @ targets.T + 1) / (
        probability.sum(-1, keepdim=True) + targets.sum(-1) + 1
    )
    return PIXEL_COST * pixel + DICE_COST * dice - CLASS_COST * class_logits.softmax(-1)[:, classes]


def hungarian_match(costs: Tensor) -> tuple[Tensor, Tensor]:
    """Each layer's costs (L, Q, N) -> the matched queries and targets, (L, n) each."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and only training needs it

    # A cost that is not finite is still matched; the trainer then skips the step for its loss.
    (layers,) = to_host(torch.nan_to_num(costs, 0, 0, 0))
    pairs = to_device(np.array([linear_sum_assignment(cost) for cost in layers]), costs.device)
    return pairs[:, 0], pairs[:, 1]
