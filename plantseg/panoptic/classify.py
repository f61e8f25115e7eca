"""Decide crop or weed once for each plant, from its looks and its neighbours.

A crop is one species of one age, sown in rows. The network sees too little ground to use that, so a
logistic regression adds it after stitching. Only the nearest likely crops count, so the answer does
not depend on how large the image is, or on any other image.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plantseg.panoptic.result import AREA, COLOUR, CROP, LOOKS, PLACE, WEED, PanopticResult
from plantseg.panoptic.settings import Context

NEIGHBOURS, LIKELY = 32, 0.15  # so many plants that look like a crop with at least this probability
DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 60, endpoint=False))  # across a row
SCRAP = 0.04  # of the usual crop's area; a smaller piece comes and goes as the image shifts
CHUNK = 1024  # plants at a time, to bound the memory


@dataclass(frozen=True)
class Classification:
    """What was decided for the plants with the ids from 1 to N."""

    probabilities: np.ndarray  # (N,): of being a crop
    scraps: np.ndarray  # (N,) bool: crops that are too small beside their neighbours to count

    @classmethod
    def of(cls, features: np.ndarray, weights: Context) -> Self:
        """From plant features (N, F). An id that is not in use has no area, and gets 0."""
        used = features[:, AREA] > 0
        probabilities, usual_areas = np.zeros((2, len(features)))
        table, usual_areas[used] = evidence(features[used])
        probabilities[used] = _sigmoid(table @ np.array(list(weights.model_dump().values())))
        return cls(probabilities, (probabilities > 0.5) & (features[:, AREA] < SCRAP * usual_areas))

    def apply(self, result: PanopticResult) -> PanopticResult:
        """Give each plant its class. A weed loses its leaves, and a scrap counts as cover only."""
        semantics, plants, leaves = result.known_semantics, result.plants, result.leaves
        if plants is not None:
            classes = np.r_[0, np.where(self.probabilities > 0.5, CROP, WEED)].astype(np.uint8)
            semantics = np.where(plants > 0, classes.take(plants), semantics)
            if self.scraps.any():
                counted = np.r_[True, ~self.scraps].take(plants)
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
    table[:, 0], table[:, 1] = features[:, LOOKS].clip(-6, 6), 1
    likely = np.flatnonzero(_sigmoid(features[:, LOOKS]) > LIKELY)
    if not len(likely):
        return table, np.zeros(len(table))
    ranks = np.arange(min(NEIGHBOURS, len(likely))) + 1
    nearest = likely[KDTree(features[likely, PLACE]).query(features[:, PLACE], ranks)[1]]
    # A plant says nothing about itself, and a doubtful neighbour says little.
    votes = _sigmoid(features[nearest, LOOKS]) ** 2 * (nearest != np.arange(len(nearest))[:, None])
    areas = features[nearest, AREA]
    shares = votes * np.sqrt(areas)
    shares /= shares.sum(1, keepdims=True) + 1e-9
    usual_area = np.exp((shares * np.log(areas)).sum(1))
    trust = votes.sum(1) / (votes.sum(1) + 1)

    larger = np.log(features[:, AREA] / usual_area).clip(0, 3)
    table[:, 2] = trust * np.minimum(votes.sum(1) / 5, 1) * larger
    table[:, 3] = trust * _colour_distance(features[:, COLOUR], nearest, shares)
    votes *= np.sqrt(np.minimum(areas / usual_area[:, None], 1))
    table[:, 4:] = _rows(features[:, PLACE], nearest, votes, 0.45 * np.sqrt(usual_area) + 2)
    return table, usual_area


def _colour_distance(colours: np.ndarray, nearest: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(N,): the log of each plant's squared distance from its neighbours' colour, in deviations."""
    red, green, blue = np.log(colours + 8).T
    tones = np.column_stack([red - green, blue - green, 0.12 * (red + green + blue)])
    usual = np.einsum("nk,nkc->nc", shares, tones[nearest])
    variance = np.einsum("nk,nkc->nc", shares, (tones[nearest] - usual[:, None]) ** 2) + 0.03**2
    return np.log1p(((tones - usual) ** 2 / variance).sum(1))


def _rows(
    places: np.ndarray, nearest: np.ndarray, votes: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """(N, 2): how well each plant lines up with the rows around it, and how clear those are.

    A plant's support in a direction is the neighbours' votes on the line through it. The rows run
    in the direction in which its neighbours have the most support.
    """
    parts = [np.s_[first : first + CHUNK] for first in range(0, len(places), CHUNK)]
    normals = np.stack([DIRECTIONS.real, DIRECTIONS.imag]).astype(np.float32)
    support, rows = np.empty((len(places), len(DIRECTIONS)), np.float32), np.empty((len(places), 2))
    for part in parts:
        offsets = (places[nearest[part]] - places[part, None]) / widths[part, None, None]
        on_line = np.exp(-np.minimum((offsets.astype(np.float32) @ normals) ** 2 / 2, 20))
        support[part] = np.einsum("nk,nkd->nd", votes[part], on_line)
    for part in parts:
        around = np.einsum("nk,nkd->nd", votes[part], support[nearest[part]])
        around = around / (votes[part].sum(1, keepdims=True) + 1e-9) + 0.3
        own = np.take_along_axis(support[part], around.argmax(1)[:, None], 1)[:, 0] + 0.3
        clarity = np.log(around.max(1) / around.mean(1)).clip(max=1.5)
        rows[part] = np.column_stack([clarity * np.log(own / around.max(1)), clarity])
    return rows


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
