"""A study's scores for each group, such as a species."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from plantseg.io.tables.write import Row

MAX_GROUPS = 100  # more could not be read; groups.csv has them all


def plot_groups(path: Path, rows: Sequence[Row], metric: str, by: str) -> None:
    """A line for each variant, over the groups in falling order of the first variant's score."""
    scores = {(row["variant"], row["group"]): row[metric] for row in rows}
    variants = list(dict.fromkeys(row["variant"] for row in rows))
    groups = [g for v, g in scores if v == variants[0] and scores[v, g] is not None]
    groups.sort(key=lambda group: -scores[variants[0], group])
    shown = groups[:: max(1, math.ceil(len(groups) / MAX_GROUPS))]

    figure = Figure(figsize=(max(7, 3 + 0.2 * len(shown)), 4.5), layout="constrained")
    axes = figure.add_subplot(ylabel=metric)
    lines = [
        axes.plot(np.array([scores[variant, g] for g in shown], float), marker=marker, lw=1)[0]
        for variant, marker in zip(variants, cycle("os^vD<>"), strict=False)
    ]
    # Names are the user's, and matplotlib would read what lies between dollar signs as a formula.
    axes.set_xlabel(by, parse_math=False)
    labels = [group[:40] or "(none)" for group in shown]
    axes.set_xticks(range(len(shown)), labels, rotation=90, parse_math=False)
    for text in figure.legend(lines, variants, loc="outside right upper").get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3)
    figure.savefig(path, format="png", dpi=110)
