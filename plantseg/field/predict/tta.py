"""Test-time augmentation: the eight flips and turns, which the paper found to help leaves only."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from plantseg.field.result import Instances, PanopticResult
from plantseg.instances.contingency import ContingencyTable

VOTING_ROWS = 64  # at a time, to bound the memory


def with_voted_leaves(
    result: PanopticResult, predict: Callable[[np.ndarray], PanopticResult], pixels: np.ndarray
) -> PanopticResult:
    """The `result` for an image (H, W, 3), with the leaves that its eight views agree on."""
    views: list[Instances] = []
    for step, turns in product((1, -1), range(4)):
        seen = predict(np.rot90(pixels[:, ::step], turns)) if views else result
        views.append((np.rot90(np.asarray(seen.leaves), -turns)[:, ::step], seen.leaf_scores))
    leaves, scores = vote(views)
    if result.plant_features is not None and result.plants is not None:
        # The field network's leaves lie within one plant each, and go if it proves a weed.
        table = ContingencyTable.of(leaves, result.plants)
        owners = np.zeros(leaves.max() + 1, np.int32)
        for leaf, plant in table.majority(*table.columns).items():
            owners[leaf] = plant
        leaves = leaves * ((owners[leaves] == result.plants) & result.plant_pixels)
    return replace(result, leaves=leaves, leaf_scores=scores)


def vote(views: Sequence[Instances]) -> Instances:
    """The instances that at least half of the views found, each where most of them put it.

    A query means different things in different views, so masks are matched first. The first view
    breaks ties.
    """
    renamed: list[np.ndarray] = []
    found: dict[int, list[float]] = {}
    for ids, scores in views:
        names = np.zeros(max(scores, default=0) + 1, np.int32)
        for earlier in renamed:
            table = ContingencyTable.of(earlier, ids)
            for name, own in table.matches(*table.columns):
                if not names[own] and name not in names:
                    names[own] = name
        for own, score in scores.items():
            names[own] = names[own] or len(found) + 1
            found.setdefault(int(names[own]), []).append(score)
        renamed.append(names[ids])

    agreed = {name: sum(s) / len(s) for name, s in found.items() if 2 * len(s) >= len(views)}
    kept = np.array([name if name in agreed else 0 for name in range(len(found) + 1)], np.int32)
    winners = np.empty_like(renamed[0])
    for top in range(0, len(winners), VOTING_ROWS):
        ballots = kept[np.stack([ids[top : top + VOTING_ROWS] for ids in renamed])]
        support = np.stack([(ballots == ballot).sum(0, dtype=np.uint8) for ballot in ballots])
        chosen = np.take_along_axis(ballots, support.argmax(0)[None], 0)
        winners[top : top + VOTING_ROWS] = chosen[0]
    return winners, agreed
