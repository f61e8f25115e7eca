"""How `review` shows and corrects a task's labels."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, NamedTuple

import numpy as np

from plantseg.task.types import Arrays, R, Tables


@dataclass(frozen=True)
class Scene:
    """What a tool may look at beside the labels. Each part is read only if it is called for."""

    pixels: Callable[[], np.ndarray]  # (H, W, 3) uint8 RGB
    prediction: Callable[[], Arrays | None]  # as the task's `Classifier` stored it
    tables: Callable[[], Tables]
    whole: dict[tuple[int, int], bool]  # as in `Predicted`; a tool may change it in place


@dataclass(frozen=True)
class Tool:
    """One kind of correction on the review page."""

    name: str
    title: str
    key: str
    gesture: Literal["click", "pair", "line", "brush", "loop"]  # a pair is two clicks
    # Given the layers and a `Gesture`, it changes them in place, or raises `EditError`.
    apply: Callable[..., str | None]  # it may return a word for the person
    hint: str
    colour: Sequence[int] | None = None  # of a stroke or loop as it is drawn; None erases
    needs: str | None = None  # a layer
    looks: bool = False  # whether `apply` is also given a `Scene`
    clicks: bool = False  # whether a click will do in place of its loop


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
    shaded: tuple[str, int] | None = None  # a layer that is painted by its ids, modulo a number


class Marker(NamedTuple):
    x: float
    y: float
    text: str
    colour: Sequence[int]
    of: tuple[str, int] | None = None  # the layer and the id of the instance that it marks


@dataclass(frozen=True)
class Editor(Generic[R]):
    """How `review` shows and corrects labels. It works on the arrays of `LabelCodec.encode`."""

    views: Sequence[View]
    result: Callable[[Arrays], R]
    markers: Callable[[Tables], Iterable[Marker]] = lambda _: ()  # they need no label files
    marker_legend: Mapping[str, Sequence[int]] = field(default_factory=dict)
    flags: Collection[str] = ()  # those of the model's that a person may set or clear
    plot_flags: Collection[str] = ()  # likewise, on a plot of a mosaic

    @property
    def id_layers(self) -> set[str]:
        """Those that number instances."""
        return {view.shaded[0] for view in self.views if view.shaded}

    def views_of(self, layers: Collection[str]) -> list[View]:
        """The views and tools that these layers allow."""
        return [
            replace(view, tools=[t for t in view.tools if t.needs is None or t.needs in layers])
            for view in self.views
            if view.needs in layers
        ]
