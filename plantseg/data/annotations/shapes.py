"""One labelled object, and the image that it is drawn on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plantseg.data.images import Size


class NoArea(ValueError):
    """A point, a line or a collapsed polygon: leaving it out loses no pixel."""


@dataclass(frozen=True)
class Shape:
    name: str  # how the user finds it in their tool, such as `annotation 17`
    category: str
    draw: Callable[[Size], np.ndarray]  # (H, W) bool; ValueError if the annotation is unusable


@dataclass(frozen=True)
class Annotated:
    file: Path  # the JSON file that says so
    image: str  # as that file names it
    size: Size | None  # as that file has it
    shapes: Sequence[Shape]


@dataclass(frozen=True)
class Region:
    """A shape in one of an engine's classes, kept as its box so that hundreds fit in memory."""

    category: str
    box: tuple[slice, slice]
    mask: np.ndarray  # bool, of the box's size
