"""The head that finds flowers and fruit, with its targets and its loss.

Each cell of a coarse grid scores each kind, and gives its distances to the sides of the box that it
lies in, as in FCOS (Tian et al. 2019). The scores learn a Gaussian about each box's centre.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.herbarium.flowers import KINDS, Organs
from plantseg.herbarium.organs.masks import POINT_STRIDE
from plantseg.nn.layers import conv_norm_relu

WIDTH = 64
USUAL_REACH = 14  # pixels from a cell to a side of its box
SPREAD = 0.3  # of the Gaussian, as a share of the box's side
FEW = 6  # boxes in a patch
RARE = -4.0  # the logit at which the scores start


class OrganOutputs(NamedTuple):
    organs: Tensor  # (B, len(KINDS), H/8, W/8) logits
    sides: Tensor  # (B, 4, H/8, W/8) pixels to the left, top, right and bottom


class OrganHead(nn.Module):
    def __init__(self, by4: int, by8: int, by16: int) -> None:
        super().__init__()
        self.tower = nn.Sequential(
            conv_norm_relu(4 * by4 + by8 + by16, WIDTH, 1),
            conv_norm_relu(WIDTH, WIDTH),
            conv_norm_relu(WIDTH, WIDTH),
        )
        self.head = nn.Conv2d(WIDTH, len(KINDS) + 4, 3, padding=1)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, by4: Tensor, by8: Tensor, by16: Tensor) -> OrganOutputs:
        joined = torch.cat(
            [F.pixel_unshuffle(by4, 2), by8, F.interpolate(by16, scale_factor=2.0)], 1
        )
        logits, sides = self.head(self.tower(joined)).float().split([len(KINDS), 4], 1)
        return OrganOutputs(logits + RARE, USUAL_REACH * sides.clamp(-5, 4).exp())


def organ_targets(organs: Organs | None, size: tuple[int, ...]) -> np.ndarray:
    """Return (len(KINDS) + 6, H/8, W/8): the scores, the sides, and the weights of each."""
    y, x = (np.indices([side // POINT_STRIDE for side in size]) + 0.5) * POINT_STRIDE
    targets = np.zeros((len(KINDS) + 6, *x.shape), np.float32)
    scores, sides, (score_weights, side_weights) = np.split(targets, [len(KINDS), len(KINDS) + 4])
    if organs is None:
        return targets
    score_weights[:] = 1
    boxes = organs.boxes().values()
    for box in sorted(boxes, key=lambda box: -box.area):
        across = (x - (box.x0 + box.x1) / 2) / max(box.x1 - box.x0, POINT_STRIDE)
        down = (y - (box.y0 + box.y1) / 2) / max(box.y1 - box.y0, POINT_STRIDE)
        inside = np.maximum(abs(across), abs(down)) <= 0.5
        peak = np.exp(-(across**2 + down**2) / (2 * SPREAD**2))[inside]
        own = scores[KINDS.index(box.kind)]
        own[inside] = np.maximum(own[inside], peak / peak.max())
        sides[:, inside] = np.array([x - box.x0, y - box.y0, box.x1 - x, box.y1 - y])[:, inside]
        # A large cluster has many cells, but is only one example.
        score_weights[inside] = min(1, 4 / np.sqrt(inside.sum()))
        side_weights[inside] = peak**2 / np.sum(peak**2)
    # Nor do the many flowers of one plant teach as much as those of several.
    targets[-2:] /= np.sqrt(max(len(boxes) / FEW, 1))
    return targets


def organ_loss(outputs: OrganOutputs, targets: Tensor) -> dict[str, Tensor]:
    """Quality focal loss (Li et al. 2020) for the scores, and generalised IoU for the boxes."""
    scores, sides, score_weights, side_weights = targets.split([len(KINDS), 4, 1, 1], 1)
    entropy = F.binary_cross_entropy_with_logits(outputs.organs, scores, reduction="none")
    focal = entropy * (outputs.organs.sigmoid() - scores).square()

    def area(reach: Tensor) -> Tensor:
        return (reach[:, :2] + reach[:, 2:]).clamp(min=0).prod(1, keepdim=True)

    shared, around = (area(pick(outputs.sides, sides)) for pick in (torch.minimum, torch.maximum))
    union = area(outputs.sides) + area(sides) - shared
    # By the number of images, as that of the boxes is often none and sometimes hundreds.
    return {
        "organs": 0.25 * (focal * score_weights).sum() / len(targets),
        "boxes": 0.5 * ((2 - shared / union - union / around) * side_weights).sum() / len(targets),
    }
