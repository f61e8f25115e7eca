"""What the plants around each plant say of whether it was sown.

A crop is one species, sown in rows or a grid. The network sees too little ground to use that well,
and goes by the crops that it has seen. Only the nearest plants count here, so the answer does not
depend on how large the image is, or on any other image.
"""

from typing import NamedTuple

import numpy as np

from plantseg.field.measure.rows.finder import FEWEST, find_rows
from plantseg.field.predict.decode import sigmoid
from plantseg.field.result import AREA, COLOUR, CROP_LOGIT, PLACE

NEIGHBOURS, LIKELY = 32, 0.15  # so many plants that are in rows, or at least so likely to be crops
MAX_LOGIT = 4.5  # the row finder takes a probability near 0 or 1 for a person's label
CHUNK = 1024  # plants at a time, to bound the memory


class Context(NamedTuple):
    """Each array is (N,), by plant. "Around" means its nearest likely crops."""

    in_row: np.ndarray  # bool
    rows_around: np.ndarray  # the share of those that stand in rows
    logit_of_rows: np.ndarray  # the network's mean logit of crop for the plants in those rows
    similarity: np.ndarray  # the cosine between its embedding and theirs; NaN without either
    usual_area: np.ndarray  # theirs
    support: np.ndarray  # from 0 with none around, towards 1 with many


def context_of(features: np.ndarray) -> Context:
    """From the features (N, F) of plants that all have an area."""
    from scipy.spatial import KDTree  # slow to import

    logits, areas = features[:, CROP_LOGIT].clip(-MAX_LOGIT, MAX_LOGIT), features[:, AREA]
    places, embeddings = features[:, PLACE], features[:, COLOUR.stop :]
    in_row = _in_rows(places, areas, sigmoid(logits))
    found = Context(in_row, *np.zeros((5, len(features))))
    found.similarity[:] = np.nan
    if not len(likely := np.flatnonzero(in_row | (sigmoid(logits) > LIKELY))):
        return found

    tree, beliefs = KDTree(places[likely]), np.where(in_row, 1, sigmoid(logits) ** 2)
    ranks = np.arange(min(NEIGHBOURS, len(likely))) + 1
    for part in np.split(np.arange(len(features)), range(CHUNK, len(features), CHUNK)):
        nearest = likely[tree.query(places[part], ranks)[1]]
        # A plant says nothing about itself, and a small or doubtful neighbour says little.
        votes = beliefs[nearest] * (nearest != part[:, None])
        weights = _normalised(votes * np.sqrt(areas[nearest]))
        found.support[part] = votes.sum(1) / (votes.sum(1) + 1)
        found.usual_area[part] = np.exp((weights * np.log(areas[nearest])).sum(1))
        found.rows_around[part] = (weights * in_row[nearest]).sum(1)
        found.logit_of_rows[part] = (_normalised(weights * in_row[nearest]) * logits[nearest]).sum(
            1
        )
        if embeddings.shape[1]:
            usual = (weights[:, None] @ embeddings[nearest])[:, 0]
            lengths = np.linalg.norm(usual, axis=1) * np.linalg.norm(embeddings[part], axis=1)
            found.similarity[part] = (usual * embeddings[part]).sum(1) / lengths.clip(1e-9)
    return found


def _in_rows(places: np.ndarray, areas: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if len(places) < FEWEST:
        return np.zeros(len(places), bool)
    diameters = 2 * np.sqrt(areas.astype(float) / np.pi)
    return find_rows(places.astype(float), diameters, probabilities.astype(float)).row_of_plant >= 0


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True).clip(1e-9)
