"""The field network's label maps on a GPU, by the rules of `field/predict/decode.py`.

That decoder lists the foliage and works on it alone, which is what makes it fast on a CPU. On a
GPU the host would have to wait for the length of every list. So here each step takes every pixel
and every query of a whole batch, and no shape depends on what the images show. The tests require
the same labels of both.
"""

from collections.abc import Collection, Iterable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from plantseg.field.nn.layers.upsampling import Cells
from plantseg.field.predict.decode import (
    FRAGMENT_SIDE,
    MAX_LOGIT,
    MIN_AREA,
    MIN_FRAGMENT,
    MIN_PLANT_LEFT,
    NAMES,
    ROWS,
    SAMPLE_STEP,
)
from plantseg.field.result import CROP, WEED
from plantseg.field.settings import PanopticSettings

LEVELS = ("plant", "leaf")
QUERIES_AT_ONCE = 32  # bounds the memory of their masks
SPARE_BINS = 1024


def label_batch(
    settings: PanopticSettings,
    trained: Collection[str],
    output: Mapping[str, Tensor],
    valid: Tensor,
    pixels: Tensor,
) -> dict[str, Tensor]:
    """As `label_foliage`, for RGB `pixels` (B, H, W, 3) and the network's `output` for them.

    `valid` (2, B, Q) tells the plant and the leaf queries from the padding that follows them. The
    plants' scores and features are padded too, beyond each image's number of `ROWS`.
    """
    (batch, height, width, _), queries, device = pixels.shape, valid.shape[2], pixels.device
    crop, weed = output["semantic_logits"][:, :, :height, :width].flatten(2).unbind(1)
    odds = crop.clamp(max=30).exp() + weed.clamp(max=30).exp()
    foliage, certainty, looks = odds > 1, odds / (1 + odds), crop - weed  # (B, N), for N pixels
    index = torch.arange(height * width, device=device)
    y, x = index // width, index % width

    shape = output["plant_features"].shape[2:]
    side = output["semantic_logits"].shape[2] // shape[0]
    cells = Cells((shape[0], shape[1]), side, (height, width), device)
    ids, scores = _assign(settings, trained, output, valid, foliage, cells)
    (plants, leaves), (plant_scores, leaf_scores) = ids.chunk(2), scores.chunk(2)
    plants = _following_leaves(plants, leaves, queries)

    of_leaves = _means(leaves, queries, [looks, certainty])[1]
    by_leaf = F.pad(of_leaves[..., 0], (1, 0)).gather(1, leaves)
    is_crop = torch.where(leaves > 0, by_leaf, looks) > 0
    semantics = torch.where(is_crop, CROP, WEED).byte() * foliage

    down, across = (length // FRAGMENT_SIDE + 1 for length in (height, width))
    squares = y // FRAGMENT_SIDE * across + x // FRAGMENT_SIDE
    keys = torch.where(leaves > 0, 3 * leaves + 2, 3 * squares + is_crop)
    loose = foliage & (plants == 0)
    (sizes,) = _sums(keys, loose, 3 * max(queries + 1, down * across), [loose])
    kept, used = sizes >= MIN_FRAGMENT, valid[0].sum(1, keepdim=True)
    plants = torch.where(loose, ((used + kept.cumsum(1)) * kept).gather(1, keys), plants)

    rows = 2 * queries + 2 * down * across  # each leaf and each class of a square may be a fragment
    is_query = torch.arange(rows, device=device) < used
    colours = pixels.flatten(1, 2).unbind(2)
    values = [x, y, looks.clamp(-MAX_LOGIT, MAX_LOGIT), *colours, certainty]
    areas, means = _means(plants, rows, values)
    logits = F.pad(output["plant_class_logits"], (0, 0, 0, rows - queries))
    with_query = (means[..., 2] + logits[..., CROP] - logits[..., WEED]) / 2
    means[..., 2] = torch.where(is_query, with_query, means[..., 2])
    features = [(areas * is_query)[..., None], means[..., :-1]]
    if "appearance" in output:
        maps = output["appearance"]
        places = y // (2 * side) * maps.shape[3] + x // (2 * side)
        sampled = _sampled(foliage, plants * (queries + 1) + leaves)
        features.append(_embeddings(maps, places, plants * sampled, rows))
    tensors = (
        *(m.view(batch, height, width) for m in (semantics, plants.int(), leaves.int())),
        torch.where(is_query, F.pad(plant_scores, (0, rows - queries)), 1.0) * means[..., -1],
        leaf_scores * of_leaves[..., 1],
        torch.cat(features, 2),
        output["capacity"],
    )
    return dict(zip(NAMES, tensors, strict=True)) | {ROWS: used[:, 0] + kept.sum(1)}


def _assign(
    settings: PanopticSettings,
    trained: Collection[str],
    output: Mapping[str, Tensor],
    valid: Tensor,
    foliage: Tensor,
    cells: Cells,
) -> tuple[Tensor, Tensor]:
    """Ids (2B, N) and scores (2B, Q). Plants and then leaves make one batch, for half the steps."""
    embeddings, features = (
        torch.cat([output[f"{level}_{name}"] for level in LEVELS])
        for name in ("embeddings", "features")
    )
    scores, shares = [], []
    min_scores = settings.min_score, settings.min_leaf_score
    for level, min_score, is_valid in zip(LEVELS, min_scores, valid, strict=True):
        scores.append(own := output[f"{level}_class_logits"].softmax(2)[..., 1:-1].sum(2))
        competes = is_valid & (own > min_score) & (f"{level}_instances" in trained)
        share = (min_score / own).clamp(min=settings.min_won)
        shares.append(torch.where(competes, share, torch.nan))
    score, foliage = torch.cat(scores), foliage.repeat(2, 1)
    areas = _areas(foliage.view(-1, *cells.size), cells)
    least = settings.min_mask_score
    winners = _suppress(embeddings, features.flatten(2), score, torch.cat(shares), areas, least)
    winners = winners.view(len(winners), *features.shape[2:])
    ids = _within_cells(winners, embeddings, features, score, least, cells)
    return cells.as_image(ids).flatten(1) * foliage, score


def _areas(foliage: Tensor, cells: Cells) -> Tensor:
    """(B, H, W) -> (B, K): each pixel gives its bilinear weights to the points around it."""

    def weights(points: int, pixels: int) -> Tensor:
        each = torch.eye(points, device=foliage.device)[None]
        return F.interpolate(each, points * cells.side, mode="linear")[0, :, :pixels]

    down, across = map(weights, (cells.rows - 1, cells.columns - 1), cells.size)
    return (down @ foliage.float() @ across.T).flatten(1)


def _suppress(
    embeddings: Tensor,
    features: Tensor,
    scores: Tensor,
    shares: Tensor,
    areas: Tensor,
    least: float,
) -> Tensor:
    """Greedy mask suppression: the id that wins each point (B, K), or 0.

    A query is kept if that share (B, Q) of its mask is still free, and so never if it is NaN.
    """
    free, best = areas.clone(), torch.full_like(areas, least)
    winners = torch.zeros_like(areas, dtype=torch.long)
    for some in scores.argsort(dim=1, descending=True, stable=True).split(QUERIES_AT_ONCE, 1):
        logits = embeddings.take_along_dim(some[..., None], 1) @ features
        masks = logits > 0
        sizes = (masks * areas[:, None]).sum(2)
        needed = (shares.gather(1, some) * sizes).clamp(min=MIN_AREA)
        kept = []
        for mask, enough in zip(masks.unbind(1), needed.split(1, 1), strict=True):
            taken = free * mask
            kept.append(taken.sum(1, keepdim=True) >= enough)
            free.addcmul_(taken, kept[-1], value=-1)
        weights = scores.gather(1, some) * torch.cat(kept, 1)
        highest, which = logits.sigmoid_().mul_(weights[..., None]).max(1)
        winners = torch.where(highest > best, some.gather(1, which) + 1, winners)
        best = torch.maximum(best, highest)
    return winners


def _within_cells(
    winners: Tensor,
    embeddings: Tensor,
    features: Tensor,
    scores: Tensor,
    least: float,
    cells: Cells,
) -> Tensor:
    """Ids (B, h, w) -> (B, cells, side²). In a cell, only those that won its corners compete."""
    rivals = [ids.flatten(1).long() for ids in cells.four_corners(winners.float())]
    corners = cells.four_corners(features.contiguous())
    embeddings, scores = F.pad(embeddings.mT, (1, 0)), F.pad(scores, (1, 0))  # by id
    ids, best = rivals[0].new_zeros(()), scores.new_full((), least)
    for rival in rivals:
        own = embeddings.take_along_dim(rival[:, None], 2).view(corners[0].shape)
        logits = torch.stack([(own * corner).sum(1).flatten(1) for corner in corners], 2)
        mask_scores = (logits @ cells.weights).sigmoid_().mul_(scores.gather(1, rival)[..., None])
        ids = torch.where(mask_scores > best, rival[..., None], ids)
        best = torch.maximum(best, mask_scores)
    is_contested = (torch.stack(rivals[1:]) != rivals[0]).any(0)
    return torch.where(is_contested[..., None], ids, rivals[0][..., None])


def _following_leaves(plants: Tensor, leaves: Tensor, queries: int) -> Tensor:
    """Give each leaf whole to the plant that has most of it, and drop plants left with scraps."""
    ids = queries + 1
    pairs = leaves * ids + plants
    (table,) = _sums(pairs, pairs > 0, ids**2, [pairs > 0])
    table = table.unflatten(1, (ids, ids))
    moved = torch.where(leaves > 0, table.argmax(2).gather(1, leaves), plants)
    (areas,) = _sums(moved, moved > 0, ids, [moved > 0])
    return moved * ((areas >= MIN_AREA) & (areas >= MIN_PLANT_LEFT * table.sum(1))).gather(1, moved)


def _sampled(foliage: Tensor, keys: Tensor) -> Tensor:
    """(B, N): every few pixels of foliage, and each whose key differs from the one before."""
    counted = foliage.flatten().cumsum(0).view_as(foliage)  # a GPU is far faster along one row
    rank = counted - F.pad(counted[:-1, -1], (1, 0))[:, None]  # from 1
    listed = F.pad(torch.zeros_like(keys), (1, 0)).scatter_(1, rank * foliage, keys)
    before = (rank - 1).clamp(min=0)
    return (before % SAMPLE_STEP == 0) | (listed.gather(1, before) != keys)


def _embeddings(maps: Tensor, places: Tensor, plants: Tensor, count: int) -> Tensor:
    """(B, count, E): the mean of `maps` (B, E, h, w), read at `places` (N,), as a unit vector."""
    values = (channel.index_select(1, places) for channel in maps.flatten(2).unbind(1))
    sums = torch.stack(_sums(plants - 1, plants > 0, count, values), 2)
    return F.normalize(sums, dim=2, eps=1e-9).float()


def _means(ids: Tensor, count: int, values: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """For the ids (B, N) from 1 to `count`: areas (B, count), and means (B, count, values)."""
    areas, *sums = _sums(ids - 1, ids > 0, count, [ids > 0, *values])
    return areas.float(), (torch.stack(sums, 2) / areas.clamp(min=1)[..., None]).float()


def _sums(bins: Tensor, counted: Tensor, count: int, values: Iterable[Tensor]) -> list[Tensor]:
    """(B, count) for each of the `values` (B, N): its sums by bin, over the `counted` pixels.

    A GPU adds in any order, so the sums have 64 bits. It adds to one bin a value at a time, so the
    pixels that do not count, which are most, are spread over many.
    """
    spare = count + torch.arange(bins.shape[1], device=bins.device) % SPARE_BINS
    bins = torch.where(counted, bins, spare)
    zeros = bins.new_zeros(len(bins), count + SPARE_BINS, dtype=torch.float64)
    return [zeros.scatter_add(1, bins, x.double().expand_as(bins))[:, :count] for x in values]
