"""What every label format is read into: images, each with the shapes that were drawn on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from plantseg.io.documents import read_json, read_xml
from plantseg.io.images.read import Size
from plantseg.runtime.files import stamp


class NoArea(ValueError):
    """A collapsed or empty shape: leaving it out loses no pixel."""


class Misfit(ValueError):
    """Coordinates that are not in the image's pixels."""


class Kind(Enum):
    POLYGON = auto()
    CIRCLE = auto()  # its centre, and a point on its edge
    MASK = auto()  # its top left corner
    LINE = auto()
    POINT = auto()
    BOX = auto()  # around an object that has no outline
    RECTANGLE = auto()  # from a tool in which a box may also be meant as an area


@dataclass(frozen=True)
class Part:
    kind: Kind
    points: np.ndarray  # (N, 2): x and y, in pixels from the image's top left corner
    mask: np.ndarray | None = None  # (h, w) bool
    # LabelMe numbers the pixels and fills an outline's own. Other tools draw between the pixels.
    inclusive: bool = False
    may_be_hole: bool = False  # flagged as one, so it need not lie wholly inside its object


@dataclass(frozen=True)
class Shape:
    """One object. Its parts are made only when its image's size is known, and are not kept."""

    name: str  # how the user finds it in their tool, such as `annotation 17`
    category: str
    parts: Callable[[Size], Sequence[Part]]  # ValueError if the annotation is unusable
    is_crowd: bool = False  # many objects in one outline
    z_order: int = 0  # a higher one lies on top


@dataclass(frozen=True)
class Annotated:
    file: Path  # the label file that says so
    image: str  # as that file names it
    size: Size | None = None  # as that file has it
    shapes: Sequence[Shape] = ()
    split: str | None = None
    is_sidecar: bool = False  # the file is this image's alone, and is named after it
    folder: Path | None = None  # where the image must be, if the format says
    is_bare: bool = False  # the file states that there is no plant
    embedded: Callable[[], bytes] | None = None  # the image itself, if the file holds a copy
    problem: str = ""  # why these labels cannot be used


def points_of(values: Any) -> np.ndarray:
    """(N, 2) from pairs, or from x and y in turn."""
    return np.array(values, float).reshape(-1, 2)


def corners(x: float, y: float, width: float, height: float) -> np.ndarray:
    """A box's corners (4, 2), from the top left one."""
    return points_of([x, y, x + width, y, x + width, y + height, x, y + height])


def ellipse(x: float, y: float, across: float, down: float) -> np.ndarray:
    """An outline (N, 2), from a centre and two radii."""
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.stack([x + across * np.cos(angles), y + down * np.sin(angles)], 1)


def rotated(points: np.ndarray, degrees: float, about: np.ndarray) -> np.ndarray:
    """Clockwise as the image is displayed."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - about) @ np.array([[cos, sin], [-sin, cos]]) + about


def from_run_lengths(counts: Sequence[int], size: Size) -> np.ndarray:
    """A flat mask, from runs of 0 and 1 in turn."""
    if min(counts) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError("its run lengths do not fill its mask")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts)


def stated_size(height: Any, width: Any) -> Size | None:
    """Some converters write 0 or nothing for a size that they do not know."""
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None


def json_of(path: Path) -> Any:
    """A JSON file's content, parsed once for all the formats. None for any other file."""
    return _parsed(read_json, path, str(stamp(path))) if path.suffix.lower() == ".json" else None


def xml_of(path: Path) -> Element:
    """An XML file's root, parsed once for all the formats. An empty one for any other file."""
    return (
        _parsed(read_xml, path, str(stamp(path))) if path.suffix.lower() == ".xml" else Element("")
    )


def forget_documents() -> None:
    _parsed.cache_clear()


@lru_cache(maxsize=1)
def _parsed(read: Callable[[Path], Any], path: Path, _stamp: str) -> Any:
    return read(path)
