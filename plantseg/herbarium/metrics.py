"""The paper's scores: of the plant class only, per image, then averaged. Leaves add more."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from plantseg.herbarium.labels import LEAF, SheetMask
from plantseg.herbarium.leaves import Leaves
from plantseg.instances.average_precision import Detections, average_precision
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.quality import panoptic_quality, without_hidden, without_void
from plantseg.task.evaluate import Evaluator, LabelMaps, Metric
from plantseg.task.types import Metrics

LEAF_METRICS = {
    "pq_leaf": Metric(maximum=100, optional=True),
    "leaf_count_error": Metric(higher_is_better=False, optional=True, unit="%"),
    **dict.fromkeys(["ap", "ap50"], Metric(maximum=100, optional=True)),
}


class LeafMatch(NamedTuple):
    quality: float | None
    predicted: int
    true: int
    detections: Detections


class Overlap(NamedTuple):
    shared: int
    predicted: int
    true: int
    leaves: LeafMatch | None = None


def overlap(predicted: np.ndarray, true: np.ndarray) -> Overlap:
    """Pixel counts of two (H, W) masks."""
    shared, one, other = (int(np.count_nonzero(m)) for m in (predicted & true, predicted, true))
    return Overlap(shared, one, other)


def compare(predicted: SheetMask, true: SheetMask) -> Overlap:
    known = predicted.plant if true.unknown is None else predicted.plant * ~true.unknown
    pixels = Overlap(0, 0, 0) if true.only_leaves else overlap(known, true.plant)
    if predicted.leaves is None or true.leaves is None:
        return pixels
    return pixels._replace(leaves=_match_leaves(predicted.leaves, true.leaves))


def _match_leaves(predicted: Leaves, true: Leaves) -> LeafMatch:
    """Leaves that are at most half visible are left out as in PhenoBench, but COCO's AP has all."""
    maps = [predicted.ids, true.ids, true.visibility, true.unknown]
    table = ContingencyTable.of(*(own for own in maps if own is not None))
    found, labelled, *rest = table.columns
    void = (labelled == 0) & (true.unknown is not None and rest[-1] > 0)
    detections = Detections.of(table, found, labelled, void, predicted.scores)
    found, labelled = without_void(table, found, labelled, void)
    visibility = None if true.visibility is None else rest[0]
    counted, scored = without_hidden(table, found, labelled, visibility)
    found, labelled = found * counted, labelled * scored
    counts = len(table.areas(found)), len(table.areas(labelled))
    return LeafMatch(panoptic_quality(table, found, labelled), *counts, detections)


def mean_scores(overlaps: Sequence[Overlap]) -> Metrics:
    ratios = {
        "miou": [(o.shared, o.predicted + o.true - o.shared) for o in overlaps],
        "dice": [(2 * o.shared, o.predicted + o.true) for o in overlaps],
        "precision": [(o.shared, o.predicted) for o in overlaps],
        "recall": [(o.shared, o.true) for o in overlaps],
    }
    # An image whose score would be 0 ÷ 0 is left out of that average.
    defined = {name: [a / b for a, b in pairs if b] for name, pairs in ratios.items()}
    scores = {name: fmean(values) if values else None for name, values in defined.items()}
    if leaves := [o.leaves for o in overlaps if o.leaves]:
        qualities = [match.quality for match in leaves if match.quality is not None]
        wrong, total = sum(abs(m.predicted - m.true) for m in leaves), sum(m.true for m in leaves)
        scores["pq_leaf"] = fmean(qualities) if qualities else None
        scores["leaf_count_error"] = 100 * wrong / total if total else None
        precisions = average_precision({LEAF: match.detections} for match in leaves)
        scores |= {name: precisions.get(name) for name in ("ap", "ap50")}
    return scores


def _maps(result: SheetMask) -> LabelMaps:
    if (leaves := result.leaves) is None:
        return LabelMaps(result.plant, void=result.unknown)
    plant, void = (None, leaves.unknown) if result.only_leaves else (result.plant, result.unknown)
    return LabelMaps(plant, {LEAF: leaves.ids}, {LEAF: leaves.visibility}, void)


EVALUATOR = Evaluator[SheetMask](
    metrics=dict.fromkeys(["miou", "dice", "precision", "recall"], Metric(maximum=1))
    | LEAF_METRICS,
    ranked_by=["pq_leaf", "miou"],
    compare=compare,
    score=mean_scores,
    maps=_maps,
    classes=["background", "plant"],
    class_of=np.minimum(np.arange(256), 1),
)
