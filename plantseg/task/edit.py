"""How `review` shows and corrects a task's labels."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Literal, NamedTuple

import numpy as np

from plantseg.imaging.gestures import Gesture
from plantseg.task.types import Arrays, R, Tables


@dataclass(frozen=True)
class Tool:
    """One kind of correction on the review page."""

    name: str
    title: str
    key: str
    gesture: Literal["click", "pair", "line", "brush", "loop"]  # a pair is two clicks
    apply: Callable[[Arrays, Gesture], None]  # changes the layers in place, or raises `EditError`
    hint: str
    colour: Sequence[int] | None = None  # of a stroke or loop as it is drawn; None erases
    needs: str | None = None  # a layer


@dataclass(frozen=True)
class View:
    """One way to show labels on the review page, with the tools that go with it."""

    name: str
    needs: str  # a layer
    tools: Sequence[Tool]
    paint: Callable[[Arrays], np.ndarray]  # layers (h, w) -> 0 for clear, or a colour from 1 up
    palette: Sequence[Sequence[int]]  # RGBA
    legend: Mapping[str, Sequence[int]]
    marked: bool = False  # whether the editor's markers show


class Marker(NamedTuple):
    x: float
    y: float
    text: str
    colour: Sequence[int]


@dataclass(frozen=True)
class Editor(Generic[R]):
    """How `review` shows and corrects labels. It works on the arrays of `LabelCodec.encode`."""

    views: Sequence[View]
    result: Callable[[Arrays], R]
    markers: Callable[[Tables], Iterable[Marker]] = lambda _: ()  # they need no label files

    def views_of(self, layers: Collection[str]) -> list[View]:
        """The views and tools that these layers allow."""
        return [
            replace(view, tools=[t for t in view.tools if t.needs is None or t.needs in layers])
            for view in self.views
            if view.needs in layers
        ]
