"""The paper's scores: of the plant class only, per image, then averaged."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from plantseg.herbarium.labels import SheetMask
from plantseg.task import Evaluator, LabelMaps, Metric, Metrics


class Overlap(NamedTuple):
    shared: int
    predicted: int
    true: int


def overlap(predicted: np.ndarray, true: np.ndarray) -> Overlap:
    """Pixel counts of two (H, W) masks."""
    return Overlap(*(int(np.count_nonzero(mask)) for mask in (predicted & true, predicted, true)))


def compare(predicted: SheetMask, true: SheetMask) -> Overlap:
    known = predicted.plant if true.unknown is None else predicted.plant * ~true.unknown
    return overlap(known, true.plant)


def mean_scores(overlaps: Sequence[Overlap]) -> Metrics:
    ratios = {
        "miou": [(o.shared, o.predicted + o.true - o.shared) for o in overlaps],
        "dice": [(2 * o.shared, o.predicted + o.true) for o in overlaps],
        "precision": [(o.shared, o.predicted) for o in overlaps],
        "recall": [(o.shared, o.true) for o in overlaps],
    }
    # An image whose score would be 0 ÷ 0 is left out of that average.
    defined = {name: [a / b for a, b in pairs if b] for name, pairs in ratios.items()}
    return {name: fmean(values) if values else None for name, values in defined.items()}


EVALUATOR = Evaluator[SheetMask](
    metrics=dict.fromkeys(["miou", "dice", "precision", "recall"], Metric(maximum=1)),
    ranked_by=["miou"],
    compare=compare,
    score=mean_scores,
    maps=lambda result: LabelMaps(result.plant, void=result.unknown),
    classes=["background", "plant"],
    class_of=np.minimum(np.arange(256), 1),
)
