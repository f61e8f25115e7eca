"""A grid of plots drawn over its mosaic, for a person to check."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

DPI, SMALLEST_SIDE = 100, 1200
MAX_NAMES = 600  # beyond that, only every so many plots are named
MATCHED, UNMATCHED = (255, 230, 0), (255, 0, 255)


def draw_grid(
    picture: np.ndarray, outlines: np.ndarray, names: Sequence[str], matched: Sequence[bool]
) -> bytes:
    """A JPEG of `picture` (h, w, 3) with `outlines` (N, 4, 2), in its pixels."""
    height, width = picture.shape[:2]
    zoom = max(1, SMALLEST_SIDE / max(height, width))
    figure = Figure(figsize=(width * zoom / DPI, height * zoom / DPI), dpi=DPI)
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    axes.imshow(picture, extent=(0, width, height, 0), aspect="auto")
    colours = np.where(np.array(matched)[:, None], MATCHED, UNMATCHED) / 255
    narrowest = zoom * np.linalg.norm(np.diff(outlines[0, :3], axis=0), axis=1).min()
    lines = PolyCollection(list(outlines), facecolors="none", edgecolors=colours)
    lines.set_linewidth(np.clip(narrowest / 25, 0.3, 1.5))
    axes.add_collection(lines, autolim=False)

    every = -(-len(names) // MAX_NAMES)
    box = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
    style = {"size": np.clip(narrowest / 3.5, 6, 13), "ha": "center", "va": "center", "bbox": box}
    for index in sorted({*range(0, len(names), every), len(names) - 1}):
        x, y = outlines[index].mean(0)
        axes.text(x, y, names[index][:16], style, color=colours[index], parse_math=False)
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that the font lacks a letter
        figure.savefig(content, format="jpeg", pil_kwargs={"quality": 85, "subsampling": 0})
    return content.getvalue()
