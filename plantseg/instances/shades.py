"""Colours for instances, such that two which touch differ (greedy graph colouring)."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from plantseg.instances.runs import renumbered

LONGEST = 1024  # pixels; a larger map is searched at intervals


def changed_shades(ids: np.ndarray, count: int, fixed: Mapping[int, int] = {}) -> dict[int, int]:
    """An instance of `ids` (H, W) has the shade `id % count`, except for those that this lists.

    Those whose shades are `fixed`, as they were shown in another part of a mosaic, keep them.
    """
    step = -(-max(ids.shape) // LONGEST)
    ids, earlier = ids[::step, ::step], defaultdict(set)
    for one, other in ((ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1])):
        touch = (one != other) & (one > 0) & (other > 0)
        for pair in set(zip(one[touch].tolist(), other[touch].tolist(), strict=True)):
            first, second = sorted(pair, key=lambda own: (own not in fixed, own))
            earlier[second].add(first)
    changed: dict[int, int] = {}
    for own in sorted(own for own in earlier if own not in fixed):
        taken = {changed.get(other, fixed.get(other, other % count)) for other in earlier[own]}
        if own % count in taken:
            changed[own] = min(set(range(count)) - taken, default=own % count)
    return changed


def with_shades(ids: np.ndarray, count: int, changed: Mapping[int, int]) -> np.ndarray:
    """(h, w): new ids for the same instances, whose remainders by `count` are their shades."""
    numbers, present = renumbered(ids)
    shades = [changed.get(own, own % count) for own in present.tolist()]
    return (np.arange(len(present)) * count + shades).astype(np.int32).take(numbers)
