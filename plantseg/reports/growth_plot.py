"""Curves over time, each with a band for its confidence interval."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_SHADES = (colormaps["tab20"](np.arange(20))[:, :3] * 255).round().astype(int).tolist()
COLOURS = _SHADES[::2] + _SHADES[1::2]  # RGB, the strong ones first
MOST_MARKED = 40  # points on a curve
Curve = tuple[np.ndarray, np.ndarray, np.ndarray]  # times, means, and half the band's width


def plot_growth(panels: Mapping[str, Sequence[Curve]], time: str) -> bytes:
    """A panel for each title, with a curve for each of `COLOURS` in turn. Return a PNG."""
    figure = Figure(figsize=(max(4.2 * len(panels), 7), 3.8), layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), index, title=title, xlabel=time)
        for (times, means, margins), rgb in zip(curves, COLOURS, strict=False):
            colour, marker = np.divide(rgb, 255), "o" if len(times) <= MOST_MARKED else None
            axes.plot(times, means, color=colour, marker=marker, markersize=3)
            low, high = (means - margins).clip(0), means + margins
            axes.fill_between(times, low, high, color=colour, alpha=0.18, linewidth=0)
        # The interval of two or three pots can be so wide that it would flatten the curves.
        highest = max(means.max(initial=0) for _, means, _ in curves)
        axes.set_ylim(0, min(axes.get_ylim()[1], 1.6 * highest) if highest else 1)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.grid(alpha=0.3)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
