"""Match predicted instances to true ones, and name what went wrong with the others."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from plantseg.instances.contingency import ContingencyTable

FOUND, SWAPPED, MERGED, SPLIT, POOR, MISSED, FALSE = OUTCOMES = (
    "found",
    "class swapped",
    "merged",
    "split",
    "poor outline",
    "missed",
    "false",
)


class Match(NamedTuple):
    """A true instance, a predicted one, or a pair with IoU over a half. An id of 0 is none."""

    true_id: int
    predicted_id: int
    outcome: str
    iou: float | None
    area: int  # of the true instance, if there is one


def match_instances(
    table: ContingencyTable, predicted: np.ndarray, true: np.ndarray
) -> list[Match]:
    """Every instance in these two columns is in exactly one match.

    An instance lies in another if over half of it does. A true one is merged if it lies in a
    prediction with another, and predictions are split if several lie in one true instance.
    """
    predicted_areas, true_areas = table.areas(predicted), table.areas(true)
    pairs: dict[int, tuple[int, float]] = {}
    holder, held_in = dict[int, int](), dict[int, int]()  # by true id, and by predicted id
    covered: dict[tuple[str, int], int] = defaultdict(int)
    for p, t, shared in table.shared(predicted, true):
        if p and t:
            if (iou := shared / (predicted_areas[p] + true_areas[t] - shared)) > 0.5:
                pairs[t] = p, iou
            if 2 * shared > true_areas[t]:
                holder[t] = p
            if 2 * shared > predicted_areas[p]:
                held_in[p] = t
            covered["true", t] += shared
            covered["predicted", p] += shared
    merging, pieces = Counter(holder.values()), Counter(held_in.values())

    matches = []
    for t, area in true_areas.items():
        if t in pairs:
            matches.append(Match(t, pairs[t][0], FOUND, pairs[t][1], area))
            continue
        outcome = POOR if 4 * covered["true", t] > area else MISSED
        outcome = MERGED if merging[holder.get(t, 0)] > 1 else SPLIT if pieces[t] > 1 else outcome
        matches.append(Match(t, 0, outcome, None, area))
    for p in sorted(predicted_areas.keys() - {p for p, _ in pairs.values()}):
        area = predicted_areas[p]
        outcome = POOR if 4 * covered["predicted", p] > area else FALSE
        outcome = MERGED if merging[p] > 1 else SPLIT if pieces[held_in.get(p, 0)] > 1 else outcome
        matches.append(Match(0, p, outcome, None, area))
    return matches
