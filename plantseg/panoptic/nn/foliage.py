"""From the field network's output to label maps.

The semantic head decides which pixels are foliage, and the queries only share those out. Masks are
therefore computed on foliage alone, which is a small part of most fields.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from plantseg.nn.device import chunk_size, to_device, to_host
from plantseg.panoptic.nn.network.outputs import DecoderOutput, NetworkOutput, mask_logits
from plantseg.panoptic.nn.upsampling import Cells
from plantseg.panoptic.result import CROP, FEATURES, LAYER_FIELDS, SCORE_FIELDS, WEED
from plantseg.panoptic.settings import PanopticSettings

MIN_MASK_SCORE = 0.02  # enough for foliage that no other query wants, such as a stalk
FAINT_LOGIT = -4.0  # a lower mask logit cannot reach that score
MIN_AREA = 12  # pixels; a smaller plant or leaf counts as cover only
MAX_LOGIT = 6.0  # so that a few very sure pixels do not decide a plant's class


class Foliage:
    """The M cells that hold any foliage, and the K points of the mask features around them."""

    def __init__(self, mask: Tensor, cells: Cells) -> None:
        """`mask` (H, W) covers the padded image."""
        height, width, self._cells = cells.rows - 1, cells.columns - 1, cells
        by_cell = cells.of_image(mask)
        self.cells = torch.nonzero(by_cell.any(1))[:, 0]
        self.pixels = by_cell[self.cells]  # (M, side²)
        row, column = self.cells // cells.columns, self.cells % cells.columns
        corners = [
            (row + down).clamp(0, height - 1) * width + (column + across).clamp(0, width - 1)
            for down in (-1, 0)
            for across in (-1, 0)
        ]
        # (K,) indices into a flat feature map, and (M, 4) indices into those
        self.points, self.corners = torch.stack(corners, 1).unique(return_inverse=True)
        shares = self.pixels.float() @ cells.weights.T
        self.areas = shares.new_zeros(len(self.points))  # the pixels of foliage at each point
        self.areas.index_add_(0, self.corners.flatten(), shares.flatten())
        offsets = torch.arange(cells.side, device=mask.device) - cells.side // 2
        y, x = (
            (index[:, None] * cells.side + offsets).clamp(0, side - 1)
            for index, side in zip((row, column), cells.size, strict=True)
        )
        self.y, self.x = y.repeat_interleave(cells.side, 1), x.repeat(1, cells.side)

    def as_image(self, values: Tensor) -> Tensor:
        """(M, side²) -> (H, W), with 0 in the other cells."""
        canvas = values.new_zeros(self._cells.count, values.shape[1])
        return self._cells.as_image(canvas.index_copy_(0, self.cells, values))

    def upsample(self, corners: Tensor) -> Tensor:
        """(M, ..., 4) -> (M, ..., side²)."""
        return corners @ self._cells.weights


@dataclass(frozen=True)
class FoliagePostProcessor:
    """Turns the field network's output into label maps, for RGB `images` (B, H, W, 3)."""

    settings: PanopticSettings
    images: Tensor
    plants: bool = True  # False if that decoder was never trained, so that its output is noise
    leaves: bool = True

    def __call__(self, output: NetworkOutput, image: int) -> dict[str, np.ndarray]:
        """One image of the batch, in the form of `PanopticResult.to_arrays`.

        Each pixel has its own class here, and weeds have leaves. `classify` settles both.
        """
        with torch.autocast(self.images.device.type, enabled=False):
            return self._arrays(output, image)

    def _arrays(self, output: NetworkOutput, image: int) -> dict[str, np.ndarray]:
        assert output.semantics is not None
        _, crop, weed = output.semantics[image]
        size, (_, _, height, width) = self.images.shape[1:3], output.plants.features.shape
        cells = Cells((height, width), len(crop) // height, (size[0], size[1]), crop.device)
        mask = torch.logaddexp(crop, weed) > 0
        mask[size[0] :], mask[:, size[1] :] = False, False
        foliage = Foliage(mask, cells)
        crop, weed = crop[foliage.y, foliage.x], weed[foliage.y, foliage.x]
        certainty, looks = torch.logaddexp(crop, weed).sigmoid(), crop - weed

        settings = self.settings
        plants, plant_scores = self._assign(
            output.plants, image, foliage, settings.min_score if self.plants else 1
        )
        leaves, leaf_scores = self._assign(
            output.leaves, image, foliage, settings.min_leaf_score if self.leaves else 1
        )
        plants = _following_leaves(plants, leaves, len(plant_scores), len(leaf_scores))
        # A leaf that has no plant still has one class.
        of_leaf = _means(leaves, len(leaf_scores), looks)[1][:, 0]
        is_crop = torch.where(leaves > 0, of_leaf[leaves - 1], looks) > 0
        semantics = (torch.where(is_crop, CROP, WEED) * foliage.pixels).byte()

        colours = self.images[image][foliage.y, foliage.x].unbind(-1)
        values = (foliage.x, foliage.y, looks.clamp(-MAX_LOGIT, MAX_LOGIT), *colours, certainty)
        areas, means = _means(plants, len(plant_scores), *values)
        class_logits = output.plants.layers[-1].class_logits[image].float()
        means[:, 2] = (means[:, 2] + class_logits[:, CROP] - class_logits[:, WEED]) / 2
        arrays = to_host(
            *map(foliage.as_image, (semantics, plants.int(), leaves.int())),
            plant_scores * means[:, -1],
            leaf_scores * _means(leaves, len(leaf_scores), certainty)[1][:, 0],
            torch.cat([areas[:, None], means[:, :-1]], 1),
        )
        return dict(zip([*LAYER_FIELDS, *SCORE_FIELDS, FEATURES], arrays, strict=True))

    def _assign(
        self, decoded: DecoderOutput, image: int, foliage: Foliage, min_score: float
    ) -> tuple[Tensor, Tensor]:
        """Ids (M, side²), in which query q has the id q + 1, and the queries' scores (Q,)."""
        last = decoded.layers[-1]
        # Doubt between crop and weed is no doubt that there is a plant.
        class_logits = last.class_logits[image].float()
        scores = class_logits.softmax(-1)[:, 1:-1].sum(-1)
        queries = scores.argsort(descending=True, stable=True)[: int((scores > min_score).sum())]
        if not len(queries) or not len(foliage.cells):
            return torch.zeros_like(foliage.y), scores
        embeddings = last.embeddings[image].float()
        features = decoded.features[image].flatten(1)[:, foliage.points].float()

        pairs, step = [], max(1, chunk_size(scores.device, 2**20) // len(foliage.points))
        for first in range(0, len(queries), step):
            logits = mask_logits(embeddings[queries[first : first + step]], features)
            rank, point = torch.nonzero(logits > FAINT_LOGIT, as_tuple=True)
            pairs.append((rank + first, point, logits[rank, point].sigmoid()))
        sparse = to_host(*map(torch.cat, zip(*pairs, strict=True)), scores[queries], foliage.areas)
        ranks = to_device(_suppress(sparse, min_score, self.settings.min_won), scores.device)

        # Within a cell, only the queries that won its corners compete.
        rivals, present = queries[ranks[foliage.corners]], ranks[foliage.corners] >= 0
        logits = foliage.upsample(embeddings[rivals] @ features.T[foliage.corners].transpose(1, 2))
        best, winner = (logits.sigmoid_() * (scores[rivals] * present)[..., None]).max(1)
        return (rivals.gather(1, winner) + 1) * ((best > MIN_MASK_SCORE) & foliage.pixels), scores


def _suppress(arrays: list[np.ndarray], min_score: float, min_won: float) -> np.ndarray:
    """Greedy mask suppression: the rank of the query that wins each point (K,), or -1.

    The first three `arrays` are the masks as sparse triples, sorted by rank. A query is kept if
    enough of its mask is still free, so a doubtful one counts only where no surer one does.
    """
    ranks, points, probabilities, scores, areas = arrays
    free, best = areas.copy(), np.full(len(areas), MIN_MASK_SCORE, np.float32)
    winners = np.full(len(areas), -1)
    for rank, (start, end) in enumerate(pairwise(np.searchsorted(ranks, range(len(scores) + 1)))):
        own, probability = points[start:end], probabilities[start:end]
        mask = own[probability > 0.5]
        won, needed = free[mask].sum(), max(min_won, min_score / scores[rank]) * areas[mask].sum()
        if won >= max(needed, MIN_AREA):
            free[mask], mask_scores = 0, probability * scores[rank]
            higher = mask_scores > best[own]
            best[own[higher]], winners[own[higher]] = mask_scores[higher], rank
    return winners


def _following_leaves(plants: Tensor, leaves: Tensor, count: int, leaf_count: int) -> Tensor:
    """Give each leaf whole to the plant that has most of it, and drop plants left with scraps."""
    table = _sums(leaves * (count + 1) + plants, (leaf_count + 1) * (count + 1)).view(-1, count + 1)
    moved = torch.where(leaves > 0, table.argmax(1)[leaves], plants)
    areas = _sums(moved, count + 1)
    return moved * ((areas >= MIN_AREA) & (4 * areas >= table.sum(0)))[moved]


def _means(ids: Tensor, count: int, *values: Tensor) -> tuple[Tensor, Tensor]:
    """For the ids from 1 to `count`: their areas (count,), and the means (count, len(values))."""
    areas = _sums(ids, count + 1)[1:]
    sums = torch.stack([_sums(ids, count + 1, value)[1:] for value in values], 1)
    return areas, sums / areas.clamp(min=1)[:, None]


def _sums(ids: Tensor, count: int, values: Tensor | None = None) -> Tensor:
    """As `bincount`, which would make the host wait for a GPU."""
    values = torch.ones_like(ids) if values is None else values
    sums = torch.zeros(count, device=ids.device)
    return sums.scatter_add_(0, ids.flatten(), values.flatten().float())
