"""The axes of a heat map: the trial's ranges and columns, or metres where it has none."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plantseg.trials.field_book import COLUMN, RANGE, ROW, named_like

CLOSEST = 28, 16  # pixels from tick to tick, across and down
LONGEST_TICK = 4  # letters
MOST_STEPS = 10  # on an axis in metres


class Axis(NamedTuple):
    title: str
    ticks: list[tuple[int, str]]  # each at so many pixels from the left, or from the top


def place_axis(
    side: int, centres: Mapping[int, int], size: float, columns: Mapping[str, Sequence[str]]
) -> Axis | None:
    """From the first column of places whose plots line up, if there is one.

    `side` is 0 across and 1 down. `centres`, by plot, and a plot's `size` are along it.
    """
    for name in named_like(columns, RANGE, COLUMN, ROW):
        lines = defaultdict(list)
        for plot, centre in centres.items():
            lines[columns[name][plot - 1]].append(centre)
        if max(map(len, lines)) > LONGEST_TICK or max(map(np.ptp, lines.values())) > size:
            continue
        ticks: list[tuple[int, str]] = []
        for place, text in sorted((int(np.median(own)), text) for text, own in lines.items()):
            if not ticks or place - ticks[-1][0] >= CLOSEST[side]:
                ticks.append((place, text))
        if len(ticks) > 1:
            return Axis(name, ticks)
    return None


def metre_axis(pixels: int, per_metre: float) -> Axis:
    least = max(pixels / MOST_STEPS, 2 * CLOSEST[0]) / per_metre
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    places = np.arange(0, pixels / per_metre, step).tolist()
    return Axis("metres", [(round(place * per_metre), f"{place:g}") for place in places])
