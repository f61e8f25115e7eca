"""Colours for instances, such that two which touch differ (greedy graph colouring)."""

from collections import defaultdict

import numpy as np

LONGEST = 1024  # pixels; a larger map is searched at intervals


def changed_shades(ids: np.ndarray, count: int) -> dict[int, int]:
    """An instance of `ids` (H, W) has the shade `id % count`, except for those that this lists."""
    step = -(-max(ids.shape) // LONGEST)
    ids, earlier = ids[::step, ::step], defaultdict(set)
    for one, other in ((ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1])):
        touch = (one != other) & (one > 0) & (other > 0)
        for pair in set(zip(one[touch].tolist(), other[touch].tolist(), strict=True)):
            earlier[max(pair)].add(min(pair))
    changed: dict[int, int] = {}
    for own in sorted(earlier):
        taken = {changed.get(other, other % count) for other in earlier[own]}
        if own % count in taken:
            changed[own] = min(set(range(count)) - taken, default=own % count)
    return changed


def with_shades(ids: np.ndarray, count: int, changed: dict[int, int]) -> np.ndarray:
    """(h, w): new ids for the same instances, whose remainders by `count` are their shades."""
    table = np.arange(max(int(ids.max()), *changed, 0) + 1, dtype=np.int32)
    shades = table % count
    shades[list(changed)] = list(changed.values())
    return (table * count + shades).take(ids)
