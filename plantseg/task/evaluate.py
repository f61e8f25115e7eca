"""How a task's results are scored."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from plantseg.task.types import Metrics, R


@dataclass(frozen=True)
class Metric:
    maximum: float | None = None
    higher_is_better: bool = True
    optional: bool = False  # it scores an optional layer, and is left out where that is
    unit: str = ""  # of one that has no maximum

    @property
    def scale(self) -> str:
        """What a report writes after a score."""
        return f"of {self.maximum:g}" if self.maximum else self.unit


@dataclass(frozen=True)
class LabelMaps:
    """A result as plain maps (H, W), from which `eval` explains the errors of any task."""

    classes: np.ndarray | None  # for `Evaluator.class_of`
    instances: Mapping[str, np.ndarray] = field(default_factory=dict)  # ids, by level
    visibility: Mapping[str, np.ndarray | None] = field(default_factory=dict)  # out of 255
    void: np.ndarray | None = None  # true where the labels are unsure


@dataclass(frozen=True)
class Evaluator(Generic[R]):
    metrics: Mapping[str, Metric]
    ranked_by: Sequence[str]  # the first of these metrics that is defined ranks an image
    compare: Callable[[R, R], Any]  # (predicted, true) -> a small record for `score`
    score: Callable[[Sequence[Any]], Metrics]  # over any number of images; None where undefined
    maps: Callable[[R], LabelMaps]
    classes: Sequence[str]  # the background first
    class_of: np.ndarray  # by value in a map of classes: an index of `classes`, or more if unknown
    overall: str | None = None  # the metric that best sums up a model, where the labels define it
    classified: str | None = None  # the level whose instances take their class from that map

    @property
    def scales(self) -> dict[str, str]:
        return {name: metric.scale for name, metric in self.metrics.items()}

    def listed(self, scored: Collection[str]) -> dict[str, Metric]:
        """The metrics, less the optional ones that are not among those `scored`."""
        return {name: m for name, m in self.metrics.items() if name in scored or not m.optional}
