"""What the plants around each plant say of whether it was sown.

A crop is one species, sown in rows or a grid. The network sees too little ground to use that well,
and goes by the crops that it has seen. Only the nearest plants count here, so the answer does not
depend on how large the image is, or on any other image.
"""

from typing import NamedTuple

import numpy as np

from plantseg.field.measure.rows.finder import FEWEST, find_rows
from plantseg.field.predict.collinearity import DIRECTIONS, collinearity, line_support
from plantseg.field.predict.decode import sigmoid
from plantseg.field.result import AREA, COLOUR, CROP_LOGIT, EMBEDDING, PLACE

NEIGHBOURS, LIKELY = 32, 0.15  # so many plants that are in rows, or at least so likely to be crops
MAX_LOGIT = 6.0
UNSURE = 0.01  # the row finder takes a probability near 0 or 1 for a person's label
OTHER_AGE = 4  # times the area; a model that doubts a crop takes its smaller plants for weeds
CHUNK = 256  # plants at a time, to bound the memory


class Context(NamedTuple):
    """Each array is (N,), by plant. "Around" means its nearest likely crops."""

    in_row: np.ndarray  # bool
    rows_around: np.ndarray  # the share of those that stand in rows
    logit_of_rows: np.ndarray  # the network's mean logit of crop for the plants in those rows
    usual_area: np.ndarray
    votes: np.ndarray  # about how many sure crops are around
    colour_distance: np.ndarray  # from their colour
    similarity: np.ndarray  # the cosine between its embedding and theirs; NaN without an embedding
    collinearity: np.ndarray  # a logit


def context_of(features: np.ndarray) -> Context:
    """From the features (N, F) of plants that all have an area."""
    from scipy.spatial import KDTree  # slow to import

    logits, areas = features[:, CROP_LOGIT].clip(-MAX_LOGIT, MAX_LOGIT), features[:, AREA].copy()
    places, embeddings = features[:, PLACE].copy(), features[:, EMBEDDING]
    in_row = _in_rows(places, areas, sigmoid(logits))
    found = Context(in_row, *np.zeros((7, len(features)), np.float32))
    found.similarity[:] = np.nan
    if not len(likely := np.flatnonzero(in_row | (sigmoid(logits) > LIKELY))):
        return found

    red, green, blue = np.log(features[:, COLOUR] + 8).T
    tones = np.column_stack([red - green, blue - green, 0.12 * (red + green + blue)])
    tree, beliefs = KDTree(places[likely]), np.where(in_row, 1, sigmoid(logits) ** 2)
    ranks = np.arange(min(NEIGHBOURS, len(likely))) + 1
    # Whole arrays, as the system does not get the memory of many small ones back.
    support = np.empty((len(features), len(DIRECTIONS)), np.float32)
    neighbours, line_votes = (np.empty((len(features), len(ranks)), x) for x in ("i4", "f4"))
    parts = np.split(np.arange(len(features)), range(CHUNK, len(features), CHUNK))
    for part in parts:
        nearest = neighbours[part] = likely[tree.query(places[part], ranks)[1]]
        # A plant says nothing about itself, and a small or doubtful neighbour says little.
        votes = beliefs[nearest] * (nearest != part[:, None])
        weights = _normalised(votes * np.sqrt(areas[nearest]))
        found.votes[part] = votes.sum(1)
        found.rows_around[part] = (weights * in_row[nearest]).sum(1)
        # By area, since a line through sure crops may also take in many small weeds.
        by_area = _normalised(in_row[nearest] * votes * areas[nearest])
        found.logit_of_rows[part] = (by_area * logits[nearest]).sum(1)
        usual = found.usual_area[part] = np.exp((weights * np.log(areas[nearest])).sum(1))
        found.colour_distance[part] = _colour_distance(tones[part], tones[nearest], weights)
        if embeddings.shape[1]:
            found.similarity[part] = _cosine(embeddings[part], _mean(weights, embeddings[nearest]))
        line_votes[part] = votes * np.sqrt(np.minimum(areas[nearest] / usual[:, None], 1))
        support[part] = line_support(places[nearest] - places[part, None], line_votes[part], usual)
    for part in parts:
        around = support[neighbours[part]]
        found.collinearity[part] = collinearity(support[part], around, line_votes[part])
    return found


def _colour_distance(tones: np.ndarray, around: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(n,): the log of each plant's squared distance from its neighbours' colour, in deviations."""
    usual = _mean(weights, around)
    variance = _mean(weights, (around - usual[:, None]) ** 2) + 0.03**2
    return np.log1p(((tones - usual) ** 2 / variance).sum(1))


def _cosine(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return (one * other).sum(1) / lengths.clip(1e-9)


def _mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n, K) and (n, K, C) -> (n, C)."""
    return (weights[:, None] @ values)[:, 0]


def _in_rows(places: np.ndarray, areas: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if len(places) < FEWEST:
        return np.zeros(len(places), bool)
    diameters = 2 * np.sqrt(areas.astype(float) / np.pi)
    doubted = probabilities.astype(float).clip(UNSURE, 1 - UNSURE)
    in_row = find_rows(places.astype(float), diameters, doubted).row_of_plant >= 0
    # Lines through a few large crops and many small weeds are not rows of one sowing.
    crops, weeds = in_row & (probabilities > 0.5), in_row & (probabilities <= 0.5)
    few_crops = weeds.sum() > crops.sum() and areas[crops].sum() > areas[weeds].sum()
    if few_crops and areas[crops].mean() > OTHER_AGE * areas[weeds].mean():
        return np.zeros_like(in_row)
    return in_row


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True).clip(1e-9)
