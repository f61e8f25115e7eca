"""Decide crop or weed once for each plant, from its looks and its neighbours.

A crop is one species of one age, sown in rows. The network sees too little ground to use that, so a
logistic regression adds it after stitching. Only the nearest likely crops count, so the answer does
not depend on how large the image is, or on any other image.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.field.predict.examples import Head
from plantseg.field.result import AREA, COLOUR, CROP, CROP_LOGIT, PLACE, WEED, PanopticResult
from plantseg.field.settings import Context

NEIGHBOURS, LIKELY = 32, 0.15  # so many plants that look like a crop with at least this probability
DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 60, endpoint=False))  # across a row
SCRAP = 0.04  # of the usual crop's area; a smaller piece comes and goes as the image shifts
CHUNK = 256  # plants at a time, to bound the memory and stay in the cache


@dataclass(frozen=True)
class Classification:
    """What was decided for the plants with the ids from 1 to N."""

    probabilities: np.ndarray  # (N,): of being a crop
    scraps: np.ndarray  # (N,) bool: crops that are too small beside their neighbours to count
    logits: np.ndarray  # (N,): the default's, which `Head.fit` takes as its prior
    soil: np.ndarray  # (N,) bool: what the examples show to be no plant
    kinds: np.ndarray  # (N,) str: the name of a weed, where the examples give one

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        weights: Context,
        head: Head | None = None,
        no_weeds: bool = False,
    ) -> Self:
        """From plant features (N, F). An id that is not in use has no area, and gets 0."""
        used = features[:, AREA] > 0
        default, usual_areas = np.zeros((2, len(features)))
        table, usual_areas[used] = evidence(features[used])
        default[used] = table @ np.array(list(weights.model_dump().values()))
        probabilities = _sigmoid(head.logits(features, default) if head else default) * used
        if no_weeds:
            probabilities = used.astype(float)
        soil = head.is_soil(features) & used if head else np.zeros_like(used)
        is_crop = probabilities > 0.5
        kinds = np.where(is_crop, "", head.kind(features) if head else "")
        scraps = is_crop & (features[:, AREA] < SCRAP * usual_areas)
        return cls(probabilities, scraps, default, soil, kinds)

    def apply(self, result: PanopticResult) -> PanopticResult:
        """Give each plant its class. A weed loses its leaves, and a scrap counts as cover only."""
        semantics, plants, leaves = result.known_semantics, result.plants, result.leaves
        if plants is not None:
            classes = np.r_[0, np.where(self.probabilities > 0.5, CROP, WEED)].astype(np.uint8)
            semantics = np.where(plants > 0, classes.take(plants), semantics)
            if self.soil.any():
                semantics = semantics * np.r_[True, ~self.soil].take(plants)
            if (dropped := self.scraps | self.soil).any():
                counted = np.r_[True, ~dropped].take(plants)
                plants, leaves = plants * counted, None if leaves is None else leaves * counted
        return replace(
            result,
            semantics=semantics,
            plants=plants,
            leaves=None if leaves is None else leaves * (semantics != WEED),
            crop_probabilities=self.probabilities,
        )


def evidence(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regression's inputs (N, 6), in the order of `Context`, and nearby crops' area (N,)."""
    from scipy.spatial import KDTree  # slow to import

    table = np.zeros((len(features), len(Context.model_fields)))
    table[:, 0], table[:, 1] = features[:, CROP_LOGIT].clip(-6, 6), 1
    likely = np.flatnonzero(_sigmoid(features[:, CROP_LOGIT]) > LIKELY)
    if not len(likely):
        return table, np.zeros(len(table))
    places, tree = features[:, PLACE].copy(), KDTree(features[likely, PLACE])
    red, green, blue = np.log(features[:, COLOUR] + 8).T
    tones = np.column_stack([red - green, blue - green, 0.12 * (red + green + blue)])
    beliefs, sizes = _sigmoid(features[:, CROP_LOGIT]) ** 2, features[:, AREA].copy()
    ranks, usual_area = np.arange(min(NEIGHBOURS, len(likely))) + 1, np.empty(len(table))
    support = np.empty((len(table), len(DIRECTIONS)), np.float32)
    # Whole arrays, as the system does not get the memory of many small ones back.
    neighbours, their_votes = (np.empty((len(table), len(ranks)), x) for x in ("i4", "f4"))
    parts = np.split(np.arange(len(table)), range(CHUNK, len(table), CHUNK))
    for part in parts:
        nearest = likely[tree.query(places[part], ranks)[1]]
        # A plant says nothing about itself, and a doubtful neighbour says little.
        votes, areas = beliefs[nearest] * (nearest != part[:, None]), sizes[nearest]
        shares = votes * np.sqrt(areas)
        shares /= shares.sum(1, keepdims=True) + 1e-9
        usual_area[part] = usual = np.exp((shares * np.log(areas)).sum(1))
        trust = votes.sum(1) / (votes.sum(1) + 1)

        larger = np.log(sizes[part] / usual).clip(0, 3)
        table[part, 2] = trust * np.minimum(votes.sum(1) / 5, 1) * larger
        table[part, 3] = trust * _colour_distance(tones[part], tones.take(nearest, 0), shares)
        votes = (votes * np.sqrt(np.minimum(areas / usual[:, None], 1))).astype(np.float32)
        widths = 0.45 * np.sqrt(usual[:, None, None]) + 2
        support[part] = _support((places.take(nearest, 0) - places[part, None]) / widths, votes)
        neighbours[part], their_votes[part] = nearest, votes
    for part in parts:
        table[part, 4:] = _rows(support[part], support.take(neighbours[part], 0), their_votes[part])
    return table, usual_area


def _colour_distance(tones: np.ndarray, around: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(n,): the log of each plant's squared distance from its neighbours' colour, in deviations."""
    usual = _weighted_sum(shares, around)
    variance = _weighted_sum(shares, (around - usual[:, None]) ** 2) + 0.03**2
    return np.log1p(((tones - usual) ** 2 / variance).sum(1))


def _support(offsets: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """(n, D): in each direction, the votes of the neighbours (n, K, 2) on the line through it."""
    normals = np.stack([DIRECTIONS.real, DIRECTIONS.imag]).astype(np.float32)
    on_line = offsets.astype(np.float32).reshape(-1, 2) @ normals
    np.square(on_line, out=on_line)
    on_line *= -0.5
    np.exp(np.maximum(on_line, -20, out=on_line), out=on_line)
    return _weighted_sum(votes, on_line.reshape(*votes.shape, -1))


def _rows(support: np.ndarray, of_neighbours: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """(n, 2): how well each plant lines up with the rows around it, and how clear those are.

    The rows run in the direction in which its neighbours have the most support.
    """
    around = _weighted_sum(votes, of_neighbours).astype(float)
    around = around / (votes.sum(1, keepdims=True) + 1e-9) + 0.3
    own = np.take_along_axis(support, around.argmax(1)[:, None], 1)[:, 0] + 0.3
    clarity = np.log(around.max(1) / around.mean(1)).clip(max=1.5)
    return np.column_stack([clarity * np.log(own / around.max(1)), clarity])


def _weighted_sum(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n, K) and (n, K, C) -> (n, C)."""
    return (weights[:, None] @ values)[:, 0]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
