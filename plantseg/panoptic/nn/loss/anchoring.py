"""What teaches an anchored network where instances are: their centres, and the way to them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.panoptic.nn.network.anchors import ANCHOR_STRIDE, UNIT


def anchor_terms(
    logits: Tensor, offsets: Tensor, index: Tensor, centres: Tensor
) -> tuple[Tensor, Tensor]:
    """One image's centre loss and offset loss, each summed over its instances.

    logits (h, w) and offsets (2, h, w) are the network's. index (H, W) and centres (N, 3) are the
    targets', in pixels.
    """
    height, width = logits.shape
    side = len(index) // height
    xs, ys = (torch.arange(n, device=logits.device) + 0.5 for n in (width, height))
    if not len(centres):
        return _centre_loss(logits, torch.zeros_like(logits)), offsets.sum() * 0
    x, y, half_width = (centres / side).unbind(-1)

    # A bell around the cell that holds each centre, so that a near miss is hardly punished.
    spread = (half_width * 0.6).clamp(min=0.7)[:, None]
    across = (-((xs - x.floor()[:, None] - 0.5) / spread).square() / 2).exp()
    down = (-((ys - y.floor()[:, None] - 0.5) / spread).square() / 2).exp()
    heat = (down[:, :, None] * across[:, None]).amax(0)

    owners = index[side // 2 :: side, side // 2 :: side].long()
    rows, columns = torch.nonzero(owners >= 0, as_tuple=True)
    owner = owners[rows, columns]
    wanted = torch.stack([x[owner] - xs[columns], y[owner] - ys[rows]]) * ANCHOR_STRIDE / UNIT
    errors = (offsets[:, rows, columns] - wanted).abs().sum(0)
    return _centre_loss(logits, heat), (errors / torch.bincount(owner)[owner]).sum()


def _centre_loss(logits: Tensor, heat: Tensor) -> Tensor:
    """CenterNet's focal loss (Zhou et al. 2019): only the very peak counts as a centre."""
    guess = logits.sigmoid()
    missed = (1 - guess).square() * F.softplus(-logits)
    invented = (1 - heat) ** 4 * guess.square() * F.softplus(logits)
    return torch.where(heat == 1, missed, invented).sum()
