"""Each image's true count against its predicted one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np


def plot_counts(path: Path, counts: Mapping[str, Sequence[tuple[int, int]]]) -> None:
    """One panel for each thing that is counted, with a point for each image."""
    from matplotlib.figure import Figure  # slow to import
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(3.6 * len(counts), 3.6), layout="constrained")
    for index, (name, pairs) in enumerate(counts.items(), 1):
        axes = figure.add_subplot(1, len(counts), index, xlabel="True", ylabel="Predicted")
        top = max(np.max(pairs), 1) * 1.06
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        axes.scatter(*np.transpose(pairs), alpha=0.5, clip_on=False)
        axes.set(title=name.capitalize(), xlim=(0, top), ylim=(0, top), aspect="equal")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, integer=True))
    figure.savefig(path, format="png", dpi=100)
