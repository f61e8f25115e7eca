"""From the field network's output to label maps.

The semantic head decides which pixels are foliage, and the queries only share those out. Masks are
therefore computed on foliage alone, which is a small part of most fields.

`export --labels` traces this same code into ONNX, so it keeps to the rules in `nn/onnx_trace.py`.
On a GPU, `field/nn/anchored/labels.py` takes its place, so a change of rule belongs in both.
"""

from collections.abc import Collection, Iterator

import numpy as np

from plantseg.field.result import CROP, FEATURES, LAYER_FIELDS, SCORE_FIELDS, WEED
from plantseg.field.settings import PanopticSettings
from plantseg.task.predict import Forward
from plantseg.task.types import Arrays

SOIL_LOGIT = -0.7  # if those of crop and weed are both lower, they cannot outweigh soil together
MIN_AREA = 12  # pixels; a smaller plant or leaf counts as cover only
FRAGMENT_SIDE, MIN_FRAGMENT = 64, 32  # pixels; foliage of no plant is classified square by square
MAX_LOGIT = 6.0  # so that a few very sure pixels do not decide a plant's class
MIN_PLANT_LEFT = 0.25  # of a plant's pixels, once its leaves have gone to those with most of them
SAMPLE_STEP = 7  # pixels of foliage, between those that give a plant its embedding
NAMES = (*LAYER_FIELDS, *SCORE_FIELDS, FEATURES, "capacity")  # of the arrays that it gives
ROWS = "plant_rows"  # from a GPU: how many of the plants' scores and features are not padding
# BLAS starts threads of its own for a larger product, and they would spin on other images' cores.
QUERIES_AT_ONCE, POINTS_AT_ONCE = 16, 512


class Foliage:
    """The N pixels of foliage, and the K points of the mask features around them.

    Between four neighbouring points lies a square of pixels, here called a cell.
    """

    def __init__(self, logits: np.ndarray, size: tuple[int, int], side: int) -> None:
        """Crop and weed `logits` (2, H', W') cover the padded image, which has `size` (H, W)."""
        self.size, self.side = size, side
        near = np.flatnonzero(np.maximum(logits[0], logits[1])[: size[0], : size[1]] > SOIL_LOGIT)
        in_padded = near + near // size[1] * (logits.shape[2] - size[1])
        crop, weed = logits[0].take(in_padded), logits[1].take(in_padded)
        odds = np.exp(np.minimum(crop, 30)) + np.exp(np.minimum(weed, 30))
        is_foliage = odds > 1
        self.certainty, self.looks = (odds / (1 + odds))[is_foliage], (crop - weed)[is_foliage]
        self.index = near[is_foliage]
        self.y = self.index // size[1]
        self.x = self.index - self.y * size[1]

        height, width = logits.shape[1] // side, logits.shape[2] // side  # in points
        rows, columns = (np.arange(length, like=logits) + side // 2 for length in size)
        cell = (rows // side * (width + 1)).take(self.y) + (columns // side).take(self.x)
        has_foliage = np.full((height + 1) * (width + 1), False, like=logits)
        has_foliage[cell] = True
        within = (rows % side * side).take(self.y) + (columns % side).take(self.x)
        self.in_cells = (has_foliage.cumsum() - 1).take(cell) * side**2 + within  # into (M, side²)
        corners = _corners(np.flatnonzero(has_foliage), height, width)

        far = (np.arange(side, dtype=np.float32) - side // 2 + 0.5) / side + 0.5
        along = np.stack([1 - far, far])
        self.weights = np.kron(along, along)  # (4, side²): of each corner in each pixel of a cell
        # Each pixel gives its bilinear weights to the points around it.
        filled = np.full(corners.shape[0] * side**2, 0, np.float32, like=logits)
        filled[self.in_cells] = 1
        shares = np.einsum("mp,cp->mc", filled.reshape(-1, side**2), self.weights)
        areas = np.bincount(corners.ravel(), shares.ravel(), height * width)
        self.points = np.flatnonzero(areas > 0)
        self.areas = areas[self.points].astype(np.float32)  # (K,): the pixels of foliage at each
        number = np.full(areas.size, 0, np.intp, like=logits)
        number[self.points] = np.arange(self.points.size, like=logits)
        self.corners = number.take(corners)  # (M, 4), of the M cells that have foliage

    def as_image(self, values: np.ndarray) -> np.ndarray:
        """(N,) -> (H, W), with 0 on soil."""
        image = np.full(self.size[0] * self.size[1], 0, values.dtype, like=values)
        image[self.index] = values
        return image.reshape(self.size)


def _corners(cells: np.ndarray, height: int, width: int) -> np.ndarray:
    """(M,) -> (M, 4): each cell's places in a flat map of points. The outermost repeat theirs."""
    row = cells // (width + 1)
    column = cells - row * (width + 1)
    rows = np.maximum(row - 1, 0) * width, np.minimum(row, height - 1) * width
    columns = np.maximum(column - 1, 0), np.minimum(column, width - 1)
    return np.stack([start + along for start in rows for along in columns], 1)


def label_foliage(
    settings: PanopticSettings, trained: Collection[str], forward: Forward, pixels: np.ndarray
) -> Arrays:
    """RGB `pixels` (H, W, 3) -> the arrays of a `PanopticResult`, and the queries' `capacity`.

    Each pixel has its own class here, weeds have leaves, and fragments have plant ids, with no area
    among their features. `classify` settles all three.
    """
    output = forward(pixels)
    if ROWS in output:  # a GPU has made the labels
        used = {name: output[name][: output[ROWS]] for name in ("plant_scores", FEATURES)}
        return {name: output[name] for name in NAMES} | used
    side = int(output["semantic_logits"].shape[1] // output["plant_features"].shape[1])
    foliage = Foliage(output["semantic_logits"], (pixels.shape[0], pixels.shape[1]), side)

    def assign(level: str, min_score: float) -> tuple[np.ndarray, np.ndarray]:
        min_score = min_score if f"{level}_instances" in trained else 1  # untrained, it is noise
        return _assign(output, level, foliage, min_score, settings)

    plants, plant_scores = assign("plant", settings.min_score)
    leaves, leaf_scores = assign("leaf", settings.min_leaf_score)
    runs = Runs(plants, leaves)
    plants, leaves = plants[runs.starts], leaves[runs.starts]
    plants = _following_leaves(plants, leaves, runs.lengths, plant_scores.size, leaf_scores.size)

    looks, certainty = foliage.looks, foliage.certainty
    of_leaves = runs.means(leaves, leaf_scores.size, looks, certainty)[1]
    # A leaf that has no plant still has one class.
    by_leaf = np.pad(of_leaves[:, 0], (1, 0))[leaves]
    is_crop = np.where(runs.spread(leaves > 0), runs.spread(by_leaf), looks) > 0
    semantics = np.where(is_crop, np.uint8(CROP), np.uint8(WEED))

    plants, leaves, queries = runs.spread(plants), runs.spread(leaves), plant_scores.size
    count = queries + _number_fragments(foliage, plants, leaves, is_crop, first=queries + 1)
    runs = Runs(plants, leaves)
    owners = plants[runs.starts]

    rgb = pixels.reshape(-1, 3).take(foliage.index, 0)
    colours = (rgb[:, channel] for channel in range(3))
    values = (foliage.x, foliage.y, looks.clip(-MAX_LOGIT, MAX_LOGIT), *colours, certainty)
    areas, means = runs.means(owners, count, *values)
    class_logits = output["plant_class_logits"]
    means[:queries, 2] = (means[:queries, 2] + class_logits[:, CROP] - class_logits[:, WEED]) / 2
    areas[queries:] = 0
    features = np.column_stack([areas, means[:, :-1]])
    if "appearance" in output:
        described = _embeddings(output["appearance"], foliage, runs, owners, count)
        features = np.hstack([features, described])
    arrays = (
        *map(foliage.as_image, (semantics, plants, leaves)),
        np.pad(plant_scores, (0, count - queries), constant_values=1) * means[:, -1],
        leaf_scores * of_leaves[:, 1],
        features,
        output["capacity"],
    )
    return dict(zip(NAMES, arrays, strict=True))


def may_hold_instances(logits: np.ndarray) -> bool:
    """False if the logits of crop and weed leave too little foliage for any plant or leaf."""
    return bool(np.count_nonzero(logits > SOIL_LOGIT) >= MIN_AREA)


def class_probabilities(output: Arrays, size: tuple[int, ...]) -> np.ndarray:
    """(H, W, 3): of soil, crop and weed."""
    crop, weed = output["semantic_logits"][:, : size[0], : size[1]]
    return _softmax(np.dstack([np.zeros_like(crop), crop, weed]))


class Runs:
    """Stretches of foliage with one plant and one leaf. They are far fewer than the pixels."""

    def __init__(self, plants: np.ndarray, leaves: np.ndarray) -> None:
        starts = np.full(plants.size, True, like=plants)
        starts[1:] = (plants[1:] != plants[:-1]) | (leaves[1:] != leaves[:-1])
        self.starts = np.flatnonzero(starts)
        self.lengths = np.diff(self.starts, append=plants.size)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each run to one for each pixel."""
        return values.repeat(self.lengths)

    def means(self, ids: np.ndarray, count: int, *values: np.ndarray) -> tuple[np.ndarray, ...]:
        """For the runs' ids from 1 to `count`: areas (count,), and means (count, len(values))."""
        of_runs = (np.add.reduceat(value, self.starts, dtype=float) for value in values)
        areas, *sums = (np.bincount(ids, x, count + 1)[1:] for x in (self.lengths, *of_runs))
        means = np.stack(sums, 1) / areas.clip(1)[:, None]
        return areas.astype(np.float32), means.astype(np.float32)


def _number_fragments(
    foliage: Foliage, plants: np.ndarray, leaves: np.ndarray, is_crop: np.ndarray, first: int
) -> int:
    """Give ids from `first` to the foliage that has none in `plants` (N,), and return how many.

    A tangle of grass is not parted into plants, yet a user's examples must be able to change its
    class. A fragment is a leaf without a plant, or else what one class has of a square.
    """
    loose = np.flatnonzero(plants == 0)
    across = foliage.size[1] // FRAGMENT_SIDE + 1
    squares = foliage.y[loose] // FRAGMENT_SIDE * across + foliage.x[loose] // FRAGMENT_SIDE
    keys = np.where(leaves[loose] > 0, 3 * leaves[loose] + 2, 3 * squares + is_crop[loose])
    kept = np.bincount(keys) >= MIN_FRAGMENT
    plants[loose] = ((first - 1 + kept.cumsum()) * kept)[keys]
    return kept.sum()


def _embeddings(
    maps: np.ndarray, foliage: Foliage, runs: Runs, plants: np.ndarray, count: int
) -> np.ndarray:
    """(count, E): the mean of `maps` (E, h, w) over each plant, as a unit vector.

    `plants` has an id for each run. A cell holds many pixels, so a sample of them is enough.
    """
    is_sampled = np.zeros(len(foliage.index), bool)
    is_sampled[::SAMPLE_STEP] = is_sampled[runs.starts] = True
    sample = np.flatnonzero(is_sampled)
    owners = runs.spread(plants).take(sample)
    rows, columns = (places.take(sample) // (2 * foliage.side) for places in (foliage.y, foliage.x))
    values = maps.reshape(len(maps), -1).take(rows * maps.shape[2] + columns, 1)
    sums = np.stack([np.bincount(owners, row, count + 1)[1:] for row in values], 1)
    return (sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def _assign(
    output: Arrays, level: str, foliage: Foliage, min_score: float, settings: PanopticSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Ids (N,), in which query q has the id q + 1, and the queries' scores (Q,)."""
    # Doubt between crop and weed is no doubt that there is a plant.
    scores = _softmax(output[f"{level}_class_logits"])[:, 1:-1].sum(1)
    queries = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > min_score)]
    embeddings, maps = output[f"{level}_embeddings"], output[f"{level}_features"]
    features = maps.reshape(maps.shape[0], -1)[:, foliage.points].transpose(1, 0)
    masks = _mask_logits(queries, embeddings, features)
    rivals = _suppress(masks, scores, foliage.areas, min_score, settings)[foliage.corners]

    # Within a cell, only the queries that won its corners compete. Most cells have just one.
    ids = (rivals[:, :1] + 1).repeat(foliage.side**2, 1)
    contested = np.flatnonzero((rivals[:, 1:] != rivals[:, :1]).any(1))
    rivals, corners = rivals[contested], features[foliage.corners[contested]]
    winners, best = 0 * ids[contested], np.full(1, settings.min_mask_score, np.float32)
    for rival in (rivals[:, corner] for corner in range(4)):
        logits = np.einsum("md,mcd->mc", embeddings[rival], corners)
        logits = np.einsum("mc,cp->mp", logits, foliage.weights)
        mask_scores = sigmoid(logits) * (scores[rival] * (rival >= 0))[:, None]
        winners = np.where(mask_scores > best, rival[:, None] + 1, winners)
        best = np.maximum(best, mask_scores)
    ids[contested] = winners
    return ids.take(foliage.in_cells), scores


def _mask_logits(
    queries: np.ndarray, embeddings: np.ndarray, features: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Each of the `queries` with its logits (K,), from all embeddings (Q, D) and (K, D)."""
    points, channels = features.shape
    blocks = np.pad(features, ((0, -points % POINTS_AT_ONCE), (0, 0)))
    blocks = blocks.reshape(-1, POINTS_AT_ONCE, channels).transpose(0, 2, 1).copy()
    for first in np.arange(0, queries.size, QUERIES_AT_ONCE, like=queries):
        some = queries[first : first + QUERIES_AT_ONCE]
        logits = embeddings[some] @ blocks
        for row in np.arange(some.size, like=some):
            yield some[row], logits[:, row].ravel()[:points]


def _suppress(
    masks: Iterator[tuple[int, np.ndarray]],
    scores: np.ndarray,
    areas: np.ndarray,
    min_score: float,
    settings: PanopticSettings,
) -> np.ndarray:
    """Greedy mask suppression: the query that wins each point (K,), or -1.

    `masks` has each query and its logits (K,), the surest first. A query is kept if enough of its
    mask is still free, so a doubtful one counts only where no surer one does.
    """
    least, min_won = settings.min_mask_score, settings.min_won
    faint = np.float32(np.log(least / (1 - least)))  # a lower logit cannot reach that score
    free, best = areas.copy(), np.full(areas.size, least, np.float32, like=areas)
    winners = np.full(areas.size, -1, np.int32, like=areas)
    for query, logits in masks:
        own = np.flatnonzero(logits > faint)
        logits = logits[own]
        mask = own[logits > 0]
        needed = np.maximum(min_won, min_score / scores[query]) * areas[mask].sum()
        is_kept = free[mask].sum() >= np.maximum(needed, MIN_AREA)
        free[mask] *= ~is_kept
        mask_scores = sigmoid(logits) * (scores[query] * is_kept)
        higher = mask_scores > best[own]
        best[own[higher]], winners[own[higher]] = mask_scores[higher], query
    return winners


def _following_leaves(
    plants: np.ndarray, leaves: np.ndarray, lengths: np.ndarray, count: int, leaf_count: int
) -> np.ndarray:
    """Give each leaf whole to the plant that has most of it, and drop plants left with scraps.

    The first three arguments have a value for each run.
    """
    table = np.bincount(leaves * (count + 1) + plants, lengths, (leaf_count + 1) * (count + 1))
    table = table.reshape(-1, count + 1)
    moved = np.where(leaves > 0, table.argmax(1)[leaves], plants).astype(np.int32)
    areas = np.bincount(moved, lengths, count + 1)
    return moved * ((areas >= MIN_AREA) & (areas >= MIN_PLANT_LEFT * table.sum(0)))[moved]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -30)))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
