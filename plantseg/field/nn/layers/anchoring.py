"""The losses of the anchored decoder: a centre heatmap, and each cell's offset to its centre."""

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.layers.positions import ANCHOR_STRIDE, UNIT


def anchor_terms(
    logits: Tensor, offsets: Tensor, index: Tensor, centres: Tensor, unlabelled: Tensor
) -> tuple[Tensor, Tensor]:
    """One image's centre loss and offset loss, each summed over its instances.

    logits (h, w) and offsets (2, h, w) are the network's. index (H, W) and centres (N, 3) are the
    targets', in pixels. A centre may lie anywhere near `unlabelled` (H, W).
    """
    height, width = logits.shape
    side = len(index) // height
    xs, ys = (torch.arange(n, device=logits.device) + 0.5 for n in (width, height))
    known = F.max_pool2d(unlabelled[None].float(), side)[0] == 0
    if not len(centres):
        return centre_loss(logits, torch.zeros_like(logits), known), offsets.sum() * 0
    x, y, half_width = (centres / side).unbind(-1)

    # A Gaussian around the cell that holds each centre, so that a near miss costs little.
    sigma = (half_width * 0.6).clamp(min=0.7)[:, None]
    across = (-((xs - x.floor()[:, None] - 0.5) / sigma).square() / 2).exp()
    down = (-((ys - y.floor()[:, None] - 0.5) / sigma).square() / 2).exp()
    heatmap = (down[:, :, None] * across[:, None]).amax(0)

    instances = index[side // 2 :: side, side // 2 :: side].long()
    rows, columns = torch.nonzero(instances >= 0, as_tuple=True)
    instance = instances[rows, columns]
    target = torch.stack([x[instance] - xs[columns], y[instance] - ys[rows]]) * ANCHOR_STRIDE / UNIT
    errors = (offsets[:, rows, columns] - target).abs().sum(0)
    known |= heatmap > 0.3
    return centre_loss(logits, heatmap, known), (errors / torch.bincount(instance)[instance]).sum()


def centre_loss(logits: Tensor, heatmap: Tensor, weights: Tensor) -> Tensor:
    """CenterNet's focal loss (Zhou et al. 2019), summed over maps (..., h, w).

    Only the peak is a positive.
    """
    probability = logits.sigmoid()
    positive = (1 - probability).square() * F.softplus(-logits)
    negative = (1 - heatmap) ** 4 * probability.square() * F.softplus(logits)
    return (torch.where(heatmap == 1, positive, negative) * weights).sum((-2, -1))
