"""A vector for each cell whose mean over a plant says what that plant is like.

The class logits say only how much a plant resembles the crops that the network has seen. These
vectors let a plant be compared with its neighbours, and with the examples that a user marks.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plantseg.field.nn.anchored.batch import InstanceBatch
from plantseg.field.nn.layers.sampling import sample_maps
from plantseg.field.result import CROP

HIDDEN = 48
SHARPNESS, MARGIN = 8.0, 0.5  # a pair is alike if the cosine between them is over the margin
OTHER_IMAGES = 0.3  # the weight of pairs from two images, which may well be of one species


class EmbeddingHead(nn.Module):
    def __init__(self, in_channels: Sequence[int], length: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(width, HIDDEN, 1) for width in in_channels)
        self.project = nn.Conv2d(HIDDEN, length, 1)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """The backbone's maps at strides 4, 8 and 16 -> (B, length, h, w) at stride 4."""
        fine, middle, coarse = (layer(x) for layer, x in zip(self.laterals, stages, strict=True))
        middle = middle + F.interpolate(coarse, scale_factor=2.0)
        return self.project((fine + F.interpolate(middle, scale_factor=2.0)).relu())


def contrastive_loss(maps: Tensor, plants: InstanceBatch, size: tuple[int, int]) -> Tensor:
    """Each crop is like the other crops of its image, and unlike its weeds. Summed over images.

    It is also unlike the crops of other images, or all crops would come to share one vector.
    """
    numbers = torch.arange(plants.weights.shape[1], device=maps.device)
    masks = (plants.owners[:, None] == numbers[:, None]).float()  # (B, N, P)
    vectors = F.normalize(masks @ sample_maps(maps.float(), plants.points, size), dim=-1)
    present = (masks.sum(2) > 0) & plants.labelled[:, None]
    crops, weeds = (present & (plants.classes == CROP)).float(), present & (plants.classes != CROP)

    def mean(others: Tensor, pairs: Tensor, sign: int) -> Tensor:
        losses = F.softplus(sign * SHARPNESS * (MARGIN - vectors @ others.mT))
        return ((losses * pairs).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)).sum()

    distinct = numbers[:, None] != numbers
    loss = mean(vectors, crops[..., None] * crops[:, None] * distinct, 1)
    loss = loss + mean(vectors, crops[..., None] * weeds[:, None], -1)
    if len(maps) > 1:
        pairs = crops[..., None] * crops.roll(1, 0)[:, None]
        loss = loss + OTHER_IMAGES * mean(vectors.roll(1, 0), pairs, -1)
    return loss
