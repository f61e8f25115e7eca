"""Where predicted and true masks are compared: at sampled points, or at every cell.

`index` is one image's map of targets (H, W), and masks are (h, w), a whole number of times smaller.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.panoptic.network.answers import mask_logits
from plantseg.panoptic.network.positions import cell_centres

OVERSAMPLING, UNCERTAIN_SHARE = 3, 0.75
DENSE_LOGIT_LIMIT = (
    15.0  # an anchored mask falls without bound, and one far miss would swamp a batch
)


@dataclass(frozen=True)
class Compared:
    logits: Tensor  # (n, P)
    targets: Tensor  # (n, P)
    pixels: Tensor  # (n, P, 2): x, y in `index`


class AtPoints:
    """Mask2Former's: random points for matching, and the least certain for the loss."""

    def __init__(self, features: Tensor, index: Tensor, masks: int, points: int) -> None:
        self.features, self.index, self.masks, self.points = features, index, masks, points

    def for_matching(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Every query's logits (Q, P) and every target (N, P), at the same points."""
        points = torch.rand(1, self.points, 2, device=self.index.device)
        x, y = self._pixels(points)[0].unbind(-1)
        numbers = torch.arange(self.masks, device=self.index.device)
        logits = sample_bilinear(mask_logits(embeddings, self.features)[None], points)[0]
        return logits, (self.index[y, x] == numbers[:, None]).float()

    def for_loss(self, embeddings: Tensor, numbers: Tensor) -> Compared:
        masks = mask_logits(embeddings, self.features)[:, None]
        points = uncertain_points(masks.detach(), self.points)
        pixels = self._pixels(points)
        targets = self.index[pixels[..., 1], pixels[..., 0]] == numbers[:, None]
        return Compared(sample_bilinear(masks, points)[:, 0], targets.float(), pixels)

    def _pixels(self, points: Tensor) -> Tensor:
        return _nearest_pixels(points, self.index)


class AtEveryCell:
    """For small images. A cell's target is the share of it that the mask covers."""

    def __init__(self, features: Tensor, index: Tensor, masks: int) -> None:
        self.features = features.flatten(1)
        height, width = features.shape[1:]
        self.targets = coverage(index, masks, (height, width)).flatten(1)
        self.pixels = _nearest_pixels(cell_centres(height, width, index.device), index)

    def for_matching(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        return self._logits(embeddings), self.targets

    def for_loss(self, embeddings: Tensor, numbers: Tensor) -> Compared:
        pixels = self.pixels.expand(len(numbers), -1, -1)
        return Compared(self._logits(embeddings), self.targets[numbers], pixels)

    def _logits(self, embeddings: Tensor) -> Tensor:
        return mask_logits(embeddings, self.features).clamp(min=-DENSE_LOGIT_LIMIT)


def coverage(index: Tensor, count: int, size: tuple[int, int]) -> Tensor:
    """(count, h, w): the share of each cell in which `index` has each value. Negatives are none."""
    side = len(index) // size[0]
    cells = index.unflatten(1, (-1, side)).unflatten(0, (-1, side)).permute(1, 3, 0, 2)
    values = cells.flatten(0, 1).long() + 1
    shares = torch.full(values.shape, 1 / side**2, device=index.device)
    return shares.new_zeros(count + 1, *size).scatter_add_(0, values, shares)[1:]


def sample_bilinear(maps: Tensor, points: Tensor) -> Tensor:
    """(n, C, h, w) at points (n, P, 2), x and y from 0 to 1 -> (n, C, P)."""
    return F.grid_sample(maps, points[:, None] * 2 - 1, align_corners=False)[:, :, 0]


def uncertain_points(masks: Tensor, count: int) -> Tensor:
    """For logits (n, 1, h, w): (n, count, 2), mostly those of many candidates nearest to zero."""
    candidates = torch.rand(len(masks), count * OVERSAMPLING, 2, device=masks.device)
    doubt = -sample_bilinear(masks, candidates)[:, 0].abs()
    chosen = doubt.topk(int(count * UNCERTAIN_SHARE), sorted=False).indices
    anywhere = torch.rand(len(masks), count - chosen.shape[1], 2, device=masks.device)
    return torch.cat([candidates.gather(1, chosen[..., None].expand(-1, -1, 2)), anywhere], 1)


def _nearest_pixels(points: Tensor, index: Tensor) -> Tensor:
    size = points.new_tensor([index.shape[1], index.shape[0]])
    return torch.minimum(points * size, size - 1).long()
