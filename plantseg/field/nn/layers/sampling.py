"""Where predicted and true masks are compared: at sampled points, or at every cell.

`index` is one image's map of targets (H, W), and `features` (h, w, D) are a whole number of times
smaller. A mask is linear in the features, so they are sampled once, for all masks and all layers.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.layers.positions import cell_centres

OVERSAMPLING, UNCERTAIN_SHARE = 3, 0.75
# An anchored mask's logit falls without bound, so one distant miss would dominate a batch.
DENSE_LOGIT_LIMIT = 15.0


class Sampler:
    features: Tensor  # (P, D)
    targets: Tensor  # (N, P)
    ignored: Tensor | None = None  # (P,): points at which every mask counts as rightly empty

    def _logits(self, embeddings: Tensor, count: int | None = None) -> Tensor:
        logits = embeddings @ self.features[:count].T
        if self.ignored is None:
            return logits
        return logits.masked_fill(self.ignored[:count], -DENSE_LOGIT_LIMIT)


class PointSampler(Sampler):
    """PointRend sampling: uniform points for matching, and mostly uncertain ones for the loss."""

    def __init__(self, features: Tensor, index: Tensor, masks: int, count: int) -> None:
        self.count, self.uncertain = count, int(count * UNCERTAIN_SHARE)
        self.candidates = count * OVERSAMPLING
        points = torch.rand(self.candidates + count - self.uncertain, 2, device=index.device)
        self.features = sample_bilinear(features.float(), points)  # (P, D)
        self.pixels = _nearest_pixels(points, index)  # (P, 2): x, y in `index`
        labels = index[self.pixels[:, 1], self.pixels[:, 0]]
        self.targets = (labels == torch.arange(masks, device=index.device)[:, None]).float()

    def for_matching(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Every query's logits (Q, p) and every target (N, p), at the same points."""
        return self._logits(embeddings, self.count), self.targets[:, : self.count]

    def for_loss(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, p), and which of the P points each is at."""
        logits = self._logits(embeddings)
        certainty = logits.detach()[:, : self.candidates].abs()
        uncertain = certainty.topk(self.uncertain, largest=False, sorted=False).indices
        uniform = torch.arange(self.candidates, logits.shape[1], device=logits.device)
        point_ids = torch.cat([uncertain, uniform.expand(len(logits), -1)], 1)
        return logits.gather(1, point_ids), point_ids


class DenseSampler(Sampler):
    """For small images. A cell's target is the share of it that the mask covers."""

    def __init__(self, features: Tensor, index: Tensor, masks: int) -> None:
        height, width, _ = features.shape
        self.features = features.flatten(0, 1).float()
        self.pixels = _nearest_pixels(cell_centres(height, width, index.device), index)
        self.targets = coverage(index, masks, (height, width)).flatten(1)

    def for_matching(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        return self.for_loss(embeddings)[0], self.targets

    def for_loss(self, embeddings: Tensor) -> tuple[Tensor, None]:
        return self._logits(embeddings).clamp(min=-DENSE_LOGIT_LIMIT), None


def coverage(index: Tensor, count: int, size: tuple[int, int]) -> Tensor:
    """(count, h, w): the share of each cell in which `index` has each value. Negatives are none."""
    side = len(index) // size[0]
    cells = index.unflatten(1, (-1, side)).unflatten(0, (-1, side)).permute(1, 3, 0, 2)
    values = cells.flatten(0, 1).long() + 1
    shares = torch.full(values.shape, 1 / side**2, device=index.device)
    return shares.new_zeros(count + 1, *size).scatter_add_(0, values, shares)[1:]


def sample_bilinear(features: Tensor, points: Tensor) -> Tensor:
    """(h, w, D) at points (P, 2), x and y from 0 to 1 -> (P, D). Beyond the edge are zeros."""
    height, width, _ = features.shape

    def neighbours(shares: Tensor, side: int) -> tuple[Tensor, Tensor]:
        position = shares[:, None] * side - 0.5
        cells = position.floor() + torch.arange(2, device=points.device)
        weights = (1 - (cells - position).abs()) * ((cells >= 0) & (cells < side))
        return cells.clamp(0, side - 1).long(), weights

    (x, across), (y, down) = neighbours(points[:, 0], width), neighbours(points[:, 1], height)
    rows, weights = y[:, :, None] * width + x[:, None], down[:, :, None] * across[:, None]
    return F.embedding_bag(
        rows.flatten(1), features.flatten(0, 1), mode="sum", per_sample_weights=weights.flatten(1)
    )


def sample_maps(maps: Tensor, points: Tensor, size: tuple[int, int]) -> Tensor:
    """(B, D, h, w) at points (B, P, 2), x and y in an image of `size` -> (B, P, D)."""
    grid = 2 * points / points.new_tensor(size[::-1]) - 1
    sampled = F.grid_sample(maps, grid[:, None], padding_mode="border", align_corners=False)
    return sampled[:, :, 0].transpose(1, 2)


def _nearest_pixels(points: Tensor, index: Tensor) -> Tensor:
    sides = enumerate(reversed(index.shape))
    return torch.stack([(points[:, a] * side).clamp(max=side - 1) for a, side in sides], 1).long()
