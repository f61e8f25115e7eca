"""Pictures in labelled rows and columns, as a paper's figure shows them."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

HEIGHT = 3.0  # of a panel, in inches


class Panel(NamedTuple):
    title: str
    picture: np.ndarray  # RGB (h, w, 3) uint8, or a map (h, w) from 0 to 1


def plot_grid(rows: Sequence[tuple[str, Sequence[Panel]]]) -> bytes:
    """Each row is its label and its panels. Return a PNG."""
    shapes = [panel.picture.shape for _, panels in rows for panel in panels]
    aspect = float(np.clip(np.median([shape[1] / shape[0] for shape in shapes]), 0.6, 2))
    columns = max(len(panels) for _, panels in rows)
    size = 0.4 + columns * HEIGHT * aspect, len(rows) * (HEIGHT + 0.5)
    figure = Figure(figsize=size, layout="constrained")
    for row, (label, panels) in enumerate(rows):
        for column, panel in enumerate(panels):
            axes = figure.add_subplot(len(rows), columns, row * columns + column + 1)
            axes.imshow(panel.picture, cmap="viridis", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[])
            # Names are the user's, and matplotlib would read dollar signs as a formula.
            axes.set_title(panel.title[:40], fontsize="medium", parse_math=False)
            if not column:
                axes.set_ylabel(label[:40], parse_math=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
