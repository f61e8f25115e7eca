"""PhenoBench's scores, COCO's, the paper's leaf-count errors, and the leaf challenge's."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from plantseg.field.labels.counting import crop_counts
from plantseg.field.labels.regions import LEAF
from plantseg.field.result import (
    CLASS_NAMES,
    CROP,
    NOT_CROP,
    SOIL,
    UNKNOWN,
    WEED,
    WHOLE_CLASS,
    PanopticResult,
)
from plantseg.instances.average_precision import Detections, average_precision
from plantseg.instances.contingency import ContingencyTable
from plantseg.instances.quality import panoptic_quality, without_hidden, without_void
from plantseg.task.evaluate import Metric
from plantseg.task.types import Metrics

PERCENT = (
    "iou_soil",
    "iou_crop",
    "iou_weed",
    "pq_crop",
    "pq_weed",
    "pq_leaf",
    "pq",
    "pq_dagger",
    "sbd",
    "iou_vegetation",
)
METRICS = {
    **dict.fromkeys(PERCENT, Metric(maximum=100)),
    **dict.fromkeys(["crop_precision", "crop_recall"], Metric(maximum=1)),
    **dict.fromkeys(
        ["rmse_tp", "rmse_pred", "rmse_gt", "abs_dic"],
        Metric(higher_is_better=False, unit="leaves"),
    ),
    "count_error": Metric(higher_is_better=False, unit="%"),
    **dict.fromkeys(["ap", "ap50", "ap_crop", "ap_weed", "ap_leaf"], Metric(maximum=100)),
}


@dataclass
class Comparison:
    """Each score but AP is a ratio of sums over images. `parts` has one image's part of both."""

    parts: dict[str, tuple[float, float]] = field(default_factory=dict)
    detections: dict[str, Detections] = field(default_factory=dict)  # by class

    def add_mean(self, name: str, value: float | None) -> None:
        if value is not None:
            self.parts[name] = (value, 1)


@dataclass(frozen=True)
class Side:
    """The truth's or the prediction's columns of the overlap table."""

    semantics: np.ndarray | None
    plants: np.ndarray | None
    leaves: np.ndarray | None
    plant_visibility: np.ndarray | None = None
    leaf_visibility: np.ndarray | None = None


def compare(predicted: PanopticResult, true: PanopticResult) -> Comparison:
    """Unknown pixels count neither for nor against the prediction, but are a crowd for AP."""
    comparison = _compare_maps(predicted, true) if true.layers else Comparison()
    if counts := crop_counts(predicted, true):
        comparison.parts["count_error"] = (100 * abs(counts[0] - counts[1]), counts[1])
    return comparison


def _compare_maps(predicted: PanopticResult, true: PanopticResult) -> Comparison:
    maps = [predicted.semantics, predicted.plants, predicted.leaves]
    maps += [true.semantics, true.plants, true.leaves, true.plant_visibility, true.leaf_visibility]
    table = ContingencyTable.of(*(array for array in maps if array is not None))
    known = iter(table.columns)
    columns = [None if array is None else next(known) for array in maps]
    guess, truth = Side(*columns[:3]), Side(*columns[3:])

    comparison = Comparison()
    if guess.leaves is not None and truth.leaves is not None:
        crowd = (truth.leaves == 0) & (truth.semantics == UNKNOWN)
        comparison.detections[LEAF] = Detections.of(
            table, guess.leaves, truth.leaves, crowd, predicted.leaf_scores
        )
    if truth.semantics is not None and guess.leaves is not None and truth.leaves is not None:
        found, leaves = without_void(table, guess.leaves, truth.leaves, truth.semantics == UNKNOWN)
        guess, truth = replace(guess, leaves=found), replace(truth, leaves=leaves)
    _compare_leaves(comparison, table, guess, truth)
    if guess.semantics is None or truth.semantics is None:
        return comparison
    guessed, classes = WHOLE_CLASS[guess.semantics], WHOLE_CLASS[truth.semantics]
    # Labels of crops alone cannot tell soil from weed, so they score neither.
    scorable = [CROP] if (classes == NOT_CROP).any() else range(len(CLASS_NAMES))
    for value in scorable:
        one, other = (guessed == value) & (classes != UNKNOWN), classes == value
        shared, either = table.pixels[one & other].sum(), table.pixels[one | other].sum()
        comparison.parts[f"iou_{CLASS_NAMES[value]}"] = (100 * int(shared), int(either))
    if SOIL in scorable:
        one, other = (guessed != SOIL) & (classes != UNKNOWN), (classes == CROP) | (classes == WEED)
        shared, either = table.pixels[one & other].sum(), table.pixels[one | other].sum()
        comparison.parts["iou_vegetation"] = (100 * int(shared), int(either))
    if guess.plants is None or truth.plants is None:
        return comparison

    # Plant of unknown instance is void for its own class, as a crowd is in COCO.
    void = {v: (classes == UNKNOWN) | ((classes == v) & (truth.plants == 0)) for v in (CROP, WEED)}
    counted, scored = without_hidden(table, guess.plants, truth.plants, truth.plant_visibility)
    for value in (own for own in (CROP, WEED) if own in scorable):
        every = guess.plants * (guessed == value), truth.plants * (classes == value)
        comparison.detections[CLASS_NAMES[value]] = Detections.of(
            table, *every, void[value], predicted.plant_scores
        )
        present = (truth.semantics == value) & scored & ~void[value]
        if present.any():
            found = guess.plants * (counted & (guess.semantics == value))
            plants = without_void(table, found, truth.plants * present, void[value])
            comparison.add_mean(f"pq_{CLASS_NAMES[value]}", panoptic_quality(table, *plants))
    crops = guess.plants * (guess.semantics == CROP), truth.plants * (truth.semantics == CROP)
    crops = without_void(table, *crops, void[CROP])
    _compare_counts(comparison, table, crops, guess.leaves, truth.leaves)
    return comparison


def score(comparisons: Sequence[Comparison]) -> Metrics:
    scores: Metrics = {}
    for name in METRICS:
        parts = [comparison.parts[name] for comparison in comparisons if name in comparison.parts]
        count = sum(part[1] for part in parts)
        ratio = math.fsum(part[0] for part in parts) / count if count else None
        scores[name] = math.sqrt(ratio) if ratio and name.startswith("rmse") else ratio
    scores["pq"] = _mean_if_known(scores[name] for name in ("pq_crop", "pq_leaf"))
    # With no weed in the labels or the prediction, there is no weed IoU to count against a model.
    dagger = ["pq_crop", "pq_leaf", "iou_soil", *["iou_weed"] * (scores["iou_weed"] is not None)]
    scores["pq_dagger"] = _mean_if_known(scores[name] for name in dagger)
    return scores | average_precision(comparison.detections for comparison in comparisons)


def _compare_leaves(
    comparison: Comparison, table: ContingencyTable, guess: Side, truth: Side
) -> None:
    if guess.leaves is None or truth.leaves is None:
        return
    counted, scored = without_hidden(table, guess.leaves, truth.leaves, truth.leaf_visibility)
    if (truth.leaves * scored).any():
        quality = panoptic_quality(table, guess.leaves * counted, truth.leaves * scored)
        comparison.add_mean("pq_leaf", quality)

    best = [dict.fromkeys(table.areas(ids), 0.0) for ids in (guess.leaves, truth.leaves)]
    comparison.add_mean("abs_dic", abs(len(best[0]) - len(best[1])))
    for pair, iou in table.ious(guess.leaves, truth.leaves).items():
        for dice, leaf in zip(best, pair, strict=True):
            dice[leaf] = max(dice[leaf], 2 * iou / (1 + iou))
    if any(best):
        comparison.add_mean("sbd", 100 * min(fmean(dice.values() or [0]) for dice in best))


def _compare_counts(
    comparison: Comparison,
    table: ContingencyTable,
    crops: tuple[np.ndarray, np.ndarray],
    found_leaves: np.ndarray | None,
    true_leaves: np.ndarray | None,
) -> None:
    found, true = (table.areas(ids).keys() for ids in crops)
    pairs = list(table.matches(*crops))
    comparison.parts["crop_precision"] = (len(pairs), len(found))
    comparison.parts["crop_recall"] = (len(pairs), len(true))
    if found_leaves is None or true_leaves is None:
        return
    guessed = Counter(table.majority(found_leaves, crops[0]).values())
    actual = Counter(table.majority(true_leaves, crops[1]).values())
    matched = sum((guessed[a] - actual[b]) ** 2 for a, b in pairs)
    # An unmatched crop is wrong by all of its leaves.
    invented = sum(guessed[a] ** 2 for a in found - {a for a, _ in pairs})
    missed = sum(actual[b] ** 2 for b in true - {b for _, b in pairs})
    comparison.parts["rmse_tp"] = (matched, len(pairs))
    comparison.parts["rmse_pred"] = (matched + invented, len(found))
    comparison.parts["rmse_gt"] = (matched + missed, len(true))


def _mean_if_known(values: Iterable[float | None]) -> float | None:
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if len(known) == len(listed) else None
