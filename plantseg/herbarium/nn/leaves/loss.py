"""The leaf network's loss. Any label may be unknown anywhere."""

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.herbarium.nn.leaves.network import LeafOutputs
from plantseg.herbarium.organs.masks import (
    FEATURE_STRIDE,
    LARGEST_BLADE,
    POINT_STRIDE,
    UNKNOWN,
    LeafTargets,
    mask_logits,
)

POINTS = 32  # whose masks are drawn, in each image


def leaf_loss(outputs: LeafOutputs, targets: LeafTargets) -> dict[str, Tensor]:
    with torch.autocast(outputs.plant.device.type, enabled=False):
        outputs = LeafOutputs(*(output.float() for output in outputs))
        leaves, known = targets.leaves, targets.leaves != UNKNOWN
        foliage = targets.foliage[:, 8::16, 8::16].long()
        mistakes = F.cross_entropy(
            outputs.foliage, foliage, ignore_index=UNKNOWN, reduction="none", label_smoothing=0.05
        )
        return {
            "plant": _pixel_loss(outputs.plant, targets.plant == 1, targets.plant != UNKNOWN),
            "blade": 2 * _pixel_loss(outputs.blade, leaves > 0, known),
            "edge": _pixel_loss(outputs.edge, *_edges(leaves)),
            "foliage": 0.3 * _mean(mistakes, foliage != UNKNOWN),
            **_point_losses(outputs, targets),
        }


def _pixel_loss(logits: Tensor, true: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy and Dice, of logits (B, 1, H, W) against two boolean maps (B, H, W)."""
    target, predicted = (true & known).float(), logits[:, 0].sigmoid() * known
    entropy = F.binary_cross_entropy_with_logits(logits[:, 0], target, reduction="none")
    dice = (2 * (predicted * target).sum() + 1) / (predicted.sum() + target.sum() + 1)
    return 2 * _mean(entropy, known) + 0.5 * (1 - dice)


def _edges(leaves: Tensor) -> tuple[Tensor, Tensor]:
    """Return where two ids meet, and where that is known, at half the size."""
    ids = leaves[:, None].float()
    high, low = F.max_pool2d(ids, 4, 2, 1)[:, 0], -F.max_pool2d(-ids, 4, 2, 1)[:, 0]
    return high != low, (high != UNKNOWN) | ((low > 0) & (low != UNKNOWN))


def _point_losses(outputs: LeafOutputs, targets: LeafTargets) -> dict[str, Tensor]:
    """Draw points on the labelled blades, and compare each one's mask with its blade."""
    middle = POINT_STRIDE // 2
    grid = (slice(None), slice(middle, None, POINT_STRIDE), slice(middle, None, POINT_STRIDE))
    ids = targets.leaves[grid].flatten(1).long()
    on_blade = (ids > 0) & (ids != UNKNOWN)
    areas = ids.new_zeros(len(ids), UNKNOWN + 1).scatter_add_(1, ids, torch.ones_like(ids))
    # A small blade counts for nearly as much as a large one.
    chances = on_blade * areas.gather(1, ids).float() ** -0.7 + 1e-12
    points = torch.multinomial(chances, POINTS, replacement=True)
    own, drawn = ids.gather(1, points), on_blade.gather(1, points)

    def at_points(values: Tensor) -> Tensor:
        return values.flatten(2).gather(2, points[:, None].expand(-1, values.shape[1], -1))

    def offsets(count: int, cells: Tensor) -> Tensor:
        centres = (torch.arange(count, device=ids.device) + 0.5) * FEATURE_STRIDE
        return centres - (cells[..., None] + 0.5) * POINT_STRIDE

    columns, (height, width) = outputs.kernels.shape[3], outputs.features.shape[2:]
    dx, dy = offsets(width, points % columns), offsets(height, points // columns)
    kernels = at_points(outputs.kernels).transpose(1, 2)
    logits = mask_logits(kernels, outputs.features, dx[:, :, None], dy[..., None])
    # Four pixels stand for each cell, evenly about its centre.
    spots = [targets.leaves[:, None, y::4, x::4] for y, x in ((0, 1), (1, 3), (2, 0), (3, 2))]
    own_ids = own.to(torch.uint8)[..., None, None]
    true = torch.stack([spot == own_ids for spot in spots]).sum(0, dtype=torch.uint8) / 4

    predicted, area = logits.sigmoid(), true.sum((2, 3))
    shared = (predicted * true).sum((2, 3))
    dice = (2 * shared + 1) / (predicted.square().sum((2, 3)) + true.square().sum((2, 3)) + 1)
    entropy = F.binary_cross_entropy_with_logits(logits, true, reduction="none").sum((2, 3))
    leaves = targets.leaves
    border = torch.cat([leaves[:, 0], leaves[:, -1], leaves[:, :, 0], leaves[:, :, -1]], 1)
    is_cut = (own[..., None] == border[:, None]).any(2)
    with torch.no_grad():
        mask = logits > 0
        hit = (mask * true).sum((2, 3))
        iou = hit / (mask.sum((2, 3)) + area - hit + 1e-6)
        span = torch.maximum(*((true.amax(axis) > 0).float().mean(2) for axis in (2, 3)))
        iou *= ~(is_cut & (span > LARGEST_BLADE))
    quality = F.binary_cross_entropy_with_logits(
        at_points(outputs.quality)[:, 0], iou.clamp(0, 1), reduction="none"
    )
    # A point on anything but a blade has no mask worth drawing.
    idle = F.softplus(outputs.quality.flatten(1))
    other_parts = (ids == 0) & (targets.plant[grid].flatten(1) == 1)

    whole = targets.whole[grid].flatten(1).gather(1, points)
    wholeness = F.binary_cross_entropy_with_logits(
        at_points(outputs.whole)[:, 0], (whole == 1).float(), reduction="none"
    )
    return {
        "mask": _mean(3 * (1 - dice) + torch.log1p(entropy / (area + 8)), drawn),
        "quality": _mean(quality, drawn) + 0.2 * _mean(idle, other_parts) + _mean(idle, ids == 0),
        "whole": 0.7 * _mean(wholeness, drawn & (whole != UNKNOWN) & ~is_cut),
    }


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)
