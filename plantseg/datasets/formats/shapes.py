"""One labelled object, and the image that it is drawn on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plantseg.io.images import Size

Drawn = tuple[int, int, np.ndarray]  # top, left, and a bool mask that begins there


class NoArea(ValueError):
    """A point, a line or a collapsed polygon: leaving it out loses no pixel."""


@dataclass(frozen=True)
class Shape:
    name: str  # how the user finds it in their tool, such as `annotation 17`
    category: str
    draw: Callable[[Size], Drawn]  # ValueError if the annotation is unusable


@dataclass(frozen=True)
class Annotated:
    file: Path  # the JSON file that says so
    image: str  # as that file names it
    size: Size | None  # as that file has it
    shapes: Sequence[Shape]
    split: str | None = None


def canvas_for(points: np.ndarray, size: Size) -> tuple[np.ndarray, Size]:
    """The corner (x, y) and size of the part of an image around points (N, 2).

    Drawing each of a thousand leaves on the whole of a large image would take minutes.
    """
    # Edges are walked pixel by pixel, so one wild coordinate would take all the memory.
    if not (np.abs(points) < 10 * max(size) + 100).all():
        raise ValueError("its coordinates are not within or near the image")
    start = np.clip(np.floor(points.min(0)) - 2, 0, np.subtract(size[::-1], 1)).astype(int)
    width, height = np.clip(np.ceil(points.max(0)) + 2, start + 1, size[::-1]).astype(int) - start
    return start, (int(height), int(width))
