"""The plot of a training run."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from plantseg.io.tables.write import Row

COLOURS = 10  # after which matplotlib uses them again


def plot_curves(
    path: Path,
    history: Sequence[Row],
    panels: Mapping[str, Collection[str]],
    saved_epoch: int | None,
) -> None:
    """One panel for each title in `panels`, with those of its columns that have values."""
    known = {column for row in history for column, value in row.items() if value is not None}
    shown = {title: [c for c in columns if c in known] for title, columns in panels.items()}
    shown = {title: columns for title, columns in shown.items() if columns} or {"Loss": []}
    down, across = math.ceil(len(shown) / 2), min(len(shown), 2)
    figure = Figure(figsize=(6.5 * across, 4 * down), layout="constrained")
    epochs = np.array([row["epoch"] for row in history])
    for index, (title, columns) in enumerate(shown.items(), 1):
        axes = figure.add_subplot(down, across, index, title=title, xlabel="Epoch")
        for number, column in enumerate(columns):
            values = np.array([row.get(column) for row in history], float)
            scored = ~np.isnan(values)
            style = "-" if number < COLOURS else "--"
            axes.plot(epochs[scored], values[scored], style, marker=".", label=column)
        if saved_epoch is not None:
            axes.axvline(saved_epoch, color="grey", linestyle=":", label="saved model")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        if columns:
            axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(path, format="png", dpi=110)
