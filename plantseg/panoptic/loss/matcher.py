"""Which query answers for which target."""

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

CLASS_COST, PIXEL_COST, DICE_COST = 2, 5, 5


@torch.no_grad()
def match(
    class_logits: Tensor, logits: Tensor, classes: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """The pairing of least cost, as indices of queries and of targets: min(Q, N) of each.

    class_logits (Q, C + 1) and logits (Q, P) are the queries'; classes (N,) and targets (N, P)
    are the truth, at the same P points.
    """
    guess = logits.sigmoid()
    # Cross-entropy is softplus(x) − x·target, so every pair's comes from one product.
    pixel = F.softplus(logits).mean(-1, keepdim=True) - logits @ targets.T / logits.shape[-1]
    dice = 1 - (2 * guess @ targets.T + 1) / (guess.sum(-1, keepdim=True) + targets.sum(-1) + 1)
    cost = PIXEL_COST * pixel + DICE_COST * dice - CLASS_COST * class_logits.softmax(-1)[:, classes]
    # A cost that is not finite still gets a pairing; the trainer then skips the step for its loss.
    queries, masks = linear_sum_assignment(cost.nan_to_num(0, 0, 0).cpu().numpy())
    return torch.as_tensor(queries).to(cost.device), torch.as_tensor(masks).to(cost.device)
