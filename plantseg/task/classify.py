"""How a task decides its instances' classes, which it can do again without the network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple

import numpy as np

from plantseg.task.measure import Predicted
from plantseg.task.options import Option, Options
from plantseg.task.types import Arrays, R

GROUP = "Which plants are the crop"
Description = list[float]  # all that a head learns from one marked instance


class ClassOptions(Options):
    """A task may add its own."""

    examples: Annotated[
        Path | None,
        Option(
            "Some marked plants: a table of image, class, x and y, a GIS layer of points, "
            "or an output folder that you have reviewed.",
            "FILE",
            GROUP,
        ),
    ] = None
    examples_layer: Annotated[
        str | None,
        Option("The layer of that file, if it has several.", "NAME", GROUP, needs="examples"),
    ] = None


class Example(NamedTuple):
    """A pixel that a person has marked, and the class that they gave it."""

    row: int
    column: int
    name: str
    offered: bool = False  # whether `review` chose the instance, rather than the person


class Described(NamedTuple):
    marked: list[Description | None]  # for each example; None if it lies on no instance
    unmarked: list[Description]


class Decisions(NamedTuple):
    """The class that each of an image's N instances was given."""

    places: np.ndarray  # (N, 2): x and y of its centre
    classes: np.ndarray  # (N,): an index into `Classifier.classes`
    doubts: np.ndarray  # (N,): the chance that this is wrong


@dataclass(frozen=True)
class Guidance:
    """What the user has said of the classes."""

    options: Any  # with the fields of the task's `ClassOptions`
    head: Any = None  # from `Classifier.fit`
    examples: Sequence[Example] = field(default_factory=list)  # those in this image


@dataclass(frozen=True)
class Classifier(Generic[R]):
    """The `Arrays` are an image's or a tile's prediction."""

    version: int  # raise it when the same guidance gives other classes
    options: type[ClassOptions]
    prediction: Callable[[R], Arrays | None]  # what is kept of a fresh result, to classify again
    classify: Callable[[Arrays, Guidance], R]
    describe: Callable[[Arrays, Sequence[Example]], Described]
    # It is given the marked instances and then some unmarked ones, and the class of each marked.
    fit: Callable[[Sequence[Description], Sequence[str]], Any]
    examples_in: Callable[[R, Predicted], list[Example]]  # the labels that a person has reviewed
    decisions: Callable[[Predicted], Decisions]
    # The background first, and then the class that is counted.
    # An example may also have a name of its own, within the last class.
    classes: Sequence[str]
